// Files whose arrays lie uncompressed at known offsets. A format of this kind supplies only its header.
//
// They are read with pread and never mapped, so a file that shrinks meanwhile gives an error and not SIGBUS.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// Throws InvalidArgument for a folder.
[[nodiscard]] File open_input(const Path& path);
/// Throws DamagedFile for what Git LFS leaves in place of a file that it has not fetched.
void check_not_git_pointer(const Path& path);
/// Both throw DamagedFile if the file ends too soon.
void read_input(const File& file, std::uint64_t offset, MutableBytes into);
[[nodiscard]] std::string read_text(const File& file, std::uint64_t offset, std::uint64_t size);
/// The size of a member's elements. Throws DamagedFile if it overflows.
[[nodiscard]] std::uint64_t packed_bytes(const Member& member);
/// An array in Fortran order lies as one in C order whose shape is reversed.
[[nodiscard]] Shape reversed(Shape shape);
/// Memory for a box of a member, packed in the order that it has in the file.
[[nodiscard]] View packed_window(WindowBuffer& buffer, const Member& member, const Shape& shape,
                                 std::endian byte_order);
/// Where a box lies among a member's packed elements, if it is all in one piece.
[[nodiscard]] std::optional<ByteRange> run_of(const Member& member, const Box& box);

/// `offsets` gives the place in the file of each member's first element.
[[nodiscard]] std::unique_ptr<Reader> packed_reader(File file, Contents contents, std::vector<std::uint64_t> offsets,
                                                    std::endian byte_order);
/// Whether what was never written of a sparse member may be left as a hole in the file, if its fill value is zero
/// bytes.
enum class Holes { allowed, none };
/// Writes the bytes that it is given, in C order. Reserves the space for members without holes first, so that a full
/// disk shows at once.
[[nodiscard]] std::unique_ptr<Writer> packed_writer(const Path& path, std::string_view header, const Contents& contents,
                                                    std::vector<std::uint64_t> offsets, Holes holes = Holes::allowed);
/// Writes `header`, and then one array in C order.
[[nodiscard]] std::unique_ptr<Writer> packed_stream(StreamSink sink, std::string_view header);

}  // namespace tstore::formats
