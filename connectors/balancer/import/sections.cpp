#include "connectors/balancer/import/sections.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "config/text.h"
#include "connectors/balancer/formats/snapshot_json.h"
#include "connectors/balancer/import/facts.h"

namespace weir::balancer::input {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
constexpr std::string_view kSpace = " \t\r\n";

// The length of the terminal escape sequence that `text` starts with.
std::size_t escape_length(std::string_view text) {
  if (text.starts_with("\x1b]")) {  // A window title, as prompts set.
    const std::size_t end = text.find_first_of("\a\n");
    return end == kNotFound ? text.size() : end + (text[end] == '\a' ? 1 : 0);
  }
  if (!text.starts_with("\x1b[")) return 1;
  const std::size_t end = text.find_first_not_of("0123456789;?", 2);
  return end == kNotFound ? text.size() : end + 1;
}

// Undoes what terminals, web pages and `cat` leave in text.
void tidy(std::string& text) {
  const auto lacks = [&](char c) { return text.find(c) == kNotFound; };
  if (lacks('\x1b') && lacks('\r') && lacks(kByteOrderMark[0]) && lacks(kNoBreakSpace[0])) return;
  const bool only_returns = lacks('\n');
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = std::string_view(text).substr(at);
    if (rest[0] == '\x1b') {
      at += escape_length(rest);
    } else if (rest.starts_with(kByteOrderMark)) {
      at += kByteOrderMark.size();
    } else if (rest.starts_with(kNoBreakSpace)) {
      text[kept++] = ' ';
      at += kNoBreakSpace.size();
    } else if (rest[0] == '\r') {
      const bool before_feed = rest.starts_with("\r\n") || rest.starts_with("\r\r");
      if (only_returns || !before_feed) text[kept++] = '\n';
      ++at;
    } else {
      text[kept++] = text[at++];
    }
  }
  text.resize(kept);
}

// Where an object starts in a line: at its start, or after a banner or a time stamp.
std::size_t object_start(std::string_view line) {
  const std::size_t first = line.find_first_not_of(kSpace);
  if (first != kNotFound && line[first] == '{') {
    const std::size_t next = line.find_first_not_of(kSpace, first + 1);
    if (next == kNotFound || line[next] == '"' || line[next] == '}') return first;
  }
  const std::size_t brace = line.find("{\"");
  if (brace == kNotFound) return kNotFound;
  constexpr std::array kFirstKeys{"version\""sv, "brokers\""sv, "originating_broker\""sv};
  const bool known = std::ranges::any_of(
      kFirstKeys, [&](std::string_view key) { return line.substr(brace + 2).starts_with(key); });
  // After a quote it is a shell command's argument, and after "=" the value of a topic's setting.
  const std::string_view before = line.substr(0, brace);
  const bool quoted = before.find_first_of("'\"") != kNotFound || before.ends_with('=');
  return known && !quoted && !is_log_line(before) ? brace : kNotFound;
}

class Splitter {
 public:
  Splitter(std::string& text, std::string_view source) : text_(text), source_(source) {}

  Sections split() {
    Sections sections;
    std::size_t end = line_end();
    while (at_ < text_.size()) {
      if (end < at_) end = line_end();
      const std::string_view line = std::string_view(text_).substr(at_, end - at_);
      const std::size_t brace = object_start(line);
      if (const std::string_view words = trim(line.substr(0, brace)); !words.empty()) {
        sections.lines.push_back({words, line_, brace == kNotFound && end == text_.size()});
      }
      if (brace == kNotFound) {
        at_ = end + 1;
        ++line_;
        continue;
      }
      at_ += brace;
      const std::size_t first_line = line_;
      sections.blocks.push_back({take_object(), first_line, sections.lines.size()});
      refuse_remainder();
    }
    return sections;
  }

 private:
  [[nodiscard]] std::size_t line_end() const {
    return std::min(text_.find('\n', at_), text_.size());
  }

  std::string_view take_object() {
    const std::size_t start = at_;
    const std::size_t first_line = line_;
    std::size_t depth = 0;
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == '"') {
        skip_string();
      } else if (c == '{') {
        ++depth;
      } else if (c == '}' && --depth == 0) {
        return std::string_view(text_).substr(start, at_ - start);
      } else if (c == '\n' && at_ < text_.size()) {
        ++line_;
        blank_log_line();
      }
    }
    refuse(source_, line_,
           fmt::format("the file ends inside the JSON that starts on line {}, so it is cut off. "
                       "Save it again.",
                       first_line));
  }

  void skip_string() {
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == '"') return;
      if (c == '\\') ++at_;
      if (c == '\n' && at_ < text_.size()) {
        refuse(source_, line_,
               "the line ends inside a JSON string, so it is cut off or was wrapped. Redirect the "
               "command's output to a file instead of copying it from the screen.");
      }
    }
  }

  void blank_log_line() {
    const std::size_t length = line_end() - at_;
    if (is_log_line(trim(std::string_view(text_).substr(at_, length)))) {
      std::fill_n(text_.data() + at_, length, ' ');
    }
  }

  // A lost bracket ends an object early, and the rest of it must not pass for a banner.
  void refuse_remainder() const {
    const std::size_t next = text_.find_first_not_of(kSpace, at_);
    if (next == kNotFound || ",]}"sv.find(text_[next]) == kNotFound) return;
    refuse(source_, line_,
           "more JSON follows the end of an object, so a part of it is missing or it is not a "
           "kind of file that weir reads. Save the command's whole output, unchanged.");
  }

  std::string& text_;
  std::string_view source_;
  std::size_t at_ = 0;
  std::size_t line_ = 1;
};

}  // namespace

std::string JsonBlock::in_place() const {
  std::string placed;
  placed.reserve(line + text.size() + kJsonPadding);
  return std::move(placed.append(line - 1, '\n').append(text));
}

bool is_log_line(std::string_view line) {
  if (line.empty() || "\"{}],"sv.find(line[0]) != kNotFound) return false;
  constexpr std::array kStarts{"SLF4J"sv,     "log4j:"sv,  "%"sv,   "Picked up "sv,
                               "OpenJDK"sv,   "Warning"sv, "at "sv, "... "sv,
                               "Caused by"sv, "java."sv,   "org."sv};
  constexpr std::array kLevels{"TRACE"sv, "DEBUG"sv, "INFO"sv, "WARN"sv, "ERROR"sv, "FATAL"sv};
  const std::string_view head = line.substr(0, line.find('"'));
  return std::ranges::any_of(kStarts, [&](auto start) { return head.starts_with(start); }) ||
         std::ranges::any_of(kLevels, [&](auto level) { return head.find(level) != kNotFound; });
}

Sections split_sections(std::string& text, std::string_view source) {
  tidy(text);
  return Splitter(text, source).split();
}

}  // namespace weir::balancer::input
