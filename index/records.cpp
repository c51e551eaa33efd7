#include "index/records.hpp"

#include "mmap/base/wire.hpp"

namespace tstore::index {
namespace {

// Each record's layout is written once, as calls to `io`, which is an Output or an Input.

class Output {
 public:
  template <class... Fields>
  void block(const Fields&... fields) {
    wire.field(static_cast<std::uint16_t>((sizeof(Fields) + ... + 0))).field(version);
    (put(fields), ...);
  }
  /// The entries' block length, their count, and each entry.
  template <class Entries, class Layout>
  void group(const Entries& entries, std::uint16_t block_length, const Layout& layout) {
    wire.field(block_length).field(static_cast<std::uint32_t>(entries.size()));
    for (const auto& entry : entries) layout(entry);
  }
  template <class... Fields>
  void entry_block(const Fields&... fields) {
    (put(fields), ...);
  }
  void data(const std::string& text) { wire.data(text); }

  WireWriter wire;
  std::uint16_t version = 0;

 private:
  void put(WireField auto field) { wire.field(field); }
  void put(Bytes bytes) { wire.raw(bytes); }
};

class Input {
 public:
  explicit Input(Bytes bytes) : wire_(bytes, "a record in the index") {}

  template <class... Fields>
  void block(Fields&... fields) {
    block_length_ = wire_.field<std::uint16_t>();
    if (const auto found = wire_.field<std::uint16_t>(); found != version)
      fail<Unsupported>("a record in the index has version {}, which needs a newer tstore", found);
    entry_block(fields...);
  }
  template <class Entry, class Layout>
  void group(std::vector<Entry>& entries, std::uint16_t, const Layout& layout) {
    for (auto count = begin_group(); count > 0; --count) layout(entries.emplace_back());
  }
  template <class Layout>
  void group(std::map<std::string, std::string>& entries, std::uint16_t, const Layout& layout) {
    for (auto count = begin_group(); count > 0; --count) {
      std::pair<std::string, std::string> entry;
      layout(entry);
      entries.insert(entries.end(), std::move(entry));
    }
  }
  template <class... Fields>
  void entry_block(Fields&... fields) {
    [[maybe_unused]] WireReader block = wire_.block(block_length_);
    (get(block, fields), ...);
  }
  void data(std::string& text) { text = wire_.data(); }
  [[nodiscard]] bool has_version_0() const { return WireReader(wire_).field<std::uint32_t>() >> 16 == 0; }

  /// The one that the layout expects.
  std::uint16_t version = 0;

 private:
  std::uint32_t begin_group() {
    block_length_ = wire_.field<std::uint16_t>();
    return wire_.field<std::uint32_t>();
  }
  template <WireField T>
  static void get(WireReader& block, T& field) {
    field = block.field<T>();
  }
  static void get(WireReader& block, bool& flag) { flag = block.field<std::uint8_t>() != 0; }
  static void get(WireReader& block, MutableBytes bytes) {
    std::memcpy(bytes.data(), block.take(bytes.size()).data(), bytes.size());
  }

  WireReader wire_;
  std::uint16_t block_length_ = 0;
};

template <class T, class Record>
concept Is = std::is_same_v<std::remove_const_t<T>, Record>;

void text_pairs(auto& io, auto& pairs) {
  io.group(pairs, 0, [&](auto& pair) {
    io.entry_block();
    io.data(pair.first);
    io.data(pair.second);
  });
}

void layout(auto& io, Is<Header> auto& header) {
  io.version = 1;
  if constexpr (std::is_same_v<decltype(io), Input&>) {
    header.is_format_1 = io.has_version_0();
    if (header.is_format_1) io.version = 0;
  }
  io.block(header.generation, header.floor, header.next_id, header.segment_bytes, header.live_bytes, header.removals,
           header.unsynced_boot);
}

void layout(auto& io, Is<Name> auto& name) { io.block(name.tensor, name.persistent); }

void layout(auto& io, Is<Tensor> auto& tensor) {
  const auto block = [&](auto&... later_fields) {
    io.block(tensor.dtype, tensor.storage, tensor.persistent, tensor.constant, tensor.has_dims, tensor.fill_value,
             tensor.reset, tensor.stored_bytes, tensor.content_checksum, later_fields...);
  };
  io.version = 1;
  if constexpr (std::is_same_v<decltype(io), Input&>) io.version = io.has_version_0() ? 0 : 1;
  io.version == 0 ? block() : block(tensor.tail_rows, tensor.tail_appends, tensor.values, tensor.cell_type);
  io.group(tensor.axes, 2 * sizeof(std::int64_t), [&](auto& axis) {
    io.entry_block(axis.extent, axis.chunk);
    io.data(axis.name);
  });
  io.data(tensor.name);
  io.data(tensor.codec);
}

void layout(auto& io, Is<Attrs> auto& attrs) {
  if constexpr (std::is_same_v<decltype(io), Input&>) {
    if (io.has_version_0()) {
      io.block();
      text_pairs(io, attrs.bundle);
      attrs.count = attrs.bundle.size();
      for (const auto& [key, value] : attrs.bundle) attrs.bytes += key.size() + value.size();
      return;
    }
  }
  io.version = 1;
  io.block(attrs.count, attrs.bytes);
}

void layout(auto& io, Is<Attribute> auto& attribute) {
  io.block();
  io.data(attribute.key);
  io.data(attribute.value);
}

void layout(auto& io, Is<Copy> auto& copy) { io.block(copy.file, copy.content_checksum); }

void layout(auto& io, Is<JournalPosition> auto& at) {
  io.block(at.store, at.sequence, at.log, at.end, at.next, at.link, at.boot, at.is_broken);
}

void layout(auto& io, Is<Address> auto& address) { io.block(address.segment, address.offset, address.size); }

void layout(auto& io, Is<Segment> auto& segment) { io.block(segment.end, segment.live); }

void layout(auto& io, Is<Dropped> auto& dropped) {
  io.block(dropped.death);
  io.data(dropped.resume_key);
}

void layout(auto& io, Is<Tag> auto& tag) { io.block(tag.generation); }

void layout(auto& io, Is<Commit> auto& commit) {
  io.version = 1;
  if constexpr (std::is_same_v<decltype(io), Input&>) io.version = io.has_version_0() ? 0 : 1;
  io.block(commit.unix_nanoseconds, commit.process, commit.omitted_changes);
  io.group(commit.changes, 0, [&](auto& change) {
    io.entry_block();
    io.data(change.action);
    io.data(change.name);
    if (io.version > 0) io.data(change.region);
  });
  if (io.version > 0) io.data(commit.message);
}

}  // namespace

template <class Record>
std::string encode(const Record& record) {
  Output output;
  layout(output, record);
  return output.wire.finish();
}

template <class Record>
Record decode(std::string_view bytes) {
  Input input(bytes_of(bytes));
  Record record;
  layout(input, record);
  return record;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define TSTORE_RECORD(Record)                 \
  template std::string encode(const Record&); \
  template Record decode(std::string_view)
// NOLINTEND(bugprone-macro-parentheses)
TSTORE_RECORD(Header);
TSTORE_RECORD(Name);
TSTORE_RECORD(Tensor);
TSTORE_RECORD(Attrs);
TSTORE_RECORD(Attribute);
TSTORE_RECORD(Copy);
TSTORE_RECORD(JournalPosition);
TSTORE_RECORD(Address);
TSTORE_RECORD(Segment);
TSTORE_RECORD(Dropped);
TSTORE_RECORD(Tag);
TSTORE_RECORD(Commit);

}  // namespace tstore::index
