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
#include "weir/units.h"

namespace weir::balancer::input {
namespace {

[[noreturn]] void refuse_unreadable(std::string_view source) {
  const std::string cause = std::generic_category().message(errno);
  throw InputError(fmt::format("cannot read {}: {}", source, cause));
}

void check_size(std::size_t size, std::size_t max_bytes, std::string_view source) {
  if (size <= max_bytes) return;
  throw InputError(
      fmt::format("{}: its content is larger than the limit of {}. Is it the right file?", source,
                  format_size(static_cast<double>(max_bytes))));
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
  check_size(status.st_size, max_bytes, source);

  std::string content;
  content.reserve(status.st_size + kJsonPadding);
  std::array<char, 1 << 16> block;
  for (int got = 0; (got = gzread(file.get(), block.data(), block.size())) > 0;) {
    check_size(content.size() + got, max_bytes, source);
    content.append(block.data(), got);
  }
  check_read(file.get(), source);
  return decode_text(std::move(content), source);
}

}  // namespace weir::balancer::input
