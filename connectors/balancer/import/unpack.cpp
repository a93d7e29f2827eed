#include "connectors/balancer/import/unpack.h"

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <utility>

#include <fmt/format.h>
#include <zlib.h>

#include "connectors/balancer/formats/snapshot_json.h"
#include "weir/errors.h"
#include "weir/units.h"

namespace weir::balancer::input {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kGzipMagic = "\x1f\x8b";

// Passes on the content piece by piece. A file may hold several members, as `cat a.gz b.gz` does.
void inflate_members(std::string& bytes, std::string_view source, const auto& on_piece) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  std::string piece(std::size_t{1} << 16, '\0');
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = static_cast<uInt>(piece.size());
    const int status = inflate(&stream, Z_NO_FLUSH);
    const std::size_t position = bytes.size() - stream.avail_in;
    if (status != Z_OK && status != Z_STREAM_END) {
      const std::string cause =
          stream.msg != nullptr ? fmt::format("damaged ({})", stream.msg) : "cut off";
      throw InputError(fmt::format("{}, byte {}: the gzip data is {}. Copy it again, as binary.",
                                   source, position, cause));
    }
    on_piece(std::string_view(piece).substr(0, piece.size() - stream.avail_out));
    if (status == Z_OK) continue;
    // Shells and ZooKeeper clients add a line end, and tapes pad with zeros.
    if (bytes.find_first_not_of("\r\n\0"sv, position) == std::string::npos) return;
    inflateReset(&stream);
  }
}

std::string gunzip(std::string& bytes, std::string_view source, std::size_t max_bytes) {
  // Measuring first means that a file over the limit takes no memory, and a good one no spare.
  std::size_t size = 0;
  inflate_members(bytes, source, [&](std::string_view piece) {
    if ((size += piece.size()) <= max_bytes) return;
    throw InputError(fmt::format("{}: it unpacks to over the limit of {}. Is it the right file?",
                                 source, format_size(static_cast<double>(max_bytes))));
  });
  std::string text;
  text.reserve(size + kJsonPadding);
  inflate_members(bytes, source, [&](std::string_view piece) { text += piece; });
  return text;
}

void refuse_other_archives(std::string_view bytes, std::string_view source) {
  struct Format {
    std::string_view name;
    std::string_view magic;
    std::size_t offset = 0;
  };
  constexpr std::array kFormats{Format{"zip", "PK\x03\x04"},     Format{"zstd", "\x28\xb5\x2f\xfd"},
                                Format{"xz", "\3757zXZ"},        Format{"bzip2", "1AY&SY", 4},
                                Format{"tar", "ustar\0"sv, 257}, Format{"tar", "ustar  \0"sv, 257}};
  for (const Format& format : kFormats) {
    if (bytes.substr(std::min(format.offset, bytes.size())).starts_with(format.magic)) {
      throw InputError(
          fmt::format("{}: it is a {} archive. Unpack it first.", source, format.name));
    }
  }
}

}  // namespace

std::string unpack_text(std::string bytes, std::string_view source, std::size_t max_bytes) {
  if (bytes.starts_with(kGzipMagic)) bytes = gunzip(bytes, source, max_bytes);
  refuse_other_archives(bytes, source);
  return decode_text(std::move(bytes), source);
}

}  // namespace weir::balancer::input
