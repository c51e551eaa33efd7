#include "tools/formats/transfer/unpacking.hpp"

#include <unistd.h>
#include <zlib.h>

#include <map>

#include "mmap/base/text.hpp"
#include "tools/formats/archive/zip.hpp"
#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

constexpr std::size_t unpacked_piece_bytes = 1 << 20;

void write_pieces(const Path& path, const ProgressCallback& progress, FunctionRef<std::size_t(MutableBytes)> read) {
  const File file(path, File::Access::create_new);
  const View buffer = View::uninitialized(DType::uint8, {unpacked_piece_bytes});
  for (std::uint64_t offset = 0;;) {
    const std::size_t size = read(writable_bytes(buffer));
    if (size == 0) return;
    if (progress) progress(0, 0);
    file.write(offset, {buffer.data(), size});
    offset += size;
  }
}

}  // namespace

bool has_gzip_magic(std::string_view start) { return start.starts_with("\x1F\x8B\x08"); }

void unpack_gzip(const Path& packed, const Path& file, const ProgressCallback& progress) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzopen(packed.c_str(), "rbe"), gzclose);
  if (!stream) fail_system(errno, "open", packed.native());
  gzbuffer(stream.get(), unpacked_piece_bytes / 4);
  write_pieces(file, progress, [&](MutableBytes into) {
    const int size = gzread(stream.get(), into.data(), static_cast<unsigned>(into.size()));
    int status = Z_OK;
    gzerror(stream.get(), &status);
    if (status == Z_ERRNO) fail_system(errno, "read", packed.native());
    if (status != Z_OK) fail<DamagedFile>("its gzip data is {}", status == Z_BUF_ERROR ? "cut short" : "damaged");
    return static_cast<std::size_t>(size);
  });
}

Path unpack_zip(const Path& packed, const Path& folder, const ProgressCallback& progress) {
  const ZipArchive archive(packed);
  std::map<Path, const ZipArchive::Entry*> entries;
  for (const ZipArchive::Entry& entry : archive.entries()) {
    const Path name = Path(entry.name).lexically_normal();
    if (name.empty() || name.is_absolute() || *name.begin() == ".." || !name.has_filename())
      fail<DamagedFile>("its entry {} would lie outside the archive's folder", quote(entry.name));
    if (*name.begin() != "__MACOSX") entries[name] = &entry;
  }
  make_folder(folder);
  for (const auto& [name, entry] : entries) {
    with_context(fmt::format("in {}", quote(entry->name)), [&, &path = name, source = entry] {
      std::error_code error;
      std::filesystem::create_directories((folder / path).parent_path(), error);
      if (error) fail_system(error.value(), "unpack", path.native());
      const auto bytes = archive.open(*source);
      write_pieces(folder / path, progress, [&](MutableBytes into) { return bytes->read_up_to(into); });
    });
  }
  const std::vector<std::string> top = list_folder(folder);
  return top.size() == 1 && std::filesystem::is_directory(folder / top[0]) ? folder / top[0] : folder;
}

}  // namespace tstore::formats
