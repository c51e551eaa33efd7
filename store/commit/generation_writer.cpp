#include "store/commit/generation_writer.hpp"

#include <unistd.h>

#include "mmap/base/text.hpp"
#include "store/generations/attributes.hpp"
#include "store/generations/tails.hpp"
#include "store/schema/checks.hpp"

namespace tstore {
namespace {

using index::number_key;
using index::Table;

// So that most commits touch only one end of the log.
constexpr Generation commits_per_log_pruning = 64;
constexpr std::size_t logged_changes = 32;

/// Through a read of its own, so that damage among the tags fails no commit.
std::optional<Generation> last_committed_tag(SharedStore& store) try {
  const index::Transaction committed(store.database, index::Transaction::Kind::read);
  const auto last = index::Cursor(committed, Table::tagged).last();
  return last ? std::optional(index::leading_number(last->key)) : std::nullopt;
} catch (const Corrupt&) {
  return std::nullopt;
}

}  // namespace

void GenerationWriter::put_descriptor(const Descriptor& tensor) {
  publish(write.transaction, Table::tensors, number_key(tensor.id), generation, tensor.encode());
}

void GenerationWriter::bind_name(const Descriptor& tensor) {
  const std::string key = index::name_key(tensor.name);
  if (const auto holder = index::find_record<index::Name>(write.transaction, Table::names, key, generation)) {
    const DescriptorPointer abandoned = find(holder->tensor);
    if (!abandoned || abandoned->persistent)
      fail<Conflict>("another commit took the name {}; run the transaction again", quote(shown_name(tensor.name)));
    remove(*abandoned);
    retire(write.transaction, Table::names, key, generation);  // In a damaged index, it was known by another name.
  }
  add_version(write.transaction, Table::names, key, generation,
              index::encode(index::Name{tensor.id, tensor.persistent}));
  if (!tensor.persistent) write.transaction.put(Table::transient, number_key(tensor.id), {});
}

std::optional<Generation> GenerationWriter::holder_of(const Descriptor& tensor) {
  if (!tensor.persistent) return std::nullopt;
  if (!std::exchange(knows_last_tag_, true)) last_tag_ = last_committed_tag(write.store);
  return last_tag_;
}

void GenerationWriter::free_name(const Descriptor& tensor) {
  retire(write.transaction, Table::names, index::name_key(tensor.name), generation, holder_of(tensor));
  if (!tensor.persistent) write.transaction.erase(Table::transient, number_key(tensor.id));
}

void GenerationWriter::change_attrs(Id owner, const AttributeChanges& changes) {
  if (changes.empty()) return;
  index::Attrs all = find_attrs(write.transaction, owner, generation);
  for (const auto& [key, value] : std::exchange(all.bundle, {})) add_attribute(owner, key, value);
  for (const auto& [key, value] : changes) {
    if (const auto old = retire(write.transaction, Table::attributes, index::attribute_key(owner, key), generation)) {
      --all.count;
      all.bytes -= key.size() + index::decode<index::Attribute>(*old).value.size();
    }
    if (!value) continue;
    add_attribute(owner, key, *value);
    ++all.count;
    all.bytes += key.size() + value->size();
  }
  check_attribute_bytes(all.bytes);
  retire(write.transaction, Table::attrs, number_key(owner), generation);
  if (all.count > 0) add_version(write.transaction, Table::attrs, number_key(owner), generation, index::encode(all));
}

void GenerationWriter::add_attribute(Id owner, const std::string& key, const std::string& value) {
  add_version(write.transaction, Table::attributes, index::attribute_key(owner, key), generation,
              index::encode(index::Attribute{key, value}));
}

std::vector<std::string> GenerationWriter::living_keys(Table table, Id owner) const {
  std::vector<std::string> keys;
  for_each_visible(write.transaction, table, number_key(owner), generation,
                   [&](const index::Version& version) { keys.emplace_back(version.key); });
  return keys;
}

std::uint32_t GenerationWriter::put_chunk(std::string_view key, const index::Address& address) {
  const auto replaced = address ? publish(write.transaction, Table::chunks, key, generation, index::encode(address))
                                : retire(write.transaction, Table::chunks, key, generation);
  const std::uint32_t size = replaced ? index::decode<index::Address>(*replaced).size : 0;
  summary_.retired_bytes += size;
  return size;
}

void GenerationWriter::add_to_tail(Id tensor, std::int64_t first_row, std::string_view rows) {
  add_version(write.transaction, Table::tails, tail_key(tensor, first_row), generation, rows);
}

void GenerationWriter::retire_tail(Id tensor) {
  for (const std::string& key : living_keys(Table::tails, tensor))
    retire(write.transaction, Table::tails, key, generation);
}

void GenerationWriter::add_descriptor(const Descriptor& tensor) {
  add_version(write.transaction, Table::tensors, number_key(tensor.id), generation, tensor.encode());
}

void GenerationWriter::add_attrs(Id owner, const AttributeChanges& attrs) {
  index::Attrs all;
  for (const auto& [key, value] : attrs) {
    if (!value) continue;
    add_attribute(owner, key, *value);
    ++all.count;
    all.bytes += key.size() + value->size();
  }
  if (all.count > 0) add_version(write.transaction, Table::attrs, number_key(owner), generation, index::encode(all));
}

void GenerationWriter::add_chunk(std::string_view key, const index::Address& address) {
  add_version(write.transaction, Table::chunks, key, generation, index::encode(address));
}

void GenerationWriter::check_removable(const Descriptor& tensor) const {
  const std::string key = number_key(tensor.id);
  static_cast<void>(find_version(write.transaction, Table::names, index::name_key(tensor.name), generation));
  if (find_version(write.transaction, Table::attrs, key, generation))
    static_cast<void>(living_keys(Table::attributes, tensor.id));
  if (tensor.tail) static_cast<void>(living_keys(Table::tails, tensor.id));
  if (tensor.mapped()) for_each_version(write.transaction, Table::tensors, key, [](const index::Version&) {});
}

void GenerationWriter::remove(const Descriptor& tensor) {
  const std::string key = number_key(tensor.id);
  free_name(tensor);
  retire(write.transaction, Table::tensors, key, generation, holder_of(tensor));
  if (retire(write.transaction, Table::attrs, key, generation)) {
    for (const std::string& attribute : living_keys(Table::attributes, tensor.id))
      retire(write.transaction, Table::attributes, attribute, generation);
  }
  if (tensor.tail) retire_tail(tensor.id);
  if (!tensor.mapped()) {
    write.transaction.put(Table::dropped, key, index::encode(index::Dropped{generation}));
  } else if (!is_needed(write.transaction, DataFile::mapped, tensor.id)) {
    write.remove_after_commit(DataFile::mapped, tensor.id);
  }
  summary_.removed_tensor_or_tag = true;
}

void GenerationWriter::add_tag(const std::string& name, Generation tagged) {
  check_tag_is_free(write.transaction, name);
  // A pin that was taken while a reclaimer was looking at the others has kept nothing.
  if (!is_readable(write.transaction, write.header, tagged)) fail<Expired>("generation {} has been reclaimed", tagged);
  write.transaction.put(Table::tags, name, index::encode(index::Tag{tagged}));
  write.transaction.put(Table::tagged, number_key(tagged) + name, {});
}

void GenerationWriter::add_copy(Id tensor, const index::Copy& copy) {
  // Under the tensor's ID for readers, and under the file's for whoever asks whether that is needed.
  for (const Id id : {tensor, copy.file}) {
    const index::QueuedVersion queued{generation + 1, Table::copies, index::stored_key_of(number_key(id), generation)};
    rewrite_version(write.transaction, Table::copies, queued.stored_key, generation + 1, index::encode(copy));
    write.transaction.put(Table::retired, queued.key(), {});
  }
}

void GenerationWriter::remove_tag(const std::string& name) {
  const std::string tagged = number_key(find_tag(write.transaction, name));
  write.transaction.erase(Table::tags, name);
  write.transaction.erase(Table::tagged, tagged + name);
  // A reader may be pinning it through the tag right now. The next reclaim sees that pin, or releases the generation.
  write.transaction.put(Table::kept, tagged, {});
  summary_.removed_tensor_or_tag = true;
}

void GenerationWriter::log(std::string_view action, std::string_view name, const std::optional<Box>& region) {
  if (is_values_name(name)) return;
  if (log_entry_.changes.size() < logged_changes) {
    WireWriter packed;
    if (region) packed.raw(std::as_bytes(std::span(region->origin))).raw(std::as_bytes(std::span(region->shape)));
    log_entry_.changes.push_back({std::string(action), std::string(name), packed.finish()});
  } else {
    ++log_entry_.omitted_changes;
  }
}

LogEntry decode_log_entry(const index::Entry& stored) {
  auto commit = index::decode<index::Commit>(stored.value);
  LogEntry entry{.generation = index::leading_number(stored.key),
                 .time = std::chrono::system_clock::time_point(std::chrono::nanoseconds(commit.unix_nanoseconds)),
                 .process = commit.process,
                 .omitted_changes = commit.omitted_changes,
                 .message = std::move(commit.message)};
  for (auto& [action, name, packed] : commit.changes) {
    std::optional<Box> region;
    WireReader numbers(bytes_of(packed), "a region in the log");
    if (!packed.empty()) region.emplace();
    while (2 * numbers.rest().size() > packed.size()) region->origin.push_back(numbers.field<std::int64_t>());
    while (!numbers.rest().empty()) region->shape.push_back(numbers.field<std::int64_t>());
    entry.changes.push_back({std::move(action), std::move(name), region});
  }
  return entry;
}

CommitSummary GenerationWriter::finish(const std::string& message) {
  log_entry_.message = message;
  log_entry_.unix_nanoseconds = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  log_entry_.process = getpid();
  write.transaction.put(Table::log, number_key(generation), index::encode(log_entry_));
  while (generation % commits_per_log_pruning == 0) {
    const std::string oldest = *write.transaction.first_key(Table::log);
    if (index::leading_number(oldest) + logged_commits > generation) break;
    write.transaction.erase(Table::log, oldest);
  }
  write.header.generation = summary_.generation = generation;
  summary_.changed = true;
  return summary_;
}

}  // namespace tstore
