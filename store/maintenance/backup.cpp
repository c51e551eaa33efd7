#include "store/maintenance/backup.hpp"

#include <unistd.h>

#include "store/mapped/mapped_file.hpp"

namespace tstore {
namespace {

using index::Table;

constexpr std::uint64_t copy_window_bytes = 4 << 20;

class Backup {
 public:
  Backup(Context& context, const Folder& copy) : context_(context), engine_(context.engine()), copy_(copy) {}

  void run() {
    // Records are never overwritten, so it is enough that no file is removed from here on.
    const Lock keep_files = engine_.locks->share(lock_byte::backup);
    copy_index();
    make_folder(copy_.subfolder(DataFile::segment));
    make_folder(copy_.subfolder(DataFile::mapped));
    index::Database database(copy_.path(), index::Database::Access::read_unlocked, true);
    const index::Transaction copied(database, index::Transaction::Kind::read);
    copy_segments(copied);
    copy_mapped_files(copied);
    copy_.write_format(engine_.format.sync);
    for (const Path& folder : {copy_.subfolder(DataFile::segment), copy_.subfolder(DataFile::mapped), copy_.path()})
      sync_folder(folder);
  }

 private:
  void copy_index() const {
    const IndexRead keeps_writers_out_if_it_must(engine_);
    engine_.database.copy_to(copy_.path());
  }

  void copy_segments(const index::Transaction& copied) {
    copied.scan(Table::segments, {}, [&](const index::Entry& entry) {
      const auto segment = index::decode<index::Segment>(entry.value);
      if (segment.live > 0) copy_file(DataFile::segment, index::leading_number(entry.key), segment.end).sync();
      return true;
    });
  }

  void copy_mapped_files(const index::Transaction& copied) {
    Id last_copied = 0;
    for_each_version(copied, Table::tensors, {}, [&](const index::Version& version) {
      const auto tensor = Descriptor::decode(index::leading_number(version.key), version.birth, version.record);
      const bool needed = tensor.mapped() && tensor.persistent && (version.death == index::never || tensor.constant);
      if (!needed || std::exchange(last_copied, tensor.id) == tensor.id) return;
      const File file = copy_file(DataFile::mapped, tensor.id, mapped_header_bytes + tensor.nbytes());
      MappedFile(context_, tensor).write_header(file);
      if (tensor.constant) mark_read_only(file.path(), true);
      file.sync();
    });
  }

  File copy_file(DataFile kind, Id id, std::uint64_t size) {
    const Path path = engine_.folder.file(kind, id);
    if (!status_of(path)) fail<Corrupt>("'{}' is missing; run verify to see what is lost", path.native());
    const File from(path, File::Access::read);
    File to = copy_.create_file(kind, id);
    for (std::uint64_t offset = 0; offset < size; offset += buffer_.size()) {
      context_.check_interrupt();
      buffer_.resize(std::min(size - offset, copy_window_bytes));
      from.read(offset, buffer_);
      to.write(offset, buffer_);
      to.start_sync({offset, buffer_.size()});
    }
    return to;
  }

  Context& context_;
  Engine& engine_;
  const Folder& copy_;
  std::vector<std::byte> buffer_;
};

}  // namespace

void back_up(Context& context, const Path& destination) {
  if (status_of(destination)) fail<Exists>("'{}' exists; choose a new path", destination.native());
  Path unfinished;
  int attempt = 0;
  do {
    unfinished = fmt::format("{}.unfinished-{}-{}", destination.native(), getpid(), attempt++);
  } while (!make_folder(unfinished));
  try {
    const Folder copy(unfinished);
    Backup(context, copy).run();
    rename_path(unfinished, destination, Replace::no);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove_all(unfinished, ignored);
    throw;
  }
  sync_folder(destination.parent_path());
}

}  // namespace tstore
