#include "tools/formats/archive/zip_writer.hpp"

#include <zlib.h>

#include "mmap/base/text.hpp"
#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr U16 zip64_version = 45;
constexpr U16 made_on_unix = 3 << 8;
constexpr U16 utf8_names = 1 << 11;
constexpr U16 first_of_january_1980 = 1 << 5 | 1;
constexpr U32 readable_regular_file = 0100644U << 16;
constexpr U16 zip64_extra_id = 1;
/// In a narrow field, says that a ZIP64 field has the value.
constexpr U32 see_zip64 = 0xFFFFFFFF;
constexpr U64 piece_bytes = 1 << 20;

struct Entry {
  ZipEntryStart start;
  /// Of its local header.
  U64 offset = 0;
  ByteRange elements;
  /// Covers start.header and the first `summed` bytes of the elements.
  U32 crc = 0;
  U64 summed = 0;

  [[nodiscard]] U64 size() const { return start.header.size() + elements.size; }
  void add_to_crc(Bytes bytes) { crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()); }
  void add_elements(Bytes bytes) {
    add_to_crc(bytes);
    summed += bytes.size();
  }
};

void check_stays_inside(std::string name) {
  const std::string shown = quote(name);
  std::ranges::replace(name, '\\', '/');
  if (name.starts_with('/') || ("/" + name).find("/../") != std::string::npos) {
    fail<Unsupported>("unzipping {} would write outside the folder; rename the tensor, or choose safetensors", shown);
  }
}

/// What a local header and the directory both say of an entry.
void add_shared_fields(WireWriter& out, const Entry& entry, U16 extra_bytes) {
  out.field(zip64_version).field(utf8_names).field<U16>(/*stored*/ 0).field<U16>(/*midnight*/ 0);
  out.field(first_of_january_1980).field(entry.crc).field(see_zip64).field(see_zip64);
  out.field(static_cast<U16>(entry.start.name.size())).field(extra_bytes);
}

std::string zip64_extra(std::initializer_list<U64> values) {
  WireWriter out;
  out.field(zip64_extra_id).field(static_cast<U16>(values.size() * sizeof(U64)));
  for (const U64 value : values) out.field(value);
  return out.finish();
}

/// All that comes before an entry's elements.
std::string local_header(const Entry& entry) {
  const std::string extra = zip64_extra({entry.size(), entry.size()});
  WireWriter out;
  add_shared_fields(out.raw(bytes_of("PK\3\4")), entry, extra.size());
  return out.finish() + entry.start.name + extra + entry.start.header;
}

std::string directory(const std::vector<Entry>& entries, U64 offset) {
  WireWriter out;
  for (const Entry& entry : entries) {
    const std::string extra = zip64_extra({entry.size(), entry.size(), entry.offset});
    add_shared_fields(out.raw(bytes_of("PK\1\2")).field<U16>(made_on_unix | zip64_version), entry, extra.size());
    out.field<U16>(/*comment*/ 0).field<U16>(/*disk*/ 0).field<U16>(/*binary*/ 0).field(readable_regular_file);
    out.field(see_zip64).raw(bytes_of(entry.start.name)).raw(bytes_of(extra));
  }
  const U64 size = out.bytes().size();
  const U64 count = entries.size();
  out.raw(bytes_of("PK\6\6")).field<U64>(/*bytes of this record that follow*/ 44);
  out.field<U16>(made_on_unix | zip64_version).field(zip64_version).field<U64>(/*two disk numbers*/ 0);
  out.field(count).field(count).field(size).field(offset);
  out.raw(bytes_of("PK\6\7")).field<U32>(/*disk*/ 0).field(offset + size).field<U32>(/*disks*/ 1);
  out.raw(bytes_of("PK\5\6")).field<U32>(/*two disk numbers*/ 0).field(/*two counts*/ see_zip64);
  out.field(see_zip64).field(see_zip64).field<U16>(/*comment*/ 0);
  return out.finish();
}

class ZipWriter final : public Writer {
 public:
  ZipWriter(const Path& path, const Contents& contents, std::vector<ZipEntryStart> starts)
      : path_(path), members_(contents.members) {
    std::vector<U64> offsets;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      check_stays_inside(starts[i].name);
      Entry& entry = entries_.emplace_back(Entry{.start = std::move(starts[i]), .offset = end_});
      entry.elements = {end_ + local_header(entry).size(), packed_bytes(members_[i])};
      entry.add_to_crc(bytes_of(entry.start.header));
      offsets.push_back(entry.elements.offset);
      end_ = entry.elements.end();
    }
    // The checksums cover every byte, so holes would save no time.
    elements_ = packed_writer(path, "", contents, std::move(offsets), Holes::none);
  }

  void write(std::size_t member, const Box& box, const View& elements) override {
    elements_->write(member, box, elements);
    const auto run = run_of(members_[member], box);
    if (run && run->offset == entries_[member].summed) entries_[member].add_elements({elements.data(), run->size});
  }

  void finish() override {
    const File file(path_, File::Access::write);
    std::vector<std::byte> buffer(piece_bytes);
    for (Entry& entry : entries_) {
      // What came out of order is read back for its checksum.
      while (entry.summed < entry.elements.size) {
        const auto piece = std::span(buffer).first(std::min(piece_bytes, entry.elements.size - entry.summed));
        file.read(entry.elements.offset + entry.summed, piece);
        entry.add_elements(piece);
      }
      file.write(entry.offset, bytes_of(local_header(entry)));
    }
    file.write(end_, bytes_of(directory(entries_, end_)));
    elements_->finish();
  }

 private:
  Path path_;
  const std::vector<Member>& members_;
  std::vector<Entry> entries_;
  U64 end_ = 0;
  std::unique_ptr<Writer> elements_;
};

}  // namespace

std::unique_ptr<Writer> zip_writer(const Path& path, const Contents& contents, std::vector<ZipEntryStart> entries) {
  return std::make_unique<ZipWriter>(path, contents, std::move(entries));
}

}  // namespace tstore::formats
