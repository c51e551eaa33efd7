#include "store/commit/changes_since.hpp"

#include "store/generations/tails.hpp"

namespace tstore {

MovedChunks chunks_to_merge(const Draft& draft, const index::Transaction& transaction, Generation newest) {
  MovedChunks moved;
  if (newest == draft.generation()) return moved;
  index::Cursor chunks(transaction, index::Table::chunks);
  for (const auto& [id, edit] : draft.edits) {
    if (!edit.base || edit.chunks.empty() || edit.did(Action::remove)) continue;
    const DescriptorPointer now = find_descriptor(transaction, id, newest);
    for (const auto& [key, chunk] : edit.chunks) {
      if (chunk.patches.empty()) continue;
      if (differs(chunks, key, draft.generation(), newest) || tail_differs(*edit.base, *now, key))
        moved[id].push_back(key);
    }
  }
  return moved;
}

}  // namespace tstore
