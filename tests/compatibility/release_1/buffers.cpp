// Types, views, buffers, layouts, workspaces, codecs and errors, as the first release offers them.
#include <algorithm>

#include <doctest/doctest.h>
#include <tstore/tstore.hpp>

#include "tests/support/scratch_folder.hpp"

namespace {

using namespace tstore;
using Ints = std::vector<std::int32_t>;

template <class Derived, class Base = Error>
constexpr bool is_a = std::is_base_of_v<Base, Derived>;
static_assert(is_a<Error, std::exception> && is_a<IoError> && is_a<NoSpace, IoError> && is_a<NotFound> &&
              is_a<Exists> && is_a<ReadOnly> && is_a<Conflict> && is_a<Busy> && is_a<Expired> && is_a<Corrupt> &&
              is_a<Unsupported> && is_a<InvalidArgument> && is_a<InvalidIndex, InvalidArgument> &&
              is_a<InvalidType, InvalidArgument>);

static_assert(Element<float> && Element<std::complex<double>> && !Element<std::string>);
static_assert(dtype_of<bool> == DType::boolean && dtype_of<std::int8_t> == DType::int8 &&
              dtype_of<std::int16_t> == DType::int16 && dtype_of<std::int32_t> == DType::int32 &&
              dtype_of<std::int64_t> == DType::int64 && dtype_of<std::uint8_t> == DType::uint8 &&
              dtype_of<std::uint16_t> == DType::uint16 && dtype_of<std::uint32_t> == DType::uint32 &&
              dtype_of<std::uint64_t> == DType::uint64 && dtype_of<Float16> == DType::float16 &&
              dtype_of<BFloat16> == DType::bfloat16 && dtype_of<float> == DType::float32 &&
              dtype_of<double> == DType::float64 && dtype_of<Float8E4M3FN> == DType::float8_e4m3fn &&
              Float8E5M2::dtype == DType::float8_e5m2 && dtype_of<std::complex<float>> == DType::complex64 &&
              dtype_of<std::complex<double>> == DType::complex128);
static_assert(std::is_same_v<Float16, SmallFloat<DType::float16, std::uint16_t>>);
static_assert(max_rank >= 32 && all_dtypes.size() >= 17 && std::is_same_v<Shape::value_type, std::int64_t>);

Ints ints(const View& view) { return view.to_vector<std::int32_t>(); }

TEST_CASE("errors and the version") {
  NoSpace error("full");
  error.add_context("writing");
  CHECK(std::string(error.what()) == "writing: full");
  CHECK(error.code() == std::errc::no_space_on_device);
  CHECK(IoError("refused", EACCES).code() == std::errc::permission_denied);
  CHECK(std::ranges::count(version(), '.') == 2);
}

TEST_CASE("types and shapes") {
  for (const DType dtype : all_dtypes) CHECK(parse_dtype(to_string(dtype)) == dtype);
  CHECK(item_size(DType::complex128) == 16);
  CHECK(kind_of(DType::boolean) == DTypeKind::boolean);
  CHECK(kind_of(DType::int8) == DTypeKind::signed_integer);
  CHECK(kind_of(DType::uint8) == DTypeKind::unsigned_integer);
  CHECK(kind_of(DType::bfloat16) == DTypeKind::floating);
  CHECK(kind_of(DType::complex64) == DTypeKind::complex);
  CHECK(Float16(1.5).bits == 0x3E00);
  CHECK(static_cast<float>(BFloat16(1.5)) == 1.5F);

  Shape shape = Shape::filled(1, 2);
  shape.push_back(9);
  shape[1] = 3;
  CHECK(shape == Shape(std::vector<std::int64_t>(shape.begin(), shape.end())));
  CHECK((shape.size() == 2 && !shape.empty()));
  CHECK(element_count(shape) == 6);
  CHECK(byte_count(shape, 4) == 24);
  CHECK(c_strides(shape, 4) == Shape{12, 4});
  CHECK(to_string(shape) == "(2, 3)");
  const Slice::Positions positions = Slice{.start = -1, .stop = 2, .step = -3}.on_axis(10);
  CHECK((positions.start == 9 && positions.step == -3 && positions.count == 3));
}

TEST_CASE("views") {
  const auto owner = std::make_shared<Ints>(Ints{0, 1, 2, 3, 4, 5});
  const View view(View::Memory{.data = owner->data(),
                               .dtype = DType::int32,
                               .shape = {2, 3},
                               .strides = Shape{12, 4},
                               .writable = true,
                               .byte_order = std::endian::little,
                               .owner = owner});
  CHECK((view.dtype() == DType::int32 && view.shape() == Shape{2, 3} && view.strides() == Shape{12, 4}));
  CHECK((view.ndim() == 2 && view.size() == 6 && view.nbytes() == 24 && view.contiguous() && view.writable()));
  CHECK((view.byte_order() == std::endian::little && view.owner() == owner && view.data() == view.mutable_data()));
  CHECK(ints(view.slice(1, {.step = 2})) == Ints{0, 2, 3, 5});
  CHECK(ints(view.crop(Box{.origin = {1, 1}, .shape = {1, 2}})) == Ints{4, 5});
  CHECK(ints(view.take(0, -1).reverse(0)) == Ints{5, 4, 3});
  CHECK(ints(view.transpose()) == Ints{0, 3, 1, 4, 2, 5});
  CHECK(view.transpose({1, 0}).shape() == view.reshape({3, -1}).shape());
  CHECK(ints(View(7).broadcast_to({2})) == Ints{7, 7});
  CHECK_THROWS_AS(view.read_only().assign(1), ReadOnly);
  CHECK(View(300).copy(DType::uint8, Cast::saturate).item<int>() == 255);

  const TypedView<std::int32_t> typed = view.typed<std::int32_t>();
  typed(1, 2) = 9;
  CHECK(typed.at(-1, -1) == typed.view().span<const std::int32_t>().back());
  const View other = View::allocate(DType::float64, {2, 3});
  other.assign(view, Cast::checked);
  CHECK(ints(other.copy()) == Ints{0, 1, 2, 3, 4, 9});
}

TEST_CASE("the elements of a buffer") {
  const Buffer buffer = Buffer::allocate(DType::int32, 4);
  const Buffer source = Buffer::wrap(Ints{1, 2, 3, 4});
  CHECK((buffer.dtype() == DType::int32 && buffer.element_size() == 4 && buffer.backing() == BackingKind::heap));
  buffer.assign(source, Cast::checked);
  buffer.put(0, 5.0, Cast::checked);
  buffer.set_data(Ints{6}, 1, Cast::checked);
  buffer.fill(7, 3, Cast::checked);
  CHECK(buffer.dup().to_vector<std::int32_t>(Cast::checked) == Ints{5, 6, 3, 7});
  CHECK(buffer.get<double>(1, Cast::checked) == 6);
  Ints two(2);
  buffer.read(two, Buffer::Run{.offset = 3, .stride = -2}, Cast::checked);
  CHECK(two == Ints{7, 6});

  const Buffer::Part odd(source, 1, 2);
  buffer.assign({odd, {odd.buffer, odd.offset - 1, odd.stride}}, Cast::checked);
  CHECK(ints(buffer) == Ints{2, 4, 1, 3});
  buffer.copy_at_stride(source, 2, {0, 2}, {3, -1}, Cast::checked);
  buffer.scatter(Ints{1}, 8, Cast::checked);
  CHECK(ints(buffer) == Ints{4, 8, 3, 3});
  buffer.gather(source, Ints{3, 0, 0, 1}, Cast::checked);
  CHECK(ints(buffer) == Ints{4, 1, 1, 2});
  CHECK((buffer.span<std::int32_t>()[3] == 2 && buffer.bytes().size() == 16 && *buffer.data() == std::byte{4}));

  const Buffer inner = buffer.view(1, 3).view(1, 2);
  CHECK((inner.is_view() && inner.offset() == 1 && inner.original_offset() == 2 && inner.underlying().size() == 3));
  CHECK((inner.underlying_size() == 4 && inner.same_underlying_data(inner.original())));
  CHECK_FALSE(buffer.read_only().writable());
}

TEST_CASE("the life of a buffer") {
  const testing::ScratchFolder folder;
  const Buffer buffer = Buffer::create_file(folder / "file", DType::int32, 1);
  buffer.reallocate(2);
  buffer.fill(3);
  CHECK((buffer.backing() == BackingKind::file && buffer.capacity() >= 2 && buffer.dirty() && buffer.persistent()));
  buffer.flush();
  buffer.add_reference("holder");
  CHECK(buffer.references() == std::vector<std::string>{"holder"});
  CHECK_THROWS_AS(buffer.close(), Busy);
  buffer.remove_reference("holder");
  CHECK(buffer.closeable());
  buffer.close();
  CHECK(buffer.closed());

  CHECK(ints(Buffer::open_file(folder / "file", DType::int32)) == Ints{3, 3});
  const Buffer again = Buffer::open_file(folder / "file", DType::int32, Access::write);
  again.set_persistent(false);
  again.set_constant(true);
  CHECK(again.constant());
  again.destroy();
  CHECK_FALSE(std::filesystem::exists(folder / "file"));
}

TEST_CASE("layouts") {
  using Sums = Layout<int, std::int32_t>;
  const Sums::Decode decode = [](auto stored, auto values) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = stored[2 * i] + stored[2 * i + 1];
  };
  const Sums::Encode encode = [](auto values, auto stored) {
    for (std::size_t i = 0; i < stored.size(); ++i) stored[i] = i % 2 == 0 ? values[i / 2] : 0;
  };
  const AdaptedBuffer<int, std::int32_t> sums = Sums(2, decode, encode).apply_to(Buffer::wrap(Ints{1, 2, 3, 4, 5, 6}));
  CHECK((sums.size() == 3 && sums.layout().scale() == 2 && sums.writable() && sums.slice(1, 2).get(0) == 7));
  Ints values(1);
  sums.read(values, 2);
  sums.write(values, 1);
  sums.put(0, 9);
  CHECK(ints(sums.buffer()) == Ints{9, 0, 11, 0, 5, 6});

  CHECK(bool_layout().apply_to(Buffer::wrap(std::vector<std::uint8_t>{2})).get(0));
  const Buffer bits = Buffer::wrap(std::vector<std::uint16_t>{0x3C00});
  CHECK(float16_layout().apply_to(bits).get(0) == 1);
  CHECK(bfloat16_layout().apply_to(bits).get(0) == 0.0078125F);
}

TEST_CASE("workspaces and their dumps") {
  const testing::ScratchFolder folder;
  const Workspace workspace(WorkspaceOptions{.name = "steps", .folder = folder.path(), .limit = 64 << 20});
  std::optional<Buffer> buffer;
  {
    const Workspace::Scope scope(workspace);
    buffer = scope.allocate(DType::uint8, 1000);
    CHECK((scope.generation() == 1 && workspace.generation() == 1 && buffer->generation() == 1));
    CHECK((buffer->attached() && buffer->backing() == BackingKind::workspace && buffer->workspace() == workspace));
    CHECK_THROWS_AS(scope.allocate(DType::uint8, 65 << 20), NoSpace);

    const MemoryDump dump = workspace.dump();
    CHECK((dump.allocator_name == "steps" && dump.samples.empty() && dump.stats == workspace.stats()));
    const AllocatorStats& stats = dump.stats;
    CHECK((stats.num_allocs == 1 && stats.bytes_in_use == 1024 && stats.peak_bytes_in_use == 1024));
    CHECK((stats.largest_alloc_size == 1024 && stats.fragmentation_metric == 0));
    CHECK(dump.bins.at(2) == BinSummary{.bin = 2,
                                        .total_bytes_in_use = 1024,
                                        .total_bytes_in_bin = 1024,
                                        .total_chunks_in_use = 1,
                                        .total_chunks_in_bin = 1});
    CHECK(dump.chunks.at(0) == MemoryChunk{.address = reinterpret_cast<std::uintptr_t>(buffer->data()),
                                           .size = 1024,
                                           .requested_size = 1000,
                                           .bin = -1,
                                           .in_use = true,
                                           .op_name = "",
                                           .freed_at_count = 0,
                                           .action_count = 0,
                                           .step_id = 0});
  }
  CHECK_FALSE(buffer->in_scope());
  CHECK_THROWS_AS(buffer->fill(0), Expired);
  workspace.trim();
  CHECK(workspace.reserved_bytes() == 0);
  CHECK(dump_chunk_memory().bins.size() == 21);
}

struct Backwards : CustomCodec {
  [[nodiscard]] bool accepts(DType dtype) const override { return dtype == DType::int32; }
  [[nodiscard]] bool lossy() const override { return false; }
  [[nodiscard]] std::size_t max_payload(const Format& format, std::size_t element_bytes) const override {
    CHECK(format.fill_value.size() == item_size(format.dtype));
    return element_bytes;
  }
  std::size_t encode(const Format&, std::span<const std::byte> from, std::span<std::byte> to) const override {
    return std::ranges::reverse_copy(from, to.begin()).out - to.begin();
  }
  std::size_t decode(const Format& format, std::span<const std::byte> from, std::span<std::byte> to) const override {
    if (from.size() != to.size()) throw Corrupt("wrong size");
    return encode(format, from, to);
  }
};

TEST_CASE("codecs") {
  register_codec("backwards", std::make_shared<Backwards>());
  CHECK(std::ranges::any_of(list_codecs(), [](const CodecInfo& codec) { return codec.custom; }));
  CHECK((parse_codec("UNIT8").name == "uint8" && parse_codec("int8").lossy && parse_codec("none").name == "noop"));
  for (const char* name : {"zstd", "zstd:5", "gzip", "noop", "backwards"}) {
    const CompressedBuffer small = compress(Buffer::wrap(Ints{1, 2}), name);
    CHECK(
        ints(decompress({.codec = small.codec, .dtype = small.dtype, .size = small.size, .payload = small.payload})) ==
        Ints{1, 2});
  }
  CHECK_THROWS_AS(compress(Buffer::allocate(DType::uint8, 1), "backwards"), InvalidType);
}

}  // namespace
