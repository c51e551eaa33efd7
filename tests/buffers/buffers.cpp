#include "tests/buffers/buffers.hpp"

#include <numeric>

namespace tstore::testing {

Buffer counting(std::int32_t size) {
  Ints values(size);
  std::iota(values.begin(), values.end(), 0);
  return Buffer::wrap(std::move(values));
}

Ints ints(const Buffer& buffer) { return buffer.to_vector<std::int32_t>(); }

Calls reading_calls(const Buffer& buffer) {
  const auto other = [&buffer] { return Buffer::allocate(DType::int64, buffer.size()); };
  return {[&] { std::ignore = buffer.get<double>(0); },
          [&] { std::ignore = ints(buffer); },
          [&] { std::ignore = buffer.dup(); },
          [&] { std::ignore = buffer.data(); },
          [&] { std::ignore = buffer.span<const std::int32_t>(); },
          [&] { std::ignore = buffer.view(0, 1); },
          [&] { std::ignore = View(buffer.read_only()); },
          [&, other] { other().assign(buffer); },
          [&, other] {
            other().assign({{buffer, 0, 2}, {buffer, 1, 2}});
          },
          [&, other] { other().copy_at_stride(buffer, 1, {0}, {1}); },
          [&, other] { other().gather(buffer, Ints(buffer.size())); }};
}

Calls writing_calls(const Buffer& buffer) {
  const auto other = [&buffer] { return Buffer::allocate(DType::int64, buffer.size()); };
  return {[&] { buffer.put(0, 1); },
          [&] { buffer.fill(2); },
          [&] { buffer.set_data(Ints{3}); },
          [&] { buffer.scatter(Ints{1}, 4); },
          [&] { std::ignore = buffer.span<std::int32_t>(); },
          [&, other] { buffer.assign(other()); },
          [&, other] {
            buffer.assign({{other(), 0, 2}, {other(), 1, 2}});
          },
          [&, other] { buffer.copy_at_stride(other(), 1, {0}, {1}); },
          [&, other] { buffer.gather(other(), Ints(buffer.size())); }};
}

Calls all_calls(const Buffer& buffer) {
  Calls calls{[&] { std::ignore = View(buffer); }, [&] { buffer.flush(); }, [&] { std::ignore = buffer.persistent(); },
              [&] { std::ignore = buffer.workspace(); }, [&] { buffer.add_reference("late"); }};
  for (const Calls& more : {reading_calls(buffer), writing_calls(buffer)}) {
    calls.insert(calls.end(), more.begin(), more.end());
  }
  return calls;
}

}  // namespace tstore::testing
