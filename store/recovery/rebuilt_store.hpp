// A damaged store's data files under a new index, without a change to that store.
#pragma once

#include <tstore/repair.hpp>

#include "index/builder.hpp"
#include "store/runtime/connection.hpp"

namespace tstore {

/// It lives in a folder of its own, which goes with it. Nobody may commit to the damaged store meanwhile.
class RebuiltStore {
 public:
  /// Makes the folder `place`, in place of any. With no `format`, it gets a new ID, and any journal counts as its own.
  RebuiltStore(const Folder& damaged, const std::optional<FormatFile>& format, const Path& place,
               const RepairOptions& options);

  /// For reading. Close it before the index is moved.
  [[nodiscard]] std::shared_ptr<Connection> open(const RepairOptions& options) const;
  [[nodiscard]] const Path& path() const { return place_.path; }

  const FormatFile format;
  /// What the new index may have wrong.
  std::vector<Damage> doubts;
  /// The damaged store's data files that hold anything for which the new index does not account.
  std::vector<std::pair<DataFile, Id>> unexplained;

 private:
  struct Place {
    explicit Place(Path path);
    ~Place();
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    const Path path;
  };
  struct Source;

  [[nodiscard]] Source fill(index::Builder& index, std::optional<std::uint64_t> store_id, const RepairOptions& options);
  void account_for_files(index::Builder& index, const Source& source);

  const Folder& damaged_;
  const Place place_;
};

/// Nothing if FORMAT is missing or damaged. Throws NotFound or InvalidArgument unless the folder is a store's.
[[nodiscard]] std::optional<FormatFile> find_format(const Folder& folder);

/// Keeps a store that does not open from changing: no commit while `commits` is held, and no removal while `files` is.
struct Stillness {
  Stillness(const Folder& folder, const std::function<void()>& check_interrupt);
  Lock commits;
  Lock files;
};

}  // namespace tstore
