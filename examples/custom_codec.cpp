// Registers a run-length codec, and uses it for a tensor of labels and for a buffer.
//
//   custom_codec labels.tstore
#include <algorithm>
#include <iostream>
#include <stdexcept>

#include <tstore/codec.hpp>
#include <tstore/tstore.hpp>

namespace {

/// Stores each run of equal bytes as its length and its value.
class RunLengths final : public tstore::CustomCodec {
 public:
  [[nodiscard]] bool accepts(tstore::DType dtype) const override { return tstore::item_size(dtype) == 1; }

  [[nodiscard]] std::size_t max_payload(const Format&, std::size_t element_bytes) const override {
    return 2 * element_bytes;
  }

  [[nodiscard]] std::size_t encode(const Format&, std::span<const std::byte> elements,
                                   std::span<std::byte> payload) const override {
    std::size_t used = 0;
    while (!elements.empty()) {
      std::size_t length = 1;
      while (length < 255 && length < elements.size() && elements[length] == elements[0]) ++length;
      payload[used++] = static_cast<std::byte>(length);
      payload[used++] = elements[0];
      elements = elements.subspan(length);
    }
    return used;
  }

  [[nodiscard]] std::size_t decode(const Format&, std::span<const std::byte> payload,
                                   std::span<std::byte> elements) const override {
    if (payload.size() % 2 != 0) throw std::runtime_error("the last run has no value");
    std::size_t written = 0;
    for (std::size_t at = 0; at < payload.size(); at += 2) {
      const auto length = static_cast<std::size_t>(payload[at]);
      if (length > elements.size() - written) throw std::runtime_error("a run goes past the end");
      std::ranges::fill(elements.subspan(written, length), payload[at + 1]);
      written += length;
    }
    return written;
  }
};

void run(const char* path) {
  // Every program that opens the tensor does this first.
  tstore::register_codec("runs", std::make_shared<RunLengths>());

  const auto store = tstore::Store::open(path, {.mode = tstore::Mode::create_new});
  const auto labels = store.create("labels", {.shape = {200, 200}, .dtype = tstore::DType::uint8, .codec = "runs"});
  labels.write({tstore::Slice{50, 150}, tstore::Slice{80, 120}}, 7);
  std::cout << "label " << labels.read({100, 100}).item<int>() << ", " << labels.nbytes() << " bytes stored in "
            << labels.info().stored_bytes << '\n';

  const auto row = tstore::compress(tstore::Buffer::wrap(labels.read({100})), "runs");
  std::cout << "a row of " << tstore::decompress(row).size() << " labels takes " << row.payload.size() << " bytes\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: custom_codec NEW_STORE\n";
    return 2;
  }
  try {
    run(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
