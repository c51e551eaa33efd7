// What a parser of allocator dumps accepts must survive being written and parsed again.
#include <cstdlib>
#include <tstore/memory_dump.hpp>

namespace {

template <class Parse, class Write>
void check(std::string_view bytes, Parse parse, Write write) {
  std::string written;
  try {
    written = write(parse(bytes));
  } catch (const tstore::Corrupt&) {
    return;
  }
  if (write(parse(written)) != written) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto one = [](const auto& message) { return tstore::to_protobuf(message); };
  const auto many = [](const auto& messages) { return tstore::to_delimited_protobuf(messages); };
  check(bytes, tstore::parse_memory_dump, one);
  check(bytes, tstore::parse_bin_summary, one);
  check(bytes, tstore::parse_delimited_memory_dumps, many);
  check(bytes, tstore::parse_delimited_bin_summaries, many);
  return 0;
}
