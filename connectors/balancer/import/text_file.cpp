#include "connectors/balancer/import/text_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <new>
#include <string_view>
#include <system_error>
#include <utility>

#include <fmt/format.h>
#include <zlib.h>

#include "connectors/balancer/formats/snapshot_json.h"
#include "weir/errors.h"

namespace weir::balancer::input {
namespace {

[[noreturn]] void refuse_unreadable(std::string_view source) {
  const std::string cause = std::generic_category().message(errno);
  throw InputError(fmt::format("cannot read {}: {}", source, cause));
}

[[noreturn]] void refuse_size(gzFile file, std::size_t max_bytes, std::string_view source) {
  throw InputError(fmt::format("{}: it {} the limit of {:g} GiB. Is it the right file?", source,
                               gzdirect(file) == 1 ? "is larger than" : "unpacks to over",
                               static_cast<double>(max_bytes) / (1 << 30)));
}

void check_read(gzFile file, std::string_view source) {
  int status = Z_OK;
  gzerror(file, &status);
  if (status == Z_OK) return;
  if (status == Z_ERRNO) refuse_unreadable(source);
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  throw InputError(fmt::format("{}: the gzip data is {}. Copy it again, as binary.", source,
                               status == Z_BUF_ERROR ? "cut off" : "damaged"));
}

// Passes on the content block by block, and returns its size.
std::size_t read_blocks_of(gzFile file, std::size_t max_bytes, std::string_view source,
                           const auto& on_block) {
  std::size_t size = 0;
  std::array<char, 1 << 16> block;
  for (int got = 0; (got = gzread(file, block.data(), block.size())) > 0;) {
    if ((size += got) > max_bytes) refuse_size(file, max_bytes, source);
    on_block(std::string_view(block.data(), got));
  }
  check_read(file, source);
  return size;
}

}  // namespace

std::string source_of(const std::string& path) { return path == "-" ? "standard input" : path; }

std::string read_text_file(const std::string& path, std::size_t max_bytes) {
  const std::string source = source_of(path);
  const int fd = path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) refuse_unreadable(source);
  // gzread passes on a file that is not gzip as it is.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzdopen(fd, "rb"), gzclose);
  if (!file) throw std::bad_alloc();
  struct stat status{};
  if (::fstat(fd, &status) != 0) refuse_unreadable(source);
  std::size_t size = S_ISREG(status.st_mode) ? status.st_size : 0;
  if (size > 0 && gzdirect(file.get()) == 0) {
    // Measuring first means that a file over the limit takes no memory, and a good one no spare.
    size = read_blocks_of(file.get(), max_bytes, source, [](std::string_view /*block*/) {});
    if (gzrewind(file.get()) != 0) refuse_unreadable(source);
  }
  if (size > max_bytes) refuse_size(file.get(), max_bytes, source);

  std::string content;
  content.reserve(size + kJsonPadding);
  read_blocks_of(file.get(), max_bytes, source, [&](std::string_view block) { content += block; });
  return decode_text(std::move(content), source);
}

}  // namespace weir::balancer::input
