#include "framework/host/metadata_review.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "config/invisible.h"
#include "config/text.h"
#include "framework/host/host_keys.h"
#include "framework/host/json.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr std::string_view kSystem = "system.";

// Written or read by the Kafka base and the transport, whichever the connector.
constexpr std::array kSetByWeir{"group.id",
                                "system.IsConnectorManagedDestination",
                                "system.IsUserManagedDestination",
                                "system.chosenGroupId",
                                "system.destination.KafkaBrokers",
                                "system.lossAcceptedMs",
                                "system.pausedSourcePartitions",
                                "system.resetOffsets",
                                "system.source.endOffsets",
                                "system.source.partitionCounts",
                                "system.source.topicIds",
                                "system.uid"};

// Brooklin's own records, and its switches for what weir does or omits anyway.
constexpr std::array kBrooklinRecords{"datastreamUUID",
                                      "system.createValidationTime.ms",
                                      "system.destination.creation.ms",
                                      "system.destination.retention.ms",
                                      "system.isBootstrapComplete",
                                      "system.reuseExistingDestination",
                                      "throughputViolatingTopics"};

// What users ask of Brooklin and weir does not do.
constexpr std::array kBrooklinSettings{"maxPartitionsPerTask",
                                       "minTasks",
                                       "partitionFullnessThresholdPct",
                                       "partitionsPerTask",
                                       "producersPerTask",
                                       "system.cdcBootstrapRequired",
                                       "system.customCheckpoint",
                                       "system.destination.encryptionRequired",
                                       "system.destination.keySchemaName",
                                       "system.destination.payloadSchemaName",
                                       "system.enableTopicAutoCreation",
                                       "system.event.metadata",
                                       "system.source.decryptionRequired",
                                       "system.usePassthroughCompression"};

bool listed(const auto& names, std::string_view key) {
  return std::ranges::find(names, key) != names.end();
}

bool declares(const Keys& keys, std::string_view name) {
  return std::ranges::any_of(keys, [&](const Key& key) {
    if (key.name.ends_with(".*")) return name.starts_with(key.name.substr(0, key.name.size() - 1));
    return name == key.name || (!key.alias.empty() && name == key.alias);
  });
}

std::string_view family_of(std::string_view key) { return key.substr(0, key.rfind('.') + 1); }

// Stricter than nearest(), since a note such as "group" or "cluster" must pass.
bool is_typo(std::string_view key, std::string_view known) {
  // A known key without its start, as "auto.offset.reset", unless that leaves a plain word.
  const bool plain_word = key.find('.') == std::string_view::npos && to_lower(key) == key;
  if (!plain_word && known.ends_with(fmt::format(".{}", key))) return true;
  // A long last word is distinctive by itself, whatever stands before it.
  constexpr std::size_t kDistinctiveLength = 15;
  if (known.size() - family_of(known).size() >= kDistinctiveLength) {
    key.remove_prefix(family_of(key).size());
    known.remove_prefix(family_of(known).size());
  } else if (family_of(key) == family_of(known)) {
    const std::size_t shared = family_of(key).size();
    key.remove_prefix(shared);
    known.remove_prefix(shared);
  }
  return std::abs(std::ssize(key) - std::ssize(known)) <= 2 && nearest(key, {std::string(known)});
}

class Review {
 public:
  Review(const ConfiguredPlugins& plugins, const Instance<Connector>& connector, bool saved)
      : plugins_(plugins),
        connector_(connector),
        own_(connector.offered->factory.metadata_keys),
        known_(own_ + stream_keys()),
        saved_(saved) {}

  [[nodiscard]] std::optional<IgnoredKey> classify(const std::string& key) const {
    const auto ignored = [&](std::string_view cause, bool mistake) {
      return IgnoredKey{key, fmt::format("metadata: the key {} {}", json_text(key), cause),
                        mistake};
    };
    if (declares(known_, key) || listed(kSetByWeir, key) || listed(kBrooklinRecords, key))
      return {};
    if (const auto invisible = find_invisible(key)) {
      return ignored(fmt::format("has the invisible character {}. Delete it.", invisible->name()),
                     true);
    }
    if (listed(kBrooklinSettings, key))
      return ignored("is Brooklin's, and has no effect in weir.", false);
    if (const auto* other = connector_that_declares(key)) {
      if (own_.empty()) return {};  // A plugin need not say what it reads.
      return ignored(
          fmt::format("is one of the connector {}, not of {}.", other->name, connector_.name),
          false);
    }
    if (const auto meant = typo_for(key)) {
      return ignored(fmt::format("is unknown. Did you mean {}?", *meant), true);
    }
    if (own_.empty()) return {};
    if (declares(connector_.offered->factory.keys, key)) {
      return ignored(fmt::format("has no effect here. It belongs in the host's settings, after {}",
                                 connector_.prefix),
                     false);
    }
    const std::vector<std::string> choices = system_keys();
    if (!key.starts_with(kSystem) || choices.empty()) return {};
    // A saved datastream may come from a Brooklin that has keys of its own.
    return ignored(fmt::format("is unknown. The connector {} takes {}.", connector_.name,
                               fmt::join(choices, ", ")),
                   !saved_);
  }

 private:
  [[nodiscard]] const Instance<Connector>* connector_that_declares(std::string_view key) const {
    for (const Instance<Connector>& other : plugins_.connectors) {
      if (declares(other.offered->factory.metadata_keys, key)) return &other;
    }
    return nullptr;
  }

  [[nodiscard]] std::optional<std::string> typo_for(const std::string& key) const {
    std::vector<std::string> near;
    for (const Key& known : known_) {
      // A datastream has its owner already, so "owners" is a note.
      if (known.name != kOwnerKey.name && is_typo(key, known.name)) near.emplace_back(known.name);
    }
    if (near.empty()) return std::nullopt;
    return nearest(key, near).value_or(near.front());
  }

  [[nodiscard]] std::vector<std::string> system_keys() const {
    std::vector<std::string> names = names_of(own_);
    std::erase_if(names, [](const std::string& name) { return !name.starts_with(kSystem); });
    return names;
  }

  const ConfiguredPlugins& plugins_;
  const Instance<Connector>& connector_;
  const Keys& own_;
  const Keys known_;
  const bool saved_;
};

std::vector<IgnoredKey> review(const Datastream& stream, const ConfiguredPlugins& plugins,
                               bool saved) {
  const auto connector =
      std::ranges::find(plugins.connectors, stream.connector_name, &Instance<Connector>::name);
  if (connector == plugins.connectors.end()) return {};
  const Review review(plugins, *connector, saved);
  std::vector<IgnoredKey> all_ignored;
  for (const auto& entry : stream.metadata) {
    if (auto ignored = review.classify(entry.first)) all_ignored.push_back(std::move(*ignored));
  }
  return all_ignored;
}

}  // namespace

std::vector<IgnoredKey> ignored_keys(const Datastream& stream, const ConfiguredPlugins& plugins) {
  return review(stream, plugins, false);
}

void refuse_mistaken_keys(const Datastream& stream, const Datastream* stored,
                          const ConfiguredPlugins& plugins) {
  const bool saved = stored == nullptr && stream.metadata.contains(kCreatedKey.name);
  for (const IgnoredKey& ignored : review(stream, plugins, saved)) {
    if (!ignored.mistake) continue;
    const bool as_stored = stored != nullptr && stored->metadata.contains(ignored.key) &&
                           stored->metadata.at(ignored.key) == stream.metadata.at(ignored.key);
    if (!as_stored) throw InputError(ignored.cause);
  }
}

}  // namespace weir
