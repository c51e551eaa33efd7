// A handle to one stored tensor.
#pragma once

#include <functional>
#include <memory>

#include <tstore/attribute_value.hpp>
#include <tstore/blocks.hpp>
#include <tstore/options.hpp>
#include <tstore/reduce.hpp>
#include <tstore/reports.hpp>
#include <tstore/selection.hpp>
#include <tstore/streams.hpp>

namespace tstore {

class Buffer;
class TensorHandle;

/// Cheap to copy. Threads may share it, and it survives fork.
///
/// From a Store it is live: each call sees the newest commit, it follows a rename, and after a delete it throws
/// NotFound. From a Snapshot or Transaction it sees what they see. Once its source is closed it throws InvalidArgument.
///
/// A call that changes it throws ReadOnly if its source is read-only or its elements constant, and NoSpace or IoError
/// if the disk fails it. The elements of text, bytes and ragged rows are reached through a Ragged, and here
/// InvalidType.
class Tensor {
 public:
  /// The calls down to constant() as of one generation; separate calls on a live handle may see different ones.
  [[nodiscard]] TensorInfo info() const;
  [[nodiscard]] std::string name() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] std::size_t ndim() const;
  [[nodiscard]] bool is_ragged() const;
  [[nodiscard]] std::int64_t size() const { return element_count(shape()); }
  [[nodiscard]] std::int64_t nbytes() const { return byte_count(shape(), item_size(dtype())); }
  [[nodiscard]] Storage storage() const;
  [[nodiscard]] Shape chunks() const;
  [[nodiscard]] std::string codec() const;
  [[nodiscard]] View fill_value() const;
  [[nodiscard]] std::vector<std::string> dims() const;
  [[nodiscard]] Generation generation() const { return info().generation; }
  [[nodiscard]] bool persistent() const { return info().persistent; }
  [[nodiscard]] bool constant() const { return info().constant; }

  /// Gives each axis a name, or with none removes them. One commit, or part of the handle's transaction.
  void set_dims(const std::vector<std::string>& dims) const;

  [[nodiscard]] Attributes attrs() const;
  /// One attribute, or nothing. A transaction then relies on that one alone.
  [[nodiscard]] std::optional<std::string> attr(std::string_view key) const;
  /// One commit, or part of the handle's transaction. Throws InvalidArgument for a value that is not JSON.
  void update_attrs(const AttributeChanges& changes) const;
  /// attr() and update_attrs() with values in place of JSON text.
  [[nodiscard]] std::optional<AttributeValue> attr_value(std::string_view key) const;
  void set_attr(const std::string& key, const AttributeValue& value) const { update_attrs({{key, value.json()}}); }

  /// Returns new memory in C order. Throws InvalidIndex, std::bad_alloc with the size in its message, or Corrupt if a
  /// chunk that it needs is damaged, or if it reads all of a constant mapped tensor that is.
  [[nodiscard]] View read(const Selection& selection = {}, const ReadOptions& options = {}) const;
  /// Converts to the type of `destination`, which has the result's shape. A failure may leave it partly written.
  void read_into(const Selection& selection, const View& destination, Cast cast = Cast::checked) const;

  /// The selection in blocks of at most `max_bytes`, or of one chunk if that is more. Its arrays are copied.
  [[nodiscard]] Blocks blocks(const Selection& selection = {}, std::size_t max_bytes = 8 << 20) const;

  /// Over axes of the selection's result, as of one generation. Chunks that were never written cost nothing. Throws as
  /// read() does, InvalidIndex for a bad axis, InvalidType where NumPy has no such reduction, and InvalidArgument for
  /// an extreme of no elements.
  [[nodiscard]] View reduce(Reduction reduction, const Selection& selection = {},
                            const ReduceOptions& options = {}) const;
  /// The same for the whole tensor.
  [[nodiscard]] View sum(const ReduceOptions& options = {}) const { return reduce(Reduction::sum, {}, options); }
  [[nodiscard]] View mean(const ReduceOptions& options = {}) const { return reduce(Reduction::mean, {}, options); }
  [[nodiscard]] View var(const ReduceOptions& options = {}) const { return reduce(Reduction::var, {}, options); }
  [[nodiscard]] View std(const ReduceOptions& options = {}) const { return reduce(Reduction::std, {}, options); }
  [[nodiscard]] View min(const ReduceOptions& options = {}) const { return reduce(Reduction::min, {}, options); }
  [[nodiscard]] View max(const ReduceOptions& options = {}) const { return reduce(Reduction::max, {}, options); }
  [[nodiscard]] View any(const ReduceOptions& options = {}) const { return reduce(Reduction::any, {}, options); }
  [[nodiscard]] View all(const ReduceOptions& options = {}) const { return reduce(Reduction::all, {}, options); }

  /// Whether it has the type, shape and bits of `elements`. It stops at the first difference, and damage is one.
  [[nodiscard]] bool equals(const View& elements) const;
  /// Makes the handle's transaction conflict with a change to these elements, as reading them would. It reads nothing.
  void rely_on(const Selection& selection = {}) const;
  /// Whether both are handles to one tensor of one store, at whichever generations.
  [[nodiscard]] bool is_same(const Tensor& other) const;
  /// Visits the boxes outside which every element is the fill value: each stored chunk, in C order and cut off at the
  /// tensor's edges, or all of a mapped tensor. It takes time in proportion to their number. `visit` may read.
  void for_each_written(const std::function<void(const Box&)>& visit) const;
  /// Throws Corrupt if the tensor is constant and mapped, and fails its checksum, which covers all elements at once. So
  /// call this before reading such a tensor in parts or through a view. For any other it does nothing.
  void verify_checksum() const;
  /// Broadcasts and converts `source`, as if it were copied first. With repeated indices the last value wins.
  ///
  /// On chunked storage this is one commit, or part of the handle's transaction. On mapped storage the elements change
  /// in place, visibly and not atomically. A bad index, shape or value changes nothing on either.
  void write(const Selection& selection, const View& source, const WriteOptions& options = {}) const;
  void write(const Selection& selection, const View& source, Cast cast) const {
    write(selection, source, {.cast = cast});
  }
  /// Adds `rows`, whose shape is the tensor's but for the first extent, or one row, which lacks that axis. Returns the
  /// index of the first new row. Concurrent appends take turns; throws Busy after OpenOptions::busy_timeout.
  std::int64_t append(const View& rows, Cast cast = Cast::checked) const;
  /// For many single rows, which it commits together. Throws InvalidArgument in a transaction, which does that itself.
  [[nodiscard]] Appender appender(const AppenderOptions& options = {}) const;
  /// Reads the rows from `start` on, and those to come. A negative start counts from the end. `timeout` is how long to
  /// wait for each next row.
  [[nodiscard]] Follower follow(std::int64_t start = 0, std::optional<std::chrono::nanoseconds> timeout = {}) const;
  /// Keeps the rank. New elements read as the fill value. A mapped tensor can only grow along its first axis, and
  /// otherwise throws Unsupported. It takes turns with appends.
  void resize(const Shape& shape) const;

  /// The elements of a mapped tensor, with no copy; Unsupported for a chunked one. Other processes see stores through
  /// it at once. It keeps its shape, and stays valid after the tensor is deleted or the store closed.
  [[nodiscard]] View view(Access access = Access::read) const;
  /// The same elements as one flat run, with the same lifetime. The Buffer's calls that ask or change the tensor
  /// itself, such as flush(), fail as this handle's do. Declared in <tstore/buffer.hpp>.
  [[nodiscard]] Buffer buffer(Access access = Access::read) const;
  /// Like view(), but writable by anyone: a store copies its page, and never reaches the tensor or other views.
  [[nodiscard]] View private_view() const;
  /// Syncs what was stored in a mapped tensor, if the store syncs, and commits a new generation. A chunked one needs
  /// none.
  void flush() const;
  /// Makes the elements and shape constant, for good. Throws Busy while any process has a writable view. The
  /// transaction that created a tensor as constant can write it until this call, and share its file after it.
  void freeze() const;
  /// A tensor that is not persistent lasts while it has a holder: a handle whose Store is open. A handle that another
  /// Store opened while it was persistent, or that a forked child inherited, becomes a holder when it is next used.
  void set_persistent(bool persistent) const;

 private:
  friend class Catalog;
  friend class Editor;
  friend class Ragged;
  explicit Tensor(std::shared_ptr<const TensorHandle> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<const TensorHandle> handle_;
};

}  // namespace tstore
