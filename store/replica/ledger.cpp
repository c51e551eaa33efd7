#include "store/replica/ledger.hpp"

#include "mmap/base/checksum.hpp"
#include "mmap/base/log.hpp"
#include "mmap/base/machine.hpp"
#include "mmap/base/text.hpp"
#include "mmap/permissions.hpp"
#include "store/generations/index_read.hpp"

namespace tstore {
namespace {

File take_turn(Connection& connection) {
  const Folder& folder = connection.store().folder;
  if (!connection.store().writable)
    fail<ReadOnly>("there is no permission to write to the store, which must note what it has sent and fetched");
  if (make_folder(folder.remotes())) {
    permit_like(folder.remotes(), folder.subfolder(DataFile::segment));
    sync_name_of_folder(folder.remotes());
  }
  File turn(open_or_create_like(folder.remotes() / "lock", folder.locks()).path(), File::Access::write,
            File::InChild::closed);
  if (!connection.patience.wait_until([&] { return turn.try_lock(0, LockKind::exclusive); }))
    fail<Busy>("another push or pull of this store has not finished");
  return turn;
}

/// Tells a commit from another that has had its number. 0 if the log lacks it.
std::uint64_t stamp_of(const IndexRead& read, Generation generation) {
  const auto entry = read.transaction.get(index::Table::log, index::number_key(generation));
  return entry ? checksum(bytes_of(*entry)) : 0;
}

void write_knowledge(WireWriter& writer, const Knowledge& knowledge) {
  writer.field(knowledge.last_number).field(static_cast<std::uint32_t>(knowledge.tags.size()));
  for (const auto& [name, tag] : knowledge.tags) {
    tag.manifest.write(writer.data(name).field(tag.generation));
    writer.data(tag.prefix);
  }
  writer.field<std::uint8_t>(knowledge.link ? 1 : 0);
  if (!knowledge.link) return;
  const Link& link = *knowledge.link;
  link.manifest.write(writer);
  writer.field(link.generation).field(link.attrs_checksum).field(static_cast<std::uint32_t>(link.sources.size()));
  for (const auto& [name, source] : link.sources) writer.data(name).field(source.tensor).field(source.generation);
}

Knowledge read_knowledge(WireReader& reader) {
  Knowledge knowledge{.last_number = reader.field<std::uint64_t>()};
  for (auto left = reader.field<std::uint32_t>(); left > 0; --left) {
    const std::string name(reader.data());
    knowledge.tags[name] = {reader.field<Generation>(), Extent::read(reader, max_manifest_bytes),
                            std::string(reader.data())};
  }
  if (reader.field<std::uint8_t>() == 0) return knowledge;
  Link& link = knowledge.link.emplace(
      Link{Extent::read(reader, max_manifest_bytes), reader.field<Generation>(), reader.field<std::uint64_t>()});
  for (auto left = reader.field<std::uint32_t>(); left > 0; --left) {
    const std::string name(reader.data());
    link.sources[name] = {reader.field<Id>(), reader.field<Generation>()};
  }
  return knowledge;
}

}  // namespace

bool Link::has_unchanged(const Descriptor& tensor) const {
  const auto found = sources.find(tensor.name);
  return found != sources.end() && found->second.tensor == tensor.id && tensor.generation <= found->second.generation;
}

Ledger::Ledger(Connection& connection) : connection_(connection), turn_(take_turn(connection)) {}

void Ledger::load(const Head& head) {
  path_ = connection_.store().folder.remotes() / to_hex(head.id);
  known = {};
  proposed_.reset();
  is_certain = true;
  read_file();
  if (proposed_) settle_proposal(head);
  // An older copy has taken the remote's place, and a pull from it would undo what was pushed.
  if (head.last_number < known.last_number) known = {};
}

void Ledger::read_file() {
  const auto file = open_if_there(path_, File::Access::read);
  if (!file) return;
  std::string bytes(file->status().size, '\0');
  file->read(0, std::as_writable_bytes(std::span(bytes)));
  try {
    WireReader reader = without_checksum(bytes, "what the store knows of the remote");
    const auto boot = reader.field<std::uint64_t>();
    const auto generation = reader.field<Generation>();
    const auto stamp = reader.field<std::uint64_t>();
    const IndexRead read(connection_.store());
    const std::uint64_t found = stamp_of(read, generation);
    if (read.header.generation < generation || (found != 0 && found != stamp)) return;
    is_certain = connection_.store().format.sync || boot == this_boot() || (boot != 0 && found != 0);
    token_ = reader.field<std::uint64_t>();
    known = read_knowledge(reader);
    if (!reader.rest().empty()) proposed_ = read_knowledge(reader);
  } catch (const Corrupt& error) {
    log(LogLevel::warn, "{}", error.what());
  }
}

void Ledger::settle_proposal(const Head& head) {
  if (head.has_token(token_)) return accept(0);
  IndexRead(connection_.store()).transaction.scan(index::Table::log, {}, [&](const index::Entry& entry) {
    if (index::decode<index::Commit>(entry.value).message == message_for(token_))
      accept(index::leading_number(entry.key));
    return proposed_.has_value();
  });
}

std::string Ledger::message_for(std::uint64_t token) { return fmt::format("pull {:016x}", token); }

void Ledger::propose(const Knowledge& next, std::uint64_t token) {
  proposed_ = next;
  token_ = token;
  save();
}

void Ledger::accept(Generation made) {
  known = std::exchange(proposed_, std::nullopt).value_or(known);
  const auto settle = [&](Generation& generation) { generation = generation == 0 ? made : generation; };
  for (auto& [name, tag] : known.tags) settle(tag.generation);
  if (!known.link) return;
  settle(known.link->generation);
  for (auto& [name, source] : known.link->sources) settle(source.generation);
}

void Ledger::confirm(Generation made) {
  accept(made);
  save();
}

void Ledger::save() const {
  WireWriter writer;
  {
    const IndexRead read(connection_.store());
    writer.field(is_certain ? this_boot() : 0)
        .field(read.header.generation)
        .field(stamp_of(read, read.header.generation));
  }
  writer.field(token_);
  write_knowledge(writer, known);
  if (proposed_) write_knowledge(writer, *proposed_);
  const Folder& folder = connection_.store().folder;
  const Path unfinished = folder.remotes() / "next";
  remove_file(unfinished);
  const File file = create_like(unfinished, folder.locks());
  file.write(0, bytes_of(finish_with_checksum(writer)));
  file.sync();
  rename_path(unfinished, path_, Replace::yes);
  sync_folder(folder.remotes());
}

}  // namespace tstore
