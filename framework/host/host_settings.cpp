#include "framework/host/host_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>

#include "config/masking.h"
#include "config/text.h"
#include "framework/host/host_keys.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr std::string_view kBrooklinPrefix = "brooklin.server.";

// Brooklin's keys for machinery that weir lacks. A final * stands for any ending.
constexpr std::array kBrooklinHostKeys{"enableEmbeddedJetty", "diag.port", "diag.path",
                                       "csvMetricsDir", "eventProducer.*"};
constexpr std::array kBrooklinInstanceKeys{"deduperFactory",
                                           "deduper.*",
                                           "customCheckpointing",
                                           "authorizerName",
                                           "bootstrapConnector",
                                           "strategy.*",
                                           "topicManagerFactory",
                                           "topicManager.*",
                                           "enablePartitionAssignment",
                                           "partitionFetchIntervalMs",
                                           "enableAdditionalMetrics",
                                           "isFlushlessModeEnabled",
                                           "includeDatastreamNameInConsumerClientId",
                                           "kafkaPositionTracker.*",
                                           "zookeeper.connect"};

bool covers(std::string_view pattern, std::string_view key) {
  if (!pattern.ends_with('*')) return key == pattern;
  return key.starts_with(pattern.substr(0, pattern.size() - 1));
}

// Every declared row under its full name.
class Rows {
 public:
  void add(const std::string& prefix, const Keys& keys) {
    prefixes_.push_back(prefix);
    for (Key key : keys) {
      key.name = names_.emplace_back(prefix + std::string(key.name));
      if (!key.alias.empty()) key.alias = names_.emplace_back(prefix + std::string(key.alias));
      keys_.push_back(key);
    }
  }

  template <typename Product>
  void add(const std::vector<Instance<Product>>& instances, const Keys& common) {
    for (const auto& instance : instances) {
      add(instance.prefix,
          Keys{kTypeKey, kFactoryClassKey} + common + instance.offered->factory.keys);
    }
  }

  [[nodiscard]] const Keys& keys() const { return keys_; }

  [[nodiscard]] bool declare(std::string_view name) const {
    return std::any_of(keys_.begin(), keys_.end(),
                       [&](const Key& key) { return key.name == name || key.alias == name; });
  }

  [[nodiscard]] bool only_for_brooklin(std::string_view name) const {
    if (declare(name) || is_typo(name)) return false;
    if (name.starts_with("coordinator.")) return true;
    return std::any_of(prefixes_.begin(), prefixes_.end(), [&](const std::string& prefix) {
      if (!name.starts_with(prefix)) return false;
      const auto matches = [&](auto pattern) {
        return covers(pattern, name.substr(prefix.size()));
      };
      return prefix.empty()
                 ? std::any_of(kBrooklinHostKeys.begin(), kBrooklinHostKeys.end(), matches)
                 : std::any_of(kBrooklinInstanceKeys.begin(), kBrooklinInstanceKeys.end(), matches);
    });
  }

 private:
  // Whether it is a mistyped key of weir's in a family that is otherwise Brooklin's.
  [[nodiscard]] bool is_typo(std::string_view name) const {
    const std::string_view family = name.substr(0, name.rfind('.') + 1);
    if (family != "coordinator." && !family.ends_with(".strategy.")) return false;
    std::vector<std::string> siblings;
    for (const Key& key : keys_) {
      if (key.name.starts_with(family)) siblings.emplace_back(key.name.substr(family.size()));
    }
    return nearest(name.substr(family.size()), siblings).has_value();
  }

  std::deque<std::string> names_;
  std::vector<std::string> prefixes_;
  Keys keys_;
};

// A line that lost the backslash before it reads as a key, and may be a piece of a secret.
bool may_be_stray_line(const Properties::value_type& entry, const Rows& rows) {
  const auto& [name, value] = entry;
  if (value.find_first_not_of('=') != std::string::npos) return false;
  const std::vector<std::string> unknown = Settings({entry}).unknown(rows.keys());
  return !unknown.empty() && !nearest(name, names_of(rows.keys()));
}

// A warning is too little for a typo that leaves the host open to any cluster.
void refuse_slipped_guards(const Rows& rows, const Properties& settings) {
  const std::vector<std::string> names = names_of(rows.keys());
  for (const auto& entry : settings) {
    if (Settings({entry}).unknown(rows.keys()).empty()) continue;
    const auto meant = nearest(entry.first, names);
    if (!meant || !meant->ends_with(".whiteListedClusters")) continue;
    throw InputError(fmt::format(
        "{} is no setting, and the host would run without that protection. Did you mean {}?",
        entry.first, *meant));
  }
}

Properties effective(const Rows& rows, const ConfiguredPlugins& plugins,
                     const Properties& settings) {
  Properties shown;
  const Settings given(settings);
  for (const Key& key : rows.keys()) {
    if (!key.fallback.empty() && !given.given(key)) shown.emplace(key.name, key.fallback);
  }
  for (const auto& [name, value] : settings) {
    // An unknown key has no effect, and its value may be a secret under a mistyped name.
    const bool known = std::any_of(
        rows.keys().begin(), rows.keys().end(),
        [&, &name = name](const Key& key) { return covers(key.name, name) || key.alias == name; });
    const bool declared = rows.declare(name);
    if (known) shown[name] = declared ? masked(name, value) : masked_if_in_doubt(name, value);
  }
  const auto list = [&](const Key& key, const auto& instances) {
    shown[std::string(key.name)] = fmt::format("{}", fmt::join(names_of(instances), ","));
    for (const auto& instance : instances) {
      if (instance.name == instance.offered->factory.type) continue;
      shown[instance.prefix + std::string(kTypeKey.name)] = instance.offered->factory.type;
    }
  };
  list(kConnectorNamesKey, plugins.connectors);
  list(kTransportNamesKey, plugins.transports);
  list(kSerdeNamesKey, plugins.serdes);
  return shown;
}

}  // namespace

Properties native_settings(const Properties& given) {
  Properties native;
  for (const auto& [key, value] : given) {
    const auto [entry, fresh] = native.emplace(
        key.starts_with(kBrooklinPrefix) ? key.substr(kBrooklinPrefix.size()) : key, value);
    if (!fresh && entry->second != value) {
      throw InputError(fmt::format("{0} and {1}{0} are one setting but differ. Remove one.",
                                   entry->first, kBrooklinPrefix));
    }
  }
  return native;
}

SettingsReview review_settings(const Catalog& catalog, const ConfiguredPlugins& plugins,
                               const Properties& settings) {
  Rows rows;
  rows.add("", host_keys());
  for (const auto& group : catalog.settings()) rows.add("", group.keys);
  rows.add(plugins.connectors, supervision_keys());
  rows.add(plugins.transports, {});
  rows.add(plugins.serdes, {});

  Properties used;
  std::vector<std::string> ignored;
  int stray_lines = 0;
  for (const auto& entry : settings) {
    const auto& skipped = plugins.skipped_prefixes;
    if (std::any_of(skipped.begin(), skipped.end(),
                    [&](const std::string& prefix) { return entry.first.starts_with(prefix); })) {
      continue;
    }
    if (rows.only_for_brooklin(entry.first)) {
      ignored.push_back(entry.first);
    } else if (may_be_stray_line(entry, rows)) {
      ++stray_lines;
    } else {
      used.insert(entry);
    }
  }
  Settings(used).check(rows.keys());
  refuse_slipped_guards(rows, used);
  for (const auto& group : catalog.settings()) {
    if (group.check) group.check(settings);
  }

  SettingsReview review{.warnings = plugins.warnings, .effective = effective(rows, plugins, used)};
  for (auto& warning : Settings(used).unknown(rows.keys())) {
    review.warnings.push_back(std::move(warning));
  }
  if (stray_lines > 0) {
    review.warnings.push_back(fmt::format(
        "Ignored {} with an unknown key and no value. To continue a value on the next line, end "
        "the line with a backslash.",
        count_of(stray_lines, "line")));
  }
  if (!ignored.empty()) {
    review.notice = fmt::format("These Brooklin settings have no meaning in weir: {}.",
                                fmt::join(ignored, ", "));
  }
  return review;
}

}  // namespace weir
