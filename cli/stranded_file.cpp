#include "cli/stranded_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "weir/errors.h"

namespace weir {
namespace {

// Empty for anything but a record. The time tells it from one of an earlier topic of that name.
std::string identity_of(const Json& record) {
  std::string identity;
  for (const char* field : {"topic", "partition", "offset", "timestamp"}) {
    if (!record.contains(field) || !record[field].is_primitive()) return {};
    identity += json_text(record[field]) + ' ';
  }
  return identity;
}

}  // namespace

StrandedFile::StrandedFile(std::string path) : path_(std::move(path)) {
  std::error_code unknown;
  if (path_ == "-" || (std::filesystem::exists(path_, unknown) &&
                       !std::filesystem::is_regular_file(path_, unknown))) {
    throw InputError(fmt::format("--stranded must name a file, and {} is none.", path_));
  }
  std::ifstream in(path_);
  off_t whole = 0;
  for (std::string line; std::getline(in, line); whole += std::ssize(line) + 1) {
    // A run that was killed may have left half of its last line.
    if (in.eof() && line.starts_with(R"({"headers":)")) break;
    const std::string identity = identity_of(Json::parse(line, nullptr, false));
    if (identity.empty() || in.eof()) {
      throw InputError(fmt::format("--stranded: {} holds something else. Name a new file.", path_));
    }
    earlier_.insert(identity);
  }
  descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (descriptor_ >= 0 && ftruncate(descriptor_, whole) == 0) return;
  const std::string cause = std::strerror(errno);
  if (descriptor_ >= 0) close(descriptor_);
  throw InputError(fmt::format("--stranded: cannot write {}: {}.", path_, cause));
}

StrandedFile::~StrandedFile() { close(descriptor_); }

void StrandedFile::add(const Json& records) {
  std::string lines;
  for (const Json& record : records) {
    if (!earlier_.contains(identity_of(record))) lines += json_text(record) + '\n';
  }
  std::string_view rest = lines;
  for (ssize_t done = 0;
       !rest.empty() && (done = write(descriptor_, rest.data(), rest.size())) > 0;) {
    rest.remove_prefix(done);
  }
  if (!rest.empty() || fsync(descriptor_) != 0) {
    throw std::runtime_error(fmt::format("cannot write {}: {}.", path_, std::strerror(errno)));
  }
}

}  // namespace weir
