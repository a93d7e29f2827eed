#include "config/shell.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/masking.h"

namespace weir {
namespace {

bool is_plain(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("_-.,:/=@%+").find(c) != std::string_view::npos;
}

}  // namespace

std::string shell_quote(std::string_view text) {
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  // Only $'...' can spell a control character without sending it to the terminal.
  const bool has_controls = printable(text) != text;
  std::string quoted = has_controls ? "$'" : "'";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (has_controls && (byte < ' ' || byte > '~' || c == '\'' || c == '\\')) {
      quoted += fmt::format("\\{:03o}", byte);
    } else if (c == '\'') {
      quoted += R"('\'')";
    } else {
      quoted += c;
    }
  }
  return quoted + '\'';
}

std::string shell_operand(std::string_view text) {
  return (text.starts_with('-') ? "-- " : "") + shell_quote(text);
}

}  // namespace weir
