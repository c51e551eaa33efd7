// Flat runs of elements on the heap, in a workspace, in a mapped file or in a mapped tensor.
#pragma once

#include <filesystem>
#include <string>

#include <tstore/view.hpp>

namespace tstore {

class BufferCore;
class Workspace;

enum class BackingKind { heap, workspace, file, tensor };

/// A flat run of elements of one type, aligned and in native byte order. Sizes, offsets and strides count elements.
///
/// Copies of a Buffer are the same buffer. Its memory is released by close(), by the end of its workspace scope, or
/// with its last copy and view. After close() the calls that touch it throw InvalidArgument, and after its scope
/// Expired. Threads may share it, and close or reallocate it while others use it, but must order their writes to the
/// same element.
///
/// A write converts as `cast` says, behaves as if its source were copied first, and changes nothing if it throws:
/// InvalidIndex for a position outside the buffer, InvalidArgument for a wrong length or value, or ReadOnly.
class Buffer {
 public:
  /// The positions offset, offset + stride, ... The stride may be negative, and in a source 0.
  struct Run {
    std::int64_t offset;
    std::int64_t stride = 1;
  };
  struct Part;

  /// Zeros on the heap. Throws std::bad_alloc.
  [[nodiscard]] static Buffer allocate(DType dtype, std::int64_t size);
  /// The elements of `memory` in C order, with no copy, as a heap buffer that keeps the view's owner alive. Throws
  /// InvalidArgument unless they are contiguous, aligned and in native byte order, as those of View::copy() are.
  [[nodiscard]] static Buffer wrap(const View& memory);
  /// Zeros in a new file that holds nothing but the elements. Throws Exists, or NoSpace: the space is reserved now.
  [[nodiscard]] static Buffer create_file(const std::filesystem::path& path, DType dtype, std::int64_t size);
  /// Maps such a file, which nobody may then truncate. Throws NotFound, or Corrupt if it ends inside an element.
  [[nodiscard]] static Buffer open_file(const std::filesystem::path& path, DType dtype, Access access = Access::read);

  // What it is. These answer after close() and after its scope too.

  [[nodiscard]] DType dtype() const;
  [[nodiscard]] std::size_t element_size() const { return item_size(dtype()); }
  [[nodiscard]] std::int64_t size() const;
  /// The elements that the original buffer has room for: reallocate() moves nothing up to this size.
  [[nodiscard]] std::int64_t capacity() const;
  [[nodiscard]] BackingKind backing() const;
  /// Whether it was allocated in a workspace.
  [[nodiscard]] bool attached() const { return backing() == BackingKind::workspace; }
  /// False once its workspace scope has ended.
  [[nodiscard]] bool in_scope() const;
  [[nodiscard]] bool closed() const;
  /// Whether close() would succeed.
  [[nodiscard]] bool closeable() const;
  /// True after set_constant(true), or once anyone has frozen its tensor.
  [[nodiscard]] bool constant() const;
  /// False if it is constant, opened for reading, or from read_only().
  [[nodiscard]] bool writable() const;
  /// True from a write, or the handing out of a writable pointer, until flush(). That takes in writes through its
  /// views, Views and spans, however early they were taken. With pointers out to over 64 MiB, it stays true after a
  /// flush.
  [[nodiscard]] bool dirty() const;

  // Views. They share the elements, flags and fate of the original buffer, and follow it when it is reallocated.

  /// `offset` counts from this buffer's first element. Throws InvalidIndex.
  [[nodiscard]] Buffer view(std::int64_t offset, std::int64_t length) const;
  /// A view of everything that refuses every change, as does each buffer that is reached from it.
  [[nodiscard]] Buffer read_only() const;
  [[nodiscard]] bool is_view() const { return window_ != nullptr; }
  /// Where it starts in underlying(), and in original().
  [[nodiscard]] std::int64_t offset() const;
  [[nodiscard]] std::int64_t original_offset() const;
  /// The buffer that view() was called on, and the first of that chain. A buffer that is no view returns itself.
  [[nodiscard]] Buffer underlying() const;
  [[nodiscard]] Buffer original() const;
  [[nodiscard]] std::int64_t underlying_size() const { return original().size(); }
  /// Whether their originals are one buffer or share memory, as two of one file or tensor do, or `b` and `wrap(b)`.
  [[nodiscard]] bool same_underlying_data(const Buffer& other) const;

  // Direct access.

  /// One axis, writable if this buffer is. The View keeps the memory alive whatever becomes of the buffer. It refuses
  /// writes while the buffer is constant, and once reallocate() has moved the elements, of which it shows the old.
  operator View() const;
  /// Pointers and spans are valid until the memory is released or reallocated, or until set_constant() on a tensor,
  /// even one that fails. Nothing checks their use, so do not write through one while the buffer is constant.
  [[nodiscard]] const std::byte* data() const { return bytes().data(); }
  [[nodiscard]] std::span<const std::byte> bytes() const;
  /// Throws InvalidType unless the elements are T, and ReadOnly unless T is const or the buffer writable.
  template <class T>
  [[nodiscard]] std::span<T> span() const {
    const std::span<std::byte> all = typed_bytes(dtype_of<std::remove_const_t<T>>, !std::is_const_v<T>);
    return {reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)};
  }

  // Reading.

  template <Element T>
  [[nodiscard]] T get(std::int64_t index, Cast cast = Cast::checked) const {
    // A stored bool may be any byte, which a C++ bool may not.
    std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> value{};
    get_element(index, dtype_of<T>, &value, cast);
    return static_cast<T>(value);
  }
  /// Fills `destination`, such as a span or a vector, in C order with the elements at `from`.
  void read(const View& destination, Run from = {0, 1}, Cast cast = Cast::checked) const;
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector(Cast cast = Cast::checked) const {
    if constexpr (std::is_same_v<T, bool>) {
      return View(read_only()).copy(DType::boolean, cast).to_vector<T>();
    } else {
      std::vector<T> values(size());
      read(values, {0, 1}, cast);
      return values;
    }
  }
  /// A writable copy on the heap.
  [[nodiscard]] Buffer dup() const;

  // Writing.

  template <Element T>
  void put(std::int64_t index, T value, Cast cast = Cast::checked) const {
    put_element(index, dtype_of<T>, &value, cast);
  }
  /// Writes the elements of `source` in C order from `offset` on, and leaves the rest.
  void set_data(const View& source, std::int64_t offset = 0, Cast cast = Cast::checked) const;
  /// Writes one value from `offset` to the end.
  void fill(const View& value, std::int64_t offset = 0, Cast cast = Cast::checked) const;
  /// Copies a buffer of the same size.
  void assign(const Buffer& source, Cast cast = Cast::checked) const;
  /// Joins the parts, which together have this buffer's size.
  void assign(const std::vector<Part>& parts, Cast cast = Cast::checked) const;
  /// Copies `count` elements from the positions `from` of `source` to the positions `to`.
  void copy_at_stride(const Buffer& source, std::int64_t count, Run to, Run from, Cast cast = Cast::checked) const;
  /// this[indices[k]] = values[k], or one value for all. With repeated indices the last value wins.
  void scatter(const View& indices, const View& values, Cast cast = Cast::checked) const;
  /// this[k] = source[indices[k]], with one index for each element of this buffer.
  void gather(const Buffer& source, const View& indices, Cast cast = Cast::checked) const;

  // The backing.

  /// The last commit that changed its tensor, or the ID of its workspace scope; otherwise 0. Once the tensor has rows
  /// that the buffer lacks, it stays at an earlier commit, so the buffer is stale if the tensor's differs.
  [[nodiscard]] std::uint64_t generation() const;
  /// The workspace that it is attached to. Include <tstore/workspace.hpp> to call this.
  [[nodiscard]] std::optional<Workspace> workspace() const;
  /// Syncs all of a writable file or tensor, dirty or not, and commits a new generation of the tensor. Nothing else
  /// syncs: without it, writes survive a killed process but not power loss. Throws NotFound if someone has deleted the
  /// file or tensor. After one failed sync of a file, each later one fails too, since writes may have been lost.
  void flush() const;
  /// Whether its file or tensor is kept, rather than removed with the last buffer that has it open. A file is at
  /// first, and all its buffers give one answer.
  [[nodiscard]] bool persistent() const;
  /// Named holders, which make close() fail with Busy. Names are a sorted set, shared with views.
  void add_reference(std::string_view holder) const;
  void remove_reference(std::string_view holder) const;
  [[nodiscard]] std::vector<std::string> references() const;

  // Only for the original buffer: these throw InvalidArgument on a view, and ReadOnly on an original that was reached
  // through read_only(). They wait for the buffer's writes in progress.

  /// Throws Unsupported for memory with no file, or a file inherited through fork; ReadOnly for a file opened for
  /// reading; and Busy for keeping a file that another process is going to remove.
  void set_persistent(bool persistent) const;
  /// A constant buffer refuses writes. On a tensor this is Tensor::freeze: it cannot be undone, and throws Busy while
  /// another writable Buffer or a View of one lives.
  void set_constant(bool constant) const;
  /// Changes size() and keeps the elements. New ones are 0, or a tensor's fill value. The capacity never falls, so
  /// views stay valid, and small steps take amortized constant time. Files and tensors cannot shrink (Unsupported), and
  /// a tensor grows by whole rows.
  void reallocate(std::int64_t size) const;
  /// Releases the memory. Throws Busy if it has references, and InvalidArgument if it is closed, constant or attached.
  void close() const;
  /// Closes it even so. Harmless if it is closed.
  void destroy() const;

 private:
  friend class BufferCore;
  struct Window;

  Buffer(std::shared_ptr<BufferCore> core, std::shared_ptr<const Window> window, bool read_only);
  [[nodiscard]] BufferCore& original_core(std::string_view action) const;
  [[nodiscard]] std::span<std::byte> typed_bytes(DType dtype, bool writes) const;
  void get_element(std::int64_t index, DType dtype, void* value, Cast cast) const;
  void put_element(std::int64_t index, DType dtype, const void* value, Cast cast) const;

  std::shared_ptr<BufferCore> core_;
  std::shared_ptr<const Window> window_;
  bool read_only_;
};

/// The elements of `buffer` from `offset` to its end, every `stride` (at least 1).
struct Buffer::Part {
  Part(Buffer buffer, std::int64_t offset = 0, std::int64_t stride = 1)
      : buffer(std::move(buffer)), offset(offset), stride(stride) {}

  Buffer buffer;
  std::int64_t offset;
  std::int64_t stride;
};

}  // namespace tstore
