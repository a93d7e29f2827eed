#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "connectors/kafka/records/buffer.h"

namespace weir::kafka {

// As a batch's attributes number them.
enum class Codec : std::uint8_t { kNone, kGzip, kSnappy, kLz4, kZstd };

[[nodiscard]] std::optional<Codec> codec_named(std::string_view name);

// Appends to `out`, framed as Java's client does. With no level, the codec's usual one.
void compress(Codec codec, std::optional<int> level, std::string_view raw, Buffer& out);

// Replaces the content of `out`. Throws BadBatch, also rather than go far past `limit` bytes.
void decompress(Codec codec, std::string_view compressed, std::size_t limit, Buffer& out);

// Message format 0 has a wrong checksum in its LZ4 frame header. This puts the right one there.
void mend_lz4_header(std::span<char> frame);

}  // namespace weir::kafka
