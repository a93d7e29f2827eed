#include "connectors/balancer/formats/json_pieces.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

namespace weir::balancer::json {
namespace {

constexpr std::size_t kPieceBytes = 128 << 10;
constexpr std::size_t kMostThreads = 4;  // Beyond this, they queue for the kernel's page faults.
constexpr std::size_t kNowhere = std::string_view::npos;

// The first character after the object in which `at` lies, white space aside.
std::size_t after_object(std::string_view text, std::size_t at) {
  bool quoted = false;
  for (std::size_t depth = 1; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') quoted = !quoted;
    if (c == '\\') ++at;
    if (quoted) continue;
    if (c == '{') ++depth;
    if (c == '}' && --depth == 0) return text.find_first_not_of(" \t\r\n", at + 1);
  }
  return kNowhere;
}

}  // namespace

Pieces::Pieces(std::string_view text, std::string_view key) : text_(text) {
  for (std::size_t at = text.find(key); at != kNowhere; at = text.find(key, at + kPieceBytes)) {
    at = after_object(text, at);
    if (at == kNowhere || text[at] != ',') break;
    cuts_.push_back(at);
  }
  if (count() == 0) return;
  const std::string_view head = text.substr(0, cuts_.front() + 1);
  const std::string_view tail =
      text.substr(std::min(text.find_first_not_of(" \t\r\n", cuts_.back() + 1), text.size()));
  frame_.reserve(head.size() + tail.size() + simdjson::SIMDJSON_PADDING);
  frame_.append(head).append(tail);
}

bool Pieces::read_all(const std::function<void(std::size_t, Value&)>& read) const {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    simdjson::ondemand::parser parser;
    std::string list;
    try {
      for (std::size_t piece = next++; piece < count(); piece = next++) {
        const std::size_t length = cuts_[piece + 1] - cuts_[piece] - 1;
        list.reserve(length + 2 + simdjson::SIMDJSON_PADDING);
        list.assign("[").append(text_.substr(cuts_[piece] + 1, length)).append("]");
        auto document = checked(parser.iterate(list.data(), list.size(), list.capacity()));
        Value items = checked(document.get_value());
        read(piece, items);
        if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) return false;
      }
    } catch (const BadValue&) {
      return false;
    }
    return true;
  };
  const std::size_t threads =
      std::min({count(), kMostThreads, std::size_t{std::thread::hardware_concurrency()}});
  std::vector<std::future<bool>> helpers;
  while (helpers.size() + 1 < threads) helpers.push_back(std::async(work));
  bool good = work();
  for (std::future<bool>& helper : helpers) good &= helper.get();
  return good;
}

}  // namespace weir::balancer::json
