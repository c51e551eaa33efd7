// Writing arrays of one or two axes side by side, as the shortest text that reads back to the same values.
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
/// Room for any number.
constexpr std::size_t cell_bytes = 32;
/// An empty cell could make a blank line, which an import passes over.
constexpr const char* missing_word = "NA";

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

/// What the names of all the members start with, up to a point or slash, as those of one table do.
std::size_t shared_stem_bytes(const std::vector<Member>& members) {
  const std::string first = members.front().name + '.';
  std::size_t shared = first.size();
  for (const Member& member : members)
    shared = std::min<std::size_t>(shared, std::ranges::mismatch(first, member.name + '.').in1 - first.begin());
  return std::string_view(first).substr(0, shared).find_last_of("./") + 1;
}

class TableWriter final : public Writer {
 public:
  TableWriter(StreamSink sink, const std::vector<Member>& members, char delimiter)
      : sink_(std::move(sink)), delimiter_(delimiter), parts_(members.size()) {
    std::vector<std::string> header;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const Member& member = members[i];
      if (member.shape.empty() || member.shape.size() > 2) {
        fail<InvalidArgument>("a table has 1 or 2 axes, but '{}' has shape {}; export a --slice of it, or use .npy",
                              member.name, to_string(member.shape));
      }
      parts_[i].width = member.shape.size() == 2 ? member.shape[1] : 1;
      std::vector<std::string> names = own_names(member, parts_[i].width);
      // An import could not tell a first row of text or times from names.
      if (names.empty() && (members.size() > 1 || !is_number(member.dtype))) {
        const std::size_t stem = members.size() > 1 ? shared_stem_bytes(members) : 0;
        const std::string name = member.name.substr(stem < member.name.size() ? stem : 0);
        for (std::int64_t column = 0; column < parts_[i].width; ++column)
          names.push_back(member.shape.size() == 1 ? name : fmt::format("{}_{}", name, column));
      }
      std::ranges::move(names, std::back_inserter(header));
    }
    if (!header.empty()) sink_(bytes_of(header_for(header, delimiter_)));
  }

  [[nodiscard]] Sweep sweep(std::size_t /*member*/) const override { return {.sequential = true}; }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> left_out() const override { return left_out_; }

  void write(std::size_t member, const Box& /*box*/, const View& elements) override {
    const View all = elements.reshape({elements.size()});
    const DTypeKind kind = kind_of(all.dtype());
    for (std::int64_t start = 0; start < all.size(); start += batch_elements) {
      const View batch = all.slice(0, {start, start + batch_elements});
      if (kind == DTypeKind::datetime) {
        write_dates(member, batch);
      } else if (kind == DTypeKind::timedelta) {
        for (const auto count : batch.to_vector<std::int64_t>())
          add_cell(member, count == not_a_time ? missing_word : format_time(count, batch.dtype()));
      } else if (all.dtype() == DType::float64) {
        write_as<double>(member, batch);
      } else if (kind == DTypeKind::floating) {
        write_as<float>(member, batch);
      } else if (kind == DTypeKind::signed_integer) {
        write_as<std::int64_t>(member, batch);
      } else {
        write_as<std::uint64_t>(member, batch);
      }
      if (parts_.size() == 1) send();
    }
    if (member + 1 == parts_.size()) send();
  }

  void write_cells(std::size_t member, const Box& /*box*/, const RaggedArray& cells) override {
    for (std::int64_t i = 0; i < cells.size(); ++i)
      add_cell(member, cells.is_missing(i) ? missing_word : cell_for(*cells.text(i)));
    if (member + 1 == parts_.size()) send();
  }

  void finish() override {}

 private:
  /// One member's share of the rows that are not yet sent.
  struct Part {
    std::int64_t width = 1;
    std::int64_t column = 0;
    std::string text;
    std::vector<std::size_t> row_ends;
  };

  std::vector<std::string> own_names(const Member& member, std::int64_t width) {
    const auto json = member.attrs.find(columns_key);
    if (json == member.attrs.end()) return {};
    if (auto names = names_from_json(json->second); names && std::ssize(*names) == width) return std::move(*names);
    left_out_.emplace_back(columns_key, fmt::format("it is not a list of {} names, one for each column", width));
    return {};
  }

  void add_cell(std::size_t member, std::string_view cell) {
    Part& part = parts_[member];
    if (++part.column == part.width) part.column = 0;
    part.text.append(cell).push_back(part.column == 0 && member + 1 == parts_.size() ? '\n' : delimiter_);
    if (part.column == 0 && parts_.size() > 1) part.row_ends.push_back(part.text.size());
  }

  template <class T>
  void write_as(std::size_t member, const View& batch) {
    std::array<char, cell_bytes> cell;
    for (const T value : batch.to_vector<T>()) add_cell(member, {cell.data(), write_number(cell.data(), value)});
  }

  /// With whole days or seconds at least, since a year or hour alone would not read back as a date.
  void write_dates(std::size_t member, const View& batch) {
    const TimeUnit unit = unit_of(batch.dtype());
    const DType shown = datetime64(std::max(unit, unit <= TimeUnit::days ? TimeUnit::days : TimeUnit::seconds));
    for (const auto count : batch.copy(shown).to_vector<std::int64_t>())
      add_cell(member, count == not_a_time ? missing_word : format_time(count, shown));
  }

  void send() {
    std::string rows = parts_.size() == 1 ? std::move(parts_[0].text) : std::string();
    const std::size_t count = std::ranges::max_element(parts_, {}, &Part::width)->row_ends.size();
    for (std::size_t row = 0; row < count; ++row) {
      for (const Part& part : parts_) {
        if (part.width == 0) continue;
        const std::size_t start = row == 0 ? 0 : part.row_ends[row - 1];
        rows.append(part.text, start, part.row_ends[row] - start);
      }
      rows.back() = '\n';
    }
    for (Part& part : parts_) part = {part.width, part.column};
    if (!rows.empty()) sink_(bytes_of(rows));
  }

  StreamSink sink_;
  char delimiter_;
  std::vector<Part> parts_;
  std::vector<std::pair<std::string, std::string>> left_out_;
};

}  // namespace

std::unique_ptr<Writer> stream(StreamSink sink, const Contents& contents, char delimiter) {
  return std::make_unique<TableWriter>(std::move(sink), contents.members, delimiter);
}

}  // namespace tstore::formats::csv
