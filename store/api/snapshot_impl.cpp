#include "store/api/snapshot_impl.hpp"

namespace tstore {

SnapshotScope::SnapshotScope(std::shared_ptr<const Opening> opening, std::shared_ptr<Context> context, Pin pin,
                             State::Kind kind)
    : Scope(std::move(opening)), generation_(pin.generation), kind_(kind) {
  local_->pinned = std::make_shared<const Pinned>(Pinned{std::move(context), std::move(pin)});
}

std::shared_ptr<const SnapshotScope::Pinned> SnapshotScope::pinned() {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  if (closed_) fail<InvalidArgument>("the snapshot is closed");
  if (!local.pinned) {
    const auto context = opening->reopen();
    local.pinned = std::make_shared<const Pinned>(Pinned{context, Pin::at(context->engine(), generation_)});
  }
  return local.pinned;
}

void SnapshotScope::inspect(FunctionRef<void(State&)> look) {
  const auto held = pinned();
  State state(*held->context, generation_, kind_);
  look(state);
}

void SnapshotScope::fail_read_only() { fail<ReadOnly>("a snapshot cannot change; write through the store"); }

void SnapshotScope::close() {
  Local& local = local_.get();
  const std::lock_guard guard(local.mutex);
  closed_ = true;
  local.pinned.reset();
}

}  // namespace tstore
