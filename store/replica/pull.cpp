#include "store/replica/pull.hpp"

#include "mmap/base/machine.hpp"
#include "mmap/base/text.hpp"
#include "store/commit/committer.hpp"
#include "store/operations/ragged.hpp"
#include "store/operations/tags.hpp"
#include "store/replica/receiver.hpp"

namespace tstore {
namespace {

constexpr std::uint64_t least_step_bytes = 512 << 20;
constexpr std::uint64_t max_step_bytes = std::uint64_t{16} << 30;

class Pull {
 public:
  Pull(Connection& connection, const Remote& remote, const PullOptions& options, bool is_being_built)
      : connection_(connection),
        remote_(remote),
        options_(options),
        is_being_built_(is_being_built),
        may_discard_(options.force || is_being_built),
        ledger_(connection) {
    ledger_.load(remote.head);
  }

  void run() {
    const PushedVersion last = options_.tag ? remote_.tagged(*options_.tag) : remote_.head.newest;
    std::map<std::uint64_t, Step> steps;
    for (const auto& [name, version] : remote_.head.tags) {
      if (options_.tag.value_or(name) != name || !needs_tag(name, version)) continue;
      steps[version.number].version = version;
      steps[version.number].tags.push_back(name);
    }
    Step final_step = std::exchange(steps[last.number], {});
    final_step.version = last;
    steps.erase(last.number);
    const std::optional<Link>& link = ledger_.known.link;
    const bool is_there = link && link->manifest.has_bytes_of(last.manifest);
    if (is_there && !may_discard_ && steps.empty() && final_step.tags.empty()) return;

    load_earlier();
    for (const auto& [number, step] : steps) take(step);
    take(final_step);
    if (options_.progress) options_.progress(done_, done_);
  }

 private:
  struct Step {
    PushedVersion version;
    std::vector<std::string> tags;
  };

  [[nodiscard]] bool needs_tag(const std::string& name, const PushedVersion& version) const {
    const auto here = look_for_tag(IndexRead(connection_.store()).transaction, name);
    const auto known = ledger_.known.tags.find(name);
    const bool is_known = known != ledger_.known.tags.end();
    const bool is_as_left = is_known && here == known->second.generation;
    // If only this store has changed it, that stands, unless it is asked for by name.
    if (is_known && known->second.manifest.has_bytes_of(version.manifest) &&
        (is_as_left || (!may_discard_ && !options_.tag)))
      return false;
    // Of a tag that was pushed with a prefix, only this store has the rest.
    if (here && !(is_as_left && known->second.prefix.empty()) && !may_discard_)
      fail<Conflict>("the store has another tag {}; rename it, or force the pull", quote(name));
    return true;
  }

  void load_earlier() {
    const std::optional<Link>& link = ledger_.known.link;
    if (!link || !ledger_.is_certain || options_.force) return;
    const std::vector<PushedVersion> kept = remote_.head.versions();
    const auto linked = std::ranges::find(kept, link->manifest, &PushedVersion::manifest);
    if (linked != kept.end()) earlier_ = std::make_unique<RemoteVersion>(remote_, *linked);
  }

  /// The draft relies on all that it looks at, so a commit meanwhile is a Conflict too.
  void check_no_changes(Draft& draft, const Manifest& manifest) const {
    const Link link = ledger_.known.link.value_or(Link{.attrs_checksum = checksum_of({})});
    std::vector<std::string> changed;
    for (const std::string& name : draft.keys({})) {
      const DescriptorPointer tensor = draft.require(name);
      if ((!tensor->persistent || !tensor->versioned()) && manifest.find(name) == nullptr) continue;
      draft.reads.tensors[tensor->id].everything = true;
      if (!ledger_.is_certain || !tensor->versioned() || !link.has_unchanged(*tensor) ||
          (tensor->is_ragged() && !link.has_unchanged(*values_of(draft, *tensor))))
        changed.push_back(name);
    }
    for (const auto& [name, source] : link.sources) {
      if (!is_values_name(name) && !draft.find(name)) changed.push_back(name);
    }
    if (changed.empty() && checksum_of(draft.attrs(store_id)) == link.attrs_checksum) return;
    fail<Conflict>(
        "that would undo the store's own changes to {}; pull to a new path, or force the pull to discard them",
        changed.empty() ? "its attributes" : quote_some(changed));
  }

  void take(const Step& step) {
    auto version = std::make_unique<RemoteVersion>(remote_, step.version);
    std::uint64_t total = done_;
    for (const auto& [name, entry] : version->manifest.entries) total += entry.tensor.stored_bytes;
    const auto on_bytes = [&](std::uint64_t bytes) {
      done_ += bytes;
      if (options_.progress && done_ < total) options_.progress(done_, total);
    };
    const std::optional<Link> link = ledger_.known.link;
    std::optional<Received> earlier;
    if (link && earlier_) earlier.emplace(Received{*link, earlier_->manifest});
    Receiving receiving{*version, earlier ? &*earlier : nullptr, is_being_built_ ? least_step_bytes : UINT64_MAX,
                        on_bytes};
    // Each step looks again at what the earlier ones wrote, so they grow.
    while (!commit_step(step, receiving)) receiving.max_bytes = std::min(4 * receiving.max_bytes, max_step_bytes);
    earlier_ = std::move(version);
  }

  /// Returns whether the version is whole.
  bool commit_step(const Step& step, const Receiving& receiving) {
    const WriterMarks::AtWork at_work(connection_.store().marks);
    prepare_to_write(connection_);
    LengthLocks length_locks;
    std::optional<Draft> draft(std::in_place, connection_, Draft::Purpose::transaction, length_locks);
    if (!may_discard_) check_no_changes(*draft, receiving.version.manifest);
    const std::optional<Link> link = receive(*draft, receiving);
    if (link) {
      Knowledge next{link, ledger_.known.tags, remote_.head.last_number};
      for (const std::string& name : step.tags) {
        add_tag(*draft, name, {.mapped = Mapped::skip, .overwrite = true});
        next.tags[name] = {.manifest = link->manifest};
      }
      const std::uint64_t token = random_number();
      draft->message = Ledger::message_for(token);
      ledger_.propose(next, token);
    }
    const Generation made = commit_and_maintain(connection_, *draft, [&] {
      draft.reset();
      length_locks = {};
    });
    ledger_.is_certain |= link.has_value();
    if (link) ledger_.confirm(made);
    return link.has_value();
  }

  Connection& connection_;
  const Remote& remote_;
  const PullOptions& options_;
  const bool is_being_built_;
  const bool may_discard_;
  Ledger ledger_;
  std::unique_ptr<RemoteVersion> earlier_;
  std::uint64_t done_ = 0;
};

}  // namespace

void pull_into(Connection& connection, const Remote& remote, const PullOptions& options, bool is_being_built) {
  Pull(connection, remote, options, is_being_built).run();
}

}  // namespace tstore
