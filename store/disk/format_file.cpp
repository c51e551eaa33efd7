#include "store/disk/format_file.hpp"

#include "index/database.hpp"
#include "mmap/base/checksum.hpp"
#include "mmap/base/machine.hpp"

namespace tstore {
namespace {

constexpr std::string_view magic = "\x89TST\r\n\x1a\n";
constexpr std::uint32_t format_version = 2;
constexpr std::uint32_t sync_flag = 1;
constexpr std::uint64_t max_format_bytes = 4096;

}  // namespace

FormatFile FormatFile::for_new_store(bool sync) {
  FormatFile format{.sync = sync};
  store_at(format.uuid.data(), random_number());
  store_at(&format.uuid[sizeof(std::uint64_t)], random_number());
  return format;
}

std::uint64_t FormatFile::short_id() const { return checksum(uuid) | 1; }

void write_format_file(const Path& path, const FormatFile& format) {
  WireWriter bytes;
  bytes.raw(bytes_of(magic)).field(format_version).field(format.sync ? sync_flag : 0).raw(format.uuid);
  bytes.field(checksum(bytes.bytes()));
  const File file = File::open_or_create(path);
  file.write(0, bytes.bytes());
  file.truncate(bytes.bytes().size());
  file.sync();
}

FormatFile read_format_file(const Path& path) {
  const File file(path, File::Access::read);
  std::vector<std::byte> bytes(std::min(file.status().size, max_format_bytes));
  file.read(0, bytes);
  if (!text_of(bytes).starts_with(magic) && !status_of(index::Database::file_in(path.parent_path()))) {
    fail<InvalidArgument>("it is not a store: its FORMAT file belongs to something else");
  }
  // Every version starts with the magic bytes and its number, and ends with this checksum.
  const std::size_t size = bytes.size() - std::min(bytes.size(), sizeof(std::uint64_t));
  if (size == 0 || checksum(Bytes(bytes).first(size)) != load<std::uint64_t>(&bytes[size])) {
    fail<Corrupt>("its FORMAT file is damaged; run `tstore repair`");
  }
  WireReader reader(bytes, "the FORMAT file");
  reader.take(magic.size());
  const auto version = reader.field<std::uint32_t>();
  if (version > format_version) {
    fail<Unsupported>("it has format {}, and this tstore reads up to format {}; upgrade tstore", version,
                      format_version);
  }
  FormatFile format{.sync = (reader.field<std::uint32_t>() & sync_flag) != 0};
  if (version == 1) reader.take(2 * sizeof(std::uint64_t));  // Always zeros.
  std::ranges::copy(reader.take(format.uuid.size()), format.uuid.begin());
  return format;
}

}  // namespace tstore
