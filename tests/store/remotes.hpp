// A store with a remote in a folder, whose requests a test can watch and disturb.
#pragma once

#include <mutex>

#include "tests/store/model.hpp"

namespace tstore::testing {

class WatchedObjects final : public ObjectStore {
 public:
  explicit WatchedObjects(const Path& folder) : inner_(folder_of_objects(folder)) {}

  [[nodiscard]] std::string location() const override { return inner_->location(); }
  [[nodiscard]] unsigned concurrency() const override { return 1; }
  std::optional<Object> get(const std::string& name, std::size_t max_bytes, std::stop_token stop) override {
    return next("get", name).get(name, max_bytes, stop);
  }
  void read(const std::string& name, std::uint64_t offset, MutableBytes into, std::stop_token stop) override {
    next("read", name).read(name, offset, into, stop);
  }
  void put(const std::string& name, Bytes bytes, std::stop_token stop) override {
    next("put", name).put(name, bytes, stop);
  }
  bool put_if(const std::string& name, Bytes bytes, const std::optional<std::string>& version,
              std::stop_token stop) override {
    const bool holds = next("put_if", name).put_if(name, bytes, version, stop);
    return answer ? answer(name, holds) : holds;
  }
  void list(const std::string& prefix, const Visit& visit, std::stop_token stop) override {
    next("list", prefix).list(prefix, visit, stop);
  }
  void remove(const std::string& name, std::stop_token stop) override { next("remove", name).remove(name, stop); }

  /// Runs before each request, for one at a time.
  std::function<void(std::string_view call, const std::string& name)> before;
  /// Gives what put_if answers, once it has been carried out.
  std::function<bool(const std::string& name, bool holds)> answer;

 private:
  ObjectStore& next(std::string_view call, const std::string& name) {
    const std::scoped_lock guard(mutex_);
    if (before) before(call, name);
    return *inner_;
  }

  const std::shared_ptr<ObjectStore> inner_;
  std::mutex mutex_;
};

struct StoreWithRemote : NewStore {
  StoreWithRemote() : NewStore({.sync = false, .threads = 1}) {
    store.create("x", {.data = random_ints(3000, 1), .chunks = {1000}});
  }
  /// Adds a tag, a tensor and a tail, and replaces a chunk.
  void change() const {
    store["x"].write({Slice{0, 1000}}, random_ints(1000, 2));
    store.tag("v");
    store.create("y", {.data = arange(500), .chunks = {300}}).append(Ints{7});
  }
  /// What the remote shows, once all of it has passed its checksums.
  [[nodiscard]] Model pushed() const {
    const Store opened = Store::open(remote);
    REQUIRE(opened.verify().empty());
    return observe(opened);
  }
  void pull_copy() const { pull(remote, copy, {}, {.sync = false, .threads = 1}); }

  Path copy = folder / "copy";
  std::shared_ptr<ObjectStore> remote = folder_of_objects(folder / "remote");
  std::shared_ptr<WatchedObjects> watched = std::make_shared<WatchedObjects>(folder / "remote");
};

}  // namespace tstore::testing
