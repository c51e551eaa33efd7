#include "tools/formats/hdf5/dataset.hpp"

#include <cmath>

#include "mmap/base/text.hpp"
#include "tools/formats/base/byte_source.hpp"

namespace tstore::formats::hdf5 {
namespace {

constexpr double max_dataset_bytes = 0x1p62;

/// Cannot overflow, and counts an empty axis as 1, as the store does for its limit.
double rough_count(const Shape& shape) {
  double count = 1;
  for (const std::int64_t extent : shape) count *= std::max(static_cast<double>(extent), 1.0);
  return count;
}

bool is_in_library(H5Z_filter_t id) {
  // Asked about any other, the library would look for plugins.
  return id >= H5Z_FILTER_DEFLATE && id <= H5Z_FILTER_SCALEOFFSET && check(H5Zfilter_avail(id)) != 0;
}

/// Moves to the origin of the next chunk in C order. Returns false if there is none.
bool advance_in_grid(Shape& origin, const Shape& chunk, const Shape& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0; origin[axis] = 0) {
    origin[axis] += chunk[axis];
    if (origin[axis] < shape[axis]) return true;
  }
  return false;
}

}  // namespace

void for_each_chunk(const Box& box, const Shape& chunk, FunctionRef<void(const Shape&, const Box&)> visit) {
  const std::size_t rank = chunk.size();
  Shape origin = box.origin;
  Box part = box;
  const auto advance = [&] {
    for (std::size_t axis = rank; axis-- > 0;) {
      part.origin[axis] += part.shape[axis];
      if (part.origin[axis] < box.origin[axis] + box.shape[axis]) return true;
      part.origin[axis] = box.origin[axis];
    }
    return false;
  };
  do {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      origin[axis] = part.origin[axis] - part.origin[axis] % chunk[axis];
      part.shape[axis] = std::min(origin[axis] + chunk[axis], box.origin[axis] + box.shape[axis]) - part.origin[axis];
    }
    visit(origin, part);
  } while (advance());
}

Box relative_to(const Shape& origin, Box box) {
  for (std::size_t axis = 0; axis < origin.size(); ++axis) box.origin[axis] -= origin[axis];
  return box;
}

Dataset::Dataset(Handle dataset) : dataset_(std::move(dataset)), items_(item_type(dataset_)) {
  // These come first, since asking for a virtual dataset's shape can open its sources.
  const Handle properties(H5Dget_create_plist(dataset_));
  const H5D_layout_t layout = check(H5Pget_layout(properties));
  if (layout == H5D_VIRTUAL) throw Unreadable("it is a virtual dataset, a view of others; import its sources");
  if (check(H5Pget_external_count(properties)) != 0) {
    throw Unreadable("its elements are stored in other files, which an import does not open");
  }

  const Handle space(H5Dget_space(dataset_));
  if (H5Sget_simple_extent_type(space) == H5S_NULL) throw Shapeless("it has no shape (a null dataspace)");
  shape_ = shape_of_space(space);
  if (!items_.fields.empty() && shape_.size() == max_rank) throw Unreadable("it has too many axes");
  if (rough_count(shape_) * static_cast<double>(items_.bytes) >= max_dataset_bytes) {
    fail<Unreadable>("its shape {} is past the limit of 2^62 bytes", to_string(shape_));
  }
  if (layout == H5D_CHUNKED) {
    read_chunk_layout(properties);
    read_filters(properties);
  } else if (layout == H5D_COMPACT) {
    // The library would read past the end of what it has loaded.
    if (H5Dget_storage_size(dataset_) <
        element_count(shape_) * (items_.has_pointers ? 1 : H5Tget_size(Handle(H5Dget_type(dataset_))))) {
      fail<DamagedFile>("it stores fewer elements than its shape {} has", to_string(shape_));
    }
  }
  read_fill_value(properties);
}

void Dataset::read_chunk_layout(hid_t properties) {
  Sizes sizes{};
  const int rank = check(H5Pget_chunk(properties, sizes.size(), sizes.data()));
  if (rank == 0 || std::cmp_not_equal(rank, shape_.size()) || std::count(&sizes[0], sizes.data() + rank, 0) != 0) {
    fail<DamagedFile>("its chunks do not fit its shape {}", to_string(shape_));
  }
  chunk_ = shape_of(sizes, rank);
  unsigned options = 0;
  check(H5Pget_chunk_opts(properties, &options));
  filters_edge_chunks_ = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
}

void Dataset::read_filters(hid_t properties) {
  decodes_chunks_ = type_.verbatim;
  std::string not_in_library;
  for (unsigned i = 0, count = check(H5Pget_nfilters(properties)); i < count; ++i) {
    std::size_t parameters = 1;
    unsigned parameter = 0;
    std::array<char, 100> name{};
    const H5Z_filter_t id =
        check(H5Pget_filter2(properties, i, nullptr, &parameters, &parameter, name.size(), name.data(), nullptr));
    const Filter& filter = filters_.emplace_back(Filter{static_cast<FilterId>(id), parameter});
    decodes_chunks_ = decodes_chunks_ && can_undo(filter.id);
    if (is_in_library(id)) continue;
    // A plugin's name often goes on with an address to visit.
    const std::string_view text = name.data();
    not_in_library = fmt::format("{} (number {})", quote(text.substr(0, text.find(';'))), id);
    if (!can_undo(filter.id)) fail<Unreadable>("it needs the filter {}, which tstore lacks", not_in_library);
  }
  if (!decodes_chunks_ && !not_in_library.empty()) {
    fail<Unreadable>(
        "tstore cannot undo the filter {} together with szip, nbit, scaleoffset, or a type of odd layout or varying "
        "length",
        not_in_library);
  }
  if (!filters_.empty() && rough_count(chunk_) * static_cast<double>(items_.bytes) > max_filtered_chunk_bytes) {
    fail<Unreadable>("its filtered chunks of shape {} are past the limit of 1 GiB; h5repack can make them smaller",
                     to_string(chunk_));
  }
}

void Dataset::read_fill_value(hid_t properties) {
  H5D_fill_value_t kind{};
  H5D_fill_time_t time{};
  check(H5Pfill_value_defined(properties, &kind));
  check(H5Pget_fill_time(properties, &time));
  std::vector<std::byte> bytes(items_.bytes);
  if (kind == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER && !items_.has_pointers) {
    check(H5Pget_fill_value(properties, type_.in_memory, bytes.data()));
  }
  fill_value_ =
      View(View::Memory{
               .data = bytes.data(), .dtype = type_.dtype, .shape = in_memory(Shape()), .byte_order = type_.byte_order})
          .copy();
}

Member Dataset::member() const {
  Member member{.dtype = type_.dtype, .shape = shape_, .fill_value = fill_value_, .fields = items_.fields};
  if (!items_.fields.empty()) member.cell_bytes = static_cast<std::int64_t>(items_.bytes);
  for (std::size_t axis = 0; axis < chunk_.size(); ++axis) {
    member.sweep.block.push_back(std::clamp<std::int64_t>(shape_[axis], 1, chunk_[axis]));
  }
  return member;
}

bool Dataset::is_allocated() const {
  H5D_space_status_t status{};
  check(H5Dget_space_status(dataset_, &status));
  return status != H5D_SPACE_STATUS_NOT_ALLOCATED;
}

std::uint64_t Dataset::stored_bytes(const Shape& origin) const {
  hsize_t bytes = 0;
  if (H5Dget_chunk_storage_size(dataset_, sizes_of(origin).data(), &bytes) >= 0) return bytes;
  // Only these words tell a chunk that is absent from an index that is damaged.
  if (failure_cause() != "chunk storage is not allocated") fail_library();
  return 0;
}

Box Dataset::chunk_box(const Shape& origin) const {
  Box box{origin, chunk_};
  for (std::size_t axis = 0; axis < chunk_.size(); ++axis) {
    box.shape[axis] = std::min(chunk_[axis], shape_[axis] - origin[axis]);
  }
  return box;
}

View Dataset::read(const Box& box, WindowBuffer& buffer) {
  if (items_.has_pointers) return read_with_library(box, buffer);
  if (chunk_.empty())
    return is_allocated() ? read_with_library(box, buffer) : fill_value_.broadcast_to(in_memory(box.shape));
  // Chunk by chunk, since the library spends kilobytes on each chunk that one call meets.
  View window = buffer.take(type_.dtype, in_memory(box.shape));
  for_each_chunk(box, chunk_, [&](const Shape& origin, const Box& part) {
    try {
      window.crop(in_memory(relative_to(box.origin, part))).assign(read_part(origin, part));
    } catch (Error& error) {
      error.add_context(fmt::format("the chunk at {}", to_string(origin)));
      throw;
    }
  });
  return window;
}

View Dataset::read_part(const Shape& origin, const Box& part) {
  if (!decoded_ || decoded_->first != origin) {
    const std::uint64_t stored = stored_bytes(origin);
    if (stored == 0) return fill_value_;
    if (filters_.empty()) return read_with_library(part, scratch_);
    decoded_.reset();
    decoded_.emplace(origin,
                     decodes_chunks_ ? decode_chunk(origin, stored) : read_with_library(chunk_box(origin), scratch_));
  }
  return decoded_->second.crop(in_memory(relative_to(origin, part)));
}

View Dataset::decode_chunk(const Shape& origin, std::uint64_t stored) {
  if (!decoder_) decoder_.emplace(filters_, byte_count(chunk_, items_.bytes));
  const Bytes elements = decoder_->decode(stored, [&](MutableBytes into) {
    std::uint32_t skipped = 0;
    check(H5Dread_chunk(dataset_, H5P_DEFAULT, sizes_of(origin).data(), &skipped, into.data()));
    return filters_edge_chunks_ || chunk_box(origin).shape == chunk_ ? skipped : ~std::uint32_t{0};
  });
  return View(View::Memory{
      .data = elements.data(), .dtype = type_.dtype, .shape = in_memory(chunk_), .byte_order = type_.byte_order});
}

View Dataset::read_with_library(const Box& box, WindowBuffer& buffer) const {
  View elements = buffer.take(type_.dtype, in_memory(box.shape), type_.byte_order);
  const Handle transfer(H5Pcreate(H5P_DATASET_XFER));
  if (items_.has_pointers) {
    pointed_into_.release();
    std::ranges::fill(writable_bytes(elements), std::byte());  // The library leaves alone what was never written.
    const auto allocate = [](std::size_t size, void* arena) -> void* {
      try {
        return static_cast<std::pmr::memory_resource*>(arena)->allocate(size, sizeof(std::int64_t));
      } catch (const std::bad_alloc&) {
        return nullptr;
      }
    };
    check(H5Pset_vlen_mem_manager(
        transfer, allocate, &pointed_into_, [](void*, void*) {}, nullptr));
  }
  check(H5Dread(dataset_, type_.in_memory, make_space(box.shape), select_box(dataset_, box), transfer,
                elements.mutable_data()));
  return elements;
}

std::optional<CellSet> Dataset::written_cells() const {
  if (chunk_.empty()) return is_allocated() ? std::nullopt : std::optional(CellSet(shape_, shape_));

  hsize_t count = 0;
  check(H5Dget_num_chunks(dataset_, Handle(H5Dget_space(dataset_)), &count));
  double places = 1;
  for (std::size_t axis = 0; axis < chunk_.size(); ++axis) {
    places *= std::ceil(static_cast<double>(shape_[axis]) / static_cast<double>(chunk_[axis]));
  }
  if (places < 2 * static_cast<double>(count)) return std::nullopt;
  if (auto cells = list_chunks(count, places)) return cells;

  CellSet cells(shape_, chunk_);
  for_each_chunk({Shape::filled(shape_.size(), 0), shape_}, chunk_, [&](const Shape& origin, const Box& part) {
    if (stored_bytes(origin) != 0) cells.add(part);
  });
  return cells;
}

/// Nothing once looking up every place would have been quicker. Also nothing unless all are distinct chunks that exist:
/// the library gives wrong places for some kinds of index, such as that of a dataset which can grow along a later axis
/// than the first.
std::optional<CellSet> Dataset::list_chunks(std::size_t count, double places) const {
  // To give its nth chunk, the library steps through the index from the start: a tree has a step for each written
  // chunk, and an array one for each place. Looking up one place costs about this many steps.
  constexpr double steps_per_lookup = 64;
  H5D_chunk_index_t index{};
  check(H5Dget_chunk_index_type(dataset_, &index));
  const bool is_tree = index == H5D_CHUNK_IDX_BTREE || index == H5D_CHUNK_IDX_BT2;

  const Handle space(H5Dget_space(dataset_));
  CellSet cells(shape_, chunk_);
  Shape origin;
  double steps = 0;
  for (std::size_t found = 0; found < count;) {
    steps += is_tree ? static_cast<double>(found) : places / 2;
    if (steps > places * steps_per_lookup) return std::nullopt;
    Sizes place{};
    check(H5Dget_chunk_info(dataset_, space, found, place.data(), nullptr, nullptr, nullptr));
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      if (std::cmp_greater_equal(place[axis], shape_[axis]) || place[axis] % chunk_[axis] != 0) return std::nullopt;
    }
    const Shape previous = std::exchange(origin, shape_of(place, static_cast<int>(shape_.size())));
    if (!std::ranges::lexicographical_compare(previous, origin) || stored_bytes(origin) == 0) return std::nullopt;
    // Written chunks mostly have written neighbours, which a lookup finds without those steps.
    for (Shape next = origin; found < count && stored_bytes(next) != 0;) {
      origin = next;
      cells.add(chunk_box(origin));
      ++found;
      if (!advance_in_grid(next, chunk_, shape_)) break;
    }
  }
  return cells;
}

}  // namespace tstore::formats::hdf5
