// One Buffer in the bytes of ND4J's DataBuffer.write. Whole array files go through import_file and export_file.
#pragma once

#include <iosfwd>
#include <string_view>

#include <tstore/buffer.hpp>

namespace tstore {

/// Writes the elements plain, or with one of ND4J's codecs, named in any letter case: "noop", "gzip" (whose output is
/// gathered in memory first), or the lossy "float16", "float8", "int16", "int8" and "uint8". The lossy ones take
/// float16, float32 and float64 and keep no scale: under "int8", 1005 becomes 127 and -3.7 becomes -3.
///
/// Throws InvalidArgument for another codec, or InvalidType for a type that ND4J or the codec lacks, before it writes
/// anything; IoError if the stream fails.
void write_nd4j(std::ostream& stream, const Buffer& buffer, std::string_view codec = {});

/// Reads one buffer, plain or compressed, onto the heap in its original type, and leaves the stream just after it.
/// Memory grows as elements arrive, never by what a header claims.
///
/// Throws Corrupt, Unsupported for text or an unknown codec, or IoError if the stream fails.
[[nodiscard]] Buffer read_nd4j(std::istream& stream);

}  // namespace tstore
