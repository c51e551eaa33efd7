// Readers take no lock, so they must stay right while a writer reuses the pages under them.
#include <doctest/doctest.h>

#include <map>
#include <random>
#include <thread>

#include "index/key.hpp"
#include "index/transaction.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::index {
namespace {

struct NewIndex {
  static Path created(const Path& folder) {
    Database::create(folder);
    return folder;
  }
  void commit(FunctionRef<void(Transaction&)> change) {
    Transaction transaction(database, Transaction::Kind::write);
    change(transaction);
    transaction.commit();
  }

  testing::ScratchFolder folder;
  Database database{created(folder.path()), {}};
};

/// Some are larger than a page.
std::string value_for(std::uint64_t number) {
  std::string value(number % 50 == 0 ? 9000 : number % 200, static_cast<char>(number));
  return value;
}

TEST_CASE("the pages give what a map gives, whatever was put and erased") {
  NewIndex index;
  std::map<std::string, std::string> model;
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 30; ++round) {
    index.commit([&](Transaction& transaction) {
      for (int i = 0; i < 600; ++i) {
        const std::string key = number_key(random() % 4000);
        if (random() % 30 < static_cast<unsigned>(round)) {
          CHECK(transaction.erase(Table::log, key) == (model.erase(key) == 1));
        } else {
          transaction.put(Table::log, key, model[key] = value_for(random()));
        }
      }
    });
    const Transaction read(index.database, Transaction::Kind::read);
    std::map<std::string, std::string> found;
    read.scan(Table::log, {}, [&](const Entry& entry) { return found.emplace(entry.key, entry.value).second; });
    REQUIRE(found == model);
    CHECK(read.count(Table::log) == model.size());
    CHECK_NOTHROW(read.check_count(Table::log));
    for (std::uint64_t number = 0; number < 4100; number += 37) {
      const auto wanted = model.lower_bound(number_key(number));
      Cursor cursor(read, Table::log);
      const auto entry = cursor.seek(number_key(number));
      REQUIRE(entry.has_value() == (wanted != model.end()));
      if (!entry) continue;
      CHECK(entry->key == wanted->first);
      const auto before = cursor.previous();
      REQUIRE(before.has_value() == (wanted != model.begin()));
      if (before) CHECK(before->key == std::prev(wanted)->first);
    }
  }
}

/// Even keys never change, and odd ones come and go.
void churn(Transaction& transaction, std::uint64_t round) {
  for (std::uint64_t number = 1 + 2 * (round % 7); number < 2000; number += 14) {
    if (!transaction.erase(Table::log, number_key(number)))
      transaction.put(Table::log, number_key(number), value_for(number));
  }
}

void put_even_keys(Transaction& transaction) {
  for (std::uint64_t number = 0; number < 2000; number += 2)
    transaction.put(Table::log, number_key(number), value_for(number));
}

/// Whether a scan gives each even key once, in order, and only right values.
bool scans_right(const Transaction& read, FunctionRef<void(std::uint64_t)> between) {
  std::uint64_t next_even = 0;
  bool right = true;
  read.scan(Table::log, {}, [&](const Entry& entry) {
    const std::uint64_t number = leading_number(entry.key);
    between(number);
    right &= entry.value == value_for(number) && number + number % 2 == next_even;
    if (number % 2 == 0) next_even += 2;
    return true;
  });
  return right && next_even == 2000;
}

TEST_CASE("a reader that is overtaken again and again misses nothing, and does not make the index grow") {
  NewIndex index;
  index.commit([](Transaction& transaction) { put_even_keys(transaction); });
  std::uint64_t round = 0;
  const auto commit_three = [&](std::uint64_t number) {
    for (int i = 0; i < 3 && number % 10 == 0; ++i)
      index.commit([&](Transaction& transaction) { churn(transaction, ++round); });
  };
  const auto size = [&] { return Database::examine(index.folder.path()).size; };
  for (int i = 0; i < 20; ++i) commit_three(0);
  const std::uint64_t settled = size();
  CHECK(scans_right(Transaction(index.database, Transaction::Kind::read), commit_three));
  CHECK(round == 660);
  CHECK(size() < 2 * settled);
}

TEST_CASE("readers stay right beside a writer that commits as fast as it can") {
  NewIndex index;
  index.commit([](Transaction& transaction) { put_even_keys(transaction); });
  std::atomic<bool> done = false;
  const std::jthread writer([&] {
    for (std::uint64_t round = 0; round < 3000; ++round)
      index.commit([&](Transaction& transaction) { churn(transaction, round); });
    done = true;
  });
  while (!done) REQUIRE(scans_right(Transaction(index.database, Transaction::Kind::read), [](std::uint64_t) {}));
}

}  // namespace
}  // namespace tstore::index
