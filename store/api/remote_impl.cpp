#include "store/api/remote_impl.hpp"

namespace tstore {

std::shared_ptr<RemoteImpl> RemoteImpl::open(std::shared_ptr<ObjectStore> objects, const OpenOptions& options) {
  if (options.mode != Mode::read) fail_read_only();
  const auto remote = std::make_shared<const Remote>(std::move(objects), options);
  remote->check_exists();
  return std::make_shared<RemoteImpl>(
      std::make_shared<const OpenParameters>(OpenParameters{remote->objects->location(), options, {remote->head.id}}),
      remote, std::make_shared<const ShownVersion>(*remote, remote->head.newest));
}

RemoteImpl::RemoteImpl(std::shared_ptr<const OpenParameters> parameters, std::shared_ptr<const Remote> remote,
                       std::shared_ptr<const ShownVersion> shown)
    : CatalogImpl(std::move(parameters)), remote_(std::move(remote)), shown_(std::move(shown)) {}

const Remote& RemoteImpl::remote() const {
  if (closed_) fail<InvalidArgument>("the store or snapshot is closed");
  return *remote_;
}

std::shared_ptr<RemoteImpl> RemoteImpl::at(const Version& version) const {
  const std::vector<PushedVersion> kept = remote().head.versions();
  const auto* tag = std::get_if<std::string>(&version);
  const Generation number = tag != nullptr ? remote_->tagged(*tag).number : std::get<Generation>(version);
  const auto found = std::ranges::find(kept, number, &PushedVersion::number);
  if (found == kept.end()) fail<Expired>("'{}' does not have generation {}", parameters->path.native(), number);
  return std::make_shared<RemoteImpl>(
      parameters, remote_,
      number == shown_->version.version.number ? shown_ : std::make_shared<const ShownVersion>(*remote_, *found));
}

Usage RemoteImpl::usage() const {
  Usage usage{.index_bytes = remote().head.newest.manifest.size};
  for (const auto& [name, entry] : shown_->version.manifest.entries) {
    usage.live_bytes += entry.tensor.stored_bytes;
    for (const MapReference& map : entry.maps) usage.index_bytes += map.extent.size;
  }
  return usage;
}

void RemoteImpl::with_reader(FunctionRef<void(GenerationReader&)> look) {
  static_cast<void>(remote());
  Local& local = local_.get();
  std::call_once(local.made, [&] { local.connection = std::make_unique<Connection>(nullptr, parameters->options); });
  RemoteReader reader(*local.connection, shown_);
  look(reader);
}

void RemoteImpl::fail_read_only() {
  fail<ReadOnly>("a remote changes only by a push; pull it to get a store to write to");
}

}  // namespace tstore
