#include "store/api/snapshot_impl.hpp"

namespace tstore {

SnapshotImpl::SnapshotImpl(std::shared_ptr<const OpenParameters> parameters, std::shared_ptr<Connection> connection,
                           Pin pin, GenerationReader::Kind kind)
    : CatalogImpl(std::move(parameters)), generation_(pin.generation), kind_(kind) {
  local_->pinned = std::make_shared<const Pinned>(Pinned{std::move(connection), std::move(pin)});
}

std::shared_ptr<const SnapshotImpl::Pinned> SnapshotImpl::pinned() {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  if (closed_) fail<InvalidArgument>("the snapshot is closed");
  if (!local.pinned) {
    const auto connection = parameters->reopen();
    local.pinned = std::make_shared<const Pinned>(Pinned{connection, Pin::at(connection->store(), generation_)});
  }
  return local.pinned;
}

void SnapshotImpl::with_reader(FunctionRef<void(GenerationReader&)> look) {
  const auto held = pinned();
  GenerationReader reader(*held->connection, generation_, kind_);
  look(reader);
}

void SnapshotImpl::fail_read_only() { fail<ReadOnly>("a snapshot cannot change; write through the store"); }

void SnapshotImpl::close() {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  closed_ = true;
  local.pinned.reset();
}

}  // namespace tstore
