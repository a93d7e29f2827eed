#include "connectors/balancer/import/text_file.h"

#include <fmt/format.h>
#include <zlib.h>

#include <array>
#include <memory>
#include <new>
#include <string_view>
#include <utility>

#include "connectors/balancer/formats/snapshot_json.h"
#include "weir/errors.h"

namespace weir::balancer::input {
namespace {

// Passes on the content of each gzip member, block by block. gzread would do the same, but it drops
// in silence whatever follows the last member that it knows.
void inflate_members(std::string& bytes, std::string_view source, const auto& on_block) {
  constexpr int kGzipOnly = 16 + MAX_WBITS;
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(bytes.data()),
                  .avail_in = static_cast<uInt>(bytes.size())};
  if (inflateInit2(&stream, kGzipOnly) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  for (std::array<char, 1 << 16> block;;) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      throw InputError(fmt::format("{}: the gzip data is {}. Copy it again, as binary.", source,
                                   status == Z_BUF_ERROR ? "cut off" : "damaged"));
    }
    on_block(std::string_view(block.data(), block.size() - stream.avail_out));
    if (status == Z_OK) continue;
    // Shells and ZooKeeper clients add a line end, and tapes pad with zeros.
    const std::size_t position = bytes.size() - stream.avail_in;
    if (bytes.find_first_not_of("\r\n\0", position, 3) == std::string::npos) return;
    inflateReset(&stream);
  }
}

std::string gunzip(std::string& bytes, std::size_t max_bytes, std::string_view source) {
  // Measuring first means that a file over the limit takes no memory, and a good one no spare.
  std::size_t size = 0;
  inflate_members(bytes, source, [&](std::string_view block) {
    if ((size += block.size()) <= max_bytes) return;
    throw InputError(
        fmt::format("{}: it unpacks to over the limit of {:g} GiB. Is it the right file?", source,
                    static_cast<double>(max_bytes) / (1 << 30)));
  });
  std::string content;
  content.reserve(size + kJsonPadding);
  inflate_members(bytes, source, [&](std::string_view block) { content += block; });
  return content;
}

}  // namespace

std::string source_of(const std::string& path) { return path == "-" ? "standard input" : path; }

std::string read_text_file(const std::string& path, std::size_t max_bytes) {
  std::string bytes = read_file(path, kJsonPadding);
  if (bytes.starts_with("\x1f\x8b")) bytes = gunzip(bytes, max_bytes, source_of(path));
  return decode_text(std::move(bytes), source_of(path));
}

}  // namespace weir::balancer::input
