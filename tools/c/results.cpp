#include "tools/c/results.hpp"

#include <cstdlib>
#include <memory>
#include <memory_resource>

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"

namespace tstore::c {
namespace {

/// The first piece that is added lies at its start, and so stands for the whole.
class Block {
 public:
  /// `capacity` allows for alignment too.
  explicit Block(std::size_t capacity)
      : memory_(allocate(capacity)), pieces_(memory_.get(), capacity, std::pmr::null_memory_resource()) {}

  template <class T>
  T* add(std::size_t count) {
    return static_cast<T*>(pieces_.allocate(count * sizeof(T), alignof(T)));
  }

  char* add_text(std::string_view text) {
    if (text.find('\0') != std::string_view::npos)
      fail<Unsupported>("{} has a zero byte, which a C string cannot hold", quote(text));
    char* copy = add<char>(text.size() + 1);
    *std::ranges::copy(text, copy).out = '\0';
    return copy;
  }

  char** add_texts(const std::vector<std::string>& texts) {
    char** list = add<char*>(texts.size() + 1);
    *std::ranges::transform(texts, list, [&](const std::string& text) { return add_text(text); }).out = nullptr;
    return list;
  }

  std::int64_t* add_shape(const Shape& shape) {
    auto* copy = add<std::int64_t>(shape.size());
    std::ranges::copy(shape, copy);
    return copy;
  }

  void* add_element(const View& element) {
    return std::memcpy(add<std::max_align_t>(1), element.data(), item_size(element.dtype()));
  }

  template <class T>
  T* release() {
    return static_cast<T*>(memory_.release());
  }

 private:
  struct Free {
    void operator()(void* memory) const { tstore_free(memory); }
  };
  static void* allocate(std::size_t bytes) {
    void* memory = std::malloc(bytes);
    if (memory == nullptr) throw std::bad_alloc();
    return memory;
  }

  std::unique_ptr<void, Free> memory_;
  std::pmr::monotonic_buffer_resource pieces_;
};

std::size_t bytes_for(const std::vector<std::string>& texts) {
  std::size_t bytes = sizeof(char*);
  for (const std::string& text : texts) bytes += sizeof(char*) + text.size() + 1;
  return bytes;
}

}  // namespace

char* new_text(const std::string& text) {
  Block block(text.size() + 1);
  block.add_text(text);
  return block.release<char>();
}

char** new_texts(const std::vector<std::string>& texts) {
  Block block(bytes_for(texts));
  block.add_texts(texts);
  return block.release<char*>();
}

tstore_info* new_info(const TensorInfo& info) {
  constexpr std::size_t element_and_padding = 256;
  const std::string dtype_name(to_string(info.dtype));
  const bool chunked = info.storage == Storage::chunked;
  const bool has_cells = is_string(info.dtype) || std::ranges::count(info.shape, ragged) > 0;
  Block block(sizeof(tstore_info) + 2 * sizeof(Shape) + bytes_for({info.name, dtype_name, info.codec}) +
              bytes_for(info.dims) + element_and_padding);
  auto* result = block.add<tstore_info>(1);
  *result = {.name = block.add_text(info.name),
             .dtype_name = block.add_text(dtype_name),
             .dtype = static_cast<int>(info.dtype),
             .item_size = is_string(info.dtype) ? 0 : static_cast<int>(item_size(info.dtype)),
             .storage = static_cast<int>(info.storage),
             .ndim = static_cast<int>(info.shape.size()),
             .shape = block.add_shape(shape_for_c(info.shape)),
             .chunks = chunked ? block.add_shape(shape_for_c(info.chunks)) : nullptr,
             .codec = chunked ? block.add_text(info.codec) : nullptr,
             .dims = info.dims.empty() ? nullptr : block.add_texts(info.dims),
             .fill_value = has_cells ? nullptr : block.add_element(info.fill_value),
             .generation = info.generation,
             .stored_bytes = info.stored_bytes};
  return block.release<tstore_info>();
}

Shape shape_for_c(Shape shape) {
  std::ranges::replace(shape, ragged, -1);
  return shape;
}

}  // namespace tstore::c

void tstore_free(void* block) { std::free(block); }
