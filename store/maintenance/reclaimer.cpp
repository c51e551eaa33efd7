// A retired version waits in Table::retired, by death. Looked at once, it is freed, or moves to Table::held under a
// generation that needs it. It is looked at again only when that generation has lost its last pin and tag, and is
// therefore in Table::released. A commit that knows of such a generation skips the first queue.
#include "store/maintenance/reclaimer.hpp"

#include <algorithm>

#include "mmap/base/checksum.hpp"
#include "mmap/base/log.hpp"
#include "store/generations/audit.hpp"
#include "store/generations/record_users.hpp"

namespace tstore {
namespace {

using index::number_key;
using index::QueuedVersion;
using index::Table;

constexpr std::size_t entries_per_look = 256;

class Reclaimer {
 public:
  Reclaimer(IndexWrite& write, std::size_t budget) : write_(write), transaction_(write.transaction), budget_(budget) {}

  Reclaimed run() {
    // If damage hid a tag, its data would look unused.
    if (!despite_damage([&] { audit_count(write_.store, transaction_, Table::tagged); })) return done_;
    raise_floor();
    drain_released();
    drain(Table::retired, {});
    retire_dropped();
    return done_;
  }

 private:
  [[nodiscard]] bool has_budget() const { return done_.versions < budget_; }

  /// What cannot be understood stays where it is, and so fails no commit. Returns whether all went well.
  static bool despite_damage(FunctionRef<void()> work) {
    try {
      work();
      return true;
    } catch (const Corrupt& error) {
      log(LogLevel::warn, "some space cannot be reclaimed: {}", error.what());
    } catch (const Unsupported& error) {
      log(LogLevel::warn, "some space cannot be reclaimed: {}", error.what());
    }
    return false;
  }

  /// Makes Table::kept the pinned generations that are still whole. Reading any other below the floor is Expired.
  void raise_floor() {
    pins_ = pinned_generations(write_.store, write_.header.generation);
    std::erase_if(pins_, [&](Generation pin) { return !is_readable(transaction_, write_.header, pin); });
    std::vector<Generation> kept;
    transaction_.scan(Table::kept, {}, [&](const index::Entry& entry) {
      kept.push_back(index::leading_number(entry.key));
      return true;
    });
    for (const Generation pin : pins_) {
      if (!std::ranges::binary_search(kept, pin)) transaction_.put(Table::kept, number_key(pin), {});
    }
    if (!std::ranges::includes(pins_, kept) && write_.store.locks->is_locked(lock_byte::all_tags)) {
      std::vector<Generation> both;
      std::ranges::set_union(pins_, kept, std::back_inserter(both));
      pins_ = std::move(both);
    }
    for (const Generation generation : kept) {
      if (std::ranges::binary_search(pins_, generation)) continue;
      transaction_.erase(Table::kept, number_key(generation));
      if (is_tagged(transaction_, generation)) {
        despite_damage([&] {
          requeue_held(generation, Table::tensors, {},
                       [&](const QueuedVersion& held) { return !is_persistent(held.stored_key); });
        });
      } else {
        transaction_.put(Table::released, number_key(generation), {});
      }
    }
    write_.header.floor = write_.header.generation;
  }

  [[nodiscard]] bool is_persistent(const std::string& stored_key) const {
    const std::string value = value_of(Table::tensors, stored_key);
    return index::decode<index::Tensor>(index::Version({stored_key, value}).record).persistent;
  }

  [[nodiscard]] std::string value_of(Table table, const std::string& stored_key) const {
    const auto value = transaction_.get(table, stored_key);
    if (!value) fail<Corrupt>("the index has lost a retired version; run `tstore repair`");
    return std::string(*value);
  }

  /// Has the chosen versions that `holder` holds, of the keys with `prefix`, looked at again before any others.
  void requeue_held(Generation holder, Table table, std::string_view prefix,
                    FunctionRef<bool(const QueuedVersion&)> chosen) {
    std::vector<QueuedVersion> versions;
    transaction_.scan(Table::held, QueuedVersion{holder, table, std::string(prefix)}.key(),
                      [&](const index::Entry& entry) {
                        if (QueuedVersion held = QueuedVersion::parse(entry.key); chosen(held))
                          versions.push_back(std::move(held));
                        return true;
                      });
    for (const QueuedVersion& held : versions) {
      transaction_.erase(Table::held, held.key());
      transaction_.put(Table::retired, QueuedVersion{0, table, held.stored_key}.key(), {});
    }
  }

  /// Returns whether the queue has nothing more with that prefix.
  bool drain(Table queue, std::string_view prefix) {
    while (has_budget()) {
      std::vector<std::string> keys;
      transaction_.scan(queue, prefix, [&](const index::Entry& entry) {
        keys.emplace_back(entry.key);
        return keys.size() < std::min(entries_per_look, budget_ - done_.versions);
      });
      if (keys.empty()) return true;
      for (const std::string& key : keys) {
        ++done_.versions;
        if (!transaction_.erase(queue, key)) continue;  // An earlier one had it requeued.
        const QueuedVersion queued = QueuedVersion::parse(key);
        despite_damage([&] { free_or_hold(queued.table, queued.stored_key); });
      }
    }
    return false;
  }

  void drain_released() {
    while (const auto generation = transaction_.first_key(Table::released)) {
      if (!drain(Table::held, *generation)) return;
      transaction_.erase(Table::released, *generation);
    }
  }

  void retire_dropped() {
    for (Id from = 0; has_budget();) {
      const auto entry = index::Cursor(transaction_, Table::dropped).seek(number_key(from));
      if (!entry) return;
      const Id tensor = index::leading_number(entry->key);
      const auto dropped = index::decode<index::Dropped>(entry->value);
      from = tensor + 1;
      if (write_.store.with_writer_state(
              [&](const SharedStore::WriterState& state) { return state.stuck.contains(tensor); }))
        continue;
      if (!despite_damage([&] { retire_chunks(number_key(tensor), dropped); }))
        write_.store.with_writer_state([&](SharedStore::WriterState& state) { state.stuck.insert(tensor); });
    }
  }

  void retire_chunks(const std::string& tensor, const index::Dropped& dropped) {
    struct Living {
      std::string stored_key;
      std::string value;
      bool is_only_version = true;
    };
    std::vector<Living> living;
    const auto resume = visit_some_versions(
        transaction_, Table::chunks, tensor, dropped.resume_key, budget_ - done_.versions,
        [&](const index::Version& version) {
          ++done_.versions;
          if (version.death == index::never) {
            living.push_back({std::string(version.stored_key), index::stored_value_of(dropped.death, version.record)});
          } else if (!living.empty() && living.back().stored_key.starts_with(version.key)) {
            living.back().is_only_version = false;
          }
        });
    for (const auto& [stored_key, value, is_only_version] : living) {
      const index::Version version({stored_key, value});
      if (hold(Table::chunks, version)) {
        transaction_.put(Table::chunks, stored_key, value);
      } else {
        transaction_.erase(Table::chunks, stored_key);
        free_record(version, !is_only_version);
      }
    }
    if (resume) return transaction_.put(Table::dropped, tensor, index::encode(index::Dropped{dropped.death, *resume}));
    transaction_.erase(Table::dropped, tensor);
    ++done_.versions;
  }

  void free_or_hold(Table table, const std::string& stored_key) {
    const std::string value = value_of(table, stored_key);
    const index::Version version({stored_key, value});
    if (hold(table, version)) return;
    transaction_.erase(table, stored_key);
    if (table == Table::chunks)
      free_record(version, version.birth <= last_restore_of(index::leading_number(stored_key)));
    if (table == Table::tensors) free_descriptor(version);
    if (table == Table::copies) free_copy(version);
  }

  /// Lists the version under a generation that needs it, if there is one.
  bool hold(Table table, const index::Version& version) {
    const auto holder = find_holder(table, version);
    if (holder) transaction_.put(Table::held, QueuedVersion{*holder, table, std::string(version.stored_key)}.key(), {});
    return holder.has_value();
  }

  /// No version born after this shares its record with another.
  [[nodiscard]] Generation last_restore_of(Id tensor) {
    const auto [known, is_new] = last_restores_.try_emplace(tensor, index::never);
    if (!is_new) return known->second;
    const auto living = index::find_record<index::Tensor>(transaction_, Table::tensors, number_key(tensor), index::now);
    return living ? known->second = living->reset : known->second;
  }

  /// The first tagged generation from `from` on, or `never`.
  [[nodiscard]] Generation next_tag(Generation from) const {
    if (const auto known = next_tags_.find(from); known != next_tags_.end()) return known->second;
    index::Cursor tags(transaction_, Table::tagged);
    const auto tag = tags.seek(number_key(from));
    return next_tags_[from] = tag ? index::leading_number(tag->key) : index::never;
  }

  /// Visits the tagged generations from `from` on that see the version, until `visit` returns false.
  void for_each_tag(const index::Version& version, Generation from, FunctionRef<bool(Generation)> visit) const {
    for (Generation tag = next_tag(from); tag < version.death && visit(tag);) tag = next_tag(tag + 1);
  }

  [[nodiscard]] std::optional<Generation> first_tag_that_covers(Table table, const index::Version& version,
                                                                Generation from) const {
    std::optional<Generation> found;
    for_each_tag(version, from, [&](Generation tag) {
      if (tag_covers(tag, table, version)) found = tag;
      return !found;
    });
    return found;
  }

  /// For a version that some tag sees.
  [[nodiscard]] Generation last_tag_that_sees(const index::Version& version) const {
    if (const auto known = last_tags_.find(version.death); known != last_tags_.end()) return known->second;
    index::Cursor tags(transaction_, Table::tagged);
    const auto last = tags.seek(number_key(version.death)) ? tags.previous() : tags.last();
    return last_tags_[version.death] = index::leading_number(last->key);
  }

  [[nodiscard]] std::optional<Generation> find_holder(Table table, const index::Version& version) const {
    if (const auto first = first_tag_that_covers(table, version, version.birth)) {
      // One at random, so that a version moves only a few times in whatever order many tags are removed.
      const std::uint64_t choices = last_tag_that_sees(version) - *first + 1;
      const Generation from = *first + checksum(bytes_of(version.stored_key), write_.header.generation) % choices;
      return from == *first ? first : first_tag_that_covers(table, version, from).value_or(*first);
    }
    const auto pin = std::ranges::lower_bound(pins_, version.birth);
    return pin != pins_.end() && *pin < version.death ? std::optional(*pin) : std::nullopt;
  }

  // Tags leave out tensors that are not persistent. Their chunks go only once their descriptors have, so no reader can
  // mistake a freed chunk for an unwritten one.
  [[nodiscard]] bool tag_covers(Generation tag, Table table, const index::Version& version) const {
    if (table == Table::tensors) return index::decode<index::Tensor>(version.record).persistent;
    return table != Table::chunks ||
           find_version(transaction_, Table::tensors, number_key(index::leading_number(version.key)), tag);
  }

  /// After a restore, several versions of a chunk may have one record.
  void free_record(const index::Version& version, bool may_be_shared) {
    const auto address = index::decode<index::Address>(version.record);
    if (may_be_shared && has_user(transaction_, version.key, address)) return;
    write_.drop_live(address);
    done_.bytes += address.size;
  }

  void free_copy(const index::Version& version) {
    const Id file = index::decode<index::Copy>(version.record).file;
    if (index::leading_number(version.key) == file && !is_needed(transaction_, DataFile::mapped, file))
      write_.remove_after_commit(DataFile::mapped, file);
  }

  void free_descriptor(const index::Version& version) {
    const Id id = index::leading_number(version.key);
    const auto tensor = index::decode<index::Tensor>(version.record);
    const bool mapped = static_cast<Storage>(tensor.storage) == Storage::mapped;
    if (mapped && tensor.constant && !is_needed(transaction_, DataFile::mapped, id))
      write_.remove_after_commit(DataFile::mapped, id);
    if (mapped || tensor.persistent) return;
    // While a pin kept this descriptor, tags kept its chunks.
    for_each_tag(version, version.birth, [&](Generation tag) {
      requeue_held(tag, Table::chunks, version.key, [](const QueuedVersion&) { return true; });
      return true;
    });
  }

  IndexWrite& write_;
  index::Transaction& transaction_;
  const std::size_t budget_;
  std::vector<Generation> pins_;
  std::map<Id, Generation> last_restores_;
  /// By the generation asked about. The versions of one commit all ask the same, and no tag changes meanwhile.
  mutable std::map<Generation, Generation> next_tags_;
  mutable std::map<Generation, Generation> last_tags_;
  Reclaimed done_;
};

}  // namespace

Reclaimed reclaim(IndexWrite& write, std::size_t budget) { return Reclaimer(write, budget).run(); }

std::vector<Generation> pinned_generations(const SharedStore& store, Generation end) {
  std::vector<Generation> pins = store.locks->locked_bytes({lock_byte::pin(0), end});
  for (Generation& pin : pins) pin -= lock_byte::pin(0);
  return pins;
}

}  // namespace tstore
