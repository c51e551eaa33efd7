// One process appends batches of samples with their labels, while two others follow it. Usage: producer_consumers STORE
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

#include <tstore/tstore.hpp>

namespace {

using namespace std::chrono_literals;

constexpr std::int64_t batches = 50;
constexpr std::int64_t batch_rows = 16;
constexpr std::int64_t features = 64;
constexpr int consumers = 2;

void produce(const tstore::Store& store) {
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    // Both tensors grow in one commit, so no reader ever sees a sample without its label.
    store.retry([&](const tstore::Transaction& transaction) {
      transaction["samples"].append(tstore::View(batch).broadcast_to({batch_rows, features}));
      transaction["labels"].append(tstore::View(batch).broadcast_to({batch_rows}));
    });
  }
}

void consume(const tstore::Store& store) {
  std::int64_t rows_seen = 0;
  for (tstore::Generation seen = 0; rows_seen < batches * batch_rows;) {
    if (!store.wait(seen, 30s)) throw std::runtime_error("the producer has stopped");
    const tstore::Snapshot snapshot = store.snapshot();
    const auto labels = snapshot["labels"].read({tstore::Slice{rows_seen}}).to_vector<std::int64_t>();
    const auto first_features = snapshot["samples"].read({tstore::Slice{rows_seen}, 0}).to_vector<std::int64_t>();
    if (labels != first_features) throw std::runtime_error("samples and labels disagree");
    rows_seen += std::ssize(labels);
    seen = snapshot.generation();
  }
  std::cout << "process " << getpid() << " read " << rows_seen << " rows\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: producer_consumers STORE");
  const auto store = tstore::Store::open(argv[1], {.mode = tstore::Mode::create_if_missing});
  store.create("samples", {.shape = {0, features}, .dtype = tstore::DType::float32, .overwrite = true});
  store.create("labels", {.shape = {0}, .dtype = tstore::DType::int64, .overwrite = true});

  // An unrelated program would open the same path. A forked one can keep the handle.
  for (int i = 0; i < consumers; ++i) {
    if (fork() != 0) continue;
    consume(store);
    std::cout.flush();
    _exit(0);
  }
  produce(store);

  int finished = 0;
  for (int status = 0; wait(&status) > 0;) finished += status == 0 ? 1 : 0;
  std::cout << finished << " of " << consumers << " consumers saw every row\n";
  return finished == consumers ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
