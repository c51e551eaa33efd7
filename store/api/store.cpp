#include <tstore/tstore.hpp>

#include "mmap/base/text.hpp"
#include "mmap/local_path.hpp"
#include "store/api/damage_reports.hpp"
#include "store/api/error_context.hpp"
#include "store/api/opening.hpp"
#include "store/api/remote_impl.hpp"
#include "store/api/snapshot_impl.hpp"
#include "store/api/store_impl.hpp"
#include "store/api/transaction_impl.hpp"
#include "store/commit/generation_writer.hpp"
#include "store/commit/mapped_restore.hpp"
#include "store/commit/publisher.hpp"
#include "store/maintenance/upkeep.hpp"
#include "store/maintenance/usage.hpp"
#include "store/maintenance/verify.hpp"
#include "store/operations/diff.hpp"
#include "store/operations/tags.hpp"
#include "store/recovery/repair.hpp"
#include "store/recovery/rescue.hpp"
#include "store/replica/push.hpp"
#include "store/replica/remote_check.hpp"
#include "store/schema/checks.hpp"

namespace tstore {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds first_pause = 100us;
constexpr std::chrono::nanoseconds longest_retry_pause = 50ms;

/// Null for a store in a folder.
RemoteImpl* remote_in(const std::shared_ptr<CatalogImpl>& impl) { return dynamic_cast<RemoteImpl*>(impl.get()); }

/// For a store that is known not to be a remote.
StoreImpl& live(const std::shared_ptr<CatalogImpl>& impl) { return static_cast<StoreImpl&>(*impl); }

/// `lack` says why a remote will not do, and what will.
StoreImpl& local(const std::shared_ptr<CatalogImpl>& impl, std::string_view lack) {
  if (remote_in(impl) != nullptr) fail<Unsupported>("'{}' is a remote, {}", impl->parameters->path.native(), lack);
  return live(impl);
}

StoreImpl& changeable(const std::shared_ptr<CatalogImpl>& impl) {
  if (remote_in(impl) != nullptr) RemoteImpl::fail_read_only();
  return live(impl);
}

bool is_pushed_folder(const Path& path) {
  std::error_code unknown;
  return !path.empty() && is_regular_file(path / head_name, unknown) && is_directory(path / packs_folder, unknown) &&
         !exists(Folder(path).format_file(), unknown);
}

Generation commit_tag_change(StoreImpl& impl, std::string_view action, std::string_view tag,
                             FunctionRef<void(Draft&)> change) {
  Generation generation = 0;
  with_error_context(
      action, [&] { return std::string(tag); },
      [&] {
        check_name(tag);
        generation = impl.commit_draft(change);
      });
  return generation;
}

std::shared_ptr<CatalogImpl> snapshot_impl(StoreImpl& impl, GenerationReader::Kind kind,
                                           FunctionRef<Pin(SharedStore&)> pin) {
  const auto connection = impl.connection();
  return std::make_shared<SnapshotImpl>(impl.parameters, connection, pin(connection->store()), kind);
}

std::shared_ptr<CatalogImpl> catalog_at(const std::shared_ptr<CatalogImpl>& store,
                                        const std::optional<std::string>& tag) {
  if (tag && remote_in(store) != nullptr) return remote_in(store)->at(*tag);
  return !tag ? store : snapshot_impl(live(store), GenerationReader::Kind::tag, [&](SharedStore& shared) {
    return Pin::tagged(shared, *tag);
  });
}

}  // namespace

std::string_view version() { return TSTORE_VERSION; }

Transaction::~Transaction() {
  if (impl()) close();
}

Generation Transaction::commit() {
  if (!impl()) fail<InvalidArgument>("cannot commit a transaction that has been moved from");
  Generation generation = 0;
  with_error_context(
      "commit to", [&] { return impl()->parameters->path.native(); },
      [&] { generation = static_cast<TransactionImpl&>(*impl()).commit(); });
  return generation;
}

void Transaction::tag(std::string_view name, const TagOptions& options) const {
  with_error_context(
      "add the tag", [&] { return std::string(name); },
      [&] { impl()->with_draft([&](Draft& draft) { add_tag(draft, name, options); }); });
}

void Transaction::untag(std::string_view name) const {
  impl()->with_draft([&](Draft& draft) { remove_tag(draft, name); });
}

Store Store::open(const std::filesystem::path& path, const OpenOptions& options) {
  if (is_pushed_folder(path)) return open(folder_of_objects(path), options);
  std::shared_ptr<CatalogImpl> impl;
  with_error_context(
      "open", [&] { return path.native(); }, [&] { impl = open_impl(path, options); });
  return Store(std::move(impl));
}

Store Store::open(std::shared_ptr<ObjectStore> remote, const OpenOptions& options) {
  std::shared_ptr<CatalogImpl> impl;
  with_error_context(
      "open", [&] { return remote->location(); },
      [&] {
        check_not_url(options.cache_dir);
        impl = RemoteImpl::open(remote, options);
      });
  return Store(std::move(impl));
}

bool Store::is_remote() const { return remote_in(impl()) != nullptr; }

Store Store::remote_at(Generation generation) const {
  if (!is_remote()) fail<InvalidArgument>("'{}' is not a remote; take a snapshot", path().native());
  return Store(remote_in(impl())->at(generation));
}

const std::filesystem::path& Store::path() const { return impl()->parameters->path; }

std::string Store::id() const { return to_hex(impl()->parameters->format.uuid); }

bool Store::syncs() const { return impl()->parameters->format.sync; }

Transaction Store::transaction(const TransactionOptions& options) const {
  return Transaction(
      std::make_shared<TransactionImpl>(impl()->parameters, changeable(impl()).writable_connection(), options));
}

void Store::run_until_committed(const std::function<void(Transaction&)>& function,
                                const TransactionOptions& options) const {
  for (auto pause = first_pause;; pause = std::min(2 * pause, longest_retry_pause)) {
    try {
      Transaction attempt = transaction(options);
      function(attempt);
      attempt.commit();
      return;
    } catch (const Conflict&) {
      live(impl()).connection()->check_interrupt();
      std::this_thread::sleep_for(jittered(pause));
    }
  }
}

Snapshot Store::snapshot() const {
  if (is_remote()) return snapshot(generation());
  return Snapshot(snapshot_impl(live(impl()), GenerationReader::Kind::snapshot,
                                [](SharedStore& store) { return Pin::newest(store); }));
}

Snapshot Store::snapshot(std::string_view tag) const {
  if (is_remote()) return Snapshot(remote_in(impl())->at(std::string(tag)));
  return Snapshot(snapshot_impl(live(impl()), GenerationReader::Kind::tag,
                                [&](SharedStore& store) { return Pin::tagged(store, tag); }));
}

Snapshot Store::snapshot(Generation generation) const {
  if (is_remote()) return Snapshot(remote_in(impl())->at(generation));
  return Snapshot(snapshot_impl(live(impl()), GenerationReader::Kind::snapshot,
                                [&](SharedStore& store) { return Pin::at(store, generation); }));
}

Generation Store::tag(std::string_view name, const TagOptions& options) const {
  std::optional<Generation> named;
  const Generation made = commit_tag_change(changeable(impl()), "add the tag", name, [&](Draft& draft) {
    named = options.exist_ok ? look_for_tag(IndexRead(draft.store()).transaction, name) : std::nullopt;
    if (named) return;
    draft.reads.tags.emplace(name, look_for_tag(IndexRead(draft.store()).transaction, name));
    add_tag(draft, name, options);
    if (options.at) named = draft.new_tags.back().at->generation;
  });
  return named.value_or(made);
}

void Store::untag(std::string_view name) const {
  commit_tag_change(changeable(impl()), "remove the tag", name, [&](Draft& draft) { remove_tag(draft, name); });
}

std::vector<Difference> Store::diff(const Version& from, const std::optional<Version>& to) const {
  const auto connection =
      local(impl(), "whose versions cannot be compared in place; pull it, and compare the tags there").connection();
  const Pin earlier = Pin::of(connection->store(), from);
  const Pin later = to ? Pin::of(connection->store(), *to) : Pin::newest(connection->store());
  GenerationReader before(*connection, earlier.generation, GenerationReader::Kind::tag);
  GenerationReader after(*connection, later.generation,
                         to ? GenerationReader::Kind::tag : GenerationReader::Kind::live);
  return compare_generations(before, after);
}

Generation Store::restore(std::string_view tag, const RestoreOptions& options) const {
  return commit_tag_change(changeable(impl()), "restore", tag,
                           [&](Draft& draft) { prepare_restore(draft, tag, options); });
}

std::map<std::string, Generation> Store::tags() const {
  std::map<std::string, Generation> tags;
  if (is_remote()) {
    for (const auto& [name, version] : remote_in(impl())->remote().head.tags) tags[name] = version.number;
    return tags;
  }
  const auto connection = live(impl()).connection();
  for (const auto& [generation, name] : tags_by_generation(connection->store())) tags[name] = generation;
  return tags;
}

std::optional<Generation> Store::wait(Generation after, std::optional<std::chrono::nanoseconds> timeout) const {
  return local(impl(), "which stays as it was opened; open it again to see later pushes").wait(after, timeout);
}

std::vector<LogEntry> Store::log() const {
  std::vector<LogEntry> entries;
  const auto connection =
      local(impl(), "which keeps no log; its tags name its versions, and the store that pushed it has the log")
          .connection();
  IndexRead(connection->store()).transaction.scan(index::Table::log, {}, [&](const index::Entry& stored) {
    entries.push_back(decode_log_entry(stored));
    return true;
  });
  if (entries.size() > logged_commits) entries.erase(entries.begin(), entries.end() - logged_commits);
  return entries;
}

Usage Store::usage() const {
  return is_remote() ? remote_in(impl())->usage() : measure_usage(*live(impl()).connection());
}

std::vector<Damage> Store::verify(const ProgressCallback& progress) const {
  std::vector<Damage> damage =
      is_remote() ? verify_remote(Remote(remote_in(impl())->remote().objects,
                                         {.check_interrupt = impl()->parameters->options.check_interrupt}),
                                  progress)
                  : tstore::verify(*live(impl()).connection(), progress);
  restate_in_cells(damage, [&](const auto& tag) { return catalog_at(impl(), tag); });
  return damage;
}

void Store::compact(const ProgressCallback& progress) const {
  with_error_context(
      "compact", [&] { return path().native(); },
      [&] {
        const auto connection = changeable(impl()).writable_connection();
        const WriterMarks::AtWork at_work(connection->store().marks);
        commit_removal_of_abandoned(*connection);
        tstore::compact(*connection, progress);
      });
}

void Store::backup(const std::filesystem::path& destination, const ProgressCallback& progress) const {
  StoreImpl& store = local(impl(), "which has no backup; pull it to get a copy");
  with_error_context(
      "back up", [&] { return path().native(); },
      [&] { back_up_what_is_healthy(*store.connection(), full_path(destination), progress); });
}

Traffic Store::push(const std::shared_ptr<ObjectStore>& remote, const PushOptions& options) const {
  StoreImpl& store = local(impl(), "which cannot push; pull it, and push that store");
  Traffic traffic;
  with_error_context(
      "push to", [&] { return remote->location(); },
      [&] { traffic = push_store(*store.connection(), remote, options); });
  return traffic;
}

Repair repair(const std::filesystem::path& store, const RepairOptions& options) {
  if (is_pushed_folder(store))
    fail<Unsupported>("cannot repair '{}', which is a remote; push a sound store to it with force", store.native());
  Repair done;
  with_error_context(
      "repair", [&] { return store.native(); }, [&] { done = repair_store(Folder(full_path(store)), options); });
  restate_in_cells(done.losses, [&](const auto& tag) { return catalog_at(open_impl(store, {.salvage = true}), tag); });
  return done;
}

void backup(const std::filesystem::path& store, const std::filesystem::path& destination,
            const ProgressCallback& progress, const std::function<void()>& check_interrupt) {
  const OpenOptions options{.check_interrupt = check_interrupt, .salvage = true};
  std::optional<Store> opened;
  try {
    opened = Store::open(store, options);
  } catch (const Corrupt&) {
    with_error_context(
        "back up", [&] { return store.native(); },
        [&] { back_up_rebuilt(Folder(full_path(store)), options, full_path(destination), progress); });
  }
  opened->backup(destination, progress);
}

}  // namespace tstore
