#include "connectors/balancer/formats/json_writer.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "config/text.h"

namespace weir::balancer::json {

void Writer::separate() {
  if (std::exchange(after_value_, false)) out_ += ',';
}

Writer& Writer::open(char bracket) {
  separate();
  out_ += bracket;
  return *this;
}

Writer& Writer::close(char bracket) {
  out_ += bracket;
  after_value_ = true;
  return *this;
}

// A snapshot is mostly keys and integers, so these two make no calls of their own.
[[gnu::flatten]] Writer& Writer::key(std::string_view name) {
  open('"');
  out_ += name;
  out_ += '"';
  out_ += ':';
  return *this;
}

Writer& Writer::line() { return layout_ == Layout::kLines ? open('\n') : *this; }

Writer& Writer::raw(std::string_view json) {
  separate();
  out_ += json;
  after_value_ = true;
  return *this;
}

Writer& Writer::value(std::string_view text) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(text, plain)) return raw(json_quote(text));
  open('"');
  out_ += text;
  return close('"');
}

[[gnu::flatten]] Writer& Writer::value(std::int64_t number) {
  const fmt::format_int digits(number);
  return raw({digits.data(), digits.size()});
}

Writer& Writer::value(double number) {
  if (!std::isfinite(number)) return raw("null");
  if (std::abs(number) < 0x1p53 && number == std::trunc(number)) {
    return value(static_cast<std::int64_t>(number));
  }
  return raw(fmt::to_string(number));
}

std::string Writer::finish() {
  if (layout_ == Layout::kLines) out_ += '\n';
  return std::move(out_);
}

}  // namespace weir::balancer::json
