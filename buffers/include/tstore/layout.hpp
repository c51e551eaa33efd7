// Showing a buffer's elements as values of another type, with no copy.
#pragma once

#include <functional>

#include <tstore/buffer.hpp>

namespace tstore {

namespace detail {

/// The elements that a value is made of: itself, or those of a std::array.
template <class T>
struct ElementsOf {
  using Type = T;
  static constexpr std::int64_t count = 1;
};
template <class T, std::size_t N>
struct ElementsOf<std::array<T, N>> {
  using Type = T;
  static constexpr auto count = static_cast<std::int64_t>(N);
};
template <class T>
concept MadeOfElements = Element<typename ElementsOf<T>::Type>;

/// Throws unless a layout over `scale` elements of `stored` can be applied to values of `count` elements of `held`.
void check_layout(DType stored, std::int64_t scale, DType held, std::int64_t count = 1);
/// `source` as packed elements of `dtype`, which make whole values of `count` each. Throws InvalidArgument.
[[nodiscard]] View packed_values(const View& source, DType dtype, std::int64_t count, Cast cast);
/// Makes each bool 0 or 1.
void normalize_bools(const View& flags);

struct BuiltInLayouts;

/// The part of an AdaptedBuffer that does not depend on its types: a buffer taken `scale` elements at a time.
class ScaledBuffer {
 public:
  ScaledBuffer(Buffer buffer, DType stored, std::int64_t scale);

  [[nodiscard]] const Buffer& buffer() const { return buffer_; }
  [[nodiscard]] std::int64_t size() const { return buffer_.size() / scale_; }
  [[nodiscard]] ScaledBuffer slice(std::int64_t offset, std::int64_t length) const;
  /// These pass on the stored bytes of `count` values, or a stand-in if the memory of `values` overlaps them or
  /// `encode` may throw.
  void read(std::int64_t offset, std::int64_t count, std::span<const std::byte> values,
            const std::function<void(const std::byte*)>& decode) const;
  void write(std::int64_t offset, std::int64_t count, std::span<const std::byte> values, bool may_throw,
             const std::function<void(std::byte*)>& encode) const;

 private:
  Buffer buffer_;
  std::int64_t scale_;
};

}  // namespace detail

template <class T, Element Stored>
class AdaptedBuffer;

/// How a value of any type T is kept as scale() elements of type Stored. Cheap to copy.
template <class T, Element Stored>
class Layout {
 public:
  /// Each converts a whole run, in which `stored` has scale() elements for each of `values`. They may run on several
  /// threads at once and must not use any Buffer. If `encode` throws, the buffer is unchanged.
  using Decode = std::function<void(std::span<const Stored> stored, std::span<T> values)>;
  using Encode = std::function<void(std::span<const T> values, std::span<Stored> stored)>;

  Layout(std::int64_t scale, Decode decode, Encode encode)
      : Layout(Rule{scale, std::move(decode), std::move(encode), true}) {}

  [[nodiscard]] std::int64_t scale() const { return rule_->scale; }

  /// The buffer holds Stored. If that is an integer or a SmallFloat, integers or bools of its width will do, taken as
  /// bits. Throws InvalidType otherwise, and InvalidArgument for a scale below 1.
  [[nodiscard]] AdaptedBuffer<T, Stored> apply_to(const Buffer& buffer) const {
    return {*this, {buffer, dtype_of<Stored>, scale()}};
  }
  /// The same over the values of another layout. The result is live too, on the buffer under both.
  template <class Inner, Element Bottom>
  [[nodiscard]] AdaptedBuffer<T, Bottom> apply_to(const AdaptedBuffer<Inner, Bottom>& adapted) const {
    static_assert(detail::MadeOfElements<Inner>, "a layout applies to elements, or to std::arrays of them");
    return over(adapted.layout()).apply_to(adapted.buffer());
  }

 private:
  template <class, Element>
  friend class Layout;
  friend class AdaptedBuffer<T, Stored>;
  friend struct detail::BuiltInLayouts;
  struct Rule {
    std::int64_t scale;
    Decode decode;
    Encode encode;
    bool may_throw;
  };

  explicit Layout(Rule rule) : rule_(std::make_shared<const Rule>(std::move(rule))) {}

  template <class Inner, Element Bottom>
  [[nodiscard]] Layout<T, Bottom> over(const Layout<Inner, Bottom>& inner_layout) const {
    using Parts = detail::ElementsOf<Inner>;
    constexpr DType held = dtype_of<typename Parts::Type>;
    detail::check_layout(dtype_of<Stored>, scale(), held, Parts::count);
    const auto middle_of = [inner = inner_layout.rule_](std::span<const Bottom> bottom) {
      const std::int64_t count = std::ssize(bottom) / inner->scale;
      View middle = View::allocate(held, {count, Parts::count});
      inner->decode(bottom, {reinterpret_cast<Inner*>(middle.mutable_data()), static_cast<std::size_t>(count)});
      return middle;
    };
    const auto decode = [outer = rule_, middle_of](std::span<const Bottom> bottom, std::span<T> values) {
      const View middle = middle_of(bottom);
      outer->decode({reinterpret_cast<const Stored*>(middle.data()), values.size() * outer->scale}, values);
    };
    const auto encode = [outer = rule_, inner = inner_layout.rule_, middle_of](std::span<const T> values,
                                                                               std::span<Bottom> bottom) {
      const View middle = middle_of(bottom);  // An encoder may change only some bits of what is stored.
      outer->encode(values, {reinterpret_cast<Stored*>(middle.mutable_data()), values.size() * outer->scale});
      if (held == DType::boolean) detail::normalize_bools(middle);
      inner->encode({reinterpret_cast<const Inner*>(middle.data()), bottom.size() / inner->scale}, bottom);
    };
    return {element_count({scale() / Parts::count, inner_layout.scale()}), decode, encode};
  }

  std::shared_ptr<const Rule> rule_;
};

/// A buffer as its layout shows it. It is live, so a write through either is seen by both, and has the buffer's
/// lifetime, thread safety and errors. Sizes and offsets count values.
template <class T, Element Stored>
class AdaptedBuffer {
 public:
  [[nodiscard]] const Layout<T, Stored>& layout() const { return layout_; }
  [[nodiscard]] const Buffer& buffer() const { return stored_.buffer(); }
  /// Elements left over at the buffer's end are not shown.
  [[nodiscard]] std::int64_t size() const { return stored_.size(); }
  [[nodiscard]] bool writable() const { return buffer().writable(); }

  [[nodiscard]] AdaptedBuffer slice(std::int64_t offset, std::int64_t length) const {
    return {layout_, stored_.slice(offset, length)};
  }

  [[nodiscard]] T get(std::int64_t index) const {
    T value{};
    read({&value, 1}, index);
    return value;
  }
  void put(std::int64_t index, const T& value) const { write({&value, 1}, index); }

  void read(std::span<T> values, std::int64_t offset = 0) const {
    stored_.read(offset, std::ssize(values), std::as_bytes(values), [&](const std::byte* stored) {
      layout_.rule_->decode({reinterpret_cast<const Stored*>(stored), values.size() * layout_.scale()}, values);
    });
  }
  void write(std::span<const T> values, std::int64_t offset = 0) const {
    stored_.write(offset, std::ssize(values), std::as_bytes(values), layout_.rule_->may_throw, [&](std::byte* stored) {
      layout_.rule_->encode(values, {reinterpret_cast<Stored*>(stored), values.size() * layout_.scale()});
    });
  }
  [[nodiscard]] std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, bool>) {
      return decoded().template to_vector<T>();
    } else {
      std::vector<T> values(size());
      read(values);
      return values;
    }
  }

  // For values that are elements, or std::arrays of them.

  /// A read-only copy of the values as they are now, to feed a tensor or a codec. The View has an axis for the values,
  /// and one for the elements of an array.
  operator View() const requires detail::MadeOfElements<T> { return decoded(); }
  operator Buffer() const requires detail::MadeOfElements<T> { return Buffer::wrap(decoded()); }
  /// Converts the elements of `source`, in C order, and writes them as values from `offset` on.
  void set_data(const View& source, std::int64_t offset = 0,
                Cast cast = Cast::checked) const requires detail::MadeOfElements<T> {
    const View packed = detail::packed_values(source, dtype_of<typename Parts::Type>, Parts::count, cast);
    write({reinterpret_cast<const T*>(packed.data()), static_cast<std::size_t>(packed.size() / Parts::count)}, offset);
  }

 private:
  friend class Layout<T, Stored>;
  using Parts = detail::ElementsOf<T>;

  [[nodiscard]] View decoded() const {
    Shape shape{size()};
    if (!Element<T>) shape.push_back(Parts::count);
    const View values = View::allocate(dtype_of<typename Parts::Type>, shape);
    read({reinterpret_cast<T*>(values.mutable_data()), static_cast<std::size_t>(shape[0])});
    return values.read_only();
  }

  AdaptedBuffer(Layout<T, Stored> layout, detail::ScaledBuffer stored)
      : layout_(std::move(layout)), stored_(std::move(stored)) {}

  Layout<T, Stored> layout_;
  detail::ScaledBuffer stored_;
};

/// Every byte but 0 reads as true. True is written as 1.
[[nodiscard]] Layout<bool, std::uint8_t> bool_layout();
/// Reading is exact. Writing rounds to nearest, ties to even; too large a value becomes infinity, and NaN stays NaN.
[[nodiscard]] Layout<float, Float16> float16_layout();
[[nodiscard]] Layout<float, BFloat16> bfloat16_layout();

}  // namespace tstore
