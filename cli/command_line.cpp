#include "cli/command_line.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "cli/help.h"
#include "config/syntax.h"
#include "config/text.h"
#include "framework/host/host_settings.h"
#include "weir/errors.h"

namespace weir {
namespace {

namespace po = boost::program_options;

struct Flag {
  const Key* key = nullptr;
  std::string_view given_as;  // The key's name or its alias.
};
using Flags = std::map<std::string, Flag>;

Flags flags_of(const Command& command) {
  Flags flags;
  for (const Key& key : command.flags) {
    flags.insert({flag_name(key.name), {&key, key.name}});
    if (!key.alias.empty()) flags.insert({flag_name(key.alias), {&key, key.alias}});
  }
  return flags;
}

std::vector<po::option> tokenize(const Flags& flags, const std::vector<std::string>& words) {
  po::options_description description;
  std::map<std::string, std::string> switches;
  for (const auto& [name, flag] : flags) {
    const bool lettered = flag.key->letter != 0 && flag.given_as == flag.key->name;
    const std::string names = lettered ? fmt::format("{},{}", name, flag.key->letter) : name;
    description.add_options()(names.c_str(), new po::untyped_value(), "");
    if (flag.key->type != KeyType::kBoolean) continue;
    switches["--" + name] = name;
    if (lettered) switches[{'-', flag.key->letter}] = name;
  }
  // A switch never takes the next word, but --switch=false is understood.
  const auto bare_switch = [&](const std::string& word) {
    const auto found = switches.find(word);
    return std::pair<std::string, std::string>(found == switches.end() ? "" : found->second,
                                               "true");
  };
  try {
    return po::command_line_parser(words)
        .options(description)
        .style(po::command_line_style::unix_style & ~po::command_line_style::allow_guessing)
        .extra_parser(bare_switch)
        .allow_unregistered()
        .run()
        .options;
  } catch (const po::error& error) {
    throw InputError(fmt::format("{}. Give it a value.", error.what()));
  }
}

[[noreturn]] void refuse_unknown(const Command& command, const Flags& flags,
                                 const po::option& option) {
  std::vector<std::string> known{"--help"};
  for (const auto& entry : flags) known.push_back("--" + entry.first);
  const std::string& word = option.original_tokens.front();
  const std::string flag = word.substr(0, word.find('='));
  throw InputError(fmt::format("{0} has no flag {1}.{2} See `weir {0} --help`.", command.name, flag,
                               did_you_mean(flag, known)));
}

void check_argument_count(const Command& command, const std::vector<std::string>& arguments) {
  if (arguments.size() < command.min_arguments) {
    throw InputError(
        fmt::format("{} needs {}. Usage: {}", command.name, command.arguments, usage(command)));
  }
  if (arguments.size() > command.max_arguments) {
    const std::string& extra = arguments[command.max_arguments];
    const std::size_t equals = extra.find('=');  // What follows one may be a secret.
    throw InputError(fmt::format(
        "{} has no use for the argument '{}'. Usage: {}", command.name,
        equals == std::string::npos ? masked("", extra) : extra.substr(0, equals) + "=...",
        usage(command)));
  }
}

}  // namespace

CommandLine parse_command_line(const Command& command, const std::vector<std::string>& words) {
  const auto end = std::find(words.begin(), words.end(), "--");
  if (std::any_of(words.begin(), end, is_help_flag)) return {.help = true};

  const Flags flags = flags_of(command);
  CommandLine line;
  std::multimap<std::string, std::string, std::less<>> values;
  for (const po::option& option : tokenize(flags, words)) {
    if (option.unregistered) refuse_unknown(command, flags, option);
    const std::string value = option.value.empty() ? "" : option.value.front();
    if (option.string_key.empty()) {
      line.arguments.push_back(value);
      continue;
    }
    if (value.starts_with("--") && option.original_tokens.size() > 1) {
      throw InputError(fmt::format("--{} needs a value after it.", option.string_key));
    }
    values.emplace(flags.at(option.string_key).given_as, value);
  }
  check_argument_count(command, line.arguments);
  line.flags = Settings::from_flags(std::move(values));
  line.flags.check(command.flags);
  return line;
}

Properties settings_from_flags(const Keys& declared, const Settings& flags, Properties base) {
  Properties overrides;
  for (const Key& key : declared) {
    if (!flags.given(key)) continue;
    if (key.name == kBootstrapServerFlag.name) base[kDefaultBrokersKey] = flags.text(key);
    if (key.name == kCommandConfigFlag.name) base["cluster.default.config"] = flags.text(key);
    if (key.name != kOverrideFlag.name) continue;
    for (const auto& text : flags.each(key)) {
      overrides = overlay(overrides, native_settings({parse_assignment(text, "--override")}));
    }
  }
  base = overlay(std::move(base), overrides);
  if (flags.given(kCommandConfigFlag) && !base.contains(kDefaultBrokersKey)) {
    throw InputError("--command-config is for the cluster of --bootstrap-server. Add that flag.");
  }
  return base;
}

}  // namespace weir
