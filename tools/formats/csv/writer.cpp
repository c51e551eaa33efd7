// Writing an array of one or two axes as the shortest text that reads back to the same values.
#include <fmt/compile.h>

#include <algorithm>
#include <cmath>

#include "mmap/base/fail.hpp"
#include "tools/formats/base/columns.hpp"
#include "tools/formats/csv/format.hpp"
#include "tools/formats/csv/names.hpp"

namespace tstore::formats::csv {
namespace {

constexpr std::int64_t batch_elements = 16 << 10;
/// Room for any number and the character after it.
constexpr std::size_t cell_bytes = 32;

template <class T>
char* write_number(char* start, T value) {
  if constexpr (std::floating_point<T>) {
    if (std::isnan(value)) return std::copy_n("nan", 3, start);
  }
  char* end = fmt::format_to(start, FMT_COMPILE("{}"), value);
  if constexpr (std::floating_point<T>) {
    // A whole number must not come back as an integer.
    if (std::all_of(start, end, [](char c) { return c == '-' || (c >= '0' && c <= '9'); })) {
      return std::copy_n(".0", 2, end);
    }
  }
  return end;
}

class TableWriter final : public Writer {
 public:
  TableWriter(StreamSink sink, const Member& member, char delimiter) : sink_(std::move(sink)), delimiter_(delimiter) {
    if (member.shape.empty() || member.shape.size() > 2) {
      fail<InvalidArgument>("a table has 1 or 2 axes, but '{}' has shape {}; export a --slice of it, or use .npy",
                            member.name, to_string(member.shape));
    }
    width_ = member.shape.size() == 2 ? member.shape[1] : 1;
    if (const auto names = member.attrs.find(columns_key); names != member.attrs.end()) write_header(names->second);
  }

  [[nodiscard]] Sweep sweep(std::size_t /*member*/) const override { return {.sequential = true}; }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> left_out() const override { return left_out_; }

  void write(std::size_t /*member*/, const Box& /*box*/, const View& elements) override {
    const View all = elements.reshape({elements.size()});
    const DTypeKind kind = kind_of(all.dtype());
    for (std::int64_t start = 0; start < all.size(); start += batch_elements) {
      const View batch = all.slice(0, {start, start + batch_elements});
      if (all.dtype() == DType::float64) {
        write_as<double>(batch);
      } else if (kind == DTypeKind::floating) {
        write_as<float>(batch);
      } else if (kind == DTypeKind::signed_integer) {
        write_as<std::int64_t>(batch);
      } else {
        write_as<std::uint64_t>(batch);
      }
    }
  }

  void finish() override {}

 private:
  void write_header(const std::string& json) {
    const auto names = names_from_json(json);
    if (!names || std::ssize(*names) != width_) {
      left_out_.emplace_back(columns_key, fmt::format("it is not a list of {} names, one for each column", width_));
      return;
    }
    if (!names->empty()) sink_(bytes_of(header_for(*names, delimiter_)));
  }

  template <class T>
  void write_as(const View& batch) {
    char* end = text_.data();
    for (const T value : batch.to_vector<T>()) {
      end = write_number(end, value);
      if (++column_ == width_) column_ = 0;
      *end++ = column_ == 0 ? '\n' : delimiter_;
    }
    sink_(bytes_of({text_.data(), end}));
  }

  StreamSink sink_;
  char delimiter_;
  std::int64_t width_ = 1;
  std::int64_t column_ = 0;
  std::string text_ = std::string(batch_elements * cell_bytes, '\0');
  std::vector<std::pair<std::string, std::string>> left_out_;
};

}  // namespace

std::unique_ptr<Writer> stream(StreamSink sink, const Contents& contents, char delimiter) {
  return std::make_unique<TableWriter>(std::move(sink), contents.members.front(), delimiter);
}

}  // namespace tstore::formats::csv
