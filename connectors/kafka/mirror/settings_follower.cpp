#include "connectors/kafka/mirror/settings_follower.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>

#include "connectors/kafka/mirror/stream_keys.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

// The settings that decide what is kept come with each check. All of them take thrice the bytes.
constexpr int kChecksBetweenFullReads = 6;

std::size_t digest_of(const SettingsFollower::Topic& topic) {
  std::size_t digest = std::hash<std::string>{}(topic.destination->topic_id);
  for (const auto& [key, config] : *topic.description->settings) {
    boost::hash_combine(digest, config.value);
  }
  for (const auto& [key, value] : topic.destination->configs) boost::hash_combine(digest, value);
  return digest;
}

std::string joined_keys(const auto& by_key) {
  std::vector<std::string_view> keys;
  for (const auto& [key, value] : by_key) keys.push_back(key);
  return fmt::to_string(fmt::join(keys, ","));
}

}  // namespace

SettingsFollower::SettingsFollower(std::string stream_name, const CopyPlan& plan,
                                   std::string group_id, ClusterLookups& source,
                                   KafkaDestination& destination)
    : stream_name_(std::move(stream_name)),
      plan_(plan),
      group_id_(std::move(group_id)),
      source_(source),
      destination_(destination) {}

std::shared_ptr<PersistedMap> SettingsFollower::store() {
  if (in_memory_) return in_memory_;
  try {
    return destination_.map_topic();
  } catch (const RetriableError&) {
    throw;
  } catch (const std::runtime_error& error) {
    log::debug(error.what());  // The sender puts it in the status.
    return in_memory_ = make_memory_map();
  }
}

std::string SettingsFollower::key_of(const std::string& source_topic) const {
  return fmt::format("{}{}/{}", group_prefix("settings", group_id_), source_topic,
                     plan_.destination_of(source_topic));
}

void SettingsFollower::made(const std::string& source_topic, const TopicState& destination,
                            const Properties& settings) {
  FollowedSettings followed{destination.topic_id, settings};
  for (const auto& [key, value] : settings) {
    if (!destination_.chosen_settings().contains(key)) followed.own.insert(key);
  }
  try {
    update(*store(), key_of(source_topic), [&](const auto&) { return encode(followed); });
  } catch (const std::runtime_error& error) {
    log::debug(error.what());  // The next check takes the topic for one that someone else made.
  }
}

SettingsFollower::Verdict SettingsFollower::verdict(const std::string& source_topic) const {
  const auto found = seen_.find(source_topic);
  return found == seen_.end() ? Verdict{} : found->second.verdict;
}

void SettingsFollower::follow(const std::vector<Topic>& topics, const Freshness& freshness) {
  if (plan_.accepts(kEverySetting)) return;
  const Freshness rare{freshness.since, freshness.period * kChecksBetweenFullReads, freshness.stop};
  const bool all_due = freshness.since >= all_due_at_;
  std::vector<const Topic*> due;
  std::vector<std::string> sources;
  std::vector<std::string> destinations;
  for (const Topic& topic : topics) {
    const auto seen = seen_.find(topic.source);
    if (!all_due && seen != seen_.end() && seen->second.digest == digest_of(topic) &&
        !seen->second.verdict.try_again) {
      continue;
    }
    due.push_back(&topic);
    sources.push_back(topic.source);
    destinations.push_back(plan_.destination_of(topic.source));
  }
  if (due.empty()) return;

  const std::shared_ptr<PersistedMap> maps = store();
  const auto at_source = source_.settings(sources, rare);
  const auto at_destination = destination_.lookups().settings(destinations, rare);
  if (all_due) seen_.clear();
  std::vector<Write> writes;
  for (std::size_t at = 0; at < due.size(); ++at) {
    const TopicConfig& source = *at_source.at(sources[at]);
    const TopicConfig& destination = *at_destination.at(destinations[at]);
    if (source.empty() || destination.empty()) continue;
    Seen seen{digest_of(*due[at])};
    try {
      seen.verdict = follow_one(*maps, *due[at], source, destination, writes);
    } catch (const RetriableError&) {
      throw;
    } catch (const std::runtime_error& error) {
      seen.verdict.problem =
          fmt::format("the settings of topic {} do not follow: {}", sources[at], error.what());
      seen.verdict.try_again = true;
    }
    seen_[sources[at]] = std::move(seen);
  }
  if (all_due && rare.period > Millis{0}) {
    all_due_at_ = wire::next_multiple(freshness.since, rare.period);
  }
  if (writes.empty()) return;
  // A write that is lost or unknown is made again with the next full read, if it is still needed.
  if (std::ranges::any_of(maps->put_all(writes), &WriteResult::refused)) {
    in_memory_ = make_memory_map();
    for (const Write& write : writes) (void)in_memory_->put(write.key, write.value, kAbsent);
  }
}

SettingsFollower::Verdict SettingsFollower::follow_one(PersistedMap& maps, const Topic& topic,
                                                       const TopicConfig& source,
                                                       const TopicConfig& destination,
                                                       std::vector<Write>& writes) {
  const std::string key = key_of(topic.source);
  const std::string name = plan_.destination_of(topic.source);
  const Properties wanted = settings_to_copy(source, topic.spread);
  const std::optional<Stored> stored = maps.get(key);
  const Revision revision = stored ? stored->revision : kAbsent;
  const FollowedSettings before =
      stored ? decode_followed_settings(stored->value) : FollowedSettings{};
  if (!stored || before.topic_id != topic.destination->topic_id) {
    writes.push_back(
        {key, encode(FollowedSettings{topic.destination->topic_id, wanted}), revision});
    return {};
  }
  if ((before.source == wanted && before.withheld.empty()) ||
      has_taken_over(topic.source, topic.description->cluster_id, *topic.destination))
    return {};

  std::set<std::string> left_alone(plan_.accepted_settings.begin(), plan_.accepted_settings.end());
  for (const auto& [chosen, value] : destination_.chosen_settings()) left_alone.insert(chosen);
  SettingsChange change = follow_settings(before, wanted, destination, left_alone, topic.both_ways);
  Verdict verdict;
  if (const auto refused = edit(name, change.edits); !refused.empty()) {
    std::string cause = refused.begin()->second;
    if (cause.ends_with('.')) cause.pop_back();
    // Only a note: a topic that would lose records without it is held anyway.
    verdict.try_again = true;
    verdict.note = fmt::format(
        "topic {} has a new {}, which weir cannot set on {}: {}. Or set {} to {} in the "
        "datastream's metadata",
        topic.source, joined_keys(refused), name, cause, kAcceptedSettings.name, kEverySetting);
    for (const auto& [setting, reason] : refused) left_alone.insert(setting);
    change = follow_settings(before, wanted, destination, left_alone, topic.both_ways);
  }
  for (const ConfigEdit& done : change.edits) {
    const bool is_set = done.op == ConfigEdit::Op::kSet;
    if (is_set) topic.destination->configs[done.key] = done.value;
    log::info(fmt::format("datastream {}: topic {} now has {}, as its source", stream_name_, name,
                          is_set ? done.key + '=' + done.value : "no " + done.key));
  }
  if (change.next != before) writes.push_back({key, encode(change.next), revision});
  if (const Properties& withheld = change.next.withheld; !withheld.empty()) {
    const std::string cause = topic.both_ways ? "the topic is copied in both directions"
                                              : name + " could lose records by it";
    // The key takes by name only the settings for which a topic can be held.
    const bool by_name = std::ranges::all_of(withheld, [](const auto& each) {
      return std::ranges::count(deciding_settings(), each.first) > 0;
    });
    verdict.note += fmt::format(
        "{}topic {} has a new {}, which weir does not copy, since {}. To follow, run `{}`. To "
        "stay, "
        "set {} to {} in the datastream's metadata",
        verdict.note.empty() ? "" : "; ", topic.source, joined_keys(withheld), cause,
        alter_command(name, withheld), kAcceptedSettings.name,
        by_name ? joined_keys(withheld) : std::string(kEverySetting));
  }
  return verdict;
}

bool SettingsFollower::has_taken_over(const std::string& source_topic,
                                      const std::string& source_cluster_id,
                                      const TopicState& destination) {
  const CopyName first{group_id_,
                       source_cluster_id,
                       {source_topic, 0},
                       plan_.destination_of(source_topic),
                       destination.topic_id};
  const std::optional<Stored> stored = store()->get(first.key());
  return stored && decode_copy_map(stored->value).promoted;
}

// Returns why each key that is not changed was refused.
std::map<std::string, std::string> SettingsFollower::edit(const std::string& topic,
                                                          const ConfigEdits& edits) {
  std::map<std::string, std::string> refused;
  ConfigEdits asked;
  for (const ConfigEdit& each : edits) {
    const auto known = refused_values_.find({topic, each.key});
    if (known != refused_values_.end() && known->second.value == each.value) {
      refused[each.key] = known->second.reason;
    } else {
      asked.push_back(each);
    }
  }
  if (asked.empty()) return refused;
  ChangeFailures<std::string> failed;
  try {
    failed = destination_.lookups().admin().edit_topic_configs({{topic, asked}});
  } catch (const UnsupportedRequest&) {
    failed[topic].reason =
        "that cluster does not offer IncrementalAlterConfigs, so set it by other means";
  }
  if (failed.empty()) return refused;
  if (asked.size() == 1) {
    const ChangeFailure& failure = failed.begin()->second;
    if (failure.value_refused)
      refused_values_[{topic, asked.front().key}] = {asked.front().value, failure.reason};
    refused[asked.front().key] = failure.reason;
    return refused;
  }
  // One that the destination does not know must not keep the others back.
  for (const ConfigEdit& each : asked) refused.merge(edit(topic, {each}));
  return refused;
}

}  // namespace weir::kafka
