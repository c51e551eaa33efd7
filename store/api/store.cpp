#include <tstore/tstore.hpp>

#include "store/api/error_context.hpp"
#include "store/api/snapshot_impl.hpp"
#include "store/api/store_impl.hpp"
#include "store/api/transaction_impl.hpp"
#include "store/commit/publisher.hpp"
#include "store/maintenance/backup.hpp"
#include "store/maintenance/unsynced_check.hpp"
#include "store/maintenance/upkeep.hpp"
#include "store/maintenance/usage.hpp"
#include "store/maintenance/verify.hpp"
#include "store/schema/checks.hpp"

namespace tstore {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds first_pause = 100us;
constexpr std::chrono::nanoseconds longest_wait_pause = 2ms;
constexpr std::chrono::nanoseconds longest_retry_pause = 50ms;

LiveScope& live(const std::shared_ptr<Scope>& scope) { return static_cast<LiveScope&>(*scope); }

/// Survives a change of the working directory, and has no trailing slash.
Path full_path(const Path& path) {
  if (path.empty()) fail<InvalidArgument>("the path is empty");
  std::error_code error;
  const Path full = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  if (error) fail_system(error.value(), "examine", path.native());
  return full.has_filename() ? full : full.parent_path();
}

Generation commit_tag_change(LiveScope& scope, std::string_view action, std::string_view tag,
                             FunctionRef<void(Draft&)> change) {
  Generation generation = 0;
  explain(
      action, [&] { return std::string(tag); },
      [&] {
        check_name(tag);
        generation = scope.commit_edit(change);
      });
  return generation;
}

std::shared_ptr<Scope> snapshot_scope(LiveScope& scope, State::Kind kind, FunctionRef<Pin(Engine&)> pin) {
  const auto context = scope.context();
  return std::make_shared<SnapshotScope>(scope.opening, context, pin(context->engine()), kind);
}

}  // namespace

std::string_view version() { return TSTORE_VERSION; }

Transaction::~Transaction() {
  if (scope()) close();
}

Generation Transaction::commit() {
  if (!scope()) fail<InvalidArgument>("cannot commit a transaction that has been moved from");
  Generation generation = 0;
  explain(
      "commit to", [&] { return scope()->opening->path.native(); },
      [&] { generation = static_cast<TransactionScope&>(*scope()).commit(); });
  return generation;
}

Store Store::open(const std::filesystem::path& path, const OpenOptions& options) {
  std::shared_ptr<Scope> scope;
  explain(
      "open", [&] { return path.native(); },
      [&] {
        const Folder folder(full_path(path));
        const Format format = folder.open(options);
        auto context = std::make_shared<Context>(Engine::open(folder, format), options);
        if (!options.salvage) check_after_reboot(*context);
        scope = std::make_shared<LiveScope>(std::make_shared<const Opening>(Opening{folder.path(), options, format}),
                                            std::move(context));
        if (options.mode != Mode::read) static_cast<void>(live(scope).writable_context());
      });
  return Store(std::move(scope));
}

const std::filesystem::path& Store::path() const { return scope()->opening->path; }

std::string Store::id() const {
  std::string digits;
  for (const std::byte byte : scope()->opening->format.uuid)
    digits += fmt::format("{:02x}", std::to_integer<int>(byte));
  return digits;
}

bool Store::syncs() const { return scope()->opening->format.sync; }

Transaction Store::transaction(const TransactionOptions& options) const {
  return Transaction(std::make_shared<TransactionScope>(scope()->opening, live(scope()).writable_context(), options));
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
      live(scope()).context()->check_interrupt();
      std::this_thread::sleep_for(jittered(pause));
    }
  }
}

Snapshot Store::snapshot() const {
  return Snapshot(
      snapshot_scope(live(scope()), State::Kind::snapshot, [](Engine& engine) { return Pin::newest(engine); }));
}

Snapshot Store::snapshot(std::string_view tag) const {
  return Snapshot(
      snapshot_scope(live(scope()), State::Kind::tag, [&](Engine& engine) { return Pin::tagged(engine, tag); }));
}

Snapshot Store::snapshot(Generation generation) const {
  return Snapshot(snapshot_scope(live(scope()), State::Kind::snapshot,
                                 [&](Engine& engine) { return Pin::at(engine, generation); }));
}

Generation Store::tag(std::string_view name) const {
  return commit_tag_change(live(scope()), "add the tag", name, [&](Draft& draft) { draft.new_tag = name; });
}

void Store::untag(std::string_view name) const {
  commit_tag_change(live(scope()), "remove the tag", name, [&](Draft& draft) { draft.removed_tag = name; });
}

Generation Store::restore(std::string_view tag, const RestoreOptions& options) const {
  return commit_tag_change(live(scope()), "restore", tag, [&](Draft& draft) {
    draft.restored_tag = tag;
    draft.restore_options = options;
  });
}

std::map<std::string, Generation> Store::tags() const {
  std::map<std::string, Generation> tags;
  const auto context = live(scope()).context();
  for (const auto& [generation, name] : tags_by_generation(IndexRead(context->engine()).transaction))
    tags[name] = generation;
  return tags;
}

std::optional<Generation> Store::wait(Generation after, std::optional<std::chrono::nanoseconds> timeout) const {
  const auto start = std::chrono::steady_clock::now();
  for (auto pause = first_pause;; pause = std::min(2 * pause, longest_wait_pause)) {
    if (const Generation newest = generation(); newest > after) return newest;
    if (timeout && std::chrono::steady_clock::now() - start >= *timeout) return std::nullopt;
    live(scope()).context()->check_interrupt();
    std::this_thread::sleep_for(pause);
  }
}

std::vector<LogEntry> Store::log() const {
  std::vector<LogEntry> entries;
  const auto context = live(scope()).context();
  IndexRead(context->engine()).transaction.scan(index::Table::log, {}, [&](const index::Entry& stored) {
    auto commit = index::decode<index::Commit>(stored.value);
    LogEntry& entry = entries.emplace_back(
        LogEntry{.generation = index::leading_number(stored.key),
                 .time = std::chrono::system_clock::time_point(std::chrono::nanoseconds(commit.unix_nanoseconds)),
                 .process = commit.process,
                 .omitted_changes = commit.omitted_changes});
    for (auto& [action, name] : commit.changes) entry.changes.push_back({std::move(action), std::move(name)});
    return true;
  });
  return entries;
}

Usage Store::usage() const { return measure_usage(*live(scope()).context()); }

std::vector<Damage> Store::verify() const { return tstore::verify(*live(scope()).context()); }

void Store::compact() const {
  explain(
      "compact", [&] { return path().native(); },
      [&] {
        const auto context = live(scope()).writable_context();
        const WriterMarks::AtWork at_work(context->engine().marks);
        commit_removal_of_abandoned(*context);
        tstore::compact(*context);
      });
}

void Store::backup(const std::filesystem::path& destination) const {
  explain(
      "back up", [&] { return path().native(); }, [&] { back_up(*live(scope()).context(), full_path(destination)); });
}

}  // namespace tstore
