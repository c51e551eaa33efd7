// Showing a buffer's elements as values of another type, with no copy.
#pragma once

#include <functional>

#include <tstore/buffer.hpp>

namespace tstore {

namespace detail {

/// The part of an AdaptedBuffer that does not depend on its types: a buffer taken `scale` elements at a time.
class ScaledBuffer {
 public:
  ScaledBuffer(Buffer buffer, DType stored, std::int64_t scale);

  [[nodiscard]] const Buffer& buffer() const { return buffer_; }
  [[nodiscard]] std::int64_t size() const { return buffer_.size() / scale_; }
  [[nodiscard]] ScaledBuffer slice(std::int64_t offset, std::int64_t length) const;
  /// These pass on the stored bytes of `count` values, or a stand-in if the memory of `values` overlaps them.
  void read(std::int64_t offset, std::int64_t count, std::span<const std::byte> values,
            const std::function<void(const std::byte*)>& decode) const;
  void write(std::int64_t offset, std::int64_t count, std::span<const std::byte> values,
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
  /// threads at once and must not use any Buffer. If `encode` throws, what it has written stays.
  using Decode = std::function<void(std::span<const Stored> stored, std::span<T> values)>;
  using Encode = std::function<void(std::span<const T> values, std::span<Stored> stored)>;

  Layout(std::int64_t scale, Decode decode, Encode encode)
      : rule_(std::make_shared<const Rule>(Rule{scale, std::move(decode), std::move(encode)})) {}

  [[nodiscard]] std::int64_t scale() const { return rule_->scale; }

  /// The buffer holds Stored. If that is an integer or a SmallFloat, integers or bools of its width will do, taken as
  /// bits. Throws InvalidType otherwise, and InvalidArgument for a scale below 1.
  [[nodiscard]] AdaptedBuffer<T, Stored> apply_to(const Buffer& buffer) const {
    return {*this, {buffer, dtype_of<Stored>, scale()}};
  }

 private:
  friend class AdaptedBuffer<T, Stored>;
  struct Rule {
    std::int64_t scale;
    Decode decode;
    Encode encode;
  };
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
    stored_.write(offset, std::ssize(values), std::as_bytes(values), [&](std::byte* stored) {
      layout_.rule_->encode(values, {reinterpret_cast<Stored*>(stored), values.size() * layout_.scale()});
    });
  }

 private:
  friend class Layout<T, Stored>;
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
