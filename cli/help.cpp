#include "cli/help.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "config/syntax.h"
#include "config/text.h"

namespace weir {
namespace {

constexpr std::size_t kWidestTerm = 32;

using Rows = std::vector<std::pair<std::string, std::string>>;

std::string two_columns(const Rows& rows) {
  std::size_t width = 0;
  for (const auto& row : rows) {
    if (row.first.size() <= kWidestTerm) width = std::max(width, row.first.size());
  }
  std::string out;
  for (const auto& [term, text] : rows) {
    const std::string indent(width + 4, ' ');
    if (term.size() > width) out += fmt::format("  {}\n", term);
    out += wrap(text, term.size() > width ? indent : fmt::format("  {:{}}  ", term, width), indent);
  }
  return out;
}

std::string_view placeholder(const Key& key) {
  if (!key.placeholder.empty()) return key.placeholder;
  switch (key.type) {
    case KeyType::kInteger:
    case KeyType::kNumber:
      return "N";
    case KeyType::kFraction:
      return "FRACTION";
    case KeyType::kSize:
      return "SIZE";
    case KeyType::kRate:
      return "RATE";
    case KeyType::kDuration:
      return "DURATION";
    case KeyType::kList:
      return "LIST";
    case KeyType::kIdList:
      return "IDS";
    default:
      return "VALUE";
  }
}

Rows::value_type flag_row(const Key& key) {
  std::string text(key.help);
  if (!key.choices.empty()) {
    text += fmt::format(" Choices: {}.", fmt::join(split_list(key.choices), ", "));
  }
  if (!key.fallback.empty() && key.fallback != "false") {
    text += fmt::format(" Default: {}.", key.fallback);
  }
  if (key.repeatable) text += " Repeatable.";
  if (!key.alias.empty()) text += fmt::format(" Also --{}.", flag_name(key.alias));
  return {flag_term(key), text};
}

}  // namespace

bool is_help_flag(std::string_view word) { return word == "--help" || word == "-h"; }

std::string flag_term(const Key& key) {
  std::string term = key.letter != 0 ? fmt::format("-{}, ", key.letter) : "";
  term += "--" + flag_name(key.name);
  if (key.type != KeyType::kBoolean) term += fmt::format(" {}", placeholder(key));
  return term;
}

std::string usage(const Command& command) {
  return fmt::format("weir {}{}{}{}", command.name, command.arguments.empty() ? "" : " ",
                     command.arguments, command.flags.empty() ? "" : " [FLAGS]");
}

std::string command_help(const Command& command) {
  Rows rows;
  for (const Key& key : command.flags) rows.push_back(flag_row(key));
  rows.emplace_back("-h, --help", "Show this help.");
  std::string text = fmt::format("{}\nUsage: {}\n\nFlags:\n{}", wrap(command.summary, "", ""),
                                 usage(command), two_columns(rows));
  if (!command.example.empty()) text += fmt::format("\nExample:\n  {}\n", command.example);
  return text;
}

std::string overview(const Catalog& catalog, std::string_view group) {
  const std::string start = group.empty() ? "" : fmt::format("{} ", group);
  Rows rows;
  for (const Command& command : catalog.commands()) {
    if (command.name.starts_with(start)) rows.emplace_back(command.name, command.summary);
  }
  return fmt::format(
      "weir copies Kafka topics and balances Kafka clusters.\n\n"
      "Usage: weir {}COMMAND [ARGUMENTS] [FLAGS]\n\nCommands:\n{}\n"
      "`weir COMMAND --help` shows a command's flags and an example; `weir --version` the "
      "version.\n"
      "Exit status: 0 done, 1 a failure, 2 bad usage or input, 3 the answer is no.\n",
      start, two_columns(rows));
}

}  // namespace weir
