// What the C++ snippets in the docs suppose that their reader has. Each becomes a member function of a subclass.
#pragma once

#include <cmath>
#include <fstream>
#include <iostream>
#include <sstream>

#include <tstore/formats.hpp>
#include <tstore/training_stats.hpp>

struct Given {
  Given() {
    store.create("weights", {.shape = {4, 768}, .dtype = tstore::DType::float32, .storage = tstore::Storage::mapped});
    tstore::export_file(store, "model.safetensors", {.names = {"wte.weight"}});
    std::filesystem::create_directory("scratch");
  }
  static void plot(int /*iteration*/, double /*score*/) {}
  static void record(tstore::dl4j::StatType, tstore::dl4j::SummaryType, double) {}

  std::int64_t rows = 200;
  std::int64_t columns = 8;
  tstore::Store store = tstore::Store::open("given.tstore", {.mode = tstore::Mode::create_new});
  tstore::Tensor tensor = store.create("wte.weight", {.shape = {rows, columns}, .data = 1.0F});
  tstore::Buffer buffer = tstore::Buffer::allocate(tstore::DType::float32, 100);
  tstore::Buffer bias = tstore::Buffer::allocate(tstore::DType::float32, 2 * 768);
  tstore::Buffer image = tstore::Buffer::allocate(tstore::DType::uint8, 640 * 480 * 3);
  std::stringstream out;
  std::istream& in = out;
  std::vector<std::byte> bytes = tstore::dl4j::encode({.fields_present = mask_of(tstore::dl4j::Present::score)});
};
