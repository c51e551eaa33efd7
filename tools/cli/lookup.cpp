#include "tools/cli/lookup.hpp"

#include <fmt/format.h>

#include <charconv>

#include <tstore/connect.hpp>

#include "mmap/base/fail.hpp"
#include "mmap/file.hpp"
#include "tools/cli/locations.hpp"
#include "tools/formats/parse/suggest.hpp"

namespace tstore::cli {
namespace {

std::vector<std::string> folders_beside(const Path& path) {
  std::vector<std::string> folders;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path.parent_path() / ".", ignored)) {
    if (entry.is_directory(ignored)) folders.push_back(entry.path().filename());
  }
  std::erase(folders, path.filename());
  std::ranges::sort(folders);
  return folders;
}

std::string suggest_tensor(const Catalog& catalog, const std::string& name) {
  const std::size_t bracket = name.find('[');
  const std::string stem = name.substr(0, bracket);
  const std::vector<std::string> names = catalog.keys();
  if (!name.ends_with(']') || std::ranges::count(names, stem) == 0)
    return suggest(name, names, "'tstore ls' lists them");
  return fmt::format("did you mean '{}' --slice '{}'?", stem, name.substr(bracket + 1, name.size() - bracket - 2));
}

Store open_remote(const Path& url, const OpenOptions& options) try {
  return Store::open(connect(url.native()), options);
} catch (const Corrupt& error) {
  fail<Corrupt>("{}; {}", error.what(), remedy_for_damaged_remote);
}

}  // namespace

OpenOptions open_options(const Arguments& arguments, Mode mode, std::function<void()> heartbeat) {
  if (mode != Mode::read) check_local(arguments.store, LocalUse::store_to_change);
  if (std::error_code ignored; std::filesystem::is_regular_file(arguments.store, ignored)) {
    fail<InvalidArgument>("'{}' is a file, but a store is a folder; 'tstore import STORE FILE' brings a file in",
                          arguments.store.native());
  }
  return {.mode = mode,
          .sync = arguments.sync,
          .check_interrupt = std::move(heartbeat),
          .salvage = arguments.salvage,
          .message = arguments.message};
}

Store open_store(const Arguments& arguments, Mode mode, std::function<void()> heartbeat) {
  const OpenOptions options = open_options(arguments, mode, std::move(heartbeat));
  if (names_url(arguments.store)) return open_remote(arguments.store, options);
  try {
    return Store::open(arguments.store, options);
  } catch (const NotFound& error) {
    const Path path = arguments.store.has_filename() ? arguments.store : arguments.store.parent_path();
    fail<NotFound>("{}; {}", error.what(),
                   suggest(path.filename().native(), folders_beside(path), "'tstore import' makes one"));
  } catch (const InvalidArgument& error) {
    // This remedy is for making a store, not for finding one.
    const std::string_view message = error.what();
    throw InvalidArgument(std::string(message.substr(0, message.rfind("; choose a new path"))));
  }
}

void check_tag(const Store& store, const std::string& tag) {
  std::vector<std::string> tags;
  for (const auto& [name, generation] : store.tags()) tags.push_back(name);
  if (std::ranges::count(tags, tag) != 0) return;
  fail<NotFound>("there is no tag '{}'; {}", tag,
                 suggest(tag, tags, tags.empty() ? "the store has none" : "'tstore tag' lists them"));
}

Version version_called(const Store& store, const std::string& word) {
  Generation generation = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), generation);
  if (error == std::errc() && end == word.data() + word.size() && !store.tags().contains(word)) return generation;
  check_tag(store, word);
  return word;
}

void check_tensor(const Arguments& arguments, const Catalog& catalog, const std::string& name) {
  if (catalog.contains(name)) return;
  fail<NotFound>("there is no tensor '{}' in '{}'{}; {}", name, arguments.store.native(),
                 arguments.tag ? fmt::format(" at '{}'", *arguments.tag) : "", suggest_tensor(catalog, name));
}

Snapshot snapshot_at(const Arguments& arguments, const Store& store) {
  if (!arguments.tag) return store.snapshot();
  return std::visit([&](const auto& version) { return store.snapshot(version); },
                    version_called(store, *arguments.tag));
}

}  // namespace tstore::cli
