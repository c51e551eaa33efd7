// Changes that are not yet committed, on top of a pinned generation.
#pragma once

#include <bitset>

#include "buffers/memory/scratch.hpp"
#include "store/chunked/segment_writer.hpp"
#include "store/commit/length_locks.hpp"
#include "store/commit/read_set.hpp"
#include "store/generations/index_write.hpp"

namespace tstore {

/// The elements of a chunk that one write set. Without a plan, none.
struct Patch {
  PlanPointer plan;
  std::int64_t piece;
};

struct StagedChunk {
  /// Empty if the chunk now holds only the fill value.
  index::Address address;
  /// If there are any, the other elements came from the base generation, and must be merged if it has moved.
  std::vector<Patch> patches;
  /// Set while the chunk is open: its elements are then here, and `address` is that of an earlier record.
  Scratch elements;
};

/// In the order in which the log names them.
enum class Action { create, append, resize, write, rename, dims, attrs, flush, freeze, persist, remove };
inline constexpr std::size_t action_count = static_cast<std::size_t>(Action::remove) + 1;

struct TensorEdit {
  [[nodiscard]] bool did(Action action) const { return actions[static_cast<std::size_t>(action)]; }
  [[nodiscard]] bool changed_shape() const { return did(Action::append) || did(Action::resize); }
  void change(FunctionRef<void(Descriptor&)> change);
  /// `committed`, with the fields that this edit changed.
  [[nodiscard]] Descriptor applied_to(const Descriptor& committed) const;

  /// Null for a new tensor.
  DescriptorPointer base;
  DescriptorPointer current;
  std::bitset<action_count> actions;
  bool shrunk = false;
  /// Around all that it wrote, for the log.
  std::optional<Box> written;
  std::map<std::string, StagedChunk, std::less<>> chunks;
  /// Appended rows that go to the tail, and so are in no chunk. Only a draft that does nothing else has any.
  std::string tail_rows;
  /// Keeps a new file from being swept, and a tensor that is not persistent from being reclaimed.
  Lock claim;
};

/// Applied at the commit to the attributes as they are then, so writers of different keys do not conflict.
struct AttributeEdit {
  AttributeChanges changes;
  /// What they add to the size of the attributes.
  std::int64_t growth = 0;
};

/// The elements of a mapped tensor, for the tag that the commit makes.
struct TagCopy {
  index::Copy record;
  /// The tensor that it is a copy of.
  DescriptorPointer original;
  /// Where it shares an earlier tag's file, what keeps that.
  Lock pin;
};

struct NewTag {
  std::string name;
  TagOptions options;
  /// Absent for the generation that the commit makes.
  std::optional<Pin> at;
};

struct Restoring {
  /// How a tensor that was mapped and not constant at the tag gets its elements back.
  struct Elements {
    enum class Way {
      in_place,   ///< After the commit.
      unchanged,  ///< It has been frozen since, with the same elements.
      new_file,   ///< Its file is gone or frozen, so a new tensor takes its place.
    };
    Way way;
    /// As the tag shows it.
    Descriptor copy;
    /// As the commit will.
    Descriptor restored;
  };

  std::string tag;
  Pin pin;
  Mapped mapped;
  /// By the tensor's ID at the tag.
  std::map<Id, Elements> elements;
};

/// For one thread at a time. Unless it is published, destroying it gives back all the disk space that it took.
class Draft : public GenerationReader {
 public:
  enum class Purpose {
    /// One call on a Store, which is repeated after a Conflict. It acts on the shape that it finds.
    one_call,
    transaction,
  };
  Draft(Connection& connection, Purpose purpose, LengthLocks& length_locks);
  ~Draft() override;

  [[nodiscard]] bool is_committed() const override { return false; }
  [[nodiscard]] DescriptorPointer find(std::string_view name) override;
  [[nodiscard]] DescriptorPointer descriptor(Id tensor) override;
  [[nodiscard]] std::vector<std::string> keys(std::string_view prefix) override;
  [[nodiscard]] std::size_t count() override;
  [[nodiscard]] Attributes attrs(Id owner) override;
  [[nodiscard]] std::optional<std::string> attr(Id owner, std::string_view key) override;
  /// attrs() and attr(), without relying on the answer.
  [[nodiscard]] Attributes peek_attrs(Id owner);
  [[nodiscard]] std::optional<std::string> peek_attr(Id owner, const std::string& key);
  [[nodiscard]] std::vector<index::Address> locate(const Descriptor& tensor,
                                                   std::span<const std::string> keys) override;
  [[nodiscard]] std::vector<const std::byte*> find_open(const Descriptor& tensor,
                                                        std::span<const std::string> keys) const override;
  [[nodiscard]] std::string tail(const Descriptor& tensor) override;
  /// `visit` may stage the chunks that it is given.
  void for_each_written(const Descriptor& tensor, std::int64_t from, KeyVisitor visit) override;
  void check_elements_visible(const Descriptor& tensor, std::int64_t first_row) override;
  [[nodiscard]] bool has_checksum(const Descriptor& tensor) const override;
  void note_read(const Descriptor& tensor, const PlanPointer& plan) override;
  void note_extents(const Descriptor& tensor, std::uint32_t axes) override;

  /// These count as changes, so make every check on the arguments first.
  TensorEdit& edit(const Descriptor& tensor, Action action);
  TensorEdit& resume_edit(Id tensor);
  /// Gives the tensor an ID, but not yet its name.
  TensorEdit& add(Descriptor tensor);
  /// The ID for a new mapped file, which is removed unless the draft is published.
  [[nodiscard]] Id add_file();
  /// Removes it now, if it is one of those.
  void discard_file(Id id);
  /// With store_id, frees the name.
  void bind(std::string_view name, Id tensor);

  /// Whether there is memory to keep `plan`. If not, any commit to the tensor becomes a conflict.
  bool can_keep(const Descriptor& tensor, const Plan& plan);
  [[nodiscard]] std::uint64_t change_count() const { return change_count_; }
  [[nodiscard]] bool empty() const;
  [[nodiscard]] bool changes_tags() const { return !new_tags.empty() || !removed_tags.empty(); }
  [[nodiscard]] bool is_one_call() const { return kind() == Kind::live; }

  /// Call only once the staged chunks and descriptors agree with the new generation.
  void move_to(Pin pin);
  /// Call inside the IndexWrite that commits it. From here on its files are left to the index, or to a sweep.
  void transfer_files_to(IndexWrite& write);
  [[nodiscard]] bool has_transferred_files() const { return has_transferred_files_; }
  void unpin() { pin_.release(); }

  LengthLocks& length_locks;
  SegmentWriter segments;
  ReadSet reads;
  std::map<Id, TensorEdit> edits;
  /// The keys of the chunks that were opened, by tensor, and their size in all. Some may have been replaced since.
  std::map<Id, std::set<std::string>> open_chunks;
  std::size_t open_bytes = 0;
  /// By their owner.
  std::map<Id, AttributeEdit> attribute_edits;
  /// Tags are removed before any is added.
  std::set<std::string, std::less<>> removed_tags;
  std::vector<NewTag> new_tags;
  std::map<Id, TagCopy> tag_copies;
  std::optional<Restoring> restoring;
  std::string message;

 private:
  Draft(Connection& connection, Purpose purpose, LengthLocks& length_locks, Pin pin);
  [[nodiscard]] const TensorEdit* find_edit(Id tensor) const;
  [[nodiscard]] DescriptorPointer find_committed(std::string_view name);
  void discard_uncommitted(const TensorEdit& edit);

  Lock pin_;
  /// With the locks that keep them from being swept.
  std::map<Id, Lock> added_files_;
  std::map<std::string, Id, std::less<>> names_;
  /// The last persistent tensor that was found in the base generation, since calls on one tensor come together.
  DescriptorPointer last_found_;
  std::size_t kept_plan_bytes_ = 0;
  std::uint64_t change_count_ = 0;
  bool has_transferred_files_ = false;
};

}  // namespace tstore
