#include "store/disk/format_file.hpp"

#include "index/database.hpp"
#include "mmap/base/checksum.hpp"
#include "mmap/base/machine.hpp"

namespace tstore {
namespace {

constexpr std::string_view magic = "\x89TST\r\n\x1a\n";
constexpr std::uint32_t format_version = 1;
constexpr std::uint32_t sync_flag = 1;
constexpr std::uint64_t max_format_bytes = 4096;

}  // namespace

void write_format_file(const Path& path, bool sync) {
  WireWriter format;
  format.raw(bytes_of(magic)).field(format_version).field(sync ? sync_flag : 0);
  format.field(std::uint64_t{0}).field(std::uint64_t{0}).field(random_number()).field(random_number());
  format.field(checksum(format.bytes()));
  const File file = File::open_or_create(path);
  file.write(0, format.bytes());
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
    fail<Corrupt>("its FORMAT file is damaged; restore the store from a backup");
  }
  WireReader reader(bytes, "the FORMAT file");
  reader.take(magic.size());
  if (const auto version = reader.field<std::uint32_t>(); version != format_version) {
    fail<Unsupported>("it has format {}, and this tstore reads format {}; upgrade tstore", version, format_version);
  }
  FormatFile format{.sync = (reader.field<std::uint32_t>() & sync_flag) != 0};
  if (const auto features = reader.field<std::uint64_t>(); features != 0) {
    fail<Unsupported>("reading it needs the features {:#x} of a newer tstore; upgrade tstore", features);
  }
  format.write_features = reader.field<std::uint64_t>();
  std::ranges::copy(reader.take(format.uuid.size()), format.uuid.begin());
  return format;
}

}  // namespace tstore
