#include "tests/cli/program.hpp"

namespace tstore::testing {

TEST_CASE_FIXTURE(ProgramFixture, "every command has help with examples") {
  const std::string overview = ok({"--help"});
  for (const std::string command :
       {"import", "export", "create", "get", "set",     "ls",     "info",   "stats",   "plot",   "du",  "log",
        "rm",     "mv",     "cp",     "tag", "restore", "verify", "repair", "compact", "backup", "bins"}) {
    check_mentions(overview, "\n  " + command + " ");
    const std::string help = ok({command, "--help"});
    check_mentions(help, "Examples:\n  tstore " + command + " ");
    for (std::size_t start = 0; start < help.find("Examples:"); start = help.find('\n', start) + 1) {
      CHECK(help.find('\n', start) - start <= 80);
    }
  }
  CHECK(ok({"--version"}) == fmt::format("tstore {}\n", version()));
}

TEST_CASE_FIXTURE(ProgramFixture, "a file is imported, changed in place and exported, on both kinds of storage") {
  write_file(folder / "x.npy", npy("<i4", "(2, 3)", counting(6)));
  write_file(folder / "row.npy", npy("|u1", "(3,)", "\7\10\11"));
  for (const std::string storage : {"chunked", "mapped"}) {
    check_mentions(ok({"import", storage, "x.npy", "--storage", storage}), "imported 'x': 24 B");
    ok({"import", storage, "row.npy", "--name", "x", "--append"});
    ok({"set", storage, "x", "--slice", "0, ::-1", "--from", "row.npy"});
    ok({"set", storage, "x", "--slice", "-2, -1", "--value", "-3"});
    CHECK(ok({"get", storage, "x", "--slice", "-2"}) == "[ 3,  4, -3]\n");
    check_mentions(ok({"export", storage, "out.npy", "--force", "--json"}), R"({"names":["x"],"nbytes":36,)");
    CHECK(read_file(folder / "out.npy") == npy("<i4", "(3, 3)", raw<std::int32_t>({9, 8, 7, 3, 4, -3, 7, 8, 9})));
    ok({"export", storage, "out.npy", "x", "--force", "--slice", "1, 1:", "--dtype", "uint8", "--cast"});
    CHECK(read_file(folder / "out.npy") == npy("|u1", "(2,)", raw<std::uint8_t>({4, 0})));
  }
}

TEST_CASE_FIXTURE(ProgramFixture, "create passes its options on, and info reports them") {
  ok({"create", "new", "t", "--shape", "(4, 6)", "--dtype", "float32", "--chunks", "2,3", "--codec", "noop",
      "--fill-value", "-inf", "--dims", "y,x", "--no-sync", "--constant"});
  const std::string description =
      R"({"name":"t","shape":[4,6],"dtype":"float32","storage":"chunked","chunks":[2,3],"codec":"noop",)"
      R"("fill_value":"-Infinity","dims":["y","x"],"persistent":true,"constant":true,"generation":1,"nbytes":96,)"
      R"("stored_bytes":0)";
  CHECK(ok({"ls", "new", "--json"}) == "[" + description + "}]\n");
  CHECK(ok({"info", "new", "t", "--json"}) == description + R"(,"attrs":{}})" + "\n");
  check_mentions(ok({"info", "new", "t"}), "\nfill value  -inf\n");
  check_mentions(ok({"info", "new", "--json"}), R"("generation":1,"tensors":1,"tags":0,"sync":false,)");
}

TEST_CASE_FIXTURE(ProgramFixture, "attributes are shown exactly, and cannot drive the terminal") {
  store.update_attrs({{"big", "123456789012345678901234567890"}, {"x\x1b[2J", "true"}});
  check_mentions(ok({"info", "store", "--json"}),
                 R"("attrs":{"big":123456789012345678901234567890,"x\u001b[2J":true}})");
  check_mentions(ok({"info", "store"}), "x\\x1b[2J  true");
}

TEST_CASE_FIXTURE(ProgramFixture, "ls is a table aligned by the width of its text") {
  CHECK(ok({"ls", "store"}).empty());
  CHECK(ok({"ls", "store", "--json"}) == "[]\n");
  store.create("a/é", {.shape = {1000, 64}, .dtype = DType::float32});
  store.create("a/日本語", {.shape = Shape{}, .dtype = DType::int8});
  store.create("b", {.data = View(1)});
  CHECK(ok({"ls", "store", "a/"}) ==
        "NAME      SHAPE       DTYPE    STORAGE       SIZE  STORED  RATIO\n"
        "a/é       (1000, 64)  float32  chunked  250.0 KiB     0 B      -\n"
        "a/日本語  ()          int8     chunked        1 B     0 B      -\n");
}

TEST_CASE_FIXTURE(ProgramFixture, "tensors are copied, renamed and removed, whatever their names") {
  store.create("log", {.shape = {2}, .data = View(7)});
  ok({"cp", "store", "log", "[a,b]", "--storage", "mapped", "--dtype", "int8"});
  ok({"mv", "store", "--", "log", "-x"});
  CHECK(store.keys() == Names{"-x", "[a,b]"});
  CHECK(store["[a,b]"].storage() == Storage::mapped);
  CHECK(bits_of(store["[a,b]"]) == "\7\7");

  fails(1, "'none'", {"rm", "store", "[a,b]", "none"});
  const Generation before = store.generation();
  ok({"rm", "store", "--", "[a,b]", "-x"});
  CHECK(store.keys().empty());
  CHECK(store.generation() == before + 1);
}

TEST_CASE_FIXTURE(ProgramFixture, "reading commands see a tag, and restore brings it back") {
  store.create("x", {.data = View(1)});
  ok({"tag", "store", "v1"});
  ok({"set", "store", "x", "--value", "2"});
  ok({"mv", "store", "x", "y"});
  CHECK(ok({"tag", "store"}) == "TAG  GENERATION\nv1            2\n");
  CHECK(ok({"tag", "store", "--json"}) == "[{\"name\":\"v1\",\"generation\":2}]\n");
  CHECK(ok({"get", "store", "x", "--at", "v1"}) == "1\n");
  check_mentions(ok({"ls", "store", "--at", "v1"}), "\nx ");
  check_mentions(ok({"info", "store", "x", "--at", "v1"}), "generation  1\n");
  check_mentions(ok({"du", "store", "--at", "v1"}), "by tag v1");
  check_mentions(ok({"du", "store", "--json"}), R"("held":[{"generation":2,"tags":["v1"],"bytes":)");
  check_mentions(ok({"log", "store", "--json"}), R"("changes":[{"action":"write","name":"x"}])");
  CHECK(ok({"log", "store", "--at", "v1"}).ends_with("  tag v1\n"));
  ok({"export", "store", "old.npy", "--at", "v1"});
  CHECK(read_file(folder / "old.npy") == npy("<i4", "()", raw<std::int32_t>({1})));
  ok({"cp", "store", "x", "old", "--at", "v1"});
  CHECK(values_of(store["old"]) == Integers{1});

  ok({"restore", "store", "v1"});
  CHECK(store.keys() == Names{"x"});
  ok({"tag", "store", "v1", "--delete"});
  fails(1, "'v1'", {"ls", "store", "--at", "v1"});
}

TEST_CASE_FIXTURE(ProgramFixture,
                  "a tag holds mapped tensors unless told to skip them, and then restore must be told so too") {
  store.create("x", {.data = View(1)});
  store.create("frozen", {.data = View(1), .storage = Storage::mapped, .constant = true});
  const Tensor mapped = store.create("m", {.data = View(1), .storage = Storage::mapped, .attrs = {{"unit", "1"}}});
  ok({"tag", "store", "whole"});
  ok({"tag", "store", "v1", "--mapped", "skip"});
  check_mentions(ok({"info", "store", "m", "--at", "v1", "--json"}), R"("attrs":{"unit":1})");
  mapped.update_attrs({{"unit", "2"}});
  CHECK(ok({"info", "store", "m", "--at", "v1", "--json"}).find(R"("unit":2)") == std::string::npos);

  for (const char* name : {"x", "m"}) ok({"set", "store", name, "--value", "2"});
  fails(1, "use --mapped skip", {"restore", "store", "v1"});
  fails(2, "'skip'", {"restore", "store", "v1", "--mapped", "all"});
  ok({"restore", "store", "v1", "--mapped", "skip"});
  CHECK(values_of(store["x"]) == Integers{1});
  CHECK(values_of(mapped) == Integers{2});
  CHECK(ok({"get", "store", "m", "--at", "whole"}) == "1\n");
  ok({"restore", "store", "whole"});
  CHECK(values_of(mapped) == Integers{1});
}

TEST_CASE_FIXTURE(ProgramFixture, "repair brings a deleted index back, and ends with 3 if it names a loss") {
  ok({"create", "other", "m", "--shape", "2", "--dtype", "int8", "--storage", "mapped", "--fill-value", "7"});
  check_mentions(ok({"repair", "other"}), "the index is sound");
  std::filesystem::remove(folder / "other/index.mdb");
  fails(3, "tstore repair", {"ls", "other"});
  const Outcome saved = run({"backup", "other", "saved"});
  CHECK(saved.code == 3);
  check_mentions(saved.err, "all that is healthy is in");
  CHECK(ok({"get", "saved", "m"}) == "[7, 7]\n");
  check_mentions(ok({"repair", "other", "--dry-run"}), "can be rebuilt, and nothing is lost");
  CHECK(ok({"repair", "other", "--json"}) == "[]\n");
  CHECK(ok({"get", "other", "m"}) == "[7, 7]\n");

  std::filesystem::remove_all(folder / "other/mapped");
  const Outcome outcome = run({"repair", "other", "--json"});
  CHECK(outcome.code == 3);
  check_mentions(outcome.out, R"("tensor":"m")");
  check_mentions(run({"verify", "other"}).err, "restored from a tag, imported again or deleted");
  ok({"rm", "other", "m"});
  ok({"verify", "other"});
}

TEST_CASE_FIXTURE(ProgramFixture, "invisible and reordering characters are spelled out, in text and in JSON") {
  // U+202E, U+200B and U+E0041, the first in two literals so that no editor obeys it.
  const std::string name = std::string("é\xE2\x80") + "\xAE\u200B\U000E0041";
  const std::string in_text = R"(é\u202e\u200b\U000e0041)";
  const std::string in_json = R"("é\u202e\u200b\udb40\udc41")";
  store.create(name, {.data = View(Integers{1, 2}), .dims = {name}, .attrs = {{name, "[\r\n\"" + name + "\u009B\"]"}}});
  store.tag(name);
  ok({"export", "store", "x.npy"});
  for (Names words : {Names{"ls", "store"},
                      {"info", "store", name},
                      {"log", "store"},
                      {"tag", "store"},
                      {"plot", "store", name},
                      {"export", "store", "x.npy", "--force"}}) {
    const std::string text = ok(words);
    words.emplace_back("--json");
    const std::string json = ok(words);
    check_mentions(text, in_text);
    check_mentions(json, in_json);
    for (const char* raw : {"\xE2\x80", "\xF3", "\u009B", "\r"}) CHECK((text + json).find(raw) == std::string::npos);
  }
  fails(1, in_text, {"get", "store", name + "x"});
  fails(1, in_text, {"mv", "store", name, name + "\n"});
  fails(1, in_text + R"(\x9b)", {"ls", name + "\x9B"});
}

TEST_CASE_FIXTURE(ProgramFixture, "a store is compacted, backed up and verified") {
  store.create("x", {.data = View(5)});
  check_mentions(ok({"compact", "store"}), "compacted from ");
  ok({"backup", "store", "copy"});
  CHECK(ok({"get", "copy", "x"}) == "5\n");
  CHECK(ok({"verify", "copy"}) == "no damage found\n");
  CHECK(ok({"verify", "copy", "--json"}) == "[]\n");
  fails(1, "copy", {"backup", "store", "copy"});
}

TEST_CASE_FIXTURE(ProgramFixture, "the edit_model example changes one row of a model and no other byte") {
  const std::string header =
      R"({"__metadata__":{"format":"pt"},"w":{"dtype":"F32","shape":[3,2],"data_offsets":[0,24]},)"
      R"("b":{"dtype":"BF16","shape":[2],"data_offsets":[24,28]}})";
  write_file(folder / "m.safetensors", safetensors(header, raw<float>({1, 2, 3, 4, 5, 6}) + "bias"));
  program = EDIT_MODEL_PROGRAM;
  check_mentions(ok({"m.safetensors", "work", "w", "1"}), "every other bit is equal");
  CHECK(read_file(folder / "work/edited.safetensors") == safetensors(header, raw<float>({1, 2, 0, 0, 5, 6}) + "bias"));
}

}  // namespace tstore::testing
