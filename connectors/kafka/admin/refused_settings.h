#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "connectors/kafka/protocol/messages.h"

// What to ask for once a cluster has refused a new topic's settings, as managed services do.
namespace weir::kafka {

[[nodiscard]] bool refuses_settings(const wire::Status& status);

// The cluster refuses a setting that the topic must not be without.
class EssentialSettingRefused : public std::runtime_error {
 public:
  EssentialSettingRefused(const std::string& message, std::string setting)
      : std::runtime_error(message), key(std::move(setting)) {}
  std::string key;
};

struct SettingsChoice {
  wire::Status status;  // A failure has another cause than the settings.
  Properties settings;
  std::map<std::string, std::string> left_out;  // "key=value", with the cluster's reason.
  std::vector<std::string> in_doubt;  // Keys that are left out, though their default may be weaker.
};

// Whether the cluster would make the topic with these settings, and all that it would then have.
// Older brokers do not tell the latter.
using DryRun = std::function<wire::Result<Properties>(const Properties& settings)>;

// As many of the wanted settings as the cluster takes. Throws EssentialSettingRefused, whose
// message starts with `subject`.
[[nodiscard]] SettingsChoice choose_settings(const Properties& wanted, const TopicLeeway& leeway,
                                             const DryRun& dry_run, std::string_view subject);

}  // namespace weir::kafka
