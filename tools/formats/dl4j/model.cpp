// The zip archive that DL4J's ModelSerializer writes: ND4J arrays beside a configuration and Java objects.
#include "mmap/base/text.hpp"
#include "tools/formats/archive/zip.hpp"
#include "tools/formats/nd4j/array_reader.hpp"

namespace tstore::formats {
namespace {

constexpr std::string_view array_extension = ".bin";

bool is_named(const ZipArchive::Entry& entry, std::string_view name) { return Path(entry.name).filename() == name; }

bool has_entries(const ZipArchive& archive) {
  return std::ranges::any_of(archive.entries(), [](const auto& entry) { return is_named(entry, "coefficients.bin"); });
}

class ModelReader final : public Reader {
 public:
  explicit ModelReader(const Path& path) : archive_(path) {
    for (const ZipArchive::Entry& entry : archive_.entries()) {
      in_entry(entry, [&] { contents_.members.push_back(describe(entry)); });
    }
  }

  [[nodiscard]] const Contents& contents() const override { return contents_; }

  View read(std::size_t member, const Box& box) override {
    const ZipArchive::Entry& entry = archive_.entries()[member];
    std::optional<View> elements;
    in_entry(entry, [&] {
      if (!array_ || open_member_ != member) array_.emplace(input(entry));
      open_member_ = member;
      if (array_->member().shape != contents_.members[member].shape) {
        fail_as_changed();
      }
      elements = array_->read(box);
    });
    return *elements;
  }

 private:
  static void in_entry(const ZipArchive::Entry& entry, FunctionRef<void()> step) {
    with_context(fmt::format("in {}", quote(entry.name)), step);
  }

  [[nodiscard]] nd4j::ArrayReader::Input input(const ZipArchive::Entry& entry) const {
    return {[this, &entry] { return archive_.open(entry); }, entry.size};
  }

  /// The two entries that every release writes as arrays are never skipped for being damaged.
  [[nodiscard]] bool is_array(const ZipArchive::Entry& entry) const {
    if (is_named(entry, "coefficients.bin") || is_named(entry, "updaterState.bin")) return true;
    std::array<std::byte, magic_bytes> start{};
    const std::size_t size = archive_.open(entry)->read_up_to(start);
    return nd4j::header_version(text_of(std::span(start).first(size))).has_value();
  }

  [[nodiscard]] Member describe(const ZipArchive::Entry& entry) const {
    if (entry.size == 0) return {.name = entry.name, .skip_reason = "it is empty", .is_data = false};
    if (!is_array(entry)) return {.name = entry.name, .skip_reason = "it is not an ND4J array", .is_data = false};
    Member member = nd4j::ArrayReader(input(entry)).member();
    member.name = entry.name;
    if (member.name.ends_with(array_extension)) member.name.resize(member.name.size() - array_extension.size());
    return member;
  }

  ZipArchive archive_;
  /// One member for each entry.
  Contents contents_;
  std::optional<nd4j::ArrayReader> array_;
  std::size_t open_member_ = 0;
};

std::unique_ptr<Reader> open(const Path& path, const ImportOptions& /*options*/) {
  return std::make_unique<ModelReader>(path);
}

}  // namespace

const Format& dl4j_model_format() {
  static const Format format{.name = "dl4j-model", .extensions = {".zip"}, .has_entries = has_entries, .open = open};
  return format;
}

}  // namespace tstore::formats
