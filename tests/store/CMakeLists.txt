add_library(tstore_store_test_support STATIC child.cpp helpers.cpp model.cpp)
target_link_libraries(tstore_store_test_support PUBLIC tstore_test_support tstore_store)

tstore_test(store
  SOURCES attribute_values.cpp backup.cpp catalog.cpp computing.cpp costs.cpp damage.cpp diff.cpp history.cpp
          index_damage.cpp indexing.cpp known_faults.cpp mapped.cpp numpy_model.cpp opening.cpp ragged.cpp
          random_history.cpp space.cpp tag_copies.cpp tails.cpp transactions.cpp
  LIBRARIES tstore_store_test_support PkgConfig::libhwy)
tstore_test(crashes SOURCES io_errors.cpp kills.cpp power_loss.cpp sharing.cpp LIBRARIES tstore_store_test_support)
tstore_test(remotes SOURCES remote_faults.cpp remote_parsing.cpp remote_races.cpp LIBRARIES tstore_store_test_support)
tstore_fuzzer(remote SOURCES fuzz_remote.cpp ../support/scratch_folder.cpp LIBRARIES tstore_store tstore_index)
tstore_test(recovery SOURCES campaign.cpp repair.cpp LIBRARIES tstore_store_test_support)
tstore_test(processes SOURCES interrupts.cpp machines.cpp processes.cpp LIBRARIES tstore_store_test_support)
tstore_test(threads SOURCES group_commit.cpp streams.cpp threads.cpp LIBRARIES tstore_store_test_support LABELS threaded)
