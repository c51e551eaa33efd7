#include "store/commit/restore.hpp"

#include "mmap/base/text.hpp"
#include "store/generations/attributes.hpp"
#include "store/generations/generation_reader.hpp"

namespace tstore {
namespace {

using index::Table;

/// The tensors that a generation sees, by name.
std::map<std::string, index::Name> tensors_at(const index::Transaction& transaction, Generation generation) {
  std::map<std::string, index::Name> tensors;
  for_each_version(transaction, Table::names, {}, [&](const index::Version& version) {
    if (!version.visible_at(generation)) return;
    tensors.emplace_hint(tensors.end(), index::name_in(version.key), index::decode<index::Name>(version.record));
  });
  return tensors;
}

bool tags_leave_out(const DescriptorPointer& tensor) { return tensor && (!tensor->persistent || !tensor->versioned()); }

void restore_attrs(GenerationWriter& writer, Id owner, Generation tagged) {
  writer.put_attrs(owner, find_attributes(writer.write.transaction, owner, tagged));
}

[[noreturn]] void fail_lacking(const std::vector<std::string>& names) {
  constexpr std::size_t most_named = 10;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), most_named); ++i) list += (i > 0 ? ", " : "") + quote(names[i]);
  if (names.size() > most_named) list += fmt::format(" and {} more", names.size() - most_named);
  fail<Unsupported>(
      "the tag lacks the elements of {}: mapped, and not constant when it was made. To restore all else and leave "
      "those as they are, set the option mapped to skip",
      list);
}

void restore_chunks(GenerationWriter& writer, Id tensor, Generation tagged) {
  const std::string prefix = index::number_key(tensor);
  // If the tensor was deleted, its chunks that are not yet retired simply live on.
  writer.write.transaction.erase(Table::dropped, prefix);
  struct Addresses {
    index::Address then;
    index::Address now;
  };
  for (std::optional next = prefix; next; writer.write.check_interrupt()) {
    std::map<std::string, Addresses> chunks;
    next = visit_some_versions(writer.write.transaction, Table::chunks, prefix, *next, index::versions_per_read,
                               [&](const index::Version& version) {
                                 Addresses& addresses = chunks[std::string(version.key)];
                                 if (version.visible_at(tagged))
                                   addresses.then = index::decode<index::Address>(version.record);
                                 if (version.death == index::never)
                                   addresses.now = index::decode<index::Address>(version.record);
                               });
    for (const auto& [key, addresses] : chunks) {
      if (addresses.then != addresses.now) writer.put_chunk(key, addresses.then);
    }
  }
}

}  // namespace

void restore(GenerationWriter& writer, Generation tagged, const RestoreOptions& options) {
  const index::Transaction& transaction = writer.write.transaction;
  const auto at_tag = [&](Id id) { return find_descriptor(transaction, id, tagged); };
  std::map<std::string, Id> wanted;
  std::set<Id> left_out_then;
  std::vector<std::string> lacking;
  for (const auto& [name, then] : tensors_at(transaction, tagged)) {
    writer.write.check_interrupt();
    if (!then.persistent || tags_leave_out(at_tag(then.tensor))) {
      left_out_then.insert(then.tensor);
      if (then.persistent) lacking.push_back(name);
    } else if (!tags_leave_out(writer.find(then.tensor))) {
      wanted.emplace(name, then.tensor);
    }
  }

  if (!lacking.empty() && options.mapped != Mapped::skip) fail_lacking(lacking);
  for (const auto& [name, named] : tensors_at(transaction, writer.generation)) {
    writer.write.check_interrupt();
    const DescriptorPointer then = at_tag(named.tensor);
    const DescriptorPointer now = writer.find(named.tensor);
    if (left_out_then.contains(named.tensor) || tags_leave_out(now)) {
      if (wanted.contains(name))
        fail<Exists>("{} is now the name of a tensor that tags leave out; rename or delete that one first",
                     quote(name));
    } else if (!then) {
      writer.remove(*now);
    } else if (then->generation == now->generation) {
      wanted.erase(name);
    } else {
      writer.free_name(*now);
    }
  }

  for (const auto& [name, id] : wanted) {
    writer.write.check_interrupt();
    Descriptor tensor = *at_tag(id);
    if (const DescriptorPointer now = writer.find(id)) tensor.constant |= now->constant;
    tensor.reset = writer.generation;
    writer.bind_name(tensor);
    writer.put_descriptor(tensor);
    restore_attrs(writer, id, tagged);
    if (!tensor.mapped()) restore_chunks(writer, id, tagged);
  }
  restore_attrs(writer, store_id, tagged);
}

}  // namespace tstore
