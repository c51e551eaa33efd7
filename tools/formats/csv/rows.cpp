#include "tools/formats/csv/rows.hpp"

#include "mmap/base/text.hpp"
#include "tools/formats/base/packed.hpp"

namespace tstore::formats::csv {
namespace {

constexpr std::size_t block_bytes = 32 << 10;
constexpr std::size_t excerpt_bytes = 48;
constexpr unsigned char strict = CSV_STRICT | CSV_STRICT_FINI | CSV_EMPTY_IS_NULL;

/// The place of the first CR or LF from `from` on, or the text's size.
std::size_t find_line_end(std::string_view text, std::size_t from) {
  // In steps, since a search for one of the two would cross all the text of a file that uses the other.
  constexpr std::size_t step = 512;
  for (; from < text.size(); from += step) {
    const std::string_view part = text.substr(from, step);
    const std::size_t feed = part.find('\n');
    const std::size_t end = std::min(feed, part.substr(0, feed).find('\r'));
    if (end != std::string_view::npos) return from + end;
  }
  return text.size();
}

/// The size of the line end that `text` starts with. CR CR LF is what writing CR LF in text mode leaves on Windows.
std::size_t line_end_size(std::string_view text) {
  if (text.starts_with("\r\r\n")) return 3;
  return text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1);
}

/// A space must follow, because rows may start with "#N/A" or "#1", and a column may be called "#".
bool is_comment(std::string_view line) {
  if (!line.starts_with('#')) return false;
  return line.starts_with("# ") || line.starts_with("## ") || line.find_first_not_of("\r\n", 1) == line.npos;
}

bool has_cells(std::string_view line, const Dialect& dialect) {
  const auto most = static_cast<std::size_t>(std::ranges::count(line, dialect.delimiter)) + 1;
  return most == dialect.row_width || (most > dialect.row_width && line.find('"') != line.npos);
}

std::string_view without_tabs(std::string_view line, bool is_quoted, std::string& room) {
  if (line.find('\t') == line.npos) return line;
  room = line;
  for (char& c : room) {
    if (c == '"') is_quoted = !is_quoted;
    if (c == '\t' && !is_quoted) c = ' ';
  }
  return room;
}

}  // namespace

Lines::Lines(const File& file, const std::string& encoding)
    : file_(file), size_(file.status().size), encoding_(encoding), converter_(iconv_open("UTF-8", encoding.c_str())) {
  if (reinterpret_cast<std::intptr_t>(converter_) == -1) {
    fail<InvalidArgument>("--encoding '{}' is not known; 'iconv -l' lists the names", encoding);
  }
}

Lines::~Lines() { iconv_close(converter_); }

void Lines::decode_more() {
  std::string bytes = read_text(file_, offset_, std::min(size_ - offset_, block_bytes));
  const std::size_t kept = text_.size();
  std::size_t bytes_left = bytes.size();
  std::size_t room = 2 * block_bytes;
  text_.resize(kept + room);
  char* from = bytes.empty() ? nullptr : bytes.data();  // Null asks for what the converter has held back.
  char* to = text_.data() + kept;
  iconv(converter_, &from, &bytes_left, &to, &room);
  text_.resize(text_.size() - room);
  // What is left, such as a character that the block cut, starts the next block. Only bad bytes stay stuck there.
  offset_ += bytes.size() - bytes_left;
  has_ended_ = bytes_left == bytes.size();
  is_invalid_ = has_ended_ && !bytes.empty();
}

std::string_view Lines::next() {
  std::size_t end = find_line_end(text_, start_);
  while (end + 3 > text_.size() && !has_ended_ && end - start_ <= max_row_bytes) {
    text_.erase(0, start_);
    end -= std::exchange(start_, 0);
    decode_more();
    end = find_line_end(text_, end);
  }
  if (end - start_ > max_row_bytes) {
    fail<Unsupported>("line {} is longer than the limit of {} MiB", number_ + 1, max_row_bytes >> 20);
  }
  if (end == text_.size() && is_invalid_) {
    fail<DamagedFile>("line {} is not valid {}; name the file's encoding with --encoding, such as cp1252 or utf-16",
                      number_ + 1, encoding_);
  }
  const std::string_view text = text_;
  end += line_end_size(text.substr(end));
  std::string_view line = text.substr(start_, end - start_);
  start_ = end;
  if (++number_ == 1 && line.starts_with("\uFEFF")) line.remove_prefix(3);
  return line;
}

std::int64_t last_filled_line(const File& file, const std::string& encoding, std::int64_t limit) {
  Lines lines(file, encoding);
  std::int64_t last = 0;
  for (std::string_view line = lines.next(); !line.empty() && last < limit; line = lines.next()) {
    if (line.find_first_not_of(" \t\r\n") != line.npos) last = lines.number();
  }
  return std::min(last, limit);
}

Rows::Rows(const File& file, Dialect dialect) : dialect_(std::move(dialect)), lines_(file, dialect_.encoding) {
  while (lines_.number() < dialect_.skip_lines && !lines_.next().empty()) continue;
  csv_init(&parser_, strict);
  csv_set_delim(&parser_, dialect_.delimiter);
  csv_set_blk_size(&parser_, 256 << 10);
}

Rows::~Rows() { csv_free(&parser_); }

bool Rows::next() {
  gap_ = {};
  while (lines_.number() < dialect_.last_line) {
    std::string_view line = lines_.next();
    if (line.empty()) break;
    line_ = lines_.number();
    if (std::exchange(dialect_.starts_in_comment, false)) {
      line.remove_prefix(std::min(line.find_first_not_of('#'), line.size()));
    } else if (is_comment(line) && (line_ <= dialect_.text_rows_after || !has_cells(line, dialect_))) {
      gap_.last_comment_line = line_;
      const bool is_like_row = dialect_.delimiter != ' ' && line.find(dialect_.delimiter) != line.npos;
      if (is_like_row && gap_.first_row_like_comment == 0) gap_.first_row_like_comment = line_;
      continue;
    }
    split(line);
    if (size_ == 0 && dialect_.keeps_blank_lines) {
      is_absent_[0] = 1;
      bounds_[++size_] = 0;
    }
    // A row of one empty cell was quoted, which is how a missing value is told from a blank line.
    if (size_ == 1 || bounds_[size_] != 0 || (size_ > 1 && dialect_.keeps_empty_rows)) return true;
    if (gap_.first_blank_line == 0) gap_.first_blank_line = line_;
    if (size_ > 1 && gap_.empty_rows++ == 0) gap_.first_empty_row = line_;
  }
  return false;
}

void Rows::split(std::string_view line) {
  size_ = 0;
  is_complete_ = false;
  for (std::size_t bytes = line.size(); !line.empty(); bytes += line.size()) {
    if (bytes > max_row_bytes + 3) {
      fail<Unsupported>("the row on line {} is longer than the limit of {} MiB; is a quote left open?", line_,
                        max_row_bytes >> 20);
    }
    // The callbacks cannot throw through C, so they get all the room that they may need.
    if (text_.size() < bytes) text_.resize(bytes);
    if (const std::size_t most = std::min(bytes, max_columns) + 2; bounds_.size() < most) bounds_.resize(most);
    is_absent_.resize(bounds_.size());
    written_ = line;
    feed(dialect_.delimiter == ' ' ? without_tabs(line, parser_.quoted != 0, spaced_) : line);
    if (is_complete_ || parser_.quoted == 0) break;
    line = lines_.next();
  }
  if (!is_complete_ && csv_fini(&parser_, on_cell, on_row, this) != 0) {
    fail<DamagedFile>("the quote that opens in the row on line {} is never closed", line_);
  }
  if (size_ > max_columns) fail<Unsupported>("line {} has more than the limit of {} cells", line_, max_columns);
}

void Rows::feed(std::string_view line) {
  while (true) {
    line.remove_prefix(csv_parse(&parser_, line.data(), line.size(), on_cell, on_row, this));
    if (line.empty()) return;
    if (csv_error(&parser_) != CSV_EPARSE) throw std::bad_alloc();
    // To go on after a stray quote within a quoted cell would swallow the rows up to the next quote.
    if (parser_.quoted != 0) {
      fail<DamagedFile>("line {} has '{}' after a closing quote; check --delimiter, or double the quotes within a cell",
                        lines_.number(), csv::excerpt(line.substr(0, find_line_end(line, 0))));
    }
    // Within a bare cell, as in 3.5" disk, it is only a character.
    csv_set_opts(&parser_, 0);
    line.remove_prefix(csv_parse(&parser_, line.data(), 1, on_cell, on_row, this));
    csv_set_opts(&parser_, strict);
  }
}

void Rows::on_cell(void* cell, std::size_t size, void* self) noexcept {
  Rows& rows = *static_cast<Rows*>(self);
  if (rows.size_ > max_columns || (cell == nullptr && rows.dialect_.delimiter == ' ')) return;
  const std::uint32_t start = rows.bounds_[rows.size_];
  std::copy_n(static_cast<const char*>(cell), size, rows.text_.data() + start);
  rows.is_absent_[rows.size_] = cell == nullptr ? 1 : 0;
  rows.bounds_[++rows.size_] = start + static_cast<std::uint32_t>(size);
}

void Rows::on_row(int /*terminator*/, void* self) noexcept { static_cast<Rows*>(self)->is_complete_ = true; }

std::size_t Rows::extent() const {
  std::size_t extent = size_;
  while (extent > 1 && bounds_[extent - 1] == bounds_[extent]) --extent;
  return extent;
}

std::string Rows::excerpt() const {
  std::string start;
  for (std::size_t cell = 0; cell < size_ && start.size() <= excerpt_bytes; ++cell) {
    if (cell > 0) start += dialect_.delimiter;
    start += (*this)[cell].substr(0, excerpt_bytes + 1);
  }
  return csv::excerpt(start);
}

std::string excerpt(std::string_view text) {
  std::size_t size = std::min(text.size(), excerpt_bytes);
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  std::string shown(text.substr(0, size));
  for (std::size_t tab = 0; (tab = shown.find('\t', tab)) != shown.npos;) shown.replace(tab, 1, "\\t");
  return escape_unprintable(shown) + (size < text.size() ? "..." : "");
}

}  // namespace tstore::formats::csv
