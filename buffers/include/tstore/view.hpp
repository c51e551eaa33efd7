// Strided views of memory: the source of every write and the result of every read.
#pragma once

#include <bit>
#include <concepts>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include <tstore/dtype.hpp>
#include <tstore/shape.hpp>

namespace tstore {

template <class T>
class TypedView;
class ViewGuard;

/// What may be done with memory that is handed out.
enum class Access { read, write };

/// An n-dimensional array somewhere in memory. Copies of a view, and views derived from it, share the elements.
///
/// A view keeps its owner alive; one without an owner is valid as long as the memory is. Threads may share a view, but
/// must order their writes to the same element.
class View {
 public:
  /// Describes memory that tstore did not allocate. Elements need no alignment.
  struct Memory {
    const void* data = nullptr;  ///< The element at position (0, 0, ...).
    DType dtype = DType::uint8;
    Shape shape{};
    std::optional<Shape> strides = std::nullopt;  ///< In bytes, of any sign. C order if absent.
    bool writable = false;
    std::endian byte_order = std::endian::native;
    std::shared_ptr<const void> owner{};
  };
  /// Throws InvalidArgument for a shape and strides that no memory can have.
  explicit View(const Memory& memory);

  /// A vector, array or span as one axis, writable unless its elements are const. It borrows a span or a named
  /// container, and takes over a temporary one.
  template <class Range, class T = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>>
  requires Element<std::remove_const_t<T>> View(Range&& range)  // NOLINT(bugprone-forwarding-reference-overload)
      : View(memory_of<T>(std::forward<Range>(range))) {}

  /// A read-only copy, since such a vector has no bools in memory.
  template <std::same_as<std::vector<bool>> Bits>
  View(const Bits& bits) : View(uninitialized(DType::boolean, {static_cast<std::int64_t>(bits.size())})) {
    std::copy(bits.begin(), bits.end(), reinterpret_cast<bool*>(data_));
    writable_ = false;
  }

  /// Owns a copy of one value, with rank 0.
  template <Element T>
  View(T value) : View(uninitialized(dtype_of<T>, {})) {
    std::memcpy(mutable_data(), &value, sizeof value);
  }

  /// Writable zeros in C order, aligned to 64 bytes. Throws std::bad_alloc.
  [[nodiscard]] static View allocate(DType dtype, const Shape& shape);
  /// The same for a caller that writes every element. Until then they hold whatever the process last kept there.
  [[nodiscard]] static View uninitialized(DType dtype, const Shape& shape);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Shape& strides() const { return strides_; }
  [[nodiscard]] std::size_t ndim() const { return shape_.size(); }
  [[nodiscard]] std::int64_t size() const { return element_count(shape_); }
  [[nodiscard]] std::int64_t nbytes() const { return byte_count(shape_, item_size(dtype_)); }
  /// For a view of a Buffer this follows the buffer.
  [[nodiscard]] bool writable() const { return writable_ && (guard_ == nullptr || guard_allows_writes()); }
  [[nodiscard]] std::endian byte_order() const { return byte_order_; }
  [[nodiscard]] const std::shared_ptr<const void>& owner() const { return owner_; }
  /// Whether the elements are packed in C order.
  [[nodiscard]] bool contiguous() const;
  [[nodiscard]] const std::byte* data() const { return data_; }
  /// Throws ReadOnly. Write through the pointer only while this view, or a copy of it, lives.
  [[nodiscard]] std::byte* mutable_data() const {
    if (!writable_ || guard_ != nullptr) lend_data();
    return data_;
  }

  // These copy no elements. They throw InvalidIndex for a bad axis or position, and InvalidArgument for a bad shape.

  [[nodiscard]] View slice(std::size_t axis, const Slice& slice) const;
  [[nodiscard]] View crop(const Box& box) const;
  /// Fixes one axis at `position` (negative counts from the end) and drops it.
  [[nodiscard]] View take(std::size_t axis, std::int64_t position) const;
  [[nodiscard]] View reverse(std::size_t axis) const;
  /// Reverses the order of the axes.
  [[nodiscard]] View transpose() const;
  /// Axis i of the result is axis `axes[i]` of this view.
  [[nodiscard]] View transpose(const Shape& axes) const;
  /// One extent may be -1. Throws InvalidArgument if no strides can express the result; copy() first in that case.
  [[nodiscard]] View reshape(const Shape& shape) const;
  /// By NumPy's rule for assignment, which also drops leading axes of extent 1. The result is read-only.
  [[nodiscard]] View broadcast_to(const Shape& shape) const;
  [[nodiscard]] View read_only() const;

  /// Broadcasts and converts `source` into this view, as if it were copied first. A failed cast changes nothing.
  void assign(const View& source, Cast cast = Cast::checked) const;
  /// New memory in C order and native byte order.
  [[nodiscard]] View copy(std::optional<DType> dtype = {}, Cast cast = Cast::checked) const;

  /// The one element of a view of size 1, converted as by Cast::checked.
  template <Element T>
  [[nodiscard]] T item() const {
    // A stored bool may be any byte, which a C++ bool may not.
    std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> value{};
    read_item(dtype_of<T>, &value);
    return static_cast<T>(value);
  }
  /// All elements in C order, converted as by Cast::checked.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, bool>) {
      const View flags = copy(DType::boolean);
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(flags.data_);
      return std::vector<T>(bytes, bytes + size());
    } else {
      std::vector<T> values(size());
      View(values).reshape(shape_).assign(*this);
      return values;
    }
  }
  /// Direct access as T or const T. Throws InvalidType unless that is the elements' type, in native byte order and
  /// aligned, and ReadOnly for a non-const T on a read-only view.
  template <class T>
  [[nodiscard]] TypedView<T> typed() const {
    check_access(dtype_of<std::remove_const_t<T>>, alignof(T), !std::is_const_v<T>);
    return TypedView<T>(*this);
  }
  /// Like typed(), for a contiguous view (else InvalidArgument). The span does not keep the owner alive.
  template <class T>
  [[nodiscard]] std::span<T> span() const {
    check_contiguous();
    check_access(dtype_of<std::remove_const_t<T>>, alignof(T), !std::is_const_v<T>);
    return {reinterpret_cast<T*>(data_), static_cast<std::size_t>(size())};
  }

 private:
  template <class T>
  friend class TypedView;
  friend class ViewGuard;

  template <class T, class Range>
  static Memory memory_of(Range&& range) {
    using Container = std::remove_cvref_t<Range>;
    if constexpr (std::is_lvalue_reference_v<Range> || std::ranges::enable_borrowed_range<Container>) {
      return {.data = std::data(range),
              .dtype = dtype_of<std::remove_const_t<T>>,
              .shape = {static_cast<std::int64_t>(std::size(range))},
              .strides = std::nullopt,
              .writable = !std::is_const_v<T>,
              .owner = nullptr};
    } else {
      // An initializer list does not own its elements.
      constexpr bool is_list = std::is_same_v<Container, std::initializer_list<std::remove_const_t<T>>>;
      using Owner = std::conditional_t<is_list, std::vector<std::remove_const_t<T>>, Container>;
      auto owner = std::make_shared<Owner>(std::forward<Range>(range));
      Memory memory = memory_of<T>(*owner);
      memory.owner = std::move(owner);
      return memory;
    }
  }
  [[nodiscard]] bool guard_allows_writes() const;
  void check_writable() const;
  void lend_data() const;
  void read_item(DType dtype, void* into) const;
  void check_access(DType dtype, std::size_t alignment, bool writes) const;
  void check_contiguous() const;
  [[nodiscard]] std::byte* checked_address(std::span<const std::int64_t> position) const;

  std::byte* data_;
  DType dtype_;
  bool writable_;
  std::endian byte_order_;
  Shape shape_;
  Shape strides_;
  std::shared_ptr<const void> owner_;
  const ViewGuard* guard_ = nullptr;  ///< The owner, if this comes from a writable Buffer.
};

/// A View whose elements are references to T.
template <class T>
class TypedView {
 public:
  [[nodiscard]] const View& view() const { return view_; }

  /// Unchecked.
  T& operator()(std::integral auto... position) const {
    std::byte* address = view_.data_;
    [[maybe_unused]] const std::int64_t* stride = view_.strides_.begin();
    ((address += static_cast<std::int64_t>(position) * *stride++), ...);
    return *reinterpret_cast<T*>(address);
  }
  /// Throws InvalidIndex, or ReadOnly if T is not const and the view no longer writable. Negative positions count from
  /// the end.
  [[nodiscard]] T& at(std::integral auto... position) const {
    if constexpr (!std::is_const_v<T>) view_.check_writable();
    const std::array<std::int64_t, sizeof...(position)> all{static_cast<std::int64_t>(position)...};
    return *reinterpret_cast<T*>(view_.checked_address(all));
  }

 private:
  friend class View;
  explicit TypedView(View view) : view_(std::move(view)) {}
  View view_;
};

}  // namespace tstore
