#include "store/maintenance/verify.hpp"

#include "mmap/base/parallel.hpp"
#include "store/chunked/stored_chunks.hpp"
#include "store/mapped/mapped_file.hpp"

namespace tstore {
namespace {

constexpr std::size_t window_bytes = 32 << 20;

/// Checks one generation, but for what it shares with a later one that has been checked.
class Verifier {
 public:
  Verifier(State& state, State* later, std::optional<std::string> tag, std::vector<Damage>& damage)
      : state_(state), later_(later), tag_(std::move(tag)), damage_(damage) {}

  void run() {
    report_if_corrupt("", {}, [&] { static_cast<void>(state_.attrs(store_id)); });
    std::vector<std::string> names;
    report_if_corrupt("", {}, [&] { names = state_.keys({}); });
    for (const std::string& name : names) {
      state_.context.check_interrupt();
      DescriptorPointer tensor;
      report_if_corrupt(name, {}, [&] { tensor = state_.find(name); });
      if (tensor)
        report_if_corrupt(name, {Shape::filled(tensor->shape.size(), 0), tensor->shape}, [&] { check(*tensor); });
    }
  }

 private:
  void report_if_corrupt(const std::string& name, const Box& region, FunctionRef<void()> check) {
    try {
      check();
    } catch (const Corrupt& error) {
      damage_.push_back({name, region, error.what(), tag_});
    } catch (const NotFound&) {  // NOLINT(bugprone-empty-catch): a mapped tensor was deleted meanwhile.
    }
  }

  void check(const Descriptor& tensor) {
    DescriptorPointer checked = later_ != nullptr ? later_->descriptor(tensor.id) : nullptr;
    if (checked && !checked->persistent) checked = nullptr;
    if (checked && checked->generation == tensor.generation) return;
    if (!tensor.mapped()) {
      check_chunks(tensor, checked.get());
    } else if (!checked && (!tag_ || tensor.constant)) {
      check_mapped(tensor);
    }
    static_cast<void>(state_.attrs(tensor.id));
  }

  void check_mapped(const Descriptor& tensor) const {
    const MappedFile file(state_.context, tensor);
    static_cast<void>(file.elements(Mapping::Access::read));
    if (tensor.constant && file.content_checksum() != tensor.content_checksum)
      fail<Corrupt>("its file '{}' fails its checksum", file.path().native());
  }

  void check_chunks(const Descriptor& tensor, const Descriptor* checked) {
    const ChunkFormat format(tensor);
    const std::size_t window = std::max<std::size_t>(window_bytes / format.chunk_bytes, state_.context.threads);
    std::uint64_t stored_bytes = 0;
    state_.for_each_written(tensor, 0, [&](std::span<const std::string> keys) {
      const auto ours = state_.locate(tensor, keys);
      const auto theirs =
          checked != nullptr ? later_->locate(*checked, keys) : std::vector<index::Address>(keys.size());
      std::vector<std::string> unchecked;
      for (std::size_t i = 0; i < keys.size(); ++i) {
        stored_bytes += ours[i].size;
        if (ours[i] != theirs[i]) unchecked.push_back(keys[i]);
        if (unchecked.size() == window || i + 1 == keys.size()) check_window(format, std::exchange(unchecked, {}));
      }
    });
    if (stored_bytes != tensor.stored_bytes) {
      fail<Corrupt>("the index lists {} of its {} stored bytes; restore the store from a backup", stored_bytes,
                    tensor.stored_bytes);
    }
  }

  void check_window(const ChunkFormat& format, const std::vector<std::string>& keys) {
    state_.context.check_interrupt();
    const StoredChunks chunks(state_, format, keys);
    std::vector<std::string> causes(keys.size());
    parallel_for(keys.size(), state_.context.threads, [&](std::size_t i) {
      try {
        chunks.decode(i, {make_scratch(format.chunk_bytes).get(), format.chunk_bytes});
      } catch (const Corrupt& error) {
        causes[i] = error.what();
      } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): its checksum is right, but we lack its codec.
      }
    });
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (!causes[i].empty())
        damage_.push_back({format.tensor.name, format.region(format.coordinates(keys[i])), causes[i], tag_});
    }
  }

  State& state_;
  State* later_;
  const std::optional<std::string> tag_;
  std::vector<Damage>& damage_;
};

/// Reading an entry checks it. Returns where to go on, or nothing at the end.
std::optional<std::string> read_some_entries(Engine& engine, index::Table table, std::string_view from) {
  const IndexRead read(engine);
  index::Cursor cursor(read.transaction, table);
  auto entry = cursor.seek(from);
  for (std::size_t i = 0; entry && i < index::versions_per_read; ++i) entry = cursor.next();
  return entry ? std::optional<std::string>(entry->key) : std::nullopt;
}

void check_index(Context& context, std::vector<Damage>& damage) {
  for (std::size_t table = 0; table < index::table_count; ++table) {
    try {
      for (std::optional<std::string> next = ""; next; context.check_interrupt())
        next = read_some_entries(context.engine(), static_cast<index::Table>(table), *next);
    } catch (const Corrupt& error) {
      damage.push_back({.cause = error.what()});
    }
  }
}

}  // namespace

std::vector<Damage> verify(Context& context) {
  Engine& engine = context.engine();
  engine.maps.distrust();
  std::vector<Damage> damage;
  check_index(context, damage);
  Pin later = Pin::newest(engine);
  State newest(context, later.generation, State::Kind::live);
  Verifier(newest, nullptr, std::nullopt, damage).run();

  const auto tags = tags_by_generation(IndexRead(engine).transaction);
  for (auto tag = tags.rbegin(); tag != tags.rend(); ++tag) {
    Pin pin;
    try {
      pin = Pin::tagged(engine, tag->second);
    } catch (const NotFound&) {
      continue;
    }
    State tagged(context, pin.generation, State::Kind::tag);
    State checked(context, later.generation, State::Kind::tag);
    Verifier(tagged, &checked, tag->second, damage).run();
    later = std::move(pin);
  }
  return damage;
}

}  // namespace tstore
