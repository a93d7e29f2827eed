#include "connectors/balancer/reports/text_table.h"

#include <algorithm>
#include <array>

#include "config/text.h"

namespace weir::balancer {
namespace {

// In code points, as it is shown.
std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(printable(text), [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string with_commas(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > (number < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

void Page::put(std::string_view text, Tint tint) {
  constexpr std::array<std::string_view, 6> kCodes{"",         "\x1b[1m",  "\x1b[2m",
                                                   "\x1b[31m", "\x1b[32m", "\x1b[33m"};
  const bool tinted = colour_ && tint != Tint::kNone && !text.empty();
  if (tinted) text_ += kCodes.at(static_cast<std::size_t>(tint));
  text_ += printable(text);
  if (tinted) text_ += "\x1b[0m";
}

void Page::end_line() {
  while (text_.ends_with(' ')) text_.pop_back();
  text_ += '\n';
}

void Page::heading(std::string_view text, Tint tint) {
  if (!text_.empty()) text_ += '\n';
  put(text, tint);
  end_line();
}

void Page::paragraph(std::string_view lead, std::string_view text) {
  text_ += wrap(printable(text), lead, std::string(lead.size(), ' '));
}

void Page::table(std::string_view alignment, const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; row.size() > 1 && i < row.size(); ++i) {
      widths.at(i) = std::max(widths.at(i), width_of(row[i].text));
    }
  }
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (row.size() > 1 && widths[i] == 0) continue;
      const std::size_t padding = row.size() > 1 ? widths[i] - width_of(row[i].text) : 0;
      text_.append(2 + (alignment[i] == '>' ? padding : 0), ' ');
      put(row[i].text, row[i].tint);
      if (alignment[i] == '<') text_.append(padding, ' ');
    }
    end_line();
  }
}

}  // namespace weir::balancer
