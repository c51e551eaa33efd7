#include "tests/formats/files.hpp"

namespace tstore::testing {

using namespace std::string_literals;

TEST_CASE_FIXTURE(FilesFixture, "every NumPy number type imports, and exports to the same bytes") {
  const std::vector<std::pair<std::string, DType>> types{
      {"|b1", DType::boolean},   {"|i1", DType::int8},       {"<i2", DType::int16},   {"<i4", DType::int32},
      {"<i8", DType::int64},     {"|u1", DType::uint8},      {"<u2", DType::uint16},  {"<u4", DType::uint32},
      {"<u8", DType::uint64},    {"<f2", DType::float16},    {"<f4", DType::float32}, {"<f8", DType::float64},
      {"<c8", DType::complex64}, {"<c16", DType::complex128}};
  for (const auto& [descr, dtype] : types) {
    for (const Storage storage : {Storage::chunked, Storage::mapped}) {
      // In floats these bits are NaNs with a payload.
      std::string data(6 * item_size(dtype), dtype == DType::boolean ? '\1' : '\xff');
      data[0] = 0;
      const std::string bytes = npy(descr, "(2, 3)", data);
      const Tensor tensor = imported(bytes, {.storage = storage});
      CHECK(tensor.dtype() == dtype);
      CHECK(bits_of(tensor) == data);
      export_file(store, folder / "out.npy", {.force = true});
      CHECK(read_file(folder / "out.npy") == bytes);
    }
  }
}

TEST_CASE_FIXTURE(FilesFixture, "headers of every version and of other writers' habits are read") {
  for (const int version : {1, 2, 3}) {
    for (const char* header : {"{'descr': '<i4', 'fortran_order': False, 'shape': (1, 3), }\n",
                               "{'descr': '<i4', 'fortran_order': False, 'shape': (1L, 3L)}",
                               R"({"shape":(1,3,),"fortran_order":False,"descr":"=i4"})",
                               " { u'descr' : u'i4' , u'fortran_order' : True , u'shape' : ( 1 , 3 ) }  \r\n"}) {
      const Tensor tensor = imported(npy_with_header(header, counting(3), version));
      CHECK(tensor.shape() == Shape{1, 3});
      CHECK(values_of(tensor) == Integers{0, 1, 2});
    }
  }
}

TEST_CASE_FIXTURE(FilesFixture, "a Fortran-order file keeps its rows") {
  const std::string bytes = npy("<i4", "(2, 3)", raw<std::int32_t>({1, 4, 2, 5, 3, 6}), true);
  CHECK(values_of(imported(bytes)) == Integers{1, 2, 3, 4, 5, 6});
  CHECK(values_of(imported(bytes, {.storage = Storage::mapped})) == Integers{1, 2, 3, 4, 5, 6});
}

TEST_CASE_FIXTURE(FilesFixture, "big-endian files keep their numbers through import and export") {
  const auto exported = [&](const std::string& bytes) {
    std::ignore = imported(bytes);
    export_file(Store::open(store.path()), folder / "out.npy", {.force = true});
    return read_file(folder / "out.npy");
  };
  CHECK(exported(npy(">i4", "(2,)", "\0\0\0\1\0\0\1\0"s)) == npy("<i4", "(2,)", raw<std::int32_t>({1, 256})));
  CHECK(exported(npy(">c8", "(1,)", "\x3f\x80\0\0\x40\0\0\0"s)) == npy("<c8", "(1,)", raw<float>({1, 2})));
}

TEST_CASE_FIXTURE(FilesFixture, "arrays of rank 0 and empty arrays survive import and export") {
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    for (const std::string& bytes : {npy("<f8", "()", raw<double>({2.5})), npy("<f8", "(0, 3)", ""),
                                     npy("<f8", "(2, 0)", ""), npy("<f8", "(0,)", "")}) {
      std::ignore = imported(bytes, {.storage = storage});
      export_file(store, folder / "out.npy", {.force = true});
      CHECK(read_file(folder / "out.npy") == bytes);
    }
  }
}

TEST_CASE_FIXTURE(FilesFixture, "a .npy file that cannot be stored is refused with what it holds") {
  check_refused<Unsupported>("a.npy", npy("|O", "(1,)", "pickle"), "a.npy': it holds Python objects");
  check_refused<Corrupt>("a.npy", npy("<U1", "(1,)", "abcd"), "the text at 0 is not Unicode");
  check_refused<Unsupported>("a.npy", npy("<M8[as]x", "(1,)", "12345678"), "'<M8[as]x'");
  check_refused<Unsupported>("a.npy", npy("<f16", "(1,)", counting(4)), "'<f16'");
}

TEST_CASE_FIXTURE(FilesFixture, "each field of a .npy file's records is a tensor") {
  import_file(
      store,
      file("a.npy",
           npy_with_header("{'descr': [('a]', [('b', '<i4')]), ('w', '|S4')], 'fortran_order': False, 'shape': (1,)}",
                           raw<std::int32_t>({7}) + "word")));
  CHECK(store.keys() == Names{"a/a]/b", "a/w"});
  CHECK(values_of(store["a/a]/b"]) == Integers{7});
  CHECK(store["a/w"].dtype() == DType::bytes);
}

TEST_CASE_FIXTURE(FilesFixture, "a .npy header that lies is refused") {
  const std::string data = counting(3);
  check_refused<Corrupt>("a.npy", npy("<i4", "(4,)", data), "takes 16 bytes, but 12 follow");
  check_refused<Corrupt>("a.npy", npy("<i4", "(2,)", data), "longer than its header says");
  check_refused<Corrupt>("a.npy", npy("<i4", "(1000000000000,)", data), "cut short");
  check_refused<Corrupt>("a.npy", npy("<i4", "(4611686018427387907,)", data), "overflows");
  check_refused<Corrupt>("a.npy", npy("<i4", "(1099511627776, 1099511627776)", ""), "overflows");
  check_refused<Corrupt>("a.npy", npy("<i4", "(18446744073709551619,)", data), "overflows");
  check_refused<Corrupt>("a.npy", npy("<i4", "(-1, -3)", data), "expected an extent");
  check_refused<Corrupt>("a.npy", npy("<i4", "(3.0,)", data), "malformed");
  check_refused<Corrupt>("a.npy", npy("<i4", "(3,), 'shape': (3,)", data), "'shape' twice");
  check_refused<Corrupt>("a.npy", npy("<i4", "(3,), 'strides': (8,)", data), "unknown key 'strides'");
  check_refused<Corrupt>("a.npy", npy_with_header("{'descr': '<i4', 'shape': (3,)}", data), "lacks 'fortran_order'");
  check_refused<Corrupt>("a.npy", npy_with_header("{'descr': '<i4\\", data), "a complete string");
  check_refused<Corrupt>("a.npy", npy_with_header("{'descr': " + std::string(60'000, '['), data), "malformed");
  check_refused<Corrupt>("a.npy", "these are not the bytes of an array", "does not start as a .npy file does");
  check_refused<Unsupported>("a.npy", npy("<i4", "(3,)", data) + npy("<i4", "(3,)", data), "several arrays");
}

TEST_CASE_FIXTURE(FilesFixture, "a .npy file past a limit is refused") {
  check_refused<Unsupported>("a.npy", npy_with_header("{}", "", 4), "version 4.0");
  check_refused<Unsupported>("a.npy", "\x93NUMPY\2\0\xff\xff\xff\xff{"s, "the limit is 1048576");
  std::string shape = "(";
  for (int axis = 0; axis < 33; ++axis) shape += "1,";
  check_refused<Unsupported>("a.npy", npy("<i4", shape + ")", counting(1)), "more than 32 axes");
}

TEST_CASE_FIXTURE(FilesFixture, "every truncation of a .npy file is refused") {
  const std::string bytes = npy("<i4", "(2, 3)", counting(6));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    check_refused<Corrupt>("a.npy", bytes.substr(0, size), size == 0 ? "empty" : "cut short");
  }
}

}  // namespace tstore::testing
