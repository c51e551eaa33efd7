#include "tools/formats/base/byte_source.hpp"

#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

class FileSource final : public ByteSource {
 public:
  explicit FileSource(const File& file) : file_(file), size_(file.status().size) {}

 private:
  std::size_t read_some(MutableBytes into) override {
    into = into.first(std::min(into.size(), size_ - position()));
    read_input(file_, position(), into);
    return into.size();
  }

  [[nodiscard]] std::string_view noun() const override { return "file"; }

  const File& file_;
  std::uint64_t size_;
};

}  // namespace

std::size_t ByteSource::read_up_to(MutableBytes into) {
  std::size_t done = 0;
  while (done < into.size()) {
    const std::size_t size = read_some(into.subspan(done));
    if (size == 0) break;
    done += size;
    position_ += size;
  }
  return done;
}

void ByteSource::read(MutableBytes into) {
  const std::uint64_t end = position_ + into.size();
  if (read_up_to(into) < into.size()) {
    fail<DamagedFile>("the {} is cut short: it ends after {} bytes, and at least {} are needed", noun(), position_,
                      end);
  }
}

void ByteSource::expect_end() {
  std::array<std::byte, 1> extra{};
  if (read_up_to(extra) != 0) fail<DamagedFile>("the {} is longer than its header says", noun());
}

std::unique_ptr<ByteSource> file_source(const File& file) { return std::make_unique<FileSource>(file); }

}  // namespace tstore::formats
