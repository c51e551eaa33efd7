// The codecs by name.
#include <algorithm>
#include <atomic>
#include <charconv>

#include <tstore/codec.hpp>

#include "buffers/codecs/custom_codec.hpp"
#include "buffers/codecs/gzip_codec.hpp"
#include "buffers/codecs/lossy_codec.hpp"
#include "buffers/codecs/noop_codec.hpp"
#include "buffers/codecs/zstd_codec.hpp"
#include "buffers/codecs/zstd_frame.hpp"
#include "mmap/base/fork.hpp"

namespace tstore {
namespace {

using CodecPointer = std::shared_ptr<const Codec>;

constexpr std::size_t max_name_size = 64;

/// Entries are never changed or freed, so lookups take no lock, and a fork at any moment inherits a whole list.
struct Entry {
  std::string name;
  CodecPointer codec;
  const Entry* older;
};
constinit std::atomic<const Entry*> newest_entry{nullptr};

/// Only under hold_off_fork(), which also makes writers take turns.
void add_entry(const CodecPointer& codec) { newest_entry = new Entry{codec->name(), codec, newest_entry}; }

const Entry* entries() {
  static constinit std::atomic<bool> has_built_ins{false};
  if (has_built_ins) return newest_entry;
  const auto guard = hold_off_fork();
  if (!has_built_ins) {
    for (const auto& codec : {make_zstd_codec(std::nullopt), make_gzip_codec(), make_noop_codec()}) add_entry(codec);
    for (const auto& codec : make_lossy_codecs()) add_entry(codec);
    has_built_ins = true;
  }
  return newest_entry;
}

/// `name` is in lower case.
const Entry* find_entry(const Entry* entry, std::string_view name) {
  if (name == "none") name = "noop";
  if (name == "unit8") name = "uint8";  // ND4J's spelling.
  while (entry != nullptr && entry->name != name) entry = entry->older;
  return entry;
}

std::string ascii_lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  return lower;
}

int parse_zstd_level(std::string_view text) {
  int level = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), level);
  // Level 0 means "the default" to zstd and "do not compress" to gzip, so it is refused and not guessed at.
  if (error != std::errc() || end != text.data() + text.size() || level == 0 || level < min_zstd_level ||
      level > max_zstd_level) {
    fail<InvalidArgument>("'{}' is not a zstd level; use 1 to {}, -1 to {} for more speed, or plain 'zstd'", text,
                          max_zstd_level, min_zstd_level);
  }
  return level;
}

/// Null if the name is unknown.
CodecPointer look_up(std::string_view name) {
  constexpr std::string_view with_level = "zstd:";
  const std::string lower = ascii_lowercase(name);
  if (lower.starts_with(with_level)) return make_zstd_codec(parse_zstd_level(name.substr(with_level.size())));
  const Entry* entry = find_entry(entries(), lower);
  return entry != nullptr ? entry->codec : nullptr;
}

CodecInfo info_of(const Codec& codec) { return {codec.name(), codec.lossy(), codec.id() == CodecId::custom}; }

class MissingCodec final : public Codec {
 public:
  explicit MissingCodec(std::string_view name) : name_(name) {}

  [[nodiscard]] CodecId id() const override { return CodecId::custom; }
  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] bool available() const override { return false; }
  void check_type(DType) const override { refuse(); }
  [[nodiscard]] std::size_t max_payload(const ElementFormat&, std::size_t) const override { refuse(); }
  [[nodiscard]] std::unique_ptr<Encoder> encoder(const ElementFormat&) const override { refuse(); }
  void decode(const ElementFormat&, Bytes, MutableBytes) const override { refuse(); }

 private:
  [[noreturn]] void refuse() const {
    // No custom name has a colon, so later built-in codecs are stored under names that do.
    if (name_.find(':') != std::string::npos) fail<Unsupported>("it needs the codec '{}' of a newer tstore", name_);
    fail<Unsupported>("it needs the codec '{}', which this program has not registered; call register_codec first",
                      name_);
  }

  std::string name_;
};

}  // namespace

CodecPointer find_codec(std::string_view name) {
  if (CodecPointer codec = look_up(name)) return codec;
  std::string known;
  for (const CodecInfo& codec : list_codecs()) known += ", " + codec.name + (codec.lossy ? " (lossy)" : "");
  fail<InvalidArgument>("there is no codec named '{}'; use zstd:<level>{}", name, known);
}

CodecPointer find_stored_codec(std::string_view name) {
  if (CodecPointer codec = look_up(name)) return codec;
  return std::make_shared<MissingCodec>(name);
}

std::vector<CodecInfo> list_codecs() {
  std::vector<CodecInfo> codecs;
  for (const Entry* entry = entries(); entry != nullptr; entry = entry->older) codecs.push_back(info_of(*entry->codec));
  std::ranges::reverse(codecs);
  return codecs;
}

CodecInfo parse_codec(std::string_view name) { return info_of(*find_codec(name)); }

void register_codec(std::string_view name, std::shared_ptr<const CustomCodec> codec) {
  const std::string lower = ascii_lowercase(name);
  if (lower.empty() || lower.size() > max_name_size ||
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") != std::string::npos) {
    fail<InvalidArgument>("cannot register the codec '{}': a name has 1 to {} ASCII letters, digits, '_', '-' or '.'",
                          name, max_name_size);
  }
  if (!codec) fail<InvalidArgument>("cannot register the codec '{}': it is null", name);
  const CodecPointer checked = make_custom_codec(lower, std::move(codec));
  entries();  // The built-in codecs come first.
  const auto guard = hold_off_fork();
  if (find_entry(newest_entry, lower) != nullptr)
    fail<Exists>("cannot register the codec '{}': the name is taken; choose another", name);
  add_entry(checked);
}

}  // namespace tstore
