// Keys, records and versioned tables.
#include <doctest/doctest.h>

#include "index/versions.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::index {
namespace {

using namespace std::string_literals;

TEST_CASE("keys sort as their numbers do, and give them back") {
  const std::vector<std::uint64_t> numbers{0, 1, 127, 128, 255, 256, 65535, 65536, 1ULL << 32, never - 1, never};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    CHECK(leading_number(number_key(numbers[i]) + "rest") == numbers[i]);
    if (i > 0) CHECK(number_key(numbers[i - 1]) + "\xff" < number_key(numbers[i]));
  }
  CHECK(chunk_key(258, std::array<std::int64_t, 2>{0, 5}) == "\2\1\2\0\1\5"s);
  CHECK_THROWS_AS(static_cast<void>(leading_number("\3ab")), Corrupt);
}

TEST_CASE("a record has its documented bytes, and fields that a later version adds are skipped") {
  CHECK(encode(Address{1, 2, 3}) == "\x14\0\0\0\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\3\0\0\0"s);
  const auto later = decode<Dropped>("\x0a\0\0\0\7\0\0\0\0\0\0\0??\2\0\0\0abmore"s);
  CHECK(later.death == 7);
  CHECK(later.resume_key == "ab");
  CHECK_THROWS_AS(static_cast<void>(decode<Tag>("\x08\0\1\0\7\0\0\0\0\0\0\0"s)), Unsupported);
}

TEST_CASE("a descriptor that is cut anywhere is Corrupt") {
  const std::string bytes =
      encode(Tensor{.dtype = 4, .storage = 1, .axes = {{10, 4, "x"}}, .name = "a", .codec = "zstd"});
  CHECK(decode<Tensor>(bytes).axes.at(0).chunk == 4);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    CHECK_THROWS_AS(static_cast<void>(decode<Tensor>(bytes.substr(0, i))), Corrupt);
  }
}

TEST_CASE("a version is visible from its birth until its death, and is then queued by death") {
  const testing::ScratchFolder folder;
  Database::create(folder.path());
  Database database(folder.path(), {});
  Transaction transaction(database, Transaction::Kind::write);
  publish(transaction, Table::names, name_key("ab"), 1, "neighbour");
  publish(transaction, Table::names, name_key("a"), 2, "never seen");
  publish(transaction, Table::names, name_key("a"), 2, "first");
  CHECK(publish(transaction, Table::names, name_key("a"), 4, "second") == "first");
  CHECK(retire(transaction, Table::names, name_key("a"), 5) == "second");

  const std::array<std::string_view, 6> expected{"", "", "first", "first", "second", ""};
  for (std::size_t generation = 0; generation < expected.size(); ++generation) {
    const auto version = find_version(transaction, Table::names, name_key("a"), generation);
    CHECK((version ? version->record : "") == expected[generation]);
  }
  CHECK(QueuedVersion::parse(*transaction.first_key(Table::retired)).generation == 4);
}

TEST_CASE("a healthy index opens even when it is shorter than its last page") {
  const testing::ScratchFolder folder;
  Database::create(folder.path());
  for (std::uint64_t round = 0; round < 300; ++round) {
    std::optional<Database> database;
    REQUIRE_NOTHROW(database.emplace(folder.path(), Database::Settings{}));
    // Pages that one transaction takes and frees again are counted but never written.
    Transaction transaction(*database, Transaction::Kind::write);
    for (std::uint64_t i = 0; i < 3 * round; ++i) transaction.put(Table::log, number_key(i), std::string(200, 'x'));
    for (std::uint64_t i = round % 7; i < 3 * round; ++i) transaction.erase(Table::log, number_key(i));
    transaction.commit();
  }
}

}  // namespace
}  // namespace tstore::index
