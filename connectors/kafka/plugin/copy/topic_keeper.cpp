#include "connectors/kafka/plugin/copy/topic_keeper.h"

#include <fmt/format.h>

#include "config/errors.h"
#include "config/text.h"
#include "connectors/kafka/plugin/copy/stream_keys.h"
#include "framework/api/log.h"

namespace weir::kafka {

TopicKeeper::TopicKeeper(std::string stream_name, CopyPlan plan, const Cluster& source,
                         std::unique_ptr<Destination> destination)
    : stream_name_(std::move(stream_name)),
      plan_(std::move(plan)),
      source_cluster_(source),
      source_(source),
      destination_(std::move(destination)) {}

void TopicKeeper::cancel() {
  source_.cancel();
  destination_->cancel();
}

void TopicKeeper::keep(const std::vector<WantedTopic>& topics,
                       const std::function<void(const WantedTopic&, Readiness)>& done) {
  if (source_cluster_id_.empty())
    source_cluster_id_ = source_.metadata(std::vector<std::string>{}).cluster_id;
  const bool one_cluster =
      !source_cluster_id_.empty() && destination_->cluster_id() == source_cluster_id_;
  std::vector<std::string> names;
  for (const WantedTopic& topic : topics) names.push_back(plan_.destination_of(topic.source.name));
  const std::map<std::string, TopicState> existing = destination_->find(names);

  for (const WantedTopic& topic : topics) {
    Readiness readiness{.partitions = 0};
    const auto found = existing.find(plan_.destination_of(topic.source.name));
    try {
      if (one_cluster) readiness.problem = plan_.loop_through(topic.source.name);
      if (readiness.problem.empty()) {
        if (found != existing.end()) compare(topic.source, found->second);
        fit(topic, found != existing.end() ? found->second : create(topic.source), readiness);
      }
    } catch (const RetriableError&) {
      throw;  // Each further topic would wait for the same cluster.
    } catch (const std::runtime_error& error) {
      readiness.problem = fmt::format("destination: {}", error.what());
    }
    done(topic, std::move(readiness));
  }
}

std::optional<TopicConfig> TopicKeeper::source_settings(const std::string& topic) {
  try {
    auto found = source_.topic_configs({topic});
    return found.empty() ? std::nullopt : std::optional(std::move(found.begin()->second));
  } catch (const UnsupportedRequest&) {
    return TopicConfig{};
  }
}

TopicState TopicKeeper::create(const SourceTopic& source) {
  const std::string name = plan_.destination_of(source.name);
  check_topic_name(name, kTopicPrefix.name);
  // The destination's defaults might delete what the source keeps for ever.
  const std::optional<TopicConfig> settings = source_settings(source.name);
  if (!settings) {
    throw std::runtime_error(fmt::format(
        "topic {} is not made without its source's settings. {} Or make the topic yourself.", name,
        missing_acl(source_cluster_, "DescribeConfigs", AclResource::kTopic, source.name)));
  }
  const std::int32_t partitions = plan_.asked_partitions.value_or(source.partitions);
  destination_->create({name, partitions, settings_to_copy(*settings)});
  log::info(fmt::format("datastream {}: made topic {} with {}", stream_name_, name,
                        count_of(partitions, "partition")));
  const auto found = destination_->find({name});
  if (found.empty()) throw RetriableError(fmt::format("the new topic {} is not listed yet", name));
  return found.begin()->second;
}

void TopicKeeper::compare(const SourceTopic& source, const TopicState& state) {
  if (compared_.contains(source.name)) return;
  const TopicConfig settings = source_settings(source.name).value_or(TopicConfig{});
  compared_.insert(source.name);
  for (const std::string& mismatch : mismatches(settings, state.configs)) {
    log::warning(fmt::format("datastream {}: the destination topic {} {}", stream_name_,
                             plan_.destination_of(source.name), mismatch));
  }
}

void TopicKeeper::fit(const WantedTopic& wanted, const TopicState& state, Readiness& readiness) {
  const SourceTopic& source = wanted.source;
  const std::string name = plan_.destination_of(source.name);
  const Fit verdict = judge_fit(source.partitions, state, plan_.identity, wanted.copied_to);
  if (verdict == Fit::kUndecided) {
    readiness.problem = fmt::format(
        "topic {} is held: it has {}, but its destination {} has {}. Set {} to true to keep "
        "partition numbers, adding any that are missing, or to false to partition by key",
        source.name, count_of(source.partitions, "partition"), name, state.partitions,
        kIdentityPartitioning.name);
    return;
  }
  readiness.cluster_id = state.cluster_id;
  readiness.topic_id = state.topic_id;
  if (verdict == Fit::kMustGrow) {
    readiness.partitions = state.partitions;  // These flow even if it cannot grow.
    destination_->grow(name, source.partitions);
    log::info(fmt::format("datastream {}: topic {} now has {} partitions", stream_name_, name,
                          source.partitions));
  }
  readiness.partitions = source.partitions;
}

}  // namespace weir::kafka
