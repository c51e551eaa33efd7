#include "store/replica/push.hpp"

#include "mmap/base/text.hpp"
#include "store/replica/collector.hpp"
#include "store/replica/ledger.hpp"
#include "store/replica/version_sender.hpp"

namespace tstore {
namespace {

constexpr int max_push_tries = 10;

struct Selected {
  /// Each is pinned for the whole push.
  std::map<Generation, Pin> pins;
  std::map<std::string, Generation> tags;
  Generation newest = 0;
};

Selected select_generations(Connection& connection, const PushOptions& options) {
  Selected selected;
  const auto keep = [&](Pin pin) { return selected.pins.emplace(pin.generation, std::move(pin)).first->first; };
  if (options.tag) {
    selected.newest = selected.tags[*options.tag] = keep(Pin::tagged(connection.store(), *options.tag));
    return selected;
  }
  for (const auto& [generation, name] : tags_by_generation(connection.store())) {
    try {
      selected.tags[name] = keep(Pin::tagged(connection.store(), name));
    } catch (const NotFound&) {  // NOLINT(bugprone-empty-catch): it has just been removed.
    }
  }
  selected.newest = keep(Pin::newest(connection.store()));
  return selected;
}

void check_holds_nothing_else(const Remote& remote) {
  remote.request([&](const std::stop_token& stop) {
    const auto check = [](const std::string& name, std::uint64_t /*size*/) {
      const bool is_ours = PackId::parse(name) || name.ends_with('/') || name.empty() ||
                           std::ranges::any_of(std::array{"HEAD", "LOCK", "PROBE"}, [&](const char* ours) {
                             return name.substr(0, name.find('.')) == ours;
                           });
      if (!is_ours) fail<InvalidArgument>("it is not a remote, and holds {}; choose an empty place", quote(name));
      return true;
    };
    remote.objects->list("", check, stop);
  });
}

std::vector<Extent> first_maps_of(const Manifest& manifest) {
  std::vector<Extent> maps;
  std::size_t bytes = 0;
  for (const auto& [name, entry] : manifest.entries) {
    for (const MapReference& map : entry.maps) {
      bytes += map.extent.size;
      if (maps.size() == max_first_maps || bytes > max_first_maps_bytes) return maps;
      maps.push_back(map.extent);
    }
  }
  return maps;
}

/// A prefix that matches only in the remote removes what is there.
void check_prefix_matches(Connection& connection, const Remote& remote, const Selected& selected,
                          std::string_view prefix) {
  const auto has_match = [&](const auto& by_name) {
    const auto first = by_name.lower_bound(std::string(prefix));
    return first != by_name.end() && first->first.starts_with(prefix);
  };
  for (const auto& [generation, pin] : selected.pins) {
    GenerationReader reader(connection, generation, GenerationReader::Kind::tag);
    if (!reader.keys(prefix).empty() || has_match(reader.attrs(store_id))) return;
  }
  const Manifest there = remote.exists() ? remote.manifest(remote.head.newest) : Manifest();
  if (!has_match(there.entries) && !has_match(there.attrs)) fail<NotFound>("no name starts with {}", quote(prefix));
}

/// One try, from one reading of HEAD. One that `mends` relies on nothing that the remote has.
class Push {
 public:
  Push(Connection& connection, const Remote& remote, Ledger& ledger, const PushOptions& options,
       const Selected& selected, bool mends)
      : remote_(remote),
        ledger_(ledger),
        options_(options),
        selected_(selected),
        head_(remote.head),
        next_(ledger.known),
        mends_(mends),
        sender_(connection, remote, ledger, options, head_, !mends) {}

  /// Returns false if HEAD changed meanwhile.
  bool run() {
    plan();
    remote_.check_conditions();
    for (const auto& [generation, names] : tags_to_send_) {
      for (const std::string& name : names) send_tag(name, generation);
    }
    if (moves_newest_) send_newest();
    sender_.report_done();
    next_.last_number = head_.last_number;
    if (remote_.exists() && head_.encode() == remote_.head.encode()) {
      ledger_.propose(next_, remote_.head.tokens.empty() ? 0 : remote_.head.tokens.back());
    } else {
      if (!mends_) note_replaced();
      ledger_.propose(next_, head_.add_token());
      if (!remote_.replace_head(head_)) return false;
    }
    ledger_.is_certain |= moves_newest_ && options_.prefix.empty();
    ledger_.confirm();
    return true;
  }

 private:
  void plan() {
    const std::optional<Link>& link = ledger_.known.link;
    const bool is_up_to_date = !remote_.exists() || (link && link->manifest.has_bytes_of(head_.newest.manifest));
    moves_newest_ = !options_.tag || !remote_.exists() || (!link && options_.force) ||
                    (is_up_to_date && link && link->generation <= selected_.newest);
    if (!options_.force && remote_.exists() && !link)
      fail<Conflict>(
          "it holds a version that this store has neither pushed nor pulled; push elsewhere, or force the push to "
          "replace that");
    if (!options_.force && moves_newest_ && !is_up_to_date)
      fail<Conflict>(
          "it has a version that this store has not pulled; pull that to a new path and make your changes there, push "
          "only a tag, or force the push");
    for (const auto& [name, generation] : selected_.tags) plan_tag(name, generation);
    if (!options_.tag && options_.prefix.empty()) drop_removed_tags();
    for (const auto& [generation, names] : tags_to_send_) sender_.expect(generation, true);
    if (moves_newest_) sender_.expect(selected_.newest, options_.tag.has_value());
  }

  void plan_tag(const std::string& name, Generation generation) {
    const auto there = head_.tags.find(name);
    const auto known = next_.tags.find(name);
    const bool is_known = known != next_.tags.end();
    const bool is_as_left =
        there != head_.tags.end() && is_known && known->second.manifest.has_bytes_of(there->second.manifest);
    const bool was_sent =
        is_known && known->second.generation == generation && options_.prefix.starts_with(known->second.prefix);
    // Whatever others have done to it since stands, unless it is asked for by name.
    if (was_sent && !mends_ && (is_as_left ? ledger_.is_certain : !options_.force && !options_.tag)) return;
    if (there != head_.tags.end() && !is_as_left && !options_.force)
      fail<Conflict>("it has another tag {}; rename yours, or force the push", quote(name));
    tags_to_send_[generation].push_back(name);
  }

  void drop_removed_tags() {
    std::erase_if(next_.tags, [&](const auto& known) {
      if (selected_.tags.contains(known.first)) return false;
      const auto there = head_.tags.find(known.first);
      if (there != head_.tags.end() && there->second.manifest.has_bytes_of(known.second.manifest))
        head_.tags.erase(there);
      return true;
    });
  }

  void send_tag(const std::string& name, Generation generation) {
    const auto there = head_.tags.find(name);
    const auto known = next_.tags.find(name);
    // The rest of a tag that has moved is of another generation.
    const bool keeps_rest =
        there != head_.tags.end() && known != next_.tags.end() && known->second.generation == generation;
    const auto& sent = sender_.send(generation, true, keeps_rest ? &there->second : nullptr);
    head_.tags[name] = sent.version->version;
    next_.tags[name] = {generation, sent.link.manifest, options_.prefix};
  }

  void send_newest() {
    const auto& sent =
        sender_.send(selected_.newest, options_.tag.has_value(), remote_.exists() ? &remote_.head.newest : nullptr);
    Link link = sent.link;
    head_.newest = sent.version->version;
    head_.first_maps = first_maps_of(sent.version->manifest);
    if (!options_.prefix.empty() && remote_.exists()) {
      // What was kept of a version that this store has not pulled is still not its own to replace.
      if (!next_.link || !next_.link->manifest.has_bytes_of(remote_.head.newest.manifest)) return;
      for (const auto& source : next_.link->sources) {
        if (!shown_name(source.first).starts_with(options_.prefix)) link.sources.insert(source);
      }
    }
    next_.link = std::move(link);
  }

  /// Lazy readers hold no pins, so what they may be reading is kept for a while.
  void note_replaced() {
    forget_old_versions(head_);
    if (!remote_.exists()) return;
    std::set<std::uint64_t> listed;
    for (const PushedVersion& version : head_.versions()) listed.insert(version.number);
    const auto note = [&](const PushedVersion& version) {
      if (listed.insert(version.number).second) head_.replaced.push_back({version, unix_seconds_now()});
    };
    note(remote_.head.newest);
    for (const auto& [name, version] : remote_.head.tags) note(version);
  }

  const Remote& remote_;
  Ledger& ledger_;
  const PushOptions& options_;
  const Selected& selected_;
  Head head_;
  Knowledge next_;
  std::map<Generation, std::vector<std::string>> tags_to_send_;
  bool moves_newest_ = false;
  const bool mends_;
  VersionSender sender_;
};

}  // namespace

Traffic push_store(Connection& connection, const std::shared_ptr<ObjectStore>& objects, const PushOptions& options) {
  Ledger ledger(connection);
  const Selected selected = select_generations(connection, options);
  Traffic traffic;
  bool mends = false;
  for (int tries = 0; tries < max_push_tries; ++tries) {
    Remote remote(objects, {.check_interrupt = connection.options.check_interrupt});
    if (!remote.exists()) {
      check_holds_nothing_else(remote);
      remote.head.id = FormatFile::for_new_store(true).uuid;
    }
    ledger.load(remote.head);
    bool is_done = false;
    try {
      if (!options.prefix.empty()) check_prefix_matches(connection, remote, selected, options.prefix);
      if (!mends && options.force && !options.tag && options.prefix.empty() && remote.exists() &&
          is_incomplete(remote)) {
        // In a new epoch no pack has the name of a damaged one.
        mends = raise_epoch(remote, true);
      } else {
        is_done = Push(connection, remote, ledger, options, selected, mends).run();
      }
    } catch (const Expired&) {
      if (!remote.has_new_epoch()) throw;
    } catch (const NotFound&) {
      if (!remote.has_new_epoch()) throw;
    }
    traffic = {traffic.bytes + remote.traffic().bytes, traffic.requests + remote.traffic().requests};
    if (is_done) return traffic;
  }
  fail<Conflict>("the remote changed during each of {} tries", max_push_tries);
}

}  // namespace tstore
