// A retired version waits in Table::retired, by death. Looked at once, it is freed, or moves to Table::held under a
// generation that needs it. It is looked at again only when that generation has lost its last pin and tag, and is
// therefore in Table::released.
#include "store/maintenance/reclaimer.hpp"

#include <algorithm>

namespace tstore {
namespace {

using index::number_key;
using index::QueuedVersion;
using index::Table;

class Reclaimer {
 public:
  Reclaimer(Update& update, std::size_t budget) : update_(update), transaction_(update.transaction), budget_(budget) {}

  Reclaimed run() {
    raise_floor();
    drain_released();
    drain(Table::retired, {});
    retire_dropped();
    return done_;
  }

 private:
  [[nodiscard]] bool has_budget() const { return done_.versions < budget_; }

  /// Makes Table::kept the pinned generations that are still whole. Reading any other below the floor is Expired.
  void raise_floor() {
    pins_ = pinned_generations(update_.engine, update_.header.generation);
    std::erase_if(pins_, [&](Generation pin) { return !is_whole(transaction_, update_.header, pin); });
    std::vector<Generation> kept;
    transaction_.scan(Table::kept, {}, [&](const index::Entry& entry) {
      kept.push_back(index::leading_number(entry.key));
      return true;
    });
    for (const Generation pin : pins_) {
      if (!std::ranges::binary_search(kept, pin)) transaction_.put(Table::kept, number_key(pin), {});
    }
    for (const Generation generation : kept) {
      if (std::ranges::binary_search(pins_, generation)) continue;
      transaction_.erase(Table::kept, number_key(generation));
      if (is_tagged(transaction_, generation)) {
        requeue_held(generation, Table::tensors, {},
                     [&](const QueuedVersion& held) { return !is_persistent(held.stored_key); });
      } else {
        transaction_.put(Table::released, number_key(generation), {});
      }
    }
    update_.header.floor = update_.header.generation;
  }

  [[nodiscard]] bool is_persistent(const std::string& stored_key) const {
    return index::decode<index::Tensor>(
               index::Version({stored_key, *transaction_.get(Table::tensors, stored_key)}).record)
        .persistent;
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
    for (; has_budget(); ++done_.versions) {
      const auto key = transaction_.first_key(queue, prefix);
      if (!key) return true;
      transaction_.erase(queue, *key);
      const QueuedVersion queued = QueuedVersion::parse(*key);
      free_or_hold(queued.table, queued.stored_key);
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
    while (has_budget()) {
      const auto tensor = transaction_.first_key(Table::dropped);
      if (!tensor) return;
      auto dropped = index::decode<index::Dropped>(*transaction_.get(Table::dropped, *tensor));
      std::vector<std::pair<std::string, std::string>> living;
      const auto resume = visit_some_versions(transaction_, Table::chunks, *tensor, dropped.resume_key,
                                              budget_ - done_.versions, [&](const index::Version& version) {
                                                if (version.death == index::never)
                                                  living.emplace_back(version.stored_key, version.record);
                                                ++done_.versions;
                                              });
      for (const auto& [stored_key, record] : living) {
        rewrite_version(transaction_, Table::chunks, stored_key, dropped.death, record);
        free_or_hold(Table::chunks, stored_key);
      }
      if (resume) {
        transaction_.put(Table::dropped, *tensor, index::encode(index::Dropped{dropped.death, *resume}));
      } else {
        transaction_.erase(Table::dropped, *tensor);
        ++done_.versions;
      }
    }
  }

  void free_or_hold(Table table, const std::string& stored_key) {
    const auto stored = transaction_.get(table, stored_key);
    if (!stored) fail<Corrupt>("the index has lost a retired version; restore the store from a backup");
    const std::string value(*stored);
    const index::Version version({stored_key, value});
    if (const auto holder = find_holder(table, version)) {
      return transaction_.put(Table::held, QueuedVersion{*holder, table, stored_key}.key(), {});
    }
    transaction_.erase(table, stored_key);
    if (table == Table::chunks) free_record(version);
    if (table == Table::tensors) free_descriptor(version);
  }

  /// Visits the tagged generations that see the version, until `visit` returns false.
  void for_each_tag(const index::Version& version, FunctionRef<bool(Generation)> visit) const {
    index::Cursor tags(transaction_, Table::tagged);
    for (auto tag = tags.seek(number_key(version.birth)); tag; tag = tags.next()) {
      const Generation generation = index::leading_number(tag->key);
      if (generation >= version.death || !visit(generation)) return;
    }
  }

  [[nodiscard]] std::optional<Generation> find_holder(Table table, const index::Version& version) const {
    std::optional<Generation> holder;
    for_each_tag(version, [&](Generation tag) {
      if (tag_covers(tag, table, version)) holder = tag;
      return !holder;
    });
    if (holder) return holder;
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

  void free_record(const index::Version& version) {
    const auto address = index::decode<index::Address>(version.record);
    bool shared = false;  // After a restore.
    for_each_version(transaction_, Table::chunks, version.key, [&](const index::Version& other) {
      shared |= index::decode<index::Address>(other.record) == address;
    });
    if (shared) return;
    update_.drop_live(address);
    done_.bytes += address.size;
  }

  void free_descriptor(const index::Version& version) {
    const Id id = index::leading_number(version.key);
    const auto tensor = index::decode<index::Tensor>(version.record);
    const bool mapped = static_cast<Storage>(tensor.storage) == Storage::mapped;
    if (mapped && tensor.constant && !is_needed(transaction_, DataFile::mapped, id))
      update_.remove_after_commit(DataFile::mapped, id);
    if (mapped || tensor.persistent) return;
    // While a pin kept this descriptor, tags kept its chunks.
    for_each_tag(version, [&](Generation tag) {
      requeue_held(tag, Table::chunks, version.key, [](const QueuedVersion&) { return true; });
      return true;
    });
  }

  Update& update_;
  index::Transaction& transaction_;
  const std::size_t budget_;
  std::vector<Generation> pins_;
  Reclaimed done_;
};

}  // namespace

Reclaimed reclaim(Update& update, std::size_t budget) { return Reclaimer(update, budget).run(); }

std::vector<Generation> pinned_generations(const Engine& engine, Generation end) {
  std::vector<Generation> pins = engine.locks->locked_bytes({lock_byte::pin(0), end});
  for (Generation& pin : pins) pin -= lock_byte::pin(0);
  return pins;
}

}  // namespace tstore
