// NumPy's .npz: a zip archive of .npy files.
#include <set>

#include "mmap/base/text.hpp"
#include "tools/formats/archive/zip.hpp"
#include "tools/formats/archive/zip_writer.hpp"
#include "tools/formats/base/fields.hpp"
#include "tools/formats/base/packed.hpp"
#include "tools/formats/numpy/npy.hpp"

namespace tstore::formats {
namespace {

constexpr std::string_view entry_extension = ".npy";
constexpr std::uint64_t piece_bytes = 1 << 20;

/// macOS adds an entry of its own metadata for each file that it zips.
bool is_named_as_array(const ZipArchive::Entry& entry) {
  return entry.name.ends_with(entry_extension) && !entry.name.starts_with("__MACOSX/");
}

bool has_entries(const ZipArchive& archive) {
  return archive.entries().empty() || std::ranges::any_of(archive.entries(), is_named_as_array);
}

/// The elements of one entry. They come straight from the archive while the boxes follow each other. At the first that
/// does not, the entry is unpacked into a nameless file.
class EntryReader {
 public:
  EntryReader(const ZipArchive& archive, const ZipArchive::Entry& entry) : archive_(archive), entry_(entry) {
    rewind();
  }

  [[nodiscard]] const Member& array() const { return header_.array; }

  View read(const Box& box, WindowBuffer& buffer) {
    const auto run = unpacked_ ? std::nullopt : run_of(array(), box);
    if (run && run->offset == 0 && source_->position() != first_element_) rewind();
    if (run && first_element_ + run->offset == source_->position()) return read_next(box.shape, buffer);
    if (!unpacked_) {
      buffer = {};
      unpack();
    }
    return unpacked_->read(0, box);
  }

 private:
  void rewind() {
    source_ = archive_.open(entry_);
    const NpyHeader header = read_npy_header(*source_);
    if (first_element_ != 0 && (header.array.shape != array().shape || header.array.dtype != array().dtype ||
                                header.array.cell_bytes != array().cell_bytes)) {
      fail_as_changed();
    }
    header_ = header;
    first_element_ = source_->position();
    if (first_element_ > entry_.size) fail<DamagedFile>("it is longer than the archive's directory says");
    if (!array().skip_reason) check_npy_size(array(), entry_.size - first_element_);
    verify_at_end();
  }

  void verify_at_end() {
    if (source_->position() == entry_.size) source_->expect_end();
  }

  View read_next(const Shape& shape, WindowBuffer& buffer) {
    View window = packed_window(buffer, array(), shape, header_.byte_order);
    source_->read(writable_bytes(window));
    verify_at_end();
    return window;
  }

  void unpack() {
    rewind();
    File file = File::temporary(std::filesystem::temp_directory_path());
    const std::uint64_t size = packed_bytes(array());
    std::vector<std::byte> buffer(std::min(size, piece_bytes));
    for (std::uint64_t done = 0; done < size; done += buffer.size()) {
      const MutableBytes piece = std::span(buffer).first(std::min(buffer.size(), size - done));
      source_->read(piece);
      file.write(done, piece);
    }
    verify_at_end();
    unpacked_ = packed_reader(std::move(file), {.members = {array()}}, {0}, header_.byte_order);
  }

  const ZipArchive& archive_;
  const ZipArchive::Entry& entry_;
  std::unique_ptr<ByteSource> source_;
  NpyHeader header_;
  std::uint64_t first_element_ = 0;
  std::unique_ptr<Reader> unpacked_;
};

class NpzReader final : public Reader {
 public:
  explicit NpzReader(const Path& path) : archive_(path) {
    std::set<std::string_view> names;
    for (const ZipArchive::Entry& entry : archive_.entries()) {
      if (!names.insert(entry.name).second) fail<DamagedFile>("it holds two entries called {}", quote(entry.name));
      in_entry(entry, [&] { contents_.members.push_back(describe(entry)); });
    }
  }

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  View read(std::size_t member, const Box& box) override {
    const ZipArchive::Entry& entry = archive_.entries()[member];
    const Member& listed = contents_.members[member];
    std::optional<View> elements;
    in_entry(entry, [&] {
      if (!open_entry_ || open_member_ != member) open_entry_.emplace(archive_, entry);
      open_member_ = member;
      if (open_entry_->array().shape != listed.shape || open_entry_->array().dtype != listed.dtype ||
          open_entry_->array().cell_bytes != listed.cell_bytes) {
        fail_as_changed();
      }
      elements = open_entry_->read(box, window_);
    });
    return *elements;
  }

 private:
  static void in_entry(const ZipArchive::Entry& entry, FunctionRef<void()> step) {
    with_context(fmt::format("in {}", quote(entry.name)), step);
  }

  /// As in NumPy, an array's entry need not have the extension.
  [[nodiscard]] bool is_array(const ZipArchive::Entry& entry) const {
    if (is_named_as_array(entry)) return true;
    std::array<std::byte, 8> start{};
    const std::size_t size = archive_.open(entry)->read_up_to(start);
    return npy_format().has_magic(text_of(std::span(start).first(size)));
  }

  [[nodiscard]] Member describe(const ZipArchive::Entry& entry) const {
    if (!is_array(entry)) return {.name = entry.name, .skip_reason = "it is not a .npy file", .is_data = false};
    Member member = EntryReader(archive_, entry).array();
    member.name = entry.name;
    if (member.name.ends_with(entry_extension)) member.name.resize(member.name.size() - entry_extension.size());
    return member;
  }

  ZipArchive archive_;
  /// One member for each entry.
  Contents contents_;
  std::optional<EntryReader> open_entry_;
  std::size_t open_member_ = 0;
  WindowBuffer window_;
};

std::unique_ptr<Reader> open_npz(const Path& path, const ImportOptions& /*options*/) {
  return with_fields(std::make_unique<NpzReader>(path));
}

std::unique_ptr<Writer> create_npz(const Path& path, const Contents& contents) {
  std::set<std::string_view> names;
  for (const Member& member : contents.members) names.insert(member.name);
  std::vector<ZipEntryStart> entries;
  for (const Member& member : contents.members) {
    const std::string name = member.name + std::string(entry_extension);
    if (names.contains(name)) {
      fail<Unsupported>("NumPy would load {} when asked for {}; rename one of them", quote(member.name), quote(name));
    }
    entries.push_back({name, npy_header(member)});
  }
  return zip_writer(path, contents, std::move(entries));
}

}  // namespace

const Format& npz_format() {
  static const Format format{.name = "npz",
                             .extensions = {".npz"},
                             .has_entries = has_entries,
                             .holds = npy_format().holds,
                             .open = open_npz,
                             .create = create_npz,
                             .pads_strings = true};
  return format;
}

}  // namespace tstore::formats
