#include <fmt/format.h>
#include <simdjson.h>

#include <cctype>

#include "config/text.h"
#include "serde/codec/serdes.h"

namespace weir::serde {
namespace {

Refusal check_utf8(std::string_view bytes) {
  if (simdjson::validate_utf8(bytes.data(), bytes.size())) return std::nullopt;
  std::size_t at = 0;
  while (const std::size_t length = utf8_length(bytes.substr(at))) at += length;
  return fmt::format("not valid UTF-8 at byte {}", at);
}

// RFC 8259's grammar and nothing more. JSON libraries also refuse what they cannot represent, such
// as a 128-bit id, and that would hold up a partition over a valid record.
class JsonGrammar {
 public:
  explicit JsonGrammar(std::string_view text) : text_(text) {}

  // Where the text stops being one JSON value, if it does.
  std::optional<std::size_t> first_fault() {
    do {
      if (!descend_to_value() || !advance_to_next_value()) return at_;
    } while (!closers_.empty());
    skip_space();
    return at_ == text_.size() ? std::nullopt : std::optional(at_);
  }

 private:
  [[nodiscard]] unsigned char next() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  bool take(char c) {
    const bool found = next() == c;
    at_ += found ? 1 : 0;
    return found;
  }

  void skip_space() {
    while (next() == ' ' || next() == '\n' || next() == '\t' || next() == '\r') ++at_;
  }

  bool token(char c) {
    skip_space();
    return take(c);
  }

  // Opens containers up to the end of a scalar or of an empty container.
  bool descend_to_value() {
    while (true) {
      if (closers_.ends_with('}') && !(token('"') && rest_of_string() && token(':'))) return false;
      const char closer = token('{') ? '}' : take('[') ? ']' : '\0';
      if (closer == '\0') return scalar();
      if (token(closer)) return true;
      closers_ += closer;
    }
  }

  bool advance_to_next_value() {
    for (; !closers_.empty() && !token(','); closers_.pop_back()) {
      if (!take(closers_.back())) return false;
    }
    return true;
  }

  bool scalar() {
    if (take('"')) return rest_of_string();
    for (const std::string_view word : {"true", "false", "null"}) {
      if (!text_.substr(at_).starts_with(word)) continue;
      at_ += word.size();
      return true;
    }
    take('-');
    if (!take('0') && !digits()) return false;
    if (take('.') && !digits()) return false;
    if (!take('e') && !take('E')) return true;
    if (!take('+')) take('-');
    return digits();
  }

  bool digits() {
    const std::size_t start = at_;
    while (next() >= '0' && next() <= '9') ++at_;
    return at_ > start;
  }

  bool rest_of_string() {
    while (!take('"')) {
      if (next() < ' ') return false;
      if (text_[at_++] == '\\' && !rest_of_escape()) return false;
    }
    return true;
  }

  bool rest_of_escape() {
    if (take('u')) {
      for (int i = 0; i < 4; ++i, ++at_) {
        if (std::isxdigit(next()) == 0) return false;
      }
      return true;
    }
    return take('"') || take('\\') || take('/') || take('b') || take('f') || take('n') ||
           take('r') || take('t');
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::string closers_;  // Of the open containers, the innermost last.
};

class BytesSerde final : public Serde {
 public:
  bool cooperative() const override { return true; }
  Refusal validate(std::string_view /*bytes*/) const override { return std::nullopt; }
};

class StringSerde final : public Serde {
 public:
  bool cooperative() const override { return true; }
  Refusal validate(std::string_view bytes) const override { return check_utf8(bytes); }
};

class JsonSerde final : public Serde {
 public:
  bool cooperative() const override { return true; }
  Refusal validate(std::string_view bytes) const override {
    if (const auto fault = JsonGrammar(bytes).first_fault()) {
      return fmt::format("not valid JSON at byte {}", *fault);
    }
    return check_utf8(bytes);
  }
};

}  // namespace

std::unique_ptr<Serde> make_bytes_serde() { return std::make_unique<BytesSerde>(); }
std::unique_ptr<Serde> make_string_serde() { return std::make_unique<StringSerde>(); }
std::unique_ptr<Serde> make_json_serde() { return std::make_unique<JsonSerde>(); }

}  // namespace weir::serde
