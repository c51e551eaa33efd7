// Objects as the files of a folder. Each is written under another name, synced, and renamed.
#include <tstore/object_store.hpp>

#include "mmap/base/checksum.hpp"
#include "mmap/base/machine.hpp"
#include "mmap/file.hpp"
#include "mmap/local_path.hpp"
#include "store/disk/patience.hpp"
#include "store/replica/extent.hpp"

namespace tstore {
namespace {

/// Its one byte is locked around each conditional write.
constexpr const char* turn_file = "LOCK";

class FolderObjects final : public ObjectStore {
 public:
  explicit FolderObjects(const Path& folder) : folder_(std::filesystem::absolute(folder).lexically_normal()) {}

  [[nodiscard]] std::string location() const override { return folder_.native(); }
  [[nodiscard]] unsigned concurrency() const override { return 8; }

  std::optional<Object> get(const std::string& name, std::size_t max_bytes, std::stop_token /*stop*/) override {
    const auto file = open_if_there(folder_ / name, File::Access::read);
    if (!file) return std::nullopt;
    if (file->status().size > max_bytes) fail<Corrupt>("'{}' has over {} bytes", file->path().native(), max_bytes);
    std::string bytes(file->status().size, '\0');
    file->read(0, std::as_writable_bytes(std::span(bytes)));
    std::string version = std::to_string(checksum(bytes_of(bytes)));
    return Object{std::move(bytes), std::move(version)};
  }

  void read(const std::string& name, std::uint64_t offset, MutableBytes into, std::stop_token /*stop*/) override {
    File(folder_ / name, File::Access::read).read(offset, into);
  }

  void put(const std::string& name, Bytes bytes, std::stop_token /*stop*/) override {
    const Path path = folder_ / name;
    make_durably(path.parent_path());
    const Path unfinished = fmt::format("{}.{:08x}", path.native(), static_cast<std::uint32_t>(random_number()));
    try {
      const File file(unfinished, File::Access::create_new);
      file.write(0, bytes);
      file.sync();
      rename_path(unfinished, path, Replace::yes);
    } catch (const Error&) {
      remove_file(unfinished);
      throw;
    }
    try {
      sync_folder(path.parent_path());
    } catch (const IoError& error) {
      throw NotDurable(error.what(), error.code().value());
    }
  }

  bool put_if(const std::string& name, Bytes bytes, const std::optional<std::string>& version,
              std::stop_token stop) override {
    make_durably(folder_);
    const File turn = File::open_or_create(folder_ / turn_file);
    if (!Patience().wait_until([&] { return stop.stop_requested() || turn.try_lock(0, LockKind::exclusive); }) ||
        stop.stop_requested())
      fail<Busy>("another writer of '{}' has not finished", folder_.native());
    const auto found = get(name, SIZE_MAX, stop);
    const bool holds = (found ? std::optional(found->version) : std::nullopt) == version;
    // It may name packs whose writer was killed between their rename and this sync.
    if (holds && status_of(folder_ / packs_folder)) sync_folder(folder_ / packs_folder);
    if (holds) put(name, bytes, stop);
    turn.unlock(0);  // A child that was forked meanwhile would keep it.
    return holds;
  }

  void list(const std::string& prefix, const Visit& visit, std::stop_token /*stop*/) override {
    const std::string above = prefix.substr(0, prefix.rfind('/') + 1);
    std::error_code error;
    for (std::filesystem::recursive_directory_iterator entry(folder_ / above, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string name = entry->path().lexically_relative(folder_).native();
      if (!name.starts_with(prefix) || name == turn_file || std::filesystem::is_directory(entry->path())) continue;
      if (const auto status = status_of(entry->path()); status && !visit(name, status->size)) return;
    }
    if (error && error != std::errc::no_such_file_or_directory) fail_system(error.value(), "list", folder_.native());
  }

  void remove(const std::string& name, std::stop_token /*stop*/) override { remove_file(folder_ / name); }

 private:
  void make_durably(const Path& folder) {
    if (status_of(folder)) return;
    make_durably(folder.parent_path());
    make_folder(folder);
    sync_name_of_folder(folder);
  }

  const Path folder_;
};

}  // namespace

std::shared_ptr<ObjectStore> folder_of_objects(const std::filesystem::path& folder) {
  if (folder.empty()) fail<InvalidArgument>("the path is empty");
  check_not_url(folder);
  return std::make_shared<FolderObjects>(folder);
}

}  // namespace tstore
