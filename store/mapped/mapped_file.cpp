#include "store/mapped/mapped_file.hpp"

#include "mmap/base/checksum.hpp"
#include "mmap/base/machine.hpp"
#include "mmap/paging.hpp"
#include "mmap/permissions.hpp"
#include "mmap/shared_mapping.hpp"

namespace tstore {
namespace {

/// Writers share this byte of the tensor's own file, and a freeze takes it alone.
constexpr std::uint64_t writers_byte = 0;

/// So that views from before and after an append mostly have one address.
constexpr std::uint64_t least_view_room = 64 << 20;

/// The writers' lock is never unlocked. It lasts, here and in forked children, as long as what holds its file open:
/// a mapping where that keeps a lock, since descriptors are scarcer. The elements are read-only before it goes.
struct ViewOwner {
  std::optional<File> locked_file;
  std::optional<Mapping> locked_mapping;
  std::optional<SharedMapping> elements;
};

std::string npy_type(DType dtype) {
  const std::size_t size = item_size(dtype);
  const std::string code = numpy_code(dtype);
  return (size == 1 ? '|' : '<') + (code.empty() ? fmt::format("u{}", size) : code);
}

/// Returns the commit in which it saw that. A killed process loses its lock on a mapped file and its other locks in no
/// fixed order. So a freeze that has let go of the file may be committed, and yet seem to be under way until the commit
/// lock is free.
std::uint64_t check_still_writable(Connection& connection, Id tensor) {
  SharedStore& store = connection.store();
  std::optional<IndexRead> read(std::in_place, store);
  if (store.database.last_commit_id() != read->transaction.commit_id()) {
    if (store.locks->is_locked(lock_byte::length(tensor))) static_cast<void>(CommitLock(store, connection.patience));
    read.emplace(store);
  }
  const DescriptorPointer newest = find_descriptor(read->transaction, tensor, index::now);
  if (!newest) fail<NotFound>("it has been deleted");
  if (newest->constant) fail<ReadOnly>("it is constant; copy it to get one that can change");
  return read->transaction.commit_id();
}

void wait_for_freeze(const File& file, const Connection& connection) {
  if (!connection.patience.wait_until([&] { return file.try_lock(writers_byte, LockKind::shared); }))
    fail<Busy>("another writer has been freezing it for {} ms", connection.patience.timeout.count());
}

}  // namespace

WritePermit::WritePermit(Connection& connection, const Descriptor& tensor)
    : maps_(connection.store().maps), id_(tensor.id), open_(maps_.take_open(id_)) {
  SharedStore& store = connection.store();
  if (open_) {
    store.folder.check_in_place();
  } else {
    open_ = {MappedFile(connection, tensor).open(File::Access::read, File::InChild::closed)};
  }
  auto& [file, writable_at] = *open_;
  wait_for_freeze(file, connection);
  if (writable_at != 0 && writable_at == store.database.last_commit_id()) return;
  if (tensor.generation != 0) writable_at = check_still_writable(connection, tensor.id);
  if (file.status().marked_read_only) mark_read_only(file.path(), false);
}

WritePermit::~WritePermit() {
  open_->file.unlock(writers_byte);
  // On overlayfs it may be the lower layer's file, whose locks a freeze would not see.
  if (!maps_.on_overlay()) maps_.keep_open(id_, std::move(*open_));
}

Path MappedFile::path() const { return connection_.store().folder.file(DataFile::mapped, tensor_.file()); }

File MappedFile::open(File::Access access, File::InChild in_child) const {
  try {
    return {path(), access, in_child};
  } catch (const NotFound&) {
    fail_missing();
  }
}

File MappedFile::open_whole() const {
  File file = open(File::Access::read);
  check_size(file.status().size, tensor_.nbytes());
  return file;
}

void MappedFile::create() const {
  const File file = connection_.store().folder.create_file(DataFile::mapped, tensor_.file());
  file.allocate({0, mapped_header_bytes + tensor_.nbytes()});
  write_header(file);
}

void MappedFile::grow_from(std::uint64_t old_bytes) const {
  const File file = open(File::Access::write);
  const std::uint64_t size = file.status().size;
  check_size(size, old_bytes);
  const std::uint64_t old_end = mapped_header_bytes + old_bytes;
  file.punch({old_end, size - old_end});  // Rows of an append that was never committed.
  file.allocate({old_end, tensor_.nbytes() - old_bytes});
}

void MappedFile::trim(const File& file) const {
  const std::uint64_t end = next_page(mapped_header_bytes + tensor_.nbytes());
  const std::uint64_t size = file.status().size;
  if (size > end) file.punch({end, size - end + page_bytes});
}

void MappedFile::write_header(const File& file) const {
  WireWriter header;
  header.raw(bytes_of("\x93NUMPY")).field(std::uint8_t{1}).field(std::uint8_t{0});
  const std::size_t text_bytes = mapped_header_bytes - header.bytes().size() - sizeof(std::uint16_t);
  const std::string fields = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}",
                                         npy_type(tensor_.dtype), to_string(tensor_.shape));
  header.field(static_cast<std::uint16_t>(text_bytes)).raw(bytes_of(fmt::format("{:<{}}\n", fields, text_bytes - 1)));
  file.write(0, header.bytes());
}

MappedElements MappedFile::elements(Mapping::Access access) const {
  auto [mapping, size] =
      connection_.store().maps.get(DataFile::mapped, tensor_.file(), mapped_header_bytes + tensor_.nbytes(), access);
  if (!mapping) fail_missing();
  check_size(size, tensor_.nbytes());
  const MutableBytes bytes = mapping->bytes().subspan(mapped_header_bytes, tensor_.nbytes());
  return {std::move(mapping), bytes};
}

File MappedFile::open_to_map(Mapping::Access access) const {
  try {
    File file = connection_.store().maps.open(DataFile::mapped, tensor_.file(), access);
    check_size(file.status().size, tensor_.nbytes());
    return file;
  } catch (const NotFound&) {
    fail_missing();
  }
}

View MappedFile::view(Mapping::Access access) const {
  const std::uint64_t size = mapped_header_bytes + tensor_.nbytes();
  const auto view_at = [&](const std::byte* start, std::shared_ptr<const void> owner) {
    return View(View::Memory{.data = start + mapped_header_bytes,
                             .dtype = tensor_.dtype,
                             .shape = tensor_.shape,
                             .writable = access != Mapping::Access::read,
                             .owner = std::move(owner)});
  };
  if (access == Mapping::Access::copy_on_write) {
    const auto own = std::make_shared<const Mapping>(open_to_map(access), size, access);
    return view_at(own->data(), own);
  }
  const bool writes = access == Mapping::Access::write;
  const auto owner = std::make_shared<ViewOwner>();
  if (writes) {
    const WritePermit permit(connection_, tensor_);
    static_cast<void>(elements(access));  // For FileMaps::sync_if_mapped.
    if (tensor_.persistent) connection_.note_written(tensor_.id);
    File locked = open_to_map(access);
    wait_for_freeze(locked, connection_);
    if (connection_.store().maps.on_overlay()) {
      owner->locked_file = std::move(locked);
    } else {
      owner->locked_mapping.emplace(locked, 1, Mapping::Access::read);
    }
  }
  const std::uint64_t room = tensor_.constant || address_space_limit() ? 0 : std::max(size, least_view_room);
  using Use = SharedMapping::Use;
  const Use use = writes ? Use::writes : connection_.options.mode == Mode::read ? Use::never_writes : Use::reads;
  return view_at(owner->elements.emplace(open_to_map(access), size, room, use).data(), owner);
}

File MappedFile::lock_for_freezing() const {
  static_cast<void>(WritePermit(connection_, tensor_));
  File file = open(File::Access::write, File::InChild::closed);
  if (!file.try_lock(writers_byte, LockKind::exclusive)) {
    fail<Busy>("'{}' is being written or has a writable view, perhaps in another process; release it first",
               tensor_.name);
  }
  return file;
}

std::uint64_t MappedFile::content_checksum(FunctionRef<void(std::uint64_t)> on_bytes) const {
  const MappedElements mapped = elements(Mapping::Access::read);
  if (mapped.bytes.size() > checksum_block_bytes) prefer_huge_pages(mapped.mapping->bytes());
  std::uint64_t sum = 0;
  for (Bytes rest = mapped.bytes; !rest.empty();) {
    connection_.check_interrupt();
    const Bytes block = rest.first(std::min(rest.size(), checksum_block_bytes));
    sum = checksum(block, sum);
    rest = rest.subspan(block.size());
    on_bytes(block.size());
  }
  return sum;
}

void MappedFile::verify_checksum(std::uint64_t found) const {
  if (found != tensor_.content_checksum) fail<Corrupt>("its file '{}' fails its checksum", path().native());
}

void MappedFile::fail_missing() const {
  if (!is_needed(IndexRead(connection_.store()).transaction, DataFile::mapped, tensor_.file())) {
    fail<NotFound>("it has been deleted");
  }
  fail<Corrupt>("its file '{}' is missing", path().native());
}

void MappedFile::check_size(std::uint64_t size, std::uint64_t element_bytes) const {
  const std::uint64_t needed = mapped_header_bytes + element_bytes;
  if (size < needed) fail<Corrupt>("its file '{}' is cut from {} to {} bytes", path().native(), needed, size);
}

}  // namespace tstore
