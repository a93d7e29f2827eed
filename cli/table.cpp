#include "cli/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/masking.h"
#include "config/text.h"

namespace weir {

std::string cell(const Json& value) {
  if (value.is_null()) return "-";
  std::string text = value.is_string() ? value.get<std::string>() : json_text(value);
  std::ranges::replace(text, '\n', ' ');
  return printable(text);
}

void print_table(const Table& table) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t at = 0; at < row.size(); ++at)
      widths[at] = std::max(widths[at], row[at].size());
  }
  for (const auto& row : table) {
    std::string line;
    for (std::size_t at = 0; at < row.size(); ++at)
      line += fmt::format("{:{}}  ", row[at], widths[at]);
    fmt::print("{}\n", trim(line));
  }
}

void print_groups(const Json& groups) {
  if (groups.empty()) return;
  Table table{{"GROUP", "STATE", "REASON"}};
  for (const Json& row : groups) {
    const std::string state = cell(row.at("state"));
    table.push_back({cell(row.at("group")), state == "leftAlone" ? "left alone" : state,
                     cell(row.at("reason"))});
  }
  fmt::print("\n");
  print_table(table);
}

}  // namespace weir
