#include "connectors/kafka/mirror/topic_provisioner.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/kafka/admin/refused_settings.h"
#include "connectors/kafka/mirror/acl_follower.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "connectors/kafka/mirror/topic_settings.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

// In each check. Other topics and datastreams wait for the same workers.
constexpr Millis kPaddingTime{2000};

}  // namespace

TopicProvisioner::TopicProvisioner(std::string stream_name, CopyPlan plan, const Cluster& source,
                                   SourceSpec spec, std::unique_ptr<Destination> destination,
                                   const Clock& clock, std::optional<LoopRules> loops)
    : stream_name_(std::move(stream_name)),
      plan_(std::move(plan)),
      clock_(clock),
      source_cluster_(source),
      spec_(std::move(spec)),
      source_(source),
      destination_(std::move(destination)),
      kafka_(dynamic_cast<KafkaDestination*>(destination_.get())) {
  if (kafka_ == nullptr) return;
  maps_ = kafka_->maps();
  settings_.emplace(stream_name_, plan_, spec_.group_id, source_, *kafka_);
  if (!loops) return;
  if (plan_.identical_offsets) padder_.emplace(spec_, source_.admin(), *kafka_, clock);
  loops_.emplace(kafka_->lookups(), kafka_->cluster().address(), clock, plan_, std::move(*loops));
}

std::string TopicProvisioner::clusters() const {
  // Another kind of destination may hang, and must then hold up no other datastream.
  return fmt::format("{} to {}", source_cluster_.address(),
                     kafka_ != nullptr ? kafka_->cluster().address() : stream_name_);
}

void TopicProvisioner::cancel() {
  stop_.request_stop();
  source_.cancel();
  destination_->cancel();
  if (padder_) padder_->cancel();
}

void TopicProvisioner::announce(const std::string& source_topic) {
  source_.announce(source_topic);
  if (kafka_ != nullptr) kafka_->lookups().announce(plan_.destination_of(source_topic));
}

TopicProvisioner::Destinations TopicProvisioner::find_destinations(
    const std::vector<WantedTopic>& topics, const Freshness& freshness) {
  std::vector<std::string> names;
  for (const WantedTopic& topic : topics) names.push_back(plan_.destination_of(topic.source.name));
  if (kafka_ == nullptr) return {destination_->cluster_id(), destination_->find(names)};
  Destinations found;
  for (const auto& [name, topic] : kafka_->lookups().describe(names, freshness)) {
    found.cluster_id = topic->cluster_id;
    if (!topic->error.empty()) found.errors[name] = topic->error;
    if (topic->partitions > 0) found.existing[name] = kafka_->take_state(name, *topic);
  }
  return found;
}

void TopicProvisioner::check(const std::vector<WantedTopic>& topics, Instant since, Millis period,
                             const std::function<void(const WantedTopic&, Readiness)>& done) {
  const Freshness freshness{since, period, stop_.get_token()};
  const std::int64_t as_of_ms =
      clock_.epoch_ms() - std::chrono::floor<Millis>(clock_.now() - since).count();
  read_source_settings(topics, freshness);
  auto [cluster_id, existing, errors] = find_destinations(topics, freshness);
  const bool one_cluster = !source_cluster_id_.empty() && cluster_id == source_cluster_id_;
  if (loops_) loops_->survey(topics, existing, one_cluster, freshness);
  SettingsFollower::Verdict of_all = follow_source(topics, existing, one_cluster, freshness);
  pad_until_ = clock_.now() + kPaddingTime;

  for (const WantedTopic& topic : topics) {
    Readiness readiness{
        .partitions = 0, .topic = plan_.destination_of(topic.source.name), .as_of_ms = as_of_ms};
    const auto found = existing.find(readiness.topic);
    try {
      if (errors.contains(readiness.topic)) throw std::runtime_error(errors.at(readiness.topic));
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
    // What concerns all topics is said with the first that has nothing of its own to say.
    const auto own =
        settings_ ? settings_->verdict(topic.source.name) : SettingsFollower::Verdict{};
    if (readiness.problem.empty() && readiness.partitions > 0) {
      readiness.problem = own.problem.empty() ? std::exchange(of_all.problem, "") : own.problem;
    }
    if (readiness.note.empty())
      readiness.note = own.note.empty() ? std::exchange(of_all.note, "") : own.note;
    done(topic, std::move(readiness));
  }
}

// Nothing that fails here holds a topic.
SettingsFollower::Verdict TopicProvisioner::follow_source(
    const std::vector<WantedTopic>& topics, std::map<std::string, TopicState>& existing,
    bool one_cluster, const Freshness& freshness) {
  if (!settings_ || !loops_ || !source_answers_) return {};
  std::vector<std::string> names;
  std::vector<SettingsFollower::Topic> readable;
  for (const auto& [source, copied_to] : topics) {
    const auto found = existing.find(plan_.destination_of(source.name));
    if (found == existing.end()) continue;
    // A topic that only has the copy's name is someone else's.
    if (judge_fit(source.partitions, found->second, plan_.identity, copied_to) == Fit::kUndecided ||
        loops_->refuses(source.name) || (one_cluster && !plan_.loop_through(source.name).empty())) {
      continue;
    }
    names.push_back(source.name);
    const TopicConfig* settings = source_settings(source.name);
    if (settings == nullptr || settings->empty() || found->second.configs.empty()) continue;
    readable.push_back({source.name, sources_.at(source.name), &found->second,
                        spread(source, found->second.partitions),
                        loops_->is_copied_back(source.name)});
  }
  SettingsFollower::Verdict verdict;
  try {
    settings_->follow(readable, freshness);
  } catch (const std::runtime_error& error) {
    verdict.problem = fmt::format("topic settings do not follow: {}", error.what());
  }
  if (!plan_.copies_acls || names.empty()) return verdict;
  try {
    verdict.note =
        follow_acls(source_.admin(), *kafka_, plan_, stream_name_, spec_.group_id, names);
  } catch (const std::runtime_error& error) {
    verdict.problem =
        fmt::format("{} is set, but ACLs do not follow: {}", kCopyAcls.name, error.what());
  }
  return verdict;
}

void TopicProvisioner::read_source_settings(const std::vector<WantedTopic>& topics,
                                            const Freshness& freshness) {
  std::vector<std::string> names;
  for (const WantedTopic& topic : topics) names.push_back(topic.source.name);
  source_answers_ = false;
  try {
    sources_ = source_.describe(names, freshness);
    source_answers_ = true;
    if (!sources_.empty()) source_cluster_id_ = sources_.begin()->second->cluster_id;
  } catch (const RetriableError&) {
    // The task reports a source that is away, and its destination still needs checking.
    const auto is_known = [&](const std::string& name) { return source_settings(name) != nullptr; };
    if (!std::ranges::all_of(names, is_known)) throw;
  }
}

// Null if an ACL hides them, and empty where Kafka does not offer them.
const TopicConfig* TopicProvisioner::source_settings(const std::string& topic) const {
  const auto found = sources_.find(topic);
  return found != sources_.end() && found->second->settings ? &*found->second->settings : nullptr;
}

double TopicProvisioner::spread(const SourceTopic& source, std::int32_t partitions) const {
  return plan_.keeps_partitions() ? 1 : static_cast<double>(source.partitions) / partitions;
}

void TopicProvisioner::make(const TopicSpec& topic) {
  if (kafka_ == nullptr) return destination_->create(topic);
  TopicLeeway leeway = leeway_of_copy(topic.configs);
  for (auto& [key, own] : leeway) {
    if (plan_.accepts(key)) own = Leeway::kOptional;
  }
  try {
    kafka_->create_copy(topic, leeway);
  } catch (const EssentialSettingRefused& error) {
    if (!leeway.contains(error.key) || kafka_->chosen_settings().contains(error.key)) throw;
    throw std::runtime_error(
        fmt::format("{} That could lose or change records. To copy all the same, set {} to {} in "
                    "the datastream's metadata",
                    error.what(), kAcceptedSettings.name, error.key));
  }
}

TopicState TopicProvisioner::create(const SourceTopic& source) {
  const std::string name = plan_.destination_of(source.name);
  check_topic_name(name, kTopicPrefix.name);
  // The destination's defaults might delete what the source keeps for ever.
  const TopicConfig* deciding = source_settings(source.name);
  std::map<std::string, TopicConfig> all{{source.name, {}}};
  if (deciding != nullptr && !deciding->empty()) all = source_.admin().topic_configs({source.name});
  const auto settings = all.find(source.name);
  if (deciding == nullptr || settings == all.end()) {
    throw std::runtime_error(fmt::format(
        "topic {} is not made without its source's settings. {} Or make the topic yourself.", name,
        missing_acl(source_cluster_, "DescribeConfigs", AclResource::kTopic, source.name)));
  }
  const std::int32_t partitions = plan_.asked_partitions.value_or(source.partitions);
  const Properties copied = settings_to_copy(settings->second, spread(source, partitions));
  make({name, partitions, copied});
  log::info(fmt::format("datastream {}: made topic {} with {}", stream_name_, name,
                        count_of(partitions, "partition")));
  const auto found = destination_->find({name});
  if (found.empty()) throw RetriableError(fmt::format("the new topic {} is not listed yet", name));
  if (settings_ && !deciding->empty()) settings_->made(source.name, found.begin()->second, copied);
  return found.begin()->second;
}

std::string TopicProvisioner::unfit_settings(const SourceTopic& source,
                                             const TopicState& state) const {
  const TopicConfig* settings = source_settings(source.name);
  const bool known = settings != nullptr && !settings->empty();
  Properties corrected = settings_to_correct(known ? *settings : TopicConfig{}, state.configs,
                                             spread(source, state.partitions));
  std::erase_if(corrected, [&](const auto& entry) {
    const std::string& key = entry.first;
    if (plan_.accepts(key) || (!known && key != "message.timestamp.type")) return true;
    return kafka_ != nullptr && kafka_->chosen_settings().contains(key) &&
           kafka_->chosen_settings().at(key) == state.configs.at(key);
  });
  if (corrected.empty()) return {};
  std::vector<std::string> keys;
  std::vector<std::string> found;
  for (const auto& [key, value] : corrected) {
    keys.push_back(key);
    found.push_back(fmt::format("{}={}", key, state.configs.at(key)));
  }
  const std::string name = plan_.destination_of(source.name);
  return fmt::format(
      "topic {} is held: its destination {} would lose or change records, since it has {}. Mend it "
      "with `{}`, or set {} to {} in the datastream's metadata",
      source.name, name, fmt::join(found, " and "), alter_command(name, corrected),
      kAcceptedSettings.name, fmt::join(keys, ","));
}

// Holding the copy for this would risk more than it saves.
std::string TopicProvisioner::unknown_settings(const SourceTopic& source,
                                               const TopicState& state) const {
  if (kafka_ == nullptr || plan_.accepts(kEverySetting)) return {};
  const std::string name = plan_.destination_of(source.name);
  const TopicConfig* settings = source_settings(source.name);
  std::string cause;
  if (settings == nullptr) {
    cause = missing_acl(source_cluster_, "DescribeConfigs", AclResource::kTopic, source.name);
  } else if (settings->empty()) {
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

void TopicProvisioner::judge(const WantedTopic& wanted, const TopicState& state,
                             Readiness& readiness) {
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
  OffsetPadder::Progress padded{source.partitions};
  if (padder_) {
    // One that was interrupted may have left a cleanup.policy that it has yet to put back.
    padded =
        padder_->advance(source, readiness.topic, state, readiness.problem.empty(), pad_until_);
  }
  if (!readiness.problem.empty()) return;
  readiness.problem = padded.problem.empty() ? unknown_settings(source, state) : padded.problem;
  readiness.note = padded.note;
  readiness.cluster_id = state.cluster_id;
  readiness.topic_id = state.topic_id;
  if (const TopicConfig* settings = source_settings(source.name)) {
    readiness.tombstone_life = tombstone_life(*settings);
  }
  if (verdict == Fit::kMustGrow) {
    readiness.partitions =
        std::min(state.partitions, padded.ready);  // These flow even if it cannot grow.
    if (settings_ && settings_->has_taken_over(source.name, source_cluster_id_, state)) {
      readiness.problem = fmt::format(
          "topic {} is no longer copied, since its destination has taken over, but it has grown to "
          "{} partitions. {} stays at {}",
          source.name, source.partitions, readiness.topic, state.partitions);
      return;
    }
    destination_->grow(readiness.topic, source.partitions);
    log::info(fmt::format("datastream {}: topic {} now has {} partitions", stream_name_,
                          readiness.topic, source.partitions));
  }
  readiness.partitions = std::min(source.partitions, padded.ready);
}

}  // namespace weir::kafka
