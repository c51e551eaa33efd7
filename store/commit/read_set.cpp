#include "store/commit/read_set.hpp"

#include "mmap/base/text.hpp"
#include "store/generations/attributes.hpp"
#include "store/generations/tails.hpp"

namespace tstore {
namespace {

using index::Table;

[[noreturn]] void fail_conflict(std::string_view what, std::string_view name) {
  fail<Conflict>("another commit changed {} {} since this transaction read it; run the transaction again", what,
                 quote(shown_name(name)));
}

void check_tensor(const index::Transaction& transaction, Id id, const ReadSet::OfTensor& reads, Generation from,
                  Generation to) {
  index::Cursor descriptors(transaction, Table::tensors);
  if (!differs(descriptors, index::number_key(id), from, to)) return;
  const DescriptorPointer before = find_descriptor(transaction, id, from);
  const DescriptorPointer now = find_descriptor(transaction, id, to);
  if (!before || !now || reads.everything || now->reset != before->reset || now->constant != before->constant)
    fail_conflict("the tensor", (before ? before : now)->name);
  if (now->dims != before->dims) fail_conflict("the dims of", before->name);
  for (std::size_t axis = 0; axis < before->shape.size(); ++axis) {
    if ((reads.extent_axes >> axis & 1) != 0 && before->shape[axis] != now->shape[axis])
      fail_conflict("the shape of", before->name);
  }
  index::Cursor chunks(transaction, Table::chunks);
  for (const PlanPointer& plan : reads.plans) {
    for (std::int64_t piece = 0; piece < plan->size(); ++piece) {
      const std::string key = index::chunk_key(id, plan->coordinates(piece));
      if (differs(chunks, key, from, to) || tail_differs(*before, *now, key)) fail_conflict("a chunk of", before->name);
    }
  }
}

}  // namespace

bool differs(index::Cursor& cursor, std::string_view key, Generation from, Generation to) {
  const auto birth_at = [&](Generation generation) {
    const auto version = find_version(cursor, key, generation);
    return version ? version->birth : 0;
  };
  return birth_at(from) != birth_at(to);
}

void ReadSet::check_unchanged(const index::Transaction& transaction, Generation from, Generation to) const {
  if (from == to) return;
  for (const auto& [tag, named] : tags) {
    if (look_for_tag(transaction, tag) != named) fail_conflict("the tag", tag);
  }
  index::Cursor name_cursor(transaction, Table::names);
  for (const std::string& name : names) {
    if (differs(name_cursor, index::name_key(name), from, to)) fail_conflict("the name", name);
  }
  for (const std::string& prefix : prefixes) {
    for_each_version(transaction, Table::names, prefix, [&](const index::Version& version) {
      if (version.visible_at(from) != version.visible_at(to))
        fail_conflict("the list of names at", index::name_in(version.key));
    });
  }
  index::Cursor attrs_cursor(transaction, Table::attrs);
  const auto fail_attribute = [&](std::string_view what, Id owner) {
    const DescriptorPointer tensor = find_descriptor(transaction, owner, from);
    fail_conflict(what, tensor ? tensor->name : "the store");
  };
  for (const Id owner : attrs) {
    if (differs(attrs_cursor, index::number_key(owner), from, to)) fail_attribute("an attribute of", owner);
  }
  for (const auto& [owner, keys] : attr_keys) {
    if (!differs(attrs_cursor, index::number_key(owner), from, to)) continue;
    const index::Attrs before = find_attrs(transaction, owner, from);
    const index::Attrs now = find_attrs(transaction, owner, to);
    for (const std::string& key : keys) {
      if (find_attribute(transaction, owner, before, key, from) != find_attribute(transaction, owner, now, key, to))
        fail_attribute("the attribute " + quote(key) + " of", owner);
    }
  }
  for (const auto& [id, reads] : tensors) check_tensor(transaction, id, reads, from, to);
}

}  // namespace tstore
