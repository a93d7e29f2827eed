#include "config/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "config/text.h"
#include "weir/errors.h"

namespace weir {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }
  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

std::string last_error() { return std::generic_category().message(errno); }

bool write_all(int fd, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(fd, content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content.remove_prefix(written);
  }
  return true;
}

// Writes beside the target and renames, so that a failure leaves the old file as it was.
bool replace(const std::string& target, std::string_view content, const struct stat* existing) {
  // Not named after the target, whose name may be as long as a name can be.
  const std::string scratch =
      fmt::format("{}.weir.{}.tmp", target.substr(0, target.rfind('/') + 1), ::gettid());
  const Descriptor file(::open(scratch.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.get() < 0) return false;
  if ((!existing || ::fchmod(file.get(), existing->st_mode & 0777) == 0) &&
      write_all(file.get(), content) && ::fdatasync(file.get()) == 0 &&
      ::rename(scratch.c_str(), target.c_str()) == 0) {
    return true;
  }
  const int cause = errno;
  ::unlink(scratch.c_str());
  errno = cause;
  return false;
}

bool write_to(const std::string& path, std::string_view content) {
  if (path == "-") return std::fflush(stdout) == 0 && write_all(STDOUT_FILENO, content);
  struct stat existing{};
  if (::stat(path.c_str(), &existing) != 0) return replace(path, content, nullptr);
  std::array<char, PATH_MAX> real{};
  if (S_ISREG(existing.st_mode) && ::realpath(path.c_str(), real.data())) {
    return replace(real.data(), content, &existing);
  }
  const Descriptor device(::open(path.c_str(), O_WRONLY | O_CLOEXEC));  // A pipe, or /dev/null.
  return device.get() >= 0 && write_all(device.get(), content);
}

// The byte order mark tells iconv the order, and is dropped.
std::string from_utf16(std::string bytes, std::string_view source) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (std::bit_cast<std::intptr_t>(converter) == -1) {
    throw InputError(fmt::format(
        "{}: it is UTF-16, which this machine's iconv cannot convert. Save it as UTF-8.", source));
  }
  const std::unique_ptr<void, int (*)(iconv_t)> owner(converter, iconv_close);
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t unused = text.size();
  if (iconv(converter, &in, &unread, &out, &unused) == static_cast<std::size_t>(-1)) {
    throw InputError(
        fmt::format("{}: the UTF-16 text is cut off or malformed at byte {}. Save the file again.",
                    source, bytes.size() - unread));
  }
  text.resize(text.size() - unused);
  return text;
}

}  // namespace

std::string read_file(const std::string& path, std::size_t spare) {
  const bool standard_input = path == "-";
  const auto refuse = [&](std::string_view cause) {
    return InputError(
        fmt::format("cannot read {}: {}", standard_input ? "standard input" : path, cause));
  };
  const auto too_large = [&] { return refuse("it is larger than the limit of 2 GiB"); };
  const Descriptor file(standard_input ? ::dup(STDIN_FILENO)
                                       : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) throw refuse(last_error());
  const std::size_t known_size = S_ISREG(status.st_mode) ? status.st_size : 0;
  if (known_size > kMaxInputBytes) throw too_large();

  std::string content;
  content.reserve(known_size + spare);
  std::array<char, 1 << 16> block;
  while (const ssize_t got = ::read(file.get(), block.data(), block.size())) {
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw refuse(last_error());
    if (content.size() + got > kMaxInputBytes) throw too_large();
    content.append(block.data(), got);
  }
  content.reserve(content.size() + spare);
  return content;
}

std::string decode_text(std::string bytes, std::string_view source) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    bytes = from_utf16(std::move(bytes), source);
  }
  while (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (const std::size_t zero = bytes.find('\0'); zero != kNotFound) {
    throw InputError(fmt::format(
        "{}, line {}: it has a zero byte, so it is binary, an archive, or UTF-16 without a byte "
        "order mark. Unpack it, or save it as UTF-8.",
        source, std::count(bytes.data(), bytes.data() + zero, '\n') + 1));
  }
  return bytes;
}

void write_file(const std::string& path, std::string_view content) {
  if (write_to(path, content)) return;
  const std::string cause = last_error();
  throw std::runtime_error(
      fmt::format("cannot write {}: {}", path == "-" ? "standard output" : path, cause));
}

}  // namespace weir
