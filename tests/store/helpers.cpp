#include "tests/store/helpers.hpp"

#include <cstdlib>
#include <future>

namespace tstore::testing {
namespace {

OpenOptions creating(OpenOptions options) {
  options.mode = Mode::create_new;
  return options;
}

}  // namespace

NewStore::NewStore(OpenOptions options) : store(Store::open(path, creating(std::move(options)))) {}

std::vector<Path> NewStore::files_in(const char* subfolder) const {
  std::vector<Path> files;
  for (const std::string& name : list_folder(path / subfolder)) files.push_back(path / subfolder / name);
  std::ranges::sort(files);
  return files;
}

std::uint64_t NewStore::data_bytes() const {
  std::uint64_t bytes = 0;
  for (const char* subfolder : {"data", "mapped"}) {
    for (const Path& file : files_in(subfolder)) bytes += status_of(file).value_or(FileStatus{}).disk_bytes;
  }
  return bytes;
}

Transaction foreign_transaction(const Store& store) {
  return std::async(std::launch::async, [&] { return store.transaction(); }).get();
}

Ints arange(std::size_t count) {
  Ints ints(count);
  std::iota(ints.begin(), ints.end(), 0);
  return ints;
}

Ints random_ints(std::size_t count, std::uint32_t seed) {
  Ints ints(count);
  std::uint64_t state = seed;
  for (std::int32_t& value : ints) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    value = static_cast<std::int32_t>(state >> 32);
  }
  return ints;
}

Ints values(const Tensor& tensor, const Selection& selection) {
  return tensor.read(selection).to_vector<std::int32_t>();
}

std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

bool mentions(const std::string& text, std::string_view part) {
  const bool found = text.find(part) != std::string::npos;
  if (!found) MESSAGE("'", std::string(part), "' is not in: ", text);
  return found;
}

std::string read_file(const Path& path) {
  const File file(path, File::Access::read);
  std::string contents(file.status().size, '\0');
  file.read(0, std::as_writable_bytes(std::span(contents)));
  return contents;
}

void write_file(const Path& path, std::string_view contents) {
  remove_file(path);
  File(path, File::Access::create_new).write(0, bytes_of(contents));
}

void flip_byte(const Path& path, std::uint64_t offset) {
  std::filesystem::permissions(path, std::filesystem::perms::owner_write, std::filesystem::perm_options::add);
  const File file(path, File::Access::write);
  std::array<std::byte, 1> byte{};
  file.read(offset, byte);
  byte[0] ^= std::byte{0x10};
  file.write(offset, byte);
}

int rounds(int quick, int thorough) { return std::getenv("TSTORE_LONG_TESTS") != nullptr ? thorough : quick; }

}  // namespace tstore::testing
