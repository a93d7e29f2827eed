#include "connectors/kafka/config/jaas.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "config/text.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kBlanks = " \t\r\n\f";

// The rules of Java's StreamTokenizer, which Kafka uses, but with any text allowed in a bare value.
class Scanner {
 public:
  explicit Scanner(std::string_view line) : line_(line) {}

  bool at_end() {
    skip_blanks_and_comments();
    return at_ == line_.size();
  }

  bool accept(char wanted) {
    if (at_end() || line_[at_] != wanted) return false;
    ++at_;
    return true;
  }

  // Quoted, or else bare up to a blank or one of `stops`.
  std::string token(std::string_view what, std::string_view stops) {
    if (accept('"') || accept('\'')) return quoted(line_[at_ - 1]);
    const std::size_t start = at_;
    at_ = std::min(
        {line_.find_first_of(kBlanks, at_), line_.find_first_of(stops, at_), line_.size()});
    if (at_ == start) expected(what);
    return std::string(line_.substr(start, at_ - start));
  }

  [[noreturn]] void expected(std::string_view what) const {
    if (const auto breaks = std::ranges::count(line_.substr(0, at_), '\n'); breaks > 0) {
      throw InputError(fmt::format("expected {} in line {}.", what, breaks + 1));
    }
    throw InputError(fmt::format(
        "expected {} at character {}. Write it as: MODULE required username=\"...\" "
        "password=\"...\"; and in a properties file, \\\\\" for a quote inside a value.",
        what, at_ + 1));
  }

 private:
  void skip_blanks_and_comments() {
    while (true) {
      at_ = std::min(line_.find_first_not_of(kBlanks, at_), line_.size());
      const std::string_view start = line_.substr(at_, 2);
      if (start != "/*" && start != "//") return;
      const bool block = start == "/*";
      const std::size_t end = block ? line_.find("*/", at_ + 2) : line_.find_first_of("\r\n", at_);
      at_ = end == kNotFound ? line_.size() : end + (block ? 2 : 1);
    }
  }

  std::string quoted(char quote) {
    std::string text;
    while (at_ < line_.size()) {
      const char c = line_[at_++];
      if (c == quote) return text;
      if (c == '\\' && at_ < line_.size()) {
        append_escape(text);
      } else {
        text += c;
      }
    }
    expected("a closing quote");
  }

  void append_escape(std::string& text) {
    const auto octal = [&] { return at_ < line_.size() && line_[at_] >= '0' && line_[at_] <= '7'; };
    if (octal()) {
      char32_t code = 0;
      for (int left = line_[at_] <= '3' ? 3 : 2; left > 0 && octal(); --left) {
        code = code * 8 + static_cast<char32_t>(line_[at_++] - '0');
      }
      return append_utf8(code, text);
    }
    const char c = line_[at_++];
    const std::size_t control = std::string_view("abfnrtv").find(c);
    text += control == kNotFound ? c : "\a\b\f\n\r\t\v"[control];
  }

  std::string_view line_;
  std::size_t at_ = 0;
};

JaasLogin take_module(Scanner& scanner) {
  JaasLogin login{.module = scanner.token("a login module", ";=")};
  const std::string flag = to_lower(scanner.token("the word required", ";="));
  if (flag != "required" && flag != "requisite" && flag != "sufficient" && flag != "optional") {
    scanner.expected("the word required to end");
  }
  while (!scanner.accept(';')) {
    if (scanner.at_end()) scanner.expected("the final ;");
    std::string key = scanner.token("an option's name", ";=\"'");
    if (!scanner.accept('=')) scanner.expected("=");
    login.options[std::move(key)] = scanner.token("a value", ";");
  }
  return login;
}

std::string property_in_jaas(std::string_view name) {
  if (std::string given = java_property(name); !given.empty()) return given;
  if (name == "/" || name == "file.separator") return "/";
  const char* value = nullptr;
  if (name == "user.home") value = std::getenv("HOME");
  if (name == "user.name") value = std::getenv("USER");
  return value == nullptr ? "" : value;
}

// Java does this in a JAAS file, and Kafka does not in sasl.jaas.config.
void expand_properties(const std::string& option, std::string& value) {
  for (std::size_t at = value.find("${"); at != kNotFound; at = value.find("${", at)) {
    const std::size_t end = value.find('}', at);
    if (end == kNotFound || value[at + 2] == '{') return;
    const std::string text = property_in_jaas(std::string_view(value).substr(at + 2, end - at - 2));
    if (text.empty()) {
      throw InputError(fmt::format(
          "the option {:?} names a Java property that is not set. Add -DNAME=VALUE to KAFKA_OPTS.",
          option));
    }
    value.replace(at, end + 1 - at, text);
    at += text.size();
  }
}

}  // namespace

JaasLogin parse_jaas(std::string_view line) {
  Scanner scanner(line);
  JaasLogin login = take_module(scanner);
  if (!scanner.at_end()) scanner.expected("the end of the line");
  return login;
}

std::vector<JaasLogin> parse_jaas_file(std::string_view text, std::string_view name) {
  std::vector<JaasLogin> found;
  for (Scanner scanner(text); !scanner.at_end(); scanner.accept(';')) {
    const bool wanted = scanner.token("an entry's name", "{};=") == name;
    if (!scanner.accept('{')) scanner.expected("{");
    while (!scanner.accept('}')) {
      JaasLogin login = take_module(scanner);
      if (!wanted) continue;
      for (auto& [option, value] : login.options) expand_properties(option, value);
      found.push_back(std::move(login));
    }
  }
  if (found.empty()) throw InputError(fmt::format("it has no entry {} with a login module.", name));
  return found;
}

std::string java_property(std::string_view name) {
  const char* options = std::getenv("KAFKA_OPTS");
  std::string words = options == nullptr ? "" : options;
  std::ranges::replace_if(words, [](unsigned char c) { return c < ' '; }, ' ');
  const std::string start = fmt::format("-D{}=", name);
  std::string value;
  for (const std::string& word : split_list(words, ' ')) {
    if (word.starts_with(start)) value = word.substr(start.size());
  }
  return value.starts_with('=') ? value.substr(1) : value;
}

}  // namespace weir::kafka
