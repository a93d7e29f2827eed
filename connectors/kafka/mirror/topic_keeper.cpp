#include "connectors/kafka/mirror/topic_keeper.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/shell.h"
#include "config/text.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "connectors/kafka/mirror/topic_settings.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {

TopicKeeper::TopicKeeper(std::string stream_name, CopyPlan plan, const Cluster& source,
                         std::unique_ptr<Destination> destination, const Clock& clock,
                         std::optional<LoopRules> loops)
    : stream_name_(std::move(stream_name)),
      plan_(std::move(plan)),
      clock_(clock),
      source_cluster_(source),
      source_(source),
      destination_(std::move(destination)),
      kafka_(dynamic_cast<const KafkaDestination*>(destination_.get())) {
  if (loops && kafka_ != nullptr)
    loops_.emplace(kafka_->cluster(), clock, plan_, std::move(*loops));
}

void TopicKeeper::cancel() {
  source_.cancel();
  destination_->cancel();
  if (loops_) loops_->cancel();
}

void TopicKeeper::keep(const std::vector<WantedTopic>& topics,
                       const std::function<void(const WantedTopic&, Readiness)>& done) {
  if (source_cluster_id_.empty())
    source_cluster_id_ = source_.metadata(std::vector<std::string>{}).cluster_id;
  read_source_settings(topics);
  const bool one_cluster =
      !source_cluster_id_.empty() && destination_->cluster_id() == source_cluster_id_;
  std::vector<std::string> names;
  for (const WantedTopic& topic : topics) names.push_back(plan_.destination_of(topic.source.name));
  const std::int64_t as_of_ms = clock_.epoch_ms();
  const std::map<std::string, TopicState> existing = destination_->find(names);
  if (loops_) loops_->survey(topics, existing, one_cluster);

  for (const WantedTopic& topic : topics) {
    Readiness readiness{
        .partitions = 0, .topic = plan_.destination_of(topic.source.name), .as_of_ms = as_of_ms};
    const auto found = existing.find(readiness.topic);
    try {
      if (one_cluster) readiness.problem = plan_.loop_through(topic.source.name);
      if (readiness.problem.empty() && (!loops_ || loops_->admits(topic, readiness))) {
        judge(topic, found != existing.end() ? found->second : create(topic.source), readiness);
      }
    } catch (const RetriableError&) {
      throw;  // Each further topic would wait for the same cluster.
    } catch (const std::runtime_error& error) {
      readiness.problem =
          fmt::format("the destination of topic {}: {}", topic.source.name, error.what());
    }
    done(topic, std::move(readiness));
  }
}

void TopicKeeper::read_source_settings(const std::vector<WantedTopic>& topics) {
  std::vector<std::string> names;
  for (const WantedTopic& topic : topics) names.push_back(topic.source.name);
  try {
    source_settings_ = source_.topic_configs(names);
  } catch (const UnsupportedRequest&) {
    for (const std::string& name : names) source_settings_[name] = {};
  } catch (const RetriableError&) {
    // The task reports a source that is away, and its destination still needs keeping.
    const auto is_known = [&](const std::string& name) { return source_settings_.contains(name); };
    if (!std::ranges::all_of(names, is_known)) throw;
  }
}

double TopicKeeper::spread(const SourceTopic& source, std::int32_t partitions) const {
  return plan_.keeps_partitions() ? 1 : static_cast<double>(source.partitions) / partitions;
}

TopicState TopicKeeper::create(const SourceTopic& source) {
  const std::string name = plan_.destination_of(source.name);
  check_topic_name(name, kTopicPrefix.name);
  // The destination's defaults might delete what the source keeps for ever.
  const auto settings = source_settings_.find(source.name);
  if (settings == source_settings_.end()) {
    throw std::runtime_error(fmt::format(
        "topic {} is not made without its source's settings. {} Or make the topic yourself.", name,
        missing_acl(source_cluster_, "DescribeConfigs", AclResource::kTopic, source.name)));
  }
  const std::int32_t partitions = plan_.asked_partitions.value_or(source.partitions);
  destination_->create(
      {name, partitions, settings_to_copy(settings->second, spread(source, partitions))});
  log::info(fmt::format("datastream {}: made topic {} with {}", stream_name_, name,
                        count_of(partitions, "partition")));
  const auto found = destination_->find({name});
  if (found.empty()) throw RetriableError(fmt::format("the new topic {} is not listed yet", name));
  return found.begin()->second;
}

std::string TopicKeeper::unfit_settings(const SourceTopic& source, const TopicState& state) const {
  const auto settings = source_settings_.find(source.name);
  const bool known = settings != source_settings_.end() && !settings->second.empty();
  Properties mended = settings_to_mend(known ? settings->second : TopicConfig{}, state.configs,
                                       spread(source, state.partitions));
  std::erase_if(mended, [&](const auto& entry) {
    const std::string& key = entry.first;
    if (plan_.accepts(key) || (!known && key != "message.timestamp.type")) return true;
    return kafka_ != nullptr && kafka_->chosen_settings().contains(key) &&
           kafka_->chosen_settings().at(key) == state.configs.at(key);
  });
  if (mended.empty()) return {};
  std::vector<std::string> keys;
  std::vector<std::string> found;
  std::vector<std::string> edits;
  for (const auto& [key, value] : mended) {
    keys.push_back(key);
    found.push_back(fmt::format("{}={}", key, state.configs.at(key)));
    // kafka-configs wants brackets around a list.
    edits.push_back(key + '=' + (value.find(',') == std::string::npos ? value : '[' + value + ']'));
  }
  const std::string name = plan_.destination_of(source.name);
  return fmt::format(
      "topic {} is held: its destination {} would lose or change records, since it has {}. Mend it "
      "with `kafka-configs --alter --topic {} --add-config {}`, or set {} to {} in the "
      "datastream's "
      "metadata",
      source.name, name, fmt::join(found, " and "), name,
      shell_quote(fmt::to_string(fmt::join(edits, ","))), kAcceptedSettings.name,
      fmt::join(keys, ","));
}

// Holding the copy for this would risk more than it saves.
std::string TopicKeeper::unknown_settings(const SourceTopic& source,
                                          const TopicState& state) const {
  if (kafka_ == nullptr || plan_.accepts(kEverySetting)) return {};
  const std::string name = plan_.destination_of(source.name);
  const auto settings = source_settings_.find(source.name);
  std::string cause;
  if (settings == source_settings_.end()) {
    cause = missing_acl(source_cluster_, "DescribeConfigs", AclResource::kTopic, source.name);
  } else if (settings->second.empty()) {
    cause = fmt::format("Kafka at {} does not describe settings.", source_cluster_.address());
  } else if (state.configs.empty()) {
    cause = missing_acl(kafka_->cluster(), "DescribeConfigs", AclResource::kTopic, name);
  } else {
    return {};
  }
  return fmt::format(
      "topic {} is copied, but weir cannot tell whether {} keeps the records. {} Or set {} to {} "
      "in the datastream's metadata",
      source.name, name, cause, kAcceptedSettings.name, kEverySetting);
}

void TopicKeeper::judge(const WantedTopic& wanted, const TopicState& state, Readiness& readiness) {
  const SourceTopic& source = wanted.source;
  const Fit verdict = judge_fit(source.partitions, state, plan_.identity, wanted.copied_to);
  if (verdict == Fit::kUndecided) {
    readiness.problem = fmt::format(
        "topic {} is held: it has {}, but its destination {} has {}. Set {} to true to keep "
        "partition numbers, adding any that are missing, or to false to partition by key",
        source.name, count_of(source.partitions, "partition"), readiness.topic, state.partitions,
        kIdentityPartitioning.name);
    return;
  }
  readiness.problem = unfit_settings(source, state);
  if (!readiness.problem.empty()) return;
  readiness.problem = unknown_settings(source, state);
  readiness.cluster_id = state.cluster_id;
  readiness.topic_id = state.topic_id;
  if (const auto settings = source_settings_.find(source.name);
      settings != source_settings_.end()) {
    readiness.tombstone_life = tombstone_life(settings->second);
  }
  if (verdict == Fit::kMustGrow) {
    readiness.partitions = state.partitions;  // These flow even if it cannot grow.
    destination_->grow(readiness.topic, source.partitions);
    log::info(fmt::format("datastream {}: topic {} now has {} partitions", stream_name_,
                          readiness.topic, source.partitions));
  }
  readiness.partitions = source.partitions;
}

}  // namespace weir::kafka
