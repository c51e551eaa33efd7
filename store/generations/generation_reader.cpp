#include "store/generations/generation_reader.hpp"

#include <tstore/checks.hpp>

#include "mmap/base/text.hpp"
#include "store/generations/attributes.hpp"
#include "store/generations/tails.hpp"
#include "store/schema/attributes.hpp"

namespace tstore {
namespace {

using index::Table;

// Tags do not keep the chunks of a tensor that is not persistent. Its descriptor is freed no later than they are, so if
// that is there after they were looked up, none was missing.
void check_not_reclaimed(const IndexRead& read, const Descriptor& tensor, Generation generation) {
  if (tensor.persistent || (read.is_at_header() && generation >= read.header.floor)) return;
  if (!index::find_version(read.transaction, Table::tensors, index::number_key(tensor.id), generation)) {
    fail<Expired>("generation {} of this tensor has been reclaimed, since it is not persistent", generation);
  }
}

constexpr int tries_to_count_quickly = 3;

/// LMDB's own count has no checksum.
bool adds_up(const index::Transaction& transaction) try {
  transaction.check_count(Table::names);
  return true;
} catch (const Corrupt&) {
  return false;
}

}  // namespace

// A tag or a late pin keeps a generation readable, but not those of its tensors that are not persistent.
IndexRead GenerationReader::read_index() const {
  return {store(), generation_, kind_ == Kind::unpinned ? IndexRead::Below::expired : IndexRead::Below::kept};
}

bool GenerationReader::is_held(Id tensor) const {
  return kind_ != Kind::tag && store().locks->is_locked(lock_byte::owner(tensor));
}

bool GenerationReader::shows(const index::Transaction& transaction, const index::Name& name) const {
  return name.persistent || (is_held(name.tensor) && index::find_version(transaction, Table::tensors,
                                                                         index::number_key(name.tensor), generation_));
}

DescriptorPointer GenerationReader::find(std::string_view name) {
  if (!is_valid_name(name)) return nullptr;
  const IndexRead read = read_index();
  const auto found =
      index::find_record<index::Name>(read.transaction, Table::names, index::name_key(name), generation_);
  if (!found || !shows(read.transaction, *found)) return nullptr;
  auto tensor = find_descriptor(read.transaction, found->tensor, generation_);
  if (!tensor && !found->persistent) return nullptr;
  if (!tensor || tensor->name != name) fail<Corrupt>("the index is damaged at {}; run `tstore repair`", quote(name));
  return as_kept(read.transaction, std::move(tensor));
}

DescriptorPointer GenerationReader::descriptor(Id tensor) {
  const IndexRead read = read_index();
  return as_kept(read.transaction, find_descriptor(read.transaction, tensor, generation_));
}

DescriptorPointer GenerationReader::as_kept(const index::Transaction& transaction, DescriptorPointer tensor) const {
  if (kind_ != Kind::tag || !tensor || tensor->versioned()) return tensor;
  const auto copy =
      index::find_record<index::Copy>(transaction, Table::copies, index::number_key(tensor->id), generation_);
  return copy ? std::make_shared<const Descriptor>(tensor->as_copy(*copy, generation_)) : tensor;
}

DescriptorPointer GenerationReader::require(std::string_view name) {
  auto tensor = find(name);
  if (!tensor) fail<NotFound>("there is no tensor {} in '{}'", quote(name), location());
  return tensor;
}

void GenerationReader::for_each_name(std::string_view prefix, FunctionRef<void(std::string_view)> visit) const {
  if (prefix.size() > max_name_bytes || prefix.find('\0') != std::string_view::npos || is_values_name(prefix)) return;
  for (std::optional<std::string> from = ""; from;) {
    const IndexRead read = read_index();
    from = visit_some_versions(read.transaction, Table::names, prefix, *from, index::versions_per_read,
                               [&](const index::Version& version) {
                                 if (version.visible_at(generation_) && !is_values_name(version.key) &&
                                     shows(read.transaction, index::decode<index::Name>(version.record)))
                                   visit(index::name_in(version.key));
                               });
  }
}

std::vector<std::string> GenerationReader::keys(std::string_view prefix) {
  std::vector<std::string> names;
  for_each_name(prefix, [&](std::string_view name) { names.emplace_back(name); });
  return names;
}

std::size_t GenerationReader::count() {
  for (int tries = 0; tries < tries_to_count_quickly; ++tries) {
    const IndexRead read(store());
    if (!is_live() && read.header.generation != generation_) break;
    if (read.transaction.is_small(Table::names) && !adds_up(read.transaction)) break;
    std::size_t living = index::count_living(read.transaction, Table::names);
    read.transaction.scan(Table::transient, {}, [&](const index::Entry& entry) {
      if (!is_held(index::leading_number(entry.key))) --living;
      return true;
    });
    for_each_version(read.transaction, Table::names, values_prefix, [&](const index::Version& version) {
      const auto name = index::decode<index::Name>(version.record);
      if (version.death == index::never && (name.persistent || is_held(name.tensor))) --living;
    });
    if (read.is_at_header()) return living;
  }
  std::size_t names = 0;
  for_each_name({}, [&](std::string_view) { ++names; });
  return names;
}

Attributes GenerationReader::attrs(Id owner) { return find_attributes(read_index().transaction, owner, generation_); }

std::optional<std::string> GenerationReader::attr(Id owner, std::string_view key) {
  const auto all = cached_attrs(connection, owner, generation_);
  return find_attribute(read_index().transaction, owner, *all, key, generation_);
}

std::vector<index::Address> GenerationReader::locate(const Descriptor& tensor, std::span<const std::string> keys) {
  std::vector<index::Address> addresses(keys.size());
  if (tensor.generation == 0 || keys.empty()) return addresses;
  const IndexRead read = read_index();
  index::Cursor cursor(read.transaction, Table::chunks);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (const auto version = find_version(cursor, keys[i], generation_))
      addresses[i] = index::decode<index::Address>(version->record);
  }
  check_not_reclaimed(read, tensor, generation_);
  return addresses;
}

std::string GenerationReader::tail(const Descriptor& tensor) {
  return read_tail(read_index().transaction, tensor, generation_);
}

void GenerationReader::for_each_written(const Descriptor& tensor, std::int64_t from, KeyVisitor visit) {
  if (tensor.generation == 0) return;
  const std::string prefix = index::number_key(tensor.id);
  const std::string first = from == 0 ? prefix : index::chunk_key(tensor.id, {&from, 1});
  const std::string tail_chunk = tensor.tail_chunk();
  bool lacks_tail_chunk = tail_chunk >= first;
  for (std::optional next = first; next;) {
    std::vector<std::string> keys;
    {
      const IndexRead read = read_index();
      next = visit_some_versions(read.transaction, Table::chunks, prefix, *next, index::versions_per_read,
                                 [&](const index::Version& version) {
                                   if (version.visible_at(generation_)) keys.emplace_back(version.key);
                                 });
      check_not_reclaimed(read, tensor, generation_);
    }
    if (!keys.empty() && keys.back() == tail_chunk) lacks_tail_chunk = false;
    if (!next && lacks_tail_chunk) keys.push_back(tail_chunk);
    connection.check_interrupt();
    visit(keys);
  }
}

void GenerationReader::check_elements_visible(const Descriptor& tensor, std::int64_t /*first_row*/) {
  if (is_live() || tensor.versioned()) return;
  if (kind_ == Kind::tag)
    fail<Unsupported>("the tag was made without the elements of {}, which is mapped", quote(tensor.name));
  fail<Unsupported>(
      "{} is mapped and can change at any time, so no snapshot or transaction covers its elements; "
      "use it through the store, tag it, or freeze it",
      quote(tensor.name));
}

}  // namespace tstore
