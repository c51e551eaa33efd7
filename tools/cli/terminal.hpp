// Text for people: messages, sizes and tables. Messages and tables spell out what is unprintable.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tstore::cli {

/// One line on standard error, after the program's name.
void print_message(std::string_view message);
/// A message that only a person at a terminal needs.
void print_hint(std::string_view message);
/// Such as "1 tensor" or "3 tensors".
[[nodiscard]] std::string format_count(std::uint64_t count, std::string_view noun);
[[nodiscard]] std::string repeat(std::string_view text, std::size_t times);

using Table = std::vector<std::vector<std::string>>;
/// `alignments` has '<' or '>' for each column.
void print_table(const Table& rows, std::string_view alignments);

struct TerminalSize {
  int columns;
  int rows;
};
/// For what is not a terminal, a size that suits a page of text.
[[nodiscard]] TerminalSize terminal_size(int descriptor);
/// Whether it is a terminal that understands escape sequences.
[[nodiscard]] bool takes_escapes(int descriptor);

}  // namespace tstore::cli
