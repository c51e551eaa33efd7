// The store as one call sees it.
#pragma once

#include "buffers/memory/scratch.hpp"
#include "store/generations/pin.hpp"
#include "store/plan/plan.hpp"
#include "store/runtime/connection.hpp"
#include "store/schema/descriptor.hpp"

namespace tstore {

/// The codec's payloads of some chunks, as fetched from a remote.
struct Payloads {
  /// Each has passed its checksum. Absent if it is missing or damaged.
  std::vector<std::optional<Bytes>> bytes;
  std::vector<Scratch> memory;
};

/// One generation. It pins nothing itself: if the generation is reclaimed meanwhile, calls throw Expired.
/// A Draft adds its own changes on top, and records what was read.
class GenerationReader {
 public:
  enum class Kind {
    live,      ///< Sees mapped tensors as they are now.
    unpinned,  ///< The same, but Expired as soon as it is not the newest or the one before.
    snapshot,  ///< Refuses the elements of mapped tensors that can change.
    tag,       ///< Shows those as the tag's constant copies, and leaves out tensors that are not persistent.
  };
  GenerationReader(Connection& connection, Generation generation, Kind kind)
      : connection(connection), generation_(generation), kind_(kind) {}
  virtual ~GenerationReader() = default;
  GenerationReader(const GenerationReader&) = delete;
  GenerationReader& operator=(const GenerationReader&) = delete;

  [[nodiscard]] SharedStore& store() const { return connection.store(); }
  [[nodiscard]] Generation generation() const { return generation_; }
  /// Whether what it shows follows from generation() alone.
  [[nodiscard]] virtual bool is_committed() const { return true; }

  /// If so it has no store(), its addresses only tell chunks apart, and fetch() gives what they hold.
  [[nodiscard]] virtual bool is_remote() const { return false; }
  [[nodiscard]] virtual Payloads fetch(const Descriptor& /*tensor*/, std::span<const std::string> /*keys*/) {
    return {};
  }
  /// For messages.
  [[nodiscard]] virtual std::string location() const { return store().folder.path().native(); }

  /// Both give null for a tensor that is not there.
  [[nodiscard]] virtual DescriptorPointer find(std::string_view name);
  [[nodiscard]] virtual DescriptorPointer descriptor(Id tensor);
  /// Throws NotFound.
  [[nodiscard]] DescriptorPointer require(std::string_view name);
  [[nodiscard]] virtual std::vector<std::string> keys(std::string_view prefix);
  /// How many names keys() has in all.
  [[nodiscard]] virtual std::size_t count();
  [[nodiscard]] virtual Attributes attrs(Id owner);
  [[nodiscard]] virtual std::optional<std::string> attr(Id owner, std::string_view key);

  /// The address of each chunk, empty for one that was never written.
  [[nodiscard]] virtual std::vector<index::Address> locate(const Descriptor& tensor, std::span<const std::string> keys);
  /// For each chunk, its elements if they are only in memory so far, or null. Empty if none is.
  [[nodiscard]] virtual std::vector<const std::byte*> find_open(const Descriptor& /*tensor*/,
                                                                std::span<const std::string> /*keys*/) const {
    return {};
  }
  /// The bytes of the tensor's tail. Empty if it has none, or if a draft has its chunk.
  [[nodiscard]] virtual std::string tail(const Descriptor& tensor);
  /// Visits the keys of the written chunks in batches, from a coordinate on the first axis on.
  using KeyVisitor = FunctionRef<void(std::span<const std::string>)>;
  virtual void for_each_written(const Descriptor& tensor, std::int64_t from, KeyVisitor visit);

  /// Throws Unsupported if it cannot show the tensor's elements, from a position on the first axis on.
  virtual void check_elements_visible(const Descriptor& tensor, std::int64_t first_row);
  /// Whether the tensor is constant and mapped as of a commit, which gave it its checksum.
  [[nodiscard]] virtual bool has_checksum(const Descriptor& tensor) const { return tensor.mapped() && tensor.constant; }
  /// Says that the caller relies on these chunks, or on the extents of the axes whose bits are set.
  virtual void note_read(const Descriptor& /*tensor*/, const PlanPointer& /*plan*/) {}
  virtual void note_extents(const Descriptor& /*tensor*/, std::uint32_t /*axes*/) {}

  Connection& connection;

 protected:
  void move_to(Generation generation) { generation_ = generation; }
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  [[nodiscard]] bool is_live() const { return kind_ == Kind::live || kind_ == Kind::unpinned; }
  [[nodiscard]] IndexRead read_index() const;
  [[nodiscard]] DescriptorPointer as_kept(const index::Transaction& transaction, DescriptorPointer tensor) const;
  /// Whether it shows a tensor that is not persistent.
  [[nodiscard]] bool is_held(Id tensor) const;
  [[nodiscard]] bool shows(const index::Transaction& transaction, const index::Name& name) const;
  void for_each_name(std::string_view prefix, FunctionRef<void(std::string_view)> visit) const;

  Generation generation_;
  const Kind kind_;
};

inline constexpr std::uint32_t all_axes = ~0U;

}  // namespace tstore
