// Opening stores, and the names in them.
#include <climits>
#include <cstddef>

#include "tools/c/arguments.hpp"
#include "tools/c/boundary.hpp"
#include "tools/c/handles.hpp"
#include "tools/c/results.hpp"

using namespace tstore;
using namespace tstore::c;

namespace {

Mode mode_from(int flags) {
  if ((flags & TSTORE_CREATE_NEW) != 0) return Mode::create_new;
  if ((flags & TSTORE_CREATE) != 0) return Mode::create_if_missing;
  return (flags & TSTORE_WRITE) != 0 ? Mode::read_write : Mode::read;
}

OpenOptions open_options_from(int flags, const tstore_open_options* pointer) {
  constexpr int none = -1;  // Since zero asks for the default.
  check_flags(flags, TSTORE_WRITE | TSTORE_CREATE | TSTORE_CREATE_NEW | TSTORE_NO_SYNC);
  const auto given = options_from(pointer, offsetof(tstore_open_options, busy_timeout) + sizeof(double));
  check_not_negative(given.threads, "options->threads");
  if (given.cache_bytes != none) check_not_negative(given.cache_bytes, "options->cache_bytes");
  OpenOptions options{.mode = mode_from(flags),
                      .threads = static_cast<unsigned>(std::min<std::int64_t>(given.threads, INT_MAX))};
  if ((flags & TSTORE_NO_SYNC) != 0) options.sync = false;
  if (given.cache_bytes != 0)
    options.cache_bytes = static_cast<std::size_t>(std::max<std::int64_t>(given.cache_bytes, 0));
  if (given.busy_timeout == none) {
    options.busy_timeout = {};
  } else if (given.busy_timeout != 0) {
    options.busy_timeout =
        std::chrono::ceil<std::chrono::milliseconds>(duration_from(given.busy_timeout, "options->busy_timeout"));
  }
  return options;
}

}  // namespace

const char* tstore_version() { return TSTORE_VERSION; }

int tstore_open(const char* path, int flags, const tstore_open_options* options, tstore_store** store) {
  return guarded([&] {
    auto& result = cleared(store, "store");
    result = new tstore_store{Store::open(text_from(path, "path"), open_options_from(flags, options))};
  });
}

int tstore_close(tstore_store* store) {
  return guarded([&] {
    const std::unique_ptr<tstore_store> owned(store);
    if (owned) catalog_of(store).close();
  });
}

int tstore_generation(tstore_store* store, uint64_t* generation) {
  return guarded([&] { required(generation, "generation") = catalog_of(store).generation(); });
}

int tstore_wait(tstore_store* store, uint64_t after, double timeout, uint64_t* generation) {
  return guarded([&] {
    const auto limit = timeout < 0 ? std::nullopt : std::optional(duration_from(timeout, "timeout"));
    const auto newest = store_of(store).wait(after, limit);
    if (!newest) fail<TimedOut>("no generation after {} was committed within {} s", after, timeout);
    set_if_wanted(generation, *newest);
  });
}

int tstore_keys(tstore_store* store, const char* prefix, char*** names) {
  return guarded([&] {
    auto& result = cleared(names, "names");
    result = new_texts(catalog_of(store).keys(prefix == nullptr ? "" : prefix));
  });
}

int tstore_rename(tstore_store* store, const char* from, const char* to) {
  return guarded([&] { editor_of(store).rename(text_from(from, "from"), text_from(to, "to")); });
}

int tstore_remove(tstore_store* store, const char* name) {
  return guarded([&] { editor_of(store).remove(text_from(name, "name")); });
}
