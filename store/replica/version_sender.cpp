#include "store/replica/version_sender.hpp"

#include "mmap/base/checksum.hpp"
#include "mmap/base/text.hpp"
#include "store/operations/ragged.hpp"
#include "store/replica/tensor_sender.hpp"

namespace tstore {
namespace {

/// By the tensor's ID where it is known, so that a renamed one is found, and else by its name.
TensorSender::Earlier earlier_in(const VersionSender::Sent* base, const std::map<Id, std::string_view>& names,
                                 const Descriptor& tensor) {
  if (base == nullptr) return {};
  const auto name = names.find(tensor.id);
  const ManifestEntry* entry = name == names.end() ? nullptr : base->version->manifest.find(name->second);
  if (entry == nullptr) return {base->version.get(), base->version->manifest.find(tensor.name)};
  return {base->version.get(), entry, base->link.sources.find(name->second)->second.generation};
}

}  // namespace

std::vector<DescriptorPointer> VersionSender::tensors_at(Generation generation, bool is_tag) const {
  // The newest generation may be tagged, but its mapped tensors may have changed since their copies were made.
  GenerationReader reader(connection_, generation,
                          is_tag ? GenerationReader::Kind::tag : GenerationReader::Kind::snapshot);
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

void VersionSender::expect(Generation generation, bool is_tag) {
  for (const DescriptorPointer& tensor : tensors_at(generation, is_tag)) total_ += tensor->info().stored_bytes;
}

void VersionSender::report_done() const {
  if (options_.progress) options_.progress(total_, total_);
}

const VersionSender::Sent* VersionSender::base_for(Generation generation) {
  const std::optional<Link>& link = ledger_.known.link;
  const bool may_reuse = reuses_ && remote_.exists();
  const bool link_is_nearer =
      may_reuse && link && last_sent_.link.generation < link->generation && link->generation <= generation;
  if (last_sent_.version && !link_is_nearer) return &last_sent_;
  if (!may_reuse) return nullptr;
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

const VersionSender::Sent& VersionSender::send(Generation generation, bool is_tag, const PushedVersion* rest) {
  const auto is_chosen = [&](const auto& named) { return shown_name(named.first).starts_with(options_.prefix); };
  Manifest manifest = rest != nullptr && !options_.prefix.empty() ? remote_.manifest(*rest) : Manifest();
  std::erase_if(manifest.entries, is_chosen);
  std::erase_if(manifest.attrs, is_chosen);
  GenerationReader reader(connection_, generation, GenerationReader::Kind::tag);
  const Attributes attrs = reader.attrs(store_id);
  std::ranges::copy_if(attrs, std::inserter(manifest.attrs, manifest.attrs.end()), is_chosen);
  Link link{.generation = generation, .attrs_checksum = checksum_of(manifest.attrs)};

  const Sent* base = base_for(generation);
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

PushedVersion VersionSender::send_manifest(const Manifest& manifest) {
  const std::string bytes = manifest.encode();
  if (bytes.size() > max_manifest_bytes)
    fail<Unsupported>("the names, attributes and maps of one version take {} bytes, and the limit is {}", bytes.size(),
                      max_manifest_bytes);
  Extent extent{.size = static_cast<std::uint32_t>(bytes.size()), .checksum = checksum(bytes_of(bytes))};
  for (const PushedVersion& there : head_.versions()) {
    const bool is_latest = there.number == head_.last_number || there.number == head_.newest.number;
    const bool is_sound = reuses_ || there.number > remote_.head.last_number;
    if (is_latest && is_sound && there.number != 0 && there.manifest.has_bytes_of(extent)) return there;
  }
  Packer packer(uploader_);
  extent = packer.add(bytes_of(bytes), extent.checksum);
  packer.seal();
  packer.settle(extent);
  return {++head_.last_number, extent};
}

}  // namespace tstore
