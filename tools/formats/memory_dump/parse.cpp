// Reading dumps.
#include <protozero/pbf_reader.hpp>

#include <tstore/memory_dump.hpp>

#include "mmap/base/text.hpp"
#include "tools/formats/base/format.hpp"
#include "tools/formats/memory_dump/schema.hpp"

namespace tstore {
namespace {

using formats::DamagedFile;
using Reader = protozero::pbf_reader;
using WireType = protozero::pbf_wire_type;

std::string_view rest_of(const Reader& reader) { return {reader.data().data(), reader.data().size()}; }

std::uint64_t take_varint(std::string_view& bytes) {
  const char* next = bytes.data();
  const std::uint64_t value = protozero::decode_varint(&next, next + bytes.size());
  bytes.remove_prefix(next - bytes.data());
  return value;
}

/// Takes a length and that many bytes.
std::string_view take_delimited(std::string_view& bytes) {
  const std::uint64_t size = take_varint(bytes);
  if (size > bytes.size()) fail<DamagedFile>("it is cut short: {} bytes are needed, {} are left", size, bytes.size());
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

/// One field of a message.
struct Field {
  protozero::pbf_tag_type number;
  WireType type;
  /// The value of a varint, or the bits of a float.
  std::uint64_t bits = 0;
  std::string_view bytes;
};

// protozero would cut a key or a length to 32 bits, and so accept nonsense.
Field take_field(std::string_view& bytes) {
  Reader reader(bytes.data(), bytes.size());
  if (take_varint(bytes) > UINT32_MAX) throw protozero::invalid_tag_exception();
  reader.next();
  Field field{reader.tag(), reader.wire_type()};
  switch (field.type) {
    case WireType::length_delimited: field.bytes = take_delimited(bytes); return field;
    case WireType::varint: field.bits = reader.get_uint64(); break;
    case WireType::fixed32: field.bits = reader.get_fixed32(); break;
    default: reader.skip();
  }
  bytes = rest_of(reader);
  return field;
}

/// Fields of another wire type than the schema's are unknown fields, by protobuf's rules.
class Decoder {
 public:
  template <class Message>
  void merge(std::string_view bytes, Message& message) {
    while (!bytes.empty()) {
      const Field field = take_field(bytes);
      formats::for_each_field(message, [&](protozero::pbf_tag_type number, auto& member) {
        if (number == field.number) read(field, member);
      });
    }
  }

  [[nodiscard]] bool saw_stats() const { return saw_stats_; }

 private:
  template <std::integral Integer>
  static void read(const Field& field, Integer& value) {
    if (field.type == WireType::varint) value = static_cast<Integer>(field.bits);
  }

  static void read(const Field& field, float& value) {
    if (field.type == WireType::fixed32) value = std::bit_cast<float>(static_cast<std::uint32_t>(field.bits));
  }

  static void read(const Field& field, std::string& text) {
    if (field.type != WireType::length_delimited) return;
    if (!is_utf8(field.bytes)) fail<DamagedFile>("the name {} is not UTF-8", quote(field.bytes));
    text = field.bytes;
  }

  void read(const Field& field, AllocatorStats& stats) {
    if (field.type != WireType::length_delimited) return;
    merge(field.bytes, stats);
    saw_stats_ = true;
  }

  template <class Message>
  void read(const Field& field, std::vector<Message>& messages) {
    if (field.type == WireType::length_delimited) merge(field.bytes, messages.emplace_back());
  }

  bool saw_stats_ = false;
};

template <class Message>
Message decode(std::string_view bytes) {
  Message message;
  Decoder decoder;
  decoder.merge(bytes, message);
  if (std::same_as<Message, MemoryDump> && !decoder.saw_stats()) {
    fail<DamagedFile>("it has no statistics, so it is cut short or is something else");
  }
  return message;
}

template <class Message>
std::vector<Message> decode_delimited(std::string_view bytes) {
  std::vector<Message> messages;
  while (!bytes.empty()) messages.push_back(decode<Message>(take_delimited(bytes)));
  return messages;
}

template <class Result>
Result explaining(std::string_view subject, Result (*parse)(std::string_view), std::string_view bytes) {
  try {
    return parse(bytes);
  } catch (const protozero::end_of_buffer_exception&) {
    fail<DamagedFile>("invalid {}: it is cut short inside a field", subject);
  } catch (const protozero::exception& error) {
    fail<DamagedFile>("invalid {}: it is not protobuf ({})", subject, error.what());
  } catch (DamagedFile& error) {
    error.add_context(fmt::format("invalid {}", subject));
    throw;
  }
}

}  // namespace

MemoryDump parse_memory_dump(std::string_view bytes) { return explaining("memory dump", decode<MemoryDump>, bytes); }

BinSummary parse_bin_summary(std::string_view bytes) { return explaining("bin summary", decode<BinSummary>, bytes); }

std::vector<MemoryDump> parse_delimited_memory_dumps(std::string_view bytes) {
  return explaining("memory dump", decode_delimited<MemoryDump>, bytes);
}

std::vector<BinSummary> parse_delimited_bin_summaries(std::string_view bytes) {
  return explaining("bin summary", decode_delimited<BinSummary>, bytes);
}

}  // namespace tstore
