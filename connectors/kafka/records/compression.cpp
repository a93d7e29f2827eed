#include "connectors/kafka/records/compression.h"

#include <fmt/format.h>
#include <lz4frame.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <array>

#include "connectors/kafka/records/fields.h"

namespace weir::kafka {
namespace {

using namespace std::string_view_literals;

constexpr std::array kNames{"none"sv, "gzip"sv, "snappy"sv, "lz4"sv, "zstd"sv};
constexpr std::size_t kStepBytes = 128 << 10;
constexpr int kGzipWindow = 15 + 16;

// Java frames snappy with a mark and two version numbers, and a length before each block.
constexpr std::string_view kXerialHeader = "\x82SNAPPY\0\0\0\0\1\0\0\0\1"sv;
constexpr std::string_view kXerialMark = kXerialHeader.substr(0, 8);
constexpr std::size_t kXerialBlockBytes = 32 << 10;

template <typename Type, auto Free>
using Owned = std::unique_ptr<Type, std::integral_constant<decltype(Free), Free>>;

[[noreturn]] void damaged(Codec codec) {
  throw BadBatch(fmt::format("its {} data is damaged", kNames.at(static_cast<std::size_t>(codec))));
}

void check_size(std::size_t size, std::size_t limit) {
  if (size <= limit) return;
  throw BadBatch(fmt::format(
      "it expands to over {} bytes. Raise the consumer's receive.message.max.bytes", limit));
}

// Given room for the worst case, a compressor fails only for lack of memory.
template <typename Result>
Result allocated(Result result) {
  if (!result) throw std::bad_alloc();
  return result;
}

struct Step {
  std::size_t read = 0;
  std::size_t written = 0;
  bool frame_ended = false;
};

template <typename Advance>
void expand(Codec codec, std::string_view in, std::size_t limit, Buffer& out, Advance advance) {
  for (;;) {
    const Step step = advance(in, out.room(kStepBytes));
    in.remove_prefix(step.read);
    out.grow(step.written);
    check_size(out.size(), limit);
    if (step.frame_ended && in.empty()) return;
    if (step.read == 0 && step.written == 0) damaged(codec);
  }
}

void aim(z_stream& stream, std::string_view in, std::span<char> room) {
  constexpr std::size_t kMost = std::numeric_limits<uInt>::max();
  stream.next_in = reinterpret_cast<const Bytef*>(in.data());
  stream.avail_in = static_cast<uInt>(std::min(in.size(), kMost));
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  stream.avail_out = static_cast<uInt>(std::min(room.size(), kMost));
}

void pack_gzip(std::string_view raw, int level, Buffer& out) {
  z_stream stream{};
  allocated(deflateInit2(&stream, std::min(level, Z_BEST_COMPRESSION), Z_DEFLATED, kGzipWindow, 8,
                         Z_DEFAULT_STRATEGY) == Z_OK);
  const Owned<z_stream, deflateEnd> guard(&stream);
  aim(stream, raw, out.room(deflateBound(&stream, raw.size())));
  allocated(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  out.grow(stream.total_out);
}

void unpack_gzip(std::string_view compressed, std::size_t limit, Buffer& out) {
  z_stream stream{};
  allocated(inflateInit2(&stream, kGzipWindow) == Z_OK);
  const Owned<z_stream, inflateEnd> guard(&stream);
  expand(Codec::kGzip, compressed, limit, out, [&](std::string_view in, std::span<char> room) {
    aim(stream, in, room);
    const z_stream before = stream;
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) damaged(Codec::kGzip);
    if (result == Z_STREAM_END) inflateReset(&stream);
    return Step{before.avail_in - stream.avail_in, before.avail_out - stream.avail_out,
                result == Z_STREAM_END};
  });
}

void pack_snappy(std::string_view raw, Buffer& out) {
  out.append(kXerialHeader);
  for (std::size_t at = 0; at < raw.size(); at += kXerialBlockBytes) {
    const std::string_view block = raw.substr(at, kXerialBlockBytes);
    char* length = out.room(4 + snappy::MaxCompressedLength(block.size())).data();
    std::size_t size = 0;
    snappy::RawCompress(block.data(), block.size(), length + 4, &size);
    put_fixed(length, static_cast<std::int32_t>(size));
    out.grow(4 + size);
  }
}

void unpack_snappy_block(std::string_view block, std::size_t limit, Buffer& out) {
  std::size_t size = 0;
  if (!snappy::GetUncompressedLength(block.data(), block.size(), &size)) damaged(Codec::kSnappy);
  check_size(out.size() + size, limit);
  if (!snappy::RawUncompress(block.data(), block.size(), out.room(size + 1).data())) {
    damaged(Codec::kSnappy);
  }
  out.grow(size);
}

void unpack_snappy(std::string_view compressed, std::size_t limit, Buffer& out) {
  if (!compressed.starts_with(kXerialMark)) return unpack_snappy_block(compressed, limit, out);
  for (FieldReader in(compressed); !in.rest().empty();) {
    if (in.rest().starts_with(kXerialMark)) {
      in.take(kXerialHeader.size());
    } else {
      unpack_snappy_block(in.take(in.fixed<std::int32_t>()), limit, out);
    }
  }
}

void pack_lz4(std::string_view raw, int level, Buffer& out) {
  // Java reads no other kind of block.
  const LZ4F_preferences_t choices{.frameInfo = {.blockMode = LZ4F_blockIndependent},
                                   .compressionLevel = level};
  const std::span<char> room = out.room(LZ4F_compressFrameBound(raw.size(), &choices));
  const std::size_t size =
      LZ4F_compressFrame(room.data(), room.size(), raw.data(), raw.size(), &choices);
  allocated(LZ4F_isError(size) == 0);
  out.grow(size);
}

LZ4F_dctx* fresh_lz4_reader() {
  thread_local Owned<LZ4F_dctx, LZ4F_freeDecompressionContext> context;
  if (!context) {
    LZ4F_dctx* made = nullptr;
    LZ4F_createDecompressionContext(&made, LZ4F_VERSION);
    context.reset(allocated(made));
  }
  LZ4F_resetDecompressionContext(context.get());
  return context.get();
}

void unpack_lz4(std::string_view compressed, std::size_t limit, Buffer& out) {
  LZ4F_dctx* context = fresh_lz4_reader();
  expand(Codec::kLz4, compressed, limit, out, [&](std::string_view in, std::span<char> room) {
    Step step{in.size(), room.size()};
    const std::size_t wanted =
        LZ4F_decompress(context, room.data(), &step.written, in.data(), &step.read, nullptr);
    if (LZ4F_isError(wanted) != 0) damaged(Codec::kLz4);
    step.frame_ended = wanted == 0;
    return step;
  });
}

void pack_zstd(std::string_view raw, int level, Buffer& out) {
  thread_local const Owned<ZSTD_CCtx, ZSTD_freeCCtx> kContext(allocated(ZSTD_createCCtx()));
  const std::span<char> room = out.room(ZSTD_compressBound(raw.size()));
  const std::size_t size =
      ZSTD_compressCCtx(kContext.get(), room.data(), room.size(), raw.data(), raw.size(), level);
  allocated(ZSTD_isError(size) == 0);
  out.grow(size);
}

void unpack_zstd(std::string_view compressed, std::size_t limit, Buffer& out) {
  thread_local const Owned<ZSTD_DCtx, ZSTD_freeDCtx> kContext(allocated(ZSTD_createDCtx()));
  ZSTD_DCtx_reset(kContext.get(), ZSTD_reset_session_only);
  expand(Codec::kZstd, compressed, limit, out, [](std::string_view in, std::span<char> room) {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{room.data(), room.size(), 0};
    const std::size_t wanted = ZSTD_decompressStream(kContext.get(), &to, &from);
    if (ZSTD_isError(wanted) != 0) damaged(Codec::kZstd);
    return Step{from.pos, to.pos, wanted == 0};
  });
}

}  // namespace

std::optional<Codec> codec_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Codec>(found - kNames.begin());
}

void compress(Codec codec, std::optional<int> level, std::string_view raw, Buffer& out) {
  switch (codec) {
    case Codec::kNone:
      return out.append(raw);
    case Codec::kGzip:
      return pack_gzip(raw, level.value_or(Z_DEFAULT_COMPRESSION), out);
    case Codec::kSnappy:
      return pack_snappy(raw, out);
    case Codec::kLz4:
      return pack_lz4(raw, level.value_or(0), out);
    case Codec::kZstd:
      return pack_zstd(raw, level.value_or(ZSTD_CLEVEL_DEFAULT), out);
  }
}

void decompress(Codec codec, std::string_view compressed, std::size_t limit, Buffer& out) {
  out.clear();
  switch (codec) {
    case Codec::kNone:
      return out.append(compressed);
    case Codec::kGzip:
      return unpack_gzip(compressed, limit, out);
    case Codec::kSnappy:
      return unpack_snappy(compressed, limit, out);
    case Codec::kLz4:
      return unpack_lz4(compressed, limit, out);
    case Codec::kZstd:
      return unpack_zstd(compressed, limit, out);
  }
  throw BadBatch(fmt::format("its compression, number {}, is unknown", static_cast<int>(codec)));
}

void mend_lz4_header(std::span<char> frame) {
  if (frame.size() < LZ4F_HEADER_SIZE_MIN) return;
  const std::size_t size = LZ4F_headerSize(frame.data(), frame.size());
  if (LZ4F_isError(size) != 0 || size > frame.size()) return;
  // The library does not export its hash, but the checksum is one byte.
  for (int checksum = 0; checksum < 256; ++checksum) {
    frame[size - 1] = static_cast<char>(checksum);
    LZ4F_frameInfo_t info{};
    std::size_t read = size;
    if (LZ4F_isError(LZ4F_getFrameInfo(fresh_lz4_reader(), &info, frame.data(), &read)) == 0)
      return;
  }
}

}  // namespace weir::kafka
