#include "connectors/kafka/admin/refused_settings.h"

#include <fmt/format.h>

#include "config/text.h"

namespace weir::kafka {
namespace {

// Before 3.6, Kafka has one limit for timestamps that are too old and too new.
constexpr std::string_view kOldTimestampsLimit = "message.timestamp.before.max.ms";
constexpr const char* kTimestampsLimit = "message.timestamp.difference.max.ms";

bool keeps_as_much(std::string_view key, const std::string& given, const std::string& wanted) {
  if (key == "unclean.leader.election.enable") return given == "false" || given == wanted;
  const auto has = to_integer(given);
  const auto needs = to_integer(wanted);
  if (!has || !needs) return given == wanted;
  return *has < 0 || (*needs >= 0 && *has >= *needs);  // A negative limit is none.
}

Leeway leeway_in(const TopicLeeway& leeway, const std::string& key) {
  const auto found = leeway.find(key);
  return found == leeway.end() ? Leeway::kNone : found->second;
}

bool may_leave_out(const std::string& key, const std::string& wanted, Leeway leeway,
                   const Properties& defaults) {
  if (leeway == Leeway::kOptional) return true;
  const auto given = defaults.find(key);
  if (given == defaults.end()) return leeway == Leeway::kUnlessWeaker;
  return leeway == Leeway::kNone ? given->second == wanted
                                 : keeps_as_much(key, given->second, wanted);
}

}  // namespace

bool refuses_settings(const wire::Status& status) {
  return status.code == wire::Code::kPolicyViolation || status.code == wire::Code::kInvalidConfig;
}

// Refusals are free text, so each setting is tried. Every trial has the cleanup policy, which some
// services fix for good when they make a topic, in case one takes a dry run for a real one.
SettingsChoice choose_settings(const Properties& wanted, const TopicLeeway& leeway,
                               const DryRun& dry_run, std::string_view subject) {
  Properties taken = wanted;
  std::erase_if(
      taken, [&](const auto& each) { return leeway_in(leeway, each.first) == Leeway::kOptional; });
  wire::Result<Properties> last = dry_run(taken);
  if (refuses_settings(last.status) &&
      std::erase_if(taken, [](const auto& each) { return each.first != "cleanup.policy"; }) > 0) {
    last = dry_run(taken);
  }
  if (!last.status.ok()) return {last.status};

  const auto try_with = [&](const std::string& key, const std::string& value) {
    const Properties more = overlay(taken, {{key, value}});
    wire::Result<Properties> result = dry_run(more);
    if (!result.status.ok()) return result.status;
    taken = more;
    last = std::move(result);
    return last.status;
  };
  std::map<std::string, wire::Status> refused;
  for (const auto& [key, value] : wanted) {
    if (taken.contains(key)) continue;
    const wire::Status status = try_with(key, value);
    if (status.ok()) continue;
    if (!refuses_settings(status)) return {status};
    if (key == kOldTimestampsLimit && try_with(kTimestampsLimit, value).ok()) continue;
    refused[key] = status;
  }

  SettingsChoice choice{.settings = taken};
  for (const auto& [key, status] : refused) {
    const std::string setting = key + '=' + wanted.at(key);
    if (may_leave_out(key, wanted.at(key), leeway_in(leeway, key), last.value)) {
      choice.left_out[setting] = status.text();
      if (leeway_in(leeway, key) == Leeway::kUnlessWeaker && !last.value.contains(key)) {
        choice.in_doubt.push_back(key);
      }
      continue;
    }
    const auto given = last.value.find(key);
    throw EssentialSettingRefused(
        fmt::format("{} refuses {}: {}. {}.", subject, setting, status.text(),
                    given == last.value.end()
                        ? "It does not say what the topic would have instead"
                        : fmt::format("The topic would have {}={} instead", key, given->second)),
        key);
  }
  return choice;
}

}  // namespace weir::kafka
