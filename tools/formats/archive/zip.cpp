#include "tools/formats/archive/zip.hpp"

#include <zip.h>

#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

[[noreturn]] void fail_zip(int code) {
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  switch (code) {
    case ZIP_ER_MEMORY: throw std::bad_alloc();
    case ZIP_ER_OPEN:
    case ZIP_ER_READ: fail<IoError>("cannot read the zip archive: {}", reason);
    case ZIP_ER_NOZIP: fail<DamagedFile>("it is cut short or is no zip archive: the directory at its end is missing");
    case ZIP_ER_MULTIDISK: fail<Unsupported>("it is one part of a split zip archive; join the parts first");
    default: fail<DamagedFile>("the zip archive is damaged: {}", reason);
  }
}

zip_stat_t describe(zip_t* archive, std::uint64_t index) {
  zip_stat_t entry;
  if (zip_stat_index(archive, index, 0, &entry) != 0) fail_zip(zip_error_code_zip(zip_get_error(archive)));
  return entry;
}

class EntrySource final : public ByteSource {
 public:
  EntrySource(zip_t* archive, std::uint64_t index) : file_(zip_fopen_index(archive, index, 0), zip_fclose) {
    if (!file_) fail_zip(zip_error_code_zip(zip_get_error(archive)));
  }

 private:
  std::size_t read_some(MutableBytes into) override {
    const zip_int64_t size = zip_fread(file_.get(), into.data(), into.size());
    if (size < 0) fail_zip(zip_error_code_zip(zip_file_get_error(file_.get())));
    return size;
  }

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
};

}  // namespace

bool has_zip_magic(std::string_view start) { return start.starts_with("PK\3\4") || start.starts_with("PK\5\6"); }

ZipArchive::ZipArchive(const Path& path) : file_size_(open_input(path).status().size), archive_(nullptr, zip_discard) {
  if (file_size_ == 0) fail<DamagedFile>("the file is empty");
  int code = 0;
  archive_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (!archive_) fail_zip(code);
  const auto count = static_cast<std::uint64_t>(zip_get_num_entries(archive_.get(), 0));
  std::uint64_t packed = 0;
  for (std::uint64_t index = 0; index < count; ++index) {
    const zip_stat_t entry = describe(archive_.get(), index);
    // Entries that share their bytes would unpack to more than any ratio allows. open() refuses a single wild size.
    if (entry.comp_size <= file_size_) packed += entry.comp_size;
    if (packed > file_size_) fail<DamagedFile>("the zip archive is damaged: its entries overlap");
    if (!std::string_view(entry.name).ends_with('/')) entries_.push_back({entry.name, entry.size, index});
  }
}

std::unique_ptr<ByteSource> ZipArchive::open(const Entry& entry) const {
  const zip_stat_t stored = describe(archive_.get(), entry.index);
  if (stored.encryption_method != ZIP_EM_NONE) fail<Unsupported>("it is encrypted");
  if (stored.comp_method != ZIP_CM_STORE && stored.comp_method != ZIP_CM_DEFLATE) {
    fail<Unsupported>("it is packed by zip method {}, and tstore reads stored and deflated entries",
                      stored.comp_method);
  }
  const std::uint64_t ratio = stored.comp_method == ZIP_CM_STORE ? 1 : max_deflate_ratio;
  if (stored.comp_size > file_size_ || stored.size / ratio > stored.comp_size) {
    fail<DamagedFile>("the zip archive is damaged: it claims {} bytes packed into {}, in a file of {}", stored.size,
                      stored.comp_size, file_size_);
  }
  return std::make_unique<EntrySource>(archive_.get(), entry.index);
}

}  // namespace tstore::formats
