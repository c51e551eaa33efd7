// Transactions, snapshots and tags.
#include <thread>

#include "tests/c/fixture.hpp"

namespace tstore::testing {
namespace {

int put(tstore_tensor* tensor, std::int64_t position, std::int64_t value) {
  return tstore_write(tensor, 1, &position, Numbers{1}.data(), nullptr, TSTORE_INT64, nullptr, &value);
}

std::int64_t get(tstore_tensor* tensor, std::int64_t position) {
  std::int64_t value = 0;
  OK(tstore_read(tensor, 1, &position, Numbers{1}.data(), nullptr, TSTORE_INT64, nullptr, &value));
  return value;
}

Texts tags_of(tstore_store* store) {
  char** names = nullptr;
  OK(tstore_tags(store, &names));
  return take_texts(names);
}

TEST_CASE_FIXTURE(CStore, "a transaction shows its changes and its tag together, or not at all") {
  create("x", {2});
  OK(tstore_tag(store, "old", 0));
  for (const bool commits : {false, true}) {
    tstore_store* transaction = nullptr;
    OK(tstore_transaction(store, "why", &transaction));
    tstore_tensor* x = open(transaction, "x");
    OK(put(x, 0, 5));
    OK(tstore_create(transaction, "y", TSTORE_INT8, 0, nullptr, 0, nullptr, nullptr));
    OK(tstore_tag(transaction, "new", 0));
    OK(tstore_untag(transaction, "old"));
    CHECK(get(x, 0) == 5);
    CHECK(keys(store) == Texts{"x"});
    if (commits) {
      std::uint64_t generation = 0;
      OK(tstore_commit(transaction, &generation));
      CHECK(generation == witness().tags().at("new"));
      CHECK(witness().log().back().message == "why");
      FAILS(tstore_commit(transaction, nullptr), TSTORE_INVALID_ARGUMENT, "committed");
    }
    OK(tstore_close(transaction));
    FAILS(put(x, 0, 6), TSTORE_INVALID_ARGUMENT, "closed");
    CHECK(stored("x") == Numbers{commits ? 5 : 0, 1});
    CHECK(keys(store).size() == (commits ? 2 : 1));
    CHECK(tags_of(store) == Texts{commits ? "new" : "old"});
  }
}

TEST_CASE_FIXTURE(CStore, "a transaction conflicts with a change to what it read, and not with growth") {
  const std::int64_t one = 1;
  const tstore_create_options options{.size = sizeof options, .chunks = &one};
  OK(tstore_create(store, "x", TSTORE_INT32, 1, Numbers{2}.data(), 0, &options, nullptr));
  for (const bool grows : {true, false}) {
    tstore_store* transaction = nullptr;
    OK(tstore_transaction(store, nullptr, &transaction));
    tstore_tensor* x = open(transaction, "x");
    OK(put(x, 1, get(x, 0) + 1));
    std::thread([&] { grows ? static_cast<void>(witness()["x"].append(9)) : witness()["x"].write({0}, 8); }).join();
    CHECK(tstore_commit(transaction, nullptr) == (grows ? TSTORE_OK : TSTORE_CONFLICT));
    OK(tstore_close(transaction));
  }
  CHECK(stored("x") == Numbers{8, 1, 9});
}

TEST_CASE_FIXTURE(CStore, "a snapshot keeps its generation, and cannot change") {
  tstore_tensor* x = create("x", {2});
  tstore_store* snapshot = nullptr;
  OK(tstore_snapshot(store, nullptr, &snapshot));
  std::uint64_t generation = 0;
  OK(tstore_generation(snapshot, &generation));
  OK(put(x, 1, 7));
  tstore_store* again = nullptr;
  OK(tstore_snapshot_at(store, generation, &again));
  CHECK(get(open(snapshot, "x"), 1) == 1);
  FAILS(put(open(snapshot, "x"), 1, 8), TSTORE_READ_ONLY, "'x'");
  FAILS(tstore_remove(snapshot, "x"), TSTORE_READ_ONLY, "snapshot");
  FAILS(tstore_tag(snapshot, "t", 0), TSTORE_READ_ONLY, "snapshot");
  OK(tstore_close(snapshot));
  FAILS(tstore_snapshot_at(store, 1, &snapshot), TSTORE_EXPIRED, "generation 1");
  OK(tstore_close(std::exchange(store, nullptr)));
  CHECK(get(open(again, "x"), 1) == 1);
  OK(tstore_close(again));
}

TEST_CASE_FIXTURE(CStore, "a call for the store itself refuses the other handles") {
  tstore_store* snapshot = nullptr;
  tstore_store* transaction = nullptr;
  tstore_store* result = nullptr;
  char** names = nullptr;
  OK(tstore_snapshot(store, nullptr, &snapshot));
  OK(tstore_transaction(store, nullptr, &transaction));
  FAILS(tstore_commit(store, nullptr), TSTORE_INVALID_ARGUMENT, "'transaction'");
  for (const auto& [handle, kind] :
       {std::pair(snapshot, "is a snapshot"), std::pair(transaction, "is a transaction")}) {
    FAILS(tstore_wait(handle, 0, 0, nullptr), TSTORE_INVALID_ARGUMENT, kind);
    FAILS(tstore_transaction(handle, nullptr, &result), TSTORE_INVALID_ARGUMENT, kind);
    FAILS(tstore_snapshot(handle, nullptr, &result), TSTORE_INVALID_ARGUMENT, kind);
    FAILS(tstore_snapshot_at(handle, 0, &result), TSTORE_INVALID_ARGUMENT, kind);
    FAILS(tstore_tags(handle, &names), TSTORE_INVALID_ARGUMENT, kind);
    FAILS(tstore_restore(handle, "t", 0), TSTORE_INVALID_ARGUMENT, kind);
    OK(tstore_close(handle));
  }
}

TEST_CASE_FIXTURE(CStore, "a tag is read, kept, moved, restored and removed") {
  tstore_tensor* x = create("x", {2});
  const auto tagged = [&] { return witness().snapshot("t")["x"].read({0}).item<int>(); };
  OK(tstore_tag(store, "t", 0));
  OK(put(x, 0, 7));
  tstore_store* snapshot = nullptr;
  OK(tstore_snapshot(store, "t", &snapshot));
  CHECK(get(open(snapshot, "x"), 0) == 0);
  OK(tstore_close(snapshot));
  FAILS(tstore_tag(store, "t", 0), TSTORE_EXISTS, "'t'");
  OK(tstore_tag(store, "t", TSTORE_EXIST_OK));
  CHECK(tagged() == 0);
  OK(tstore_tag(store, "t", TSTORE_OVERWRITE));
  CHECK(tagged() == 7);
  OK(put(x, 0, 8));
  OK(tstore_restore(store, "t", 0));
  CHECK(get(x, 0) == 7);
  OK(tstore_untag(store, "t"));
  CHECK(tags_of(store).empty());
  FAILS(tstore_untag(store, "t"), TSTORE_NOT_FOUND, "'t'");
  FAILS(tstore_snapshot(store, "t", &snapshot), TSTORE_NOT_FOUND, "'t'");
}

TEST_CASE_FIXTURE(CStore, "a tag keeps mapped tensors unless they are skipped") {
  tstore_tensor* x = create("x", {2}, TSTORE_MAPPED);
  OK(tstore_tag(store, "kept", 0));
  OK(tstore_tag(store, "skipped", TSTORE_SKIP_MAPPED));
  OK(put(x, 0, 7));
  FAILS(tstore_restore(store, "skipped", 0), TSTORE_UNSUPPORTED, "'x'");
  OK(tstore_restore(store, "kept", TSTORE_SKIP_MAPPED));
  CHECK(get(x, 0) == 7);
  OK(tstore_restore(store, "kept", 0));
  CHECK(get(x, 0) == 0);
}

}  // namespace
}  // namespace tstore::testing
