#include "store/commit/generation_writer.hpp"

#include <unistd.h>

#include "mmap/base/text.hpp"

namespace tstore {
namespace {

using index::number_key;
using index::Table;

constexpr Generation logged_commits = 1000;
constexpr std::size_t logged_changes = 32;

}  // namespace

void Revision::put_descriptor(const Descriptor& tensor) {
  publish(update.transaction, Table::tensors, number_key(tensor.id), generation, tensor.encode());
}

void Revision::bind_name(const Descriptor& tensor) {
  const std::string key = index::name_key(tensor.name);
  if (const auto holder = index::find_record<index::Name>(update.transaction, Table::names, key, generation)) {
    const DescriptorPointer abandoned = find(holder->tensor);
    if (!abandoned || abandoned->persistent)
      fail<Conflict>("another commit took the name {}; run the transaction again", quote(tensor.name));
    remove(*abandoned);
  }
  publish(update.transaction, Table::names, key, generation, index::encode(index::Name{tensor.id, tensor.persistent}));
  if (!tensor.persistent) update.transaction.put(Table::scratch, number_key(tensor.id), {});
}

void Revision::free_name(const Descriptor& tensor) {
  retire(update.transaction, Table::names, index::name_key(tensor.name), generation);
  if (!tensor.persistent) update.transaction.erase(Table::scratch, number_key(tensor.id));
}

void Revision::put_attrs(Id owner, Attributes attrs) {
  if (attrs.empty()) {
    retire(update.transaction, Table::attrs, number_key(owner), generation);
  } else {
    publish(update.transaction, Table::attrs, number_key(owner), generation,
            index::encode(index::Attrs{std::move(attrs)}));
  }
}

std::uint32_t Revision::put_chunk(std::string_view key, const index::Address& address) {
  const auto replaced = address ? publish(update.transaction, Table::chunks, key, generation, index::encode(address))
                                : retire(update.transaction, Table::chunks, key, generation);
  const std::uint32_t size = replaced ? index::decode<index::Address>(*replaced).size : 0;
  summary_.retired_bytes += size;
  return size;
}

void Revision::add_descriptor(const Descriptor& tensor) {
  add_version(update.transaction, Table::tensors, number_key(tensor.id), generation, tensor.encode());
}

void Revision::add_attrs(Id owner, Attributes attrs) {
  if (attrs.empty()) return;
  add_version(update.transaction, Table::attrs, number_key(owner), generation,
              index::encode(index::Attrs{std::move(attrs)}));
}

void Revision::add_chunk(std::string_view key, const index::Address& address) {
  add_version(update.transaction, Table::chunks, key, generation, index::encode(address));
}

void Revision::check_removable(const Descriptor& tensor) const {
  const std::string key = number_key(tensor.id);
  static_cast<void>(find_version(update.transaction, Table::names, index::name_key(tensor.name), generation));
  static_cast<void>(find_version(update.transaction, Table::attrs, key, generation));
  if (tensor.mapped()) for_each_version(update.transaction, Table::tensors, key, [](const index::Version&) {});
}

void Revision::remove(const Descriptor& tensor) {
  const std::string key = number_key(tensor.id);
  free_name(tensor);
  retire(update.transaction, Table::tensors, key, generation);
  retire(update.transaction, Table::attrs, key, generation);
  if (!tensor.mapped()) {
    update.transaction.put(Table::dropped, key, index::encode(index::Dropped{generation}));
  } else if (!is_needed(update.transaction, DataFile::mapped, tensor.id)) {
    update.remove_after_commit(DataFile::mapped, tensor.id);
  }
  summary_.let_go = true;
}

void Revision::add_tag(const std::string& name) {
  if (update.transaction.get(Table::tags, name))
    fail<Exists>("the tag {} exists; remove it first, or choose another name", quote(name));
  update.transaction.put(Table::tags, name, index::encode(index::Tag{generation}));
  update.transaction.put(Table::tagged, number_key(generation) + name, {});
}

void Revision::remove_tag(const std::string& name) {
  const std::string tagged = number_key(find_tag(update.transaction, name));
  update.transaction.erase(Table::tags, name);
  update.transaction.erase(Table::tagged, tagged + name);
  // A reader may be pinning it through the tag right now. The next reclaim sees that pin, or releases the generation.
  update.transaction.put(Table::kept, tagged, {});
  summary_.let_go = true;
}

void Revision::log(std::string_view action, std::string_view name) {
  if (log_entry_.changes.size() < logged_changes) {
    log_entry_.changes.emplace_back(action, name);
  } else {
    ++log_entry_.omitted_changes;
  }
}

Committed Revision::finish() {
  log_entry_.unix_nanoseconds = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  log_entry_.process = getpid();
  update.transaction.put(Table::log, number_key(generation), index::encode(log_entry_));
  if (generation > logged_commits) update.transaction.erase(Table::log, number_key(generation - logged_commits));
  update.header.generation = summary_.generation = generation;
  summary_.changed = true;
  return summary_;
}

}  // namespace tstore
