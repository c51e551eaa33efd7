#include "store/replica/push.hpp"

#include "mmap/base/checksum.hpp"
#include "mmap/base/text.hpp"
#include "store/operations/ragged.hpp"
#include "store/replica/ledger.hpp"
#include "store/replica/tensor_sender.hpp"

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
                           std::ranges::any_of(std::array{"HEAD", "LOCK", "PROBE"},
                                               [&](const char* ours) { return name.substr(0, name.find('.')) == ours; });
      if (!is_ours) fail<InvalidArgument>("it is not a remote, and holds {}; choose an empty place", quote(name));
      return true;
    };
    remote.objects->list("", check, stop);
  });
}

/// One try, from one reading of HEAD.
class Push {
 public:
  Push(Connection& connection, const Remote& remote, Ledger& ledger, const PushOptions& options, const Selected& selected)
      : connection_(connection),
        remote_(remote),
        ledger_(ledger),
        options_(options),
        selected_(selected),
        head_(remote.head),
        next_(ledger.known),
        uploader_(remote) {}

  /// Returns false if HEAD changed meanwhile.
  bool run() {
    plan();
    remote_.check_conditions();
    for (const auto& [generation, names] : tags_to_send_) {
      for (const std::string& name : names) send_tag(name, generation);
    }
    if (moves_newest_) send_newest();
    if (options_.progress) options_.progress(total_, total_);
    if (remote_.exists() && head_.encode() == remote_.head.encode()) {
      ledger_.propose(next_, remote_.head.tokens.empty() ? 0 : remote_.head.tokens.back());
    } else {
      note_replaced();
      ledger_.propose(next_, head_.add_token());
      if (!remote_.replace_head(head_)) return false;
    }
    ledger_.is_certain |= moves_newest_ && options_.prefix.empty();
    ledger_.confirm();
    return true;
  }

 private:
  /// A version at the remote that the next can share chunks with.
  struct Base {
    std::unique_ptr<RemoteVersion> version;
    Link link;
  };

  void plan() {
    const std::optional<Link>& link = ledger_.known.link;
    const bool is_up_to_date = !remote_.exists() || (link && link->manifest.has_bytes_of(head_.newest.manifest));
    moves_newest_ = !options_.tag || !remote_.exists() || (!link && options_.force) ||
                    (is_up_to_date && link && link->generation <= selected_.newest);
    if (!options_.force && remote_.exists() && !link)
      fail<Conflict>("it holds what another store has pushed; pull that, push elsewhere, or force the push");
    if (!options_.force && moves_newest_ && !is_up_to_date)
      fail<Conflict>("it has a version that this store has not pulled; pull that, push only a tag, or force the push");
    for (const auto& [name, generation] : selected_.tags) plan_tag(name, generation);
    if (!options_.tag && options_.prefix.empty()) drop_removed_tags();
    for (const auto& [generation, names] : tags_to_send_) total_ += bytes_in(generation, true);
    if (moves_newest_) total_ += bytes_in(selected_.newest, options_.tag.has_value());
  }

  void plan_tag(const std::string& name, Generation generation) {
    const auto there = head_.tags.find(name);
    const auto known = next_.tags.find(name);
    const bool is_known = known != next_.tags.end();
    const bool is_as_left = there != head_.tags.end() && is_known && known->second.manifest.has_bytes_of(there->second.manifest);
    const bool was_sent = is_known && known->second.generation == generation && options_.prefix.starts_with(known->second.prefix);
    // Whatever others have done to it since stands, unless it is asked for by name.
    if (was_sent && (is_as_left ? ledger_.is_certain : !options_.force && !options_.tag)) return;
    if (there != head_.tags.end() && !is_as_left && !options_.force)
      fail<Conflict>("it has another tag {}; rename yours, or force the push", quote(name));
    tags_to_send_[generation].push_back(name);
  }

  void drop_removed_tags() {
    std::erase_if(next_.tags, [&](const auto& known) {
      if (selected_.tags.contains(known.first)) return false;
      const auto there = head_.tags.find(known.first);
      if (there != head_.tags.end() && there->second.manifest.has_bytes_of(known.second.manifest)) head_.tags.erase(there);
      return true;
    });
  }

  /// Both parts of each. A tag that was made without some elements goes without those tensors.
  std::vector<DescriptorPointer> tensors_in(GenerationReader& reader, bool is_tag) const {
    std::vector<DescriptorPointer> tensors;
    std::vector<std::string> unheld;
    for (const std::string& name : reader.keys(options_.prefix)) {
      const DescriptorPointer tensor = reader.find(name);
      if (!tensor || !tensor->persistent) continue;
      if (!tensor->versioned()) unheld.push_back(name);
      if (tensor->versioned()) tensors.push_back(tensor);
      if (tensor->is_ragged()) tensors.push_back(values_of(reader, *tensor));
    }
    if (!unheld.empty() && !is_tag && options_.mapped == Mapped::keep) {
      fail<Unsupported>(
          "the elements of {} are mapped and can change at any time; push a tag, freeze them, or set the option mapped "
          "to skip",
          quote_some(unheld));
    }
    return tensors;
  }

  /// The newest generation may be tagged, but its mapped tensors may have changed since their copies were made.
  [[nodiscard]] std::vector<DescriptorPointer> tensors_at(Generation generation, bool is_tag) const {
    GenerationReader reader(connection_, generation, is_tag ? GenerationReader::Kind::tag : GenerationReader::Kind::snapshot);
    return tensors_in(reader, is_tag);
  }

  [[nodiscard]] std::uint64_t bytes_in(Generation generation, bool is_tag) const {
    std::uint64_t bytes = 0;
    for (const DescriptorPointer& tensor : tensors_at(generation, is_tag)) bytes += tensor->info().stored_bytes;
    return bytes;
  }

  void send_tag(const std::string& name, Generation generation) {
    const auto there = head_.tags.find(name);
    const auto known = next_.tags.find(name);
    // The rest of a tag that has moved is of another generation.
    const bool keeps_rest = there != head_.tags.end() && known != next_.tags.end() && known->second.generation == generation;
    const Base& sent = send_version(generation, true, keeps_rest ? &there->second : nullptr);
    head_.tags[name] = sent.version->version;
    next_.tags[name] = {generation, sent.link.manifest, options_.prefix};
  }

  void send_newest() {
    const Base& sent = send_version(selected_.newest, options_.tag.has_value(), remote_.exists() ? &remote_.head.newest : nullptr);
    Link link = sent.link;
    if (next_.link && !options_.prefix.empty() && next_.link->manifest.has_bytes_of(head_.newest.manifest)) {
      for (const auto& source : next_.link->sources) {
        if (!shown_name(source.first).starts_with(options_.prefix)) link.sources.insert(source);
      }
    }
    head_.newest = sent.version->version;
    next_.link = std::move(link);
  }

  /// The last one sent, unless that is older than what an earlier push left.
  const Base* base_for(Generation generation) {
    const std::optional<Link>& link = ledger_.known.link;
    if (last_sent_.version && !(link && last_sent_.link.generation < link->generation && link->generation <= generation))
      return &last_sent_;
    if (!remote_.exists()) return nullptr;
    if (!left_.version) {
      // Only what HEAD names is safe from gc.
      const std::vector<PushedVersion> kept = remote_.head.versions();
      const auto linked = link ? std::ranges::find(kept, link->manifest, &PushedVersion::manifest) : kept.end();
      try {
        left_.version = std::make_unique<RemoteVersion>(remote_, linked == kept.end() ? remote_.head.newest : *linked);
      } catch (const Corrupt&) {
        if (!options_.force) throw;
        return nullptr;
      }
      if (link && linked != kept.end() && ledger_.is_certain) left_.link = *link;
    }
    return &left_;
  }

  /// By the tensor's ID where it is known, so that a renamed one is found, and else by its name.
  static TensorSender::Earlier earlier_in(const Base* base, const std::map<Id, std::string_view>& names, const Descriptor& tensor) {
    if (base == nullptr) return {};
    const auto name = names.find(tensor.id);
    const ManifestEntry* entry = name == names.end() ? nullptr : base->version->manifest.find(name->second);
    if (entry == nullptr) return {base->version.get(), base->version->manifest.find(tensor.name)};
    return {base->version.get(), entry, base->link.sources.find(name->second)->second.generation};
  }

  /// What is outside the prefix comes from `rest`.
  const Base& send_version(Generation generation, bool is_tag, const PushedVersion* rest) {
    const auto is_chosen = [&](const auto& named) { return shown_name(named.first).starts_with(options_.prefix); };
    Manifest manifest = rest != nullptr && !options_.prefix.empty() ? remote_.manifest(*rest) : Manifest();
    std::erase_if(manifest.entries, is_chosen);
    std::erase_if(manifest.attrs, is_chosen);
    GenerationReader reader(connection_, generation, GenerationReader::Kind::tag);
    const Attributes attrs = reader.attrs(store_id);
    std::ranges::copy_if(attrs, std::inserter(manifest.attrs, manifest.attrs.end()), is_chosen);
    Link link{.generation = generation, .attrs_checksum = checksum_of(manifest.attrs)};

    const Base* base = base_for(generation);
    std::map<Id, std::string_view> names;
    if (base != nullptr) {
      for (const auto& [name, source] : base->link.sources) names[source.tensor] = name;
    }
    const auto on_bytes = [&](std::uint64_t bytes) {
      done_ += bytes;
      if (options_.progress && done_ < total_) options_.progress(done_, total_);
    };
    TensorSender sender(reader, uploader_, on_bytes);
    for (const DescriptorPointer& tensor : tensors_at(generation, is_tag)) {
      sender.send(*tensor, earlier_in(base, names, *tensor), manifest.entries[tensor->name]);
      link.sources[tensor->name] = {tensor->id, generation};
    }
    sender.finish();
    const PushedVersion version = send_manifest(manifest);
    uploader_.finish();
    link.manifest = version.manifest;
    last_sent_ = {std::make_unique<RemoteVersion>(remote_, version, std::move(manifest)), std::move(link)};
    return last_sent_;
  }

  PushedVersion send_manifest(const Manifest& manifest) {
    const std::string bytes = manifest.encode();
    if (bytes.size() > max_manifest_bytes)
      fail<Unsupported>("the names, attributes and maps of one version take {} bytes, and the limit is {}", bytes.size(), max_manifest_bytes);
    Extent extent{.size = static_cast<std::uint32_t>(bytes.size()), .checksum = checksum(bytes_of(bytes))};
    for (const PushedVersion& there : head_.versions()) {
      const bool is_latest = there.number == head_.last_number || there.number == head_.newest.number;
      if (is_latest && there.number != 0 && there.manifest.has_bytes_of(extent)) return there;
    }
    Packer packer(uploader_);
    extent = packer.add(bytes_of(bytes), extent.checksum);
    packer.seal();
    packer.settle(extent);
    return {++head_.last_number, extent};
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

  Connection& connection_;
  const Remote& remote_;
  Ledger& ledger_;
  const PushOptions& options_;
  const Selected& selected_;
  Head head_;
  Knowledge next_;
  std::map<Generation, std::vector<std::string>> tags_to_send_;
  bool moves_newest_ = false;
  Base left_;
  Base last_sent_;
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
  Uploader uploader_;
};

}  // namespace

Traffic push_store(Connection& connection, const std::shared_ptr<ObjectStore>& objects, const PushOptions& options) {
  Ledger ledger(connection);
  const Selected selected = select_generations(connection, options);
  Traffic traffic;
  for (int tries = 0; tries < max_push_tries; ++tries) {
    Remote remote(objects, {.check_interrupt = connection.options.check_interrupt});
    if (!remote.exists()) {
      check_holds_nothing_else(remote);
      remote.head.id = FormatFile::for_new_store(true).uuid;
    }
    ledger.load(remote.head);
    bool is_done = false;
    try {
      is_done = Push(connection, remote, ledger, options, selected).run();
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
