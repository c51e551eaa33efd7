#include "tools/formats/archive/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

namespace tstore::formats {
namespace {

constexpr int gzip_window_bits = 16 + MAX_WBITS;
constexpr int default_memory_level = 8;
constexpr std::size_t block_bytes = 64 << 10;
/// zlib counts in 32 bits.
constexpr std::size_t max_call_bytes = std::size_t{1} << 30;

void set_input(z_stream& stream, Bytes bytes) {
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
}

void set_output(z_stream& stream, MutableBytes bytes) {
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_out = static_cast<uInt>(bytes.size());
}

class GzipSource final : public ByteSource {
 public:
  GzipSource(ByteSource& packed, std::uint64_t size)
      : packed_(packed), unread_(size), block_(std::min(size, block_bytes)) {
    if (inflateInit2(&stream_, gzip_window_bits) != Z_OK) throw std::bad_alloc();
  }
  ~GzipSource() override { inflateEnd(&stream_); }
  GzipSource(const GzipSource&) = delete;
  GzipSource& operator=(const GzipSource&) = delete;

 private:
  std::size_t read_some(MutableBytes into) override {
    into = into.first(std::min(into.size(), max_call_bytes));
    set_output(stream_, into);
    while (!ended_ && stream_.avail_out == into.size()) inflate_some();
    return into.size() - stream_.avail_out;
  }

  void inflate_some() {
    if (stream_.avail_in == 0) {
      const MutableBytes next = std::span(block_).first(std::min(unread_, block_.size()));
      packed_.read(next);
      unread_ -= next.size();
      set_input(stream_, next);
    }
    const int status = inflate(&stream_, Z_NO_FLUSH);
    ended_ = status == Z_STREAM_END;
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_BUF_ERROR) fail<DamagedFile>("its gzip data is cut short");
    if (status != Z_OK && !ended_) {
      fail<DamagedFile>("its gzip data is damaged: {}", stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    if (const std::uint64_t extra = unread_ + stream_.avail_in; ended_ && extra > 0) {
      fail<DamagedFile>("its gzip data ends {} bytes before its header says", extra);
    }
  }

  ByteSource& packed_;
  std::uint64_t unread_;
  std::vector<std::byte> block_;
  z_stream stream_{};
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<ByteSource> gunzip(ByteSource& packed, std::uint64_t size) {
  return std::make_unique<GzipSource>(packed, size);
}

void gzip(FunctionRef<void(ByteSink)> produce, ByteSink packed) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window_bits, default_memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> release(&stream, deflateEnd);
  std::vector<std::byte> block(block_bytes);
  const auto drain = [&](int flush) {
    do {
      set_output(stream, block);
      deflate(&stream, flush);
      packed(std::span(block).first(block.size() - stream.avail_out));
    } while (stream.avail_out == 0);
  };
  produce([&](Bytes bytes) {
    for (std::size_t done = 0; done < bytes.size(); done += max_call_bytes) {
      set_input(stream, bytes.subspan(done, std::min(bytes.size() - done, max_call_bytes)));
      drain(Z_NO_FLUSH);
    }
  });
  drain(Z_FINISH);
}

}  // namespace tstore::formats
