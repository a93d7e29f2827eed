#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/masking.h"

// The layout of reports for a terminal.
namespace weir::balancer {

enum class Tint { kNone, kBold, kDim, kRed, kGreen, kYellow };

struct Cell {
  std::string text;
  Tint tint = Tint::kNone;
};
using Row = std::vector<Cell>;

// "12,345".
[[nodiscard]] std::string with_commas(std::int64_t number);

// Collects a report, all of it printable(), since names come from files and brokers.
class Page {
 public:
  explicit Page(bool colour) : colour_(colour) {}

  // After a blank line, unless it is the first.
  void heading(std::string_view text, Tint tint = Tint::kBold);

  // Wrapped at word ends. Later lines are indented as far as `lead` is long.
  void paragraph(std::string_view lead, std::string_view text);

  // `alignment` has '<' or '>' for each column. A row of one cell spans them all.
  void table(std::string_view alignment, const std::vector<Row>& rows);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void put(std::string_view text, Tint tint);
  void end_line();

  bool colour_;
  std::string text_;
};

}  // namespace weir::balancer
