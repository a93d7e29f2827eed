#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <sstream>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/invocation.h"
#include "config/masking.h"
#include "config/text.h"
#include "framework/host/guard.h"
#include "framework/host/loader.h"
#include "weir/errors.h"
#include "weir/version.h"

namespace weir {
namespace {

using Words = std::vector<std::string>;

const Command* find_command(const Catalog& catalog, const Words& words) {
  const Command* found = nullptr;
  for (const Command& command : catalog.commands()) {
    if (words.size() > 1 && command.name == words[0] + " " + words[1]) return &command;
    if (command.name == words[0]) found = &command;
  }
  return found;
}

// For words that name no command: a group's list, or the nearest command.
ExitStatus explain(const Catalog& catalog, const Words& words) {
  Words first_words;
  Words in_group;
  for (const Command& command : catalog.commands()) {
    first_words.emplace_back(command.name.substr(0, command.name.find(' ')));
    if (first_words.back() == words[0]) in_group.emplace_back(command.name);
  }
  if (in_group.empty()) {
    throw InputError(fmt::format("there is no command '{}'.{} See `weir --help`.",
                                 words[0].substr(0, words[0].find('=')),
                                 did_you_mean(words[0], first_words)));
  }
  if (words.size() > 1 && !words[1].starts_with('-')) {
    const std::string name = words[0] + " " + words[1];
    throw InputError(fmt::format("there is no command '{}'.{} See `weir {} --help`.", name,
                                 did_you_mean(name, in_group), words[0]));
  }
  const bool asked = std::any_of(words.begin(), words.end(), is_help_flag);
  fmt::print(asked ? stdout : stderr, "{}", overview(catalog, words[0]));
  return asked ? ExitStatus::kDone : ExitStatus::kBadInput;
}

ExitStatus run(Words words) {
  if (!words.empty() && words[0] == "--version") {
    fmt::print("weir {}\n", version());
    return ExitStatus::kDone;
  }
  Catalog catalog;
  add_serve_command(catalog);
  add_stream_commands(catalog);
  add_failover_commands(catalog);
  load_default_plugins(catalog);

  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (words.empty() || is_help_flag(words[0])) {
    fmt::print(words.empty() ? stderr : stdout, "{}", overview(catalog));
    return words.empty() ? ExitStatus::kBadInput : ExitStatus::kDone;
  }
  const Command* command = find_command(catalog, words);
  if (command == nullptr) return explain(catalog, words);

  words.erase(words.begin(), words.begin() + (command->name == words[0] ? 1 : 2));
  CommandLine line = parse_command_line(*command, words);
  if (!line.help) return invoke(catalog, *command, std::move(line));
  fmt::print("{}", command_help(*command));
  return ExitStatus::kDone;
}

ExitStatus fail(ExitStatus status, const std::string& message) {
  std::fflush(stdout);
  std::istringstream lines("weir: " + without_credentials(message));
  for (std::string line; std::getline(lines, line);)
    std::fprintf(stderr, "%s\n", printable(line).c_str());
  return status;
}

// The Kafka client's errors reach here as text within other errors.
std::string with_connect_hint(std::string message) {
  if (message.find("cannot reach Kafka at ") == kNotFound &&
      message.find("cannot use Kafka at ") == kNotFound) {
    return message;
  }
  return message + " `weir connect` finds the step that fails.";
}

ExitStatus run_and_report(Words words) {
  try {
    const ExitStatus status = run(std::move(words));
    errno = 0;
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0 && std::cout.flush()) return status;
    if (errno == EPIPE) return ExitStatus::kFailed;  // The reader has seen enough, as `head` does.
    return fail(ExitStatus::kFailed, fmt::format("cannot write to standard output: {}.",
                                                 std::strerror(errno != 0 ? errno : EIO)));
  } catch (const InputError& error) {
    return fail(ExitStatus::kBadInput, error.what());
  } catch (...) {
    return fail(ExitStatus::kFailed, with_connect_hint(current_error()));
  }
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // A peer that hangs up is an error to handle, not our end.
  return static_cast<int>(weir::run_and_report({argv + 1, argv + argc}));
}
