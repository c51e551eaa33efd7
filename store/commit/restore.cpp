#include "store/commit/restore.hpp"

#include "mmap/base/text.hpp"
#include "store/generations/attributes.hpp"
#include "store/generations/generation_reader.hpp"
#include "store/generations/tails.hpp"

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

/// Gives `owner` the attributes that `owner_then` had.
void restore_attrs(GenerationWriter& writer, Id owner, Id owner_then, Generation tagged) {
  const Attributes then = find_attributes(writer.write.transaction, owner_then, tagged);
  AttributeChanges changes(then.begin(), then.end());
  for (const auto& [key, value] : find_attributes(writer.write.transaction, owner, writer.generation)) {
    if (const auto change = changes.try_emplace(key).first; change->second == value) changes.erase(change);
  }
  writer.change_attrs(owner, changes);
}

[[noreturn]] void fail_lacking(const std::vector<std::string>& names) {
  fail<Unsupported>(
      "the tag lacks the elements of {}, since it was made without those of mapped tensors. To restore all else and "
      "leave mapped tensors as they are, set the option mapped to skip",
      quote_some(names));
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

class Restore {
 public:
  Restore(GenerationWriter& writer, const Restoring& restoring)
      : writer_(writer), restoring_(restoring), tagged_(restoring.pin.generation) {}

  void run() {
    if (find_tag(writer_.write.transaction, restoring_.tag) != tagged_)
      fail<Conflict>("the tag was made anew meanwhile");
    choose_tensors();
    clear_names();
    for (const auto& [name, id] : wanted_) bring_back(id);
    restore_attrs(writer_, store_id, store_id, tagged_);
  }

 private:
  using Way = Restoring::Elements::Way;

  [[nodiscard]] DescriptorPointer at_tag(Id id) const {
    return find_descriptor(writer_.write.transaction, id, tagged_);
  }
  [[nodiscard]] bool is_left_alone(const DescriptorPointer& tensor) const {
    return tensor && (!tensor->persistent || (restoring_.mapped == Mapped::skip && !tensor->versioned()));
  }
  [[nodiscard]] const Restoring::Elements* elements_of(Id id) const {
    const auto found = restoring_.elements.find(id);
    return found == restoring_.elements.end() ? nullptr : &found->second;
  }

  void choose_tensors() {
    std::vector<std::string> lacking;
    for (const auto& [name, then] : tensors_at(writer_.write.transaction, tagged_)) {
      writer_.write.check_interrupt();
      const DescriptorPointer now = writer_.find(then.tensor);
      if (!then.persistent || is_left_alone(at_tag(then.tensor)) || is_left_alone(now)) {
        left_alone_.insert(then.tensor);
        continue;
      }
      const Restoring::Elements* elements = elements_of(then.tensor);
      if (elements == nullptr && !at_tag(then.tensor)->versioned()) lacking.push_back(name);
      if (elements != nullptr && elements->way != Way::new_file && !now)
        fail<Conflict>("{} was deleted meanwhile", quote(name));
      wanted_.emplace(name, then.tensor);
    }
    if (!lacking.empty()) fail_lacking(lacking);
  }

  /// Deletes the tensors that the tag lacks, and frees the names of those that must change.
  void clear_names() {
    for (const auto& [name, named] : tensors_at(writer_.write.transaction, writer_.generation)) {
      writer_.write.check_interrupt();
      const DescriptorPointer then = at_tag(named.tensor);
      const DescriptorPointer now = writer_.find(named.tensor);
      const Restoring::Elements* elements = elements_of(named.tensor);
      if (left_alone_.contains(named.tensor) || is_left_alone(now)) {
        if (wanted_.contains(name))
          fail<Exists>("{} is now the name of a tensor that the restore leaves out; rename or delete that one first",
                       quote(shown_name(name)));
      } else if (!then || (elements != nullptr && elements->way == Way::new_file)) {
        writer_.remove(*now);
      } else if (then->generation == now->generation && elements == nullptr) {
        wanted_.erase(name);
      } else {
        writer_.free_name(*now);
      }
    }
  }

  void bring_back(Id id) {
    writer_.write.check_interrupt();
    const Restoring::Elements* elements = elements_of(id);
    Descriptor tensor = elements != nullptr ? elements->restored : *at_tag(id);
    const DescriptorPointer now = writer_.find(id);
    if (now) tensor.constant |= now->constant;
    const std::string tail = read_tail(writer_.write.transaction, tensor, tagged_);
    if (now && now->tail) writer_.retire_tail(id);
    if (tensor.tail) writer_.add_to_tail(id, tensor.tail.first_row, tail);
    tensor.reset = writer_.generation;
    writer_.bind_name(tensor);
    writer_.put_descriptor(tensor);
    restore_attrs(writer_, tensor.id, id, tagged_);
    if (!tensor.mapped()) restore_chunks(writer_, id, tagged_);
  }

  GenerationWriter& writer_;
  const Restoring& restoring_;
  const Generation tagged_;
  std::map<std::string, Id> wanted_;
  std::set<Id> left_alone_;
};

}  // namespace

void restore(GenerationWriter& writer, const Restoring& restoring) { Restore(writer, restoring).run(); }

}  // namespace tstore
