#include "store/commit/draft.hpp"

#include <tstore/checks.hpp>

#include "mmap/base/log.hpp"
#include "store/mapped/mapped_file.hpp"
#include "store/schema/attributes.hpp"

namespace tstore {
namespace {

constexpr std::size_t max_kept_plan_bytes = 64 << 20;

}  // namespace

void TensorEdit::change(FunctionRef<void(Descriptor&)> change) {
  auto changed = std::make_shared<Descriptor>(*current);
  change(*changed);
  current = std::move(changed);
}

Descriptor TensorEdit::applied_to(const Descriptor& committed) const {
  Descriptor tensor = committed;
  if (did(Action::rename)) tensor.name = current->name;
  if (did(Action::dims)) tensor.dims = current->dims;
  if (changed_shape()) tensor.shape = current->shape;
  if (did(Action::persist)) tensor.persistent = current->persistent;
  if (did(Action::freeze)) {
    tensor.constant = true;
    tensor.content_checksum = current->content_checksum;
  }
  return tensor;
}

Draft::Draft(Connection& connection, Purpose purpose, LengthLocks& length_locks)
    : Draft(connection, purpose, length_locks, Pin::newest(connection.store())) {}

Draft::Draft(Connection& connection, Purpose purpose, LengthLocks& length_locks, Pin pin)
    : GenerationReader(connection, pin.generation, purpose == Purpose::one_call ? Kind::live : Kind::snapshot),
      length_locks(length_locks),
      segments(connection.store(), connection.patience),
      message(connection.options.message),
      pin_(std::move(pin.lock)) {}

Draft::~Draft() {
  const auto discard = [&](FunctionRef<void()> work) {
    try {
      work();
    } catch (const std::exception& error) {
      log(LogLevel::warn, "{}", error.what());
      store().marks.leave_for_sweep();
    }
  };
  for (const auto& edit : edits) {
    if (edit.second.current->mapped()) discard([&] { discard_uncommitted(edit.second); });
  }
  while (!has_transferred_files_ && !added_files_.empty()) discard([&] { discard_file(added_files_.begin()->first); });
}

Id Draft::add_file() {
  const Id id = new_id(store(), connection.patience);
  added_files_.emplace(id, store().locks->share(lock_byte::owner(id)));
  return id;
}

void Draft::discard_file(Id id) {
  if (const auto claim = added_files_.extract(id)) remove_file(store().folder.file(DataFile::mapped, id));
}

void Draft::discard_uncommitted(const TensorEdit& edit) {
  if (!edit.base && (!has_transferred_files_ || edit.did(Action::remove))) {
    store().maps.forget(edit.current->id);
    remove_file(MappedFile(connection, *edit.current).path());
  } else if (!has_transferred_files_ && edit.changed_shape()) {
    const MappedFile committed(connection, *edit.base);
    committed.trim(committed.open(File::Access::write));
  }
}

const TensorEdit* Draft::find_edit(Id tensor) const {
  const auto found = edits.find(tensor);
  return found == edits.end() ? nullptr : &found->second;
}

DescriptorPointer Draft::find_committed(std::string_view name) {
  if (last_found_ && last_found_->name == name) return last_found_;
  if (is_valid_name(name)) reads.names.emplace(name);
  DescriptorPointer tensor = GenerationReader::find(name);
  if (tensor && tensor->persistent) last_found_ = tensor;
  return tensor;
}

DescriptorPointer Draft::find(std::string_view name) {
  if (const auto bound = names_.find(name); bound != names_.end())
    return bound->second == store_id ? nullptr : descriptor(bound->second);
  DescriptorPointer committed = find_committed(name);
  return committed && find_edit(committed->id) != nullptr ? descriptor(committed->id) : committed;
}

DescriptorPointer Draft::descriptor(Id tensor) {
  const TensorEdit* edit = find_edit(tensor);
  if (edit == nullptr)
    return last_found_ && last_found_->id == tensor ? last_found_ : GenerationReader::descriptor(tensor);
  return edit->did(Action::remove) ? nullptr : edit->current;
}

std::vector<std::string> Draft::keys(std::string_view prefix) {
  if (prefix.size() <= max_name_bytes) reads.prefixes.emplace(prefix);
  std::vector<std::string> names = GenerationReader::keys(prefix);
  std::erase_if(names, [&](const std::string& name) { return names_.contains(name); });

  for (auto bound = names_.lower_bound(prefix); bound != names_.end() && bound->first.starts_with(prefix); ++bound) {
    if (bound->second != store_id) names.push_back(bound->first);
  }
  std::ranges::sort(names);
  return names;
}

std::size_t Draft::count() {
  reads.prefixes.emplace();
  std::size_t names = GenerationReader::count();
  for (const auto& [name, tensor] : names_) {
    if (tensor != store_id) ++names;
    if (GenerationReader::find(name)) --names;
  }
  return names;
}

Attributes Draft::attrs(Id owner) {
  reads.attrs.insert(owner);
  return peek_attrs(owner);
}

Attributes Draft::peek_attrs(Id owner) {
  Attributes attrs = GenerationReader::attrs(owner);
  if (const auto edit = attribute_edits.find(owner); edit != attribute_edits.end())
    apply_changes(attrs, edit->second.changes);
  return attrs;
}

std::optional<std::string> Draft::attr(Id owner, std::string_view key) {
  const std::string wanted(key);
  const auto edit = attribute_edits.find(owner);
  if (edit == attribute_edits.end() || !edit->second.changes.contains(wanted)) reads.attr_keys[owner].insert(wanted);
  return peek_attr(owner, wanted);
}

std::optional<std::string> Draft::peek_attr(Id owner, const std::string& key) {
  const auto edit = attribute_edits.find(owner);
  if (edit != attribute_edits.end() && edit->second.changes.contains(key)) return edit->second.changes.at(key);
  return GenerationReader::attr(owner, key);
}

std::vector<index::Address> Draft::locate(const Descriptor& tensor, std::span<const std::string> keys) {
  std::vector<index::Address> addresses = GenerationReader::locate(tensor, keys);
  if (const TensorEdit* edit = find_edit(tensor.id)) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (const auto staged = edit->chunks.find(keys[i]); staged != edit->chunks.end())
        addresses[i] = staged->second.address;
    }
  }
  return addresses;
}

std::vector<const std::byte*> Draft::find_open(const Descriptor& tensor, std::span<const std::string> keys) const {
  std::vector<const std::byte*> open;
  if (!open_chunks.contains(tensor.id)) return open;
  const auto& staged = edits.at(tensor.id).chunks;
  for (const std::string& key : keys) {
    const auto chunk = staged.find(key);
    open.push_back(chunk == staged.end() ? nullptr : chunk->second.elements.get());
  }
  return open;
}

std::string Draft::tail(const Descriptor& tensor) {
  const TensorEdit* edit = find_edit(tensor.id);
  return edit != nullptr && edit->chunks.contains(tensor.tail_chunk()) ? "" : GenerationReader::tail(tensor);
}

void Draft::for_each_written(const Descriptor& tensor, std::int64_t from, KeyVisitor visit) {
  reads.tensors[tensor.id].everything = true;
  const TensorEdit* edit = find_edit(tensor.id);
  if (edit == nullptr) return GenerationReader::for_each_written(tensor, from, visit);

  std::vector<std::string> staged;
  for (auto chunk = from == 0 ? edit->chunks.begin()
                              : edit->chunks.lower_bound(index::chunk_key(tensor.id, {&from, 1}));
       chunk != edit->chunks.end(); ++chunk) {
    if (chunk->second.address || chunk->second.elements) staged.push_back(chunk->first);
  }
  auto unvisited = staged.begin();
  GenerationReader::for_each_written(tensor, from, [&](std::span<const std::string> keys) {
    std::vector<std::string> merged;
    for (const std::string& key : keys) {
      for (; unvisited != staged.end() && *unvisited <= key; ++unvisited) merged.push_back(*unvisited);
      if (!edit->chunks.contains(key)) merged.push_back(key);
    }
    visit(merged);
  });
  visit({unvisited, staged.end()});
}

void Draft::check_elements_visible(const Descriptor& tensor, std::int64_t first_row) {
  const TensorEdit* edit = find_edit(tensor.id);
  const bool only_ours =
      edit != nullptr && (!edit->base || (edit->changed_shape() && first_row >= edit->base->shape[0]));
  // A freeze shuts writers out only at the commit.
  if (!only_ours) GenerationReader::check_elements_visible(edit != nullptr ? *edit->base : tensor, first_row);
}

bool Draft::has_checksum(const Descriptor& tensor) const {
  const TensorEdit* edit = find_edit(tensor.id);
  return edit == nullptr ? GenerationReader::has_checksum(tensor)
                         : tensor.is_sealed || (edit->base && GenerationReader::has_checksum(*edit->base));
}

void Draft::note_read(const Descriptor& tensor, const PlanPointer& plan) {
  if (can_keep(tensor, *plan)) reads.tensors[tensor.id].plans.push_back(plan);
}

void Draft::note_extents(const Descriptor& tensor, std::uint32_t axes) {
  if (kind() != Kind::live && tensor.generation != 0) reads.tensors[tensor.id].extent_axes |= axes;
}

bool Draft::can_keep(const Descriptor& tensor, const Plan& plan) {
  if (tensor.generation == 0) return false;
  bool& everything = reads.tensors[tensor.id].everything;
  everything |= kept_plan_bytes_ + plan.footprint() > max_kept_plan_bytes;
  if (!everything) kept_plan_bytes_ += plan.footprint();
  return !everything;
}

TensorEdit& Draft::edit(const Descriptor& tensor, Action action) {
  ++change_count_;
  auto found = edits.find(tensor.id);
  if (found == edits.end()) {
    reads.tensors.try_emplace(tensor.id);
    const auto base = &tensor == last_found_.get() ? last_found_ : std::make_shared<const Descriptor>(tensor);
    found = edits.emplace(tensor.id, TensorEdit{.base = base, .current = base}).first;
  }
  if (!found->second.claim && (!tensor.persistent || action == Action::persist)) {
    found->second.claim = store().locks->share(lock_byte::owner(tensor.id));
  }
  found->second.actions.set(static_cast<std::size_t>(action));
  return found->second;
}

TensorEdit& Draft::resume_edit(Id tensor) {
  ++change_count_;
  return edits.at(tensor);
}

TensorEdit& Draft::add(Descriptor tensor) {
  const Id id = tensor.id = new_id(store(), connection.patience);
  Lock claim = tensor.mapped() || !tensor.persistent ? store().locks->share(lock_byte::owner(id)) : Lock();
  const auto added = std::make_shared<const Descriptor>(std::move(tensor));
  edits.emplace_hint(edits.end(), id, TensorEdit{.current = added, .claim = std::move(claim)});
  return edit(*added, Action::create);
}

void Draft::bind(std::string_view name, Id tensor) {
  ++change_count_;
  names_.insert_or_assign(std::string(name), tensor);
}

bool Draft::empty() const { return edits.empty() && attribute_edits.empty() && !changes_tags() && !restoring; }

void Draft::move_to(Pin pin) {
  GenerationReader::move_to(pin.generation);
  last_found_.reset();
  pin_ = std::move(pin.lock);
}

void Draft::transfer_files_to(IndexWrite& write) {
  segments.publish(write);
  has_transferred_files_ = true;
}

}  // namespace tstore
