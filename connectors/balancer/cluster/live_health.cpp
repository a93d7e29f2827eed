#include "connectors/balancer/cluster/live_health.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <utility>

#include "config/text.h"
#include "connectors/balancer/cluster/live_consumers.h"
#include "connectors/balancer/health/copy_watch.h"
#include "connectors/balancer/model/find_sorted.h"
#include "connectors/balancer/state/execution_journal.h"
#include "connectors/balancer/state/marks.h"
#include "connectors/balancer/state/pins.h"
#include "connectors/balancer/state/roll_journal.h"
#include "connectors/balancer/state/slow_brokers.h"
#include "weir/errors.h"
#include "weir/lease.h"

namespace weir::balancer {
namespace {

constexpr Millis kWaitForEarlierMoves{1'000};
constexpr Millis kMetadataSettles{250};

using RunningMoves = std::map<kafka::TopicPartition, kafka::Reassignment>;

template <typename Ask>
auto beside(Ask ask) {
  return std::async(std::launch::async, std::move(ask));
}

// The throttles among a topic's or a broker's settings that are set on that very one.
OwnSettings own_throttles(const kafka::TopicConfig& config, const auto& keys) {
  OwnSettings own;
  for (const std::string_view key : keys) {
    const auto found = config.find(key);
    if (found == config.end() || trim(found->second.value).empty()) continue;
    if (found->second.set_on_topic || found->second.set_on_broker) {
      own.emplace(key, found->second.value);
    }
  }
  return own;
}

std::vector<std::string> with_keys(std::vector<std::string> keys, const auto& more) {
  keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

std::optional<RunFacts> read_run(const PersistedMap& store, const std::string& cluster) {
  std::optional<Progress> progress = read_progress(store, cluster);
  if (!progress) return std::nullopt;
  if (progress->ended()) return RunFacts{.progress = std::move(*progress)};
  std::optional<Execution> execution = read_execution(store, cluster);
  if (!execution) return std::nullopt;
  RunFacts run{std::move(execution->progress), execution->state.handed_over};
  for (ExecutionEntry& entry : execution->plan.entries) {
    run.partitions.insert(std::move(entry.partition));
  }
  return run;
}

// Everything that the check takes from the state topic.
void read_stored_facts(const PersistedMap& store, std::int64_t now_ms, HealthFacts& facts) {
  const std::string& cluster = facts.snapshot.cluster;
  facts.run = read_run(store, cluster);
  facts.roll = read_roll(store, cluster);
  honour_marks(read_marks(store, cluster, now_ms), facts.snapshot, facts.intent);
  facts.intent.pins = read_pins(store, cluster);
  for (const SlowBroker& slow : read_slow_brokers(store, cluster, now_ms)) {
    const Broker* broker = facts.snapshot.find_broker(slow.id);
    if (broker == nullptr || !broker->alive) continue;
    facts.found_elsewhere.push_back(slow_broker_finding(slow, facts.commands));
  }
}

}  // namespace

// A client serves one thread, so each request that runs beside others has its own.
struct HealthReader::Clients {
  HealthSource source;
  const Clock& clock;
  CopyWatch copies{source.stuck_after};
  ConsumerFacts last_consumers{};
  struct SeenLease {
    Revision revision = kAbsent;
    std::int64_t since_ms = 0;
    bool renewed = false;
  };
  std::optional<SeenLease> roll_lease{};
  std::atomic<bool> cancelled = false;
  kafka::Admin admin{source.cluster, source.timeout};
  kafka::Admin quorum{source.cluster, source.timeout};
  kafka::Admin earlier_moves{source.cluster, source.timeout};
  kafka::Admin later_moves{source.cluster, source.timeout};
  kafka::Admin disks{source.cluster, source.timeout};
  kafka::Admin brokers{source.cluster, source.timeout};
  kafka::Survey survey{source.cluster, source.timeout};
  kafka::Survey controller{source.cluster, source.timeout};
};

class HealthReader::Reading {
 public:
  explicit Reading(Clients& clients)
      : clients_(clients),
        admin_(clients.admin),
        timeout_(clients.source.timeout),
        facts_{.live = true, .commands = clients.source.commands} {}

  HealthFacts run() {
    offered_ = clients_.controller.offered();
    facts_.caps_min_isr = offered_.caps_min_isr;
    auto quorum = beside([&] { return clients_.quorum.quorum(); });
    // As in ask_placement(), but without a controller the metadata is still wanted.
    auto earlier = beside([&] { return clients_.earlier_moves.reassignments(); });
    earlier.wait_for(kWaitForEarlierMoves);
    placement_.metadata = admin_.metadata();
    const std::vector<kafka::BrokerMetadata> brokers = placement_.metadata.brokers;
    auto later = beside([&] { return clients_.later_moves.reassignments(); });
    auto disks = beside([&] { return clients_.disks.log_dirs(brokers, timeout_); });
    auto configs = beside([&] {
      const auto keys = with_keys(compared_broker_settings(), kBrokerThrottleKeys);
      return clients_.brokers.broker_configs(brokers, keys, timeout_);
    });
    std::map<std::int32_t, std::string> unlisted;
    auto groups = beside([&] { return clients_.survey.list_groups(brokers, unlisted); });
    attempt(FactKind::kTopicSettings, [&] { read_topic_settings(); });

    const bool later_timed_out = take_moves(later);
    const bool earlier_timed_out = take_moves(earlier);
    attempt(FactKind::kQuorum,
            [&] { take_quorum(quorum.get(), later_timed_out && earlier_timed_out); });
    attempt(FactKind::kLogDirs, [&] { take_disks(disks.get()); });
    attempt(FactKind::kBrokerSettings, [&] { take_broker_settings(configs.get()); });
    forget_offline_replicas_of_silent_brokers();
    look_again_at_lag();
    const std::int64_t now_ms = clients_.clock.epoch_ms();
    facts_.snapshot = assemble_snapshot(placement_, settings_, disks_, now_ms).snapshot;
    confirm_hidden_topics();

    std::erase_if(placement_.metadata.brokers,
                  [&](const auto& broker) { return facts_.silent.contains(BrokerId{broker.id}); });
    facts_.copies = clients_.copies.observe(facts_.snapshot, read_ends_of_moves(), now_ms);
    const OffsetSource offsets{admin_, clients_.survey, placement_.metadata, settings_, timeout_};
    attempt(FactKind::kGroups, [&] {
      kafka::SurveyedGroups listed = groups.get();
      if (can_judge_groups(unlisted)) add_consumers(offsets, std::move(listed), facts_);
      if (!facts_.consumers) return;
      recall_subscriptions(*facts_.consumers, clients_.last_consumers);
      clients_.last_consumers.groups = facts_.consumers->groups;
    });
    attempt(FactKind::kRecordSizes, [&] { add_record_counts(offsets, facts_); });
    attempt(FactKind::kState, [&] { read_state(now_ms); });
    confirm_throttles();
    if (clients_.cancelled) throw RetriableError("the check of the cluster was cancelled.");
    return std::move(facts_);
  }

 private:
  template <typename Step>
  void attempt(FactKind kind, Step step) {
    try {
      step();
    } catch (const kafka::UnsupportedRequest& error) {
      facts_.gaps[kind] = {error.what(), false};
    } catch (const std::runtime_error& error) {
      facts_.gaps[kind] = {error.what()};
    }
  }

  // Returns whether the request timed out. One answer of the two will do.
  bool take_moves(std::future<RunningMoves>& answer) {
    try {
      placement_.reassignments.merge(answer.get());
      knows_moves_ = true;
      facts_.gaps.erase(FactKind::kMoves);
    } catch (const kafka::UnsupportedRequest& error) {
      facts_.gaps[FactKind::kMoves] = {error.what(), false};
    } catch (const std::runtime_error& error) {
      if (!knows_moves_) facts_.gaps[FactKind::kMoves] = {error.what()};
      return dynamic_cast<const RetriableError*>(&error) != nullptr;
    }
    return false;
  }

  // Brokers pass both kinds of request on to the controller, so its lack shows as their timeouts.
  // But so does a silent broker, and a controller that has lost its majority goes on listing
  // reassignments for a while.
  void take_quorum(const kafka::Quorum& quorum, bool moves_timed_out) {
    using Kind = kafka::Quorum::Kind;
    if (quorum.kind == Kind::kKRaft) {
      QuorumFacts& facts = facts_.quorum.emplace();
      for (const kafka::QuorumVoter& voter : quorum.voters) {
        facts.voters_behind[BrokerId{voter.id}] = voter.behind;
      }
    } else if ((moves_timed_out || offered_.quorum) &&
               clients_.controller.lacks_controller(offered_)) {
      facts_.quorum = {.has_controller = false};
      if (moves_timed_out) facts_.gaps[FactKind::kMoves] = {"no controller answers."};
    } else if (quorum.kind == Kind::kZooKeeper) {
      facts_.gaps[FactKind::kQuorum] = {"Kafka does not tell how ZooKeeper is.", false};
    } else {
      facts_.gaps[FactKind::kQuorum] = {quorum.error, offered_.quorum};
    }
  }

  // Metadata also calls the replicas of a broker that has just started offline, and only that
  // broker can tell this from a failed disk.
  void forget_offline_replicas_of_silent_brokers() {
    if (facts_.silent.empty()) return;
    for (kafka::TopicMetadata& topic : placement_.metadata.topics) {
      for (kafka::PartitionMetadata& partition : topic.partitions) {
        std::erase_if(partition.offline,
                      [&](std::int32_t id) { return facts_.silent.contains(BrokerId{id}); });
      }
    }
  }

  // Of the replicas that are arriving, and of their leaders.
  LogEnds read_ends_of_moves() {
    std::map<std::int32_t, std::vector<kafka::TopicPartition>> wanted;
    for (const auto& [name, move] : placement_.reassignments) {
      const Partition* partition = facts_.snapshot.find_partition(name.topic, name.index);
      if (partition == nullptr || !partition->leader || move.adding.empty()) continue;
      std::set<std::int32_t> holders(move.adding.begin(), move.adding.end());
      holders.insert(format_as(*partition->leader));
      for (const std::int32_t id : holders) wanted[id].push_back(name);
    }
    LogEnds ends;
    if (wanted.empty()) return ends;
    for (const auto& [id, own] : admin_.log_ends(placement_.metadata.brokers, wanted, timeout_)) {
      for (const auto& [name, end] : own) ends[BrokerId{id}][{name.topic, name.index}] = end;
    }
    return ends;
  }

  void read_topic_settings() {
    std::vector<std::string> names;
    for (const auto& topic : placement_.metadata.topics) names.push_back(topic.name);
    settings_.topics =
        admin_.topic_configs(names, with_keys(topic_setting_keys(), kTopicThrottleKeys));
    for (const auto& [topic, config] : settings_.topics) {
      OwnSettings own = own_throttles(config, kTopicThrottleKeys);
      if (!own.empty()) facts_.throttles.topics[topic] = std::move(own);
    }
    std::erase_if(names, [&](const std::string& name) { return settings_.topics.contains(name); });
    if (names.empty()) return;
    // Those that have just been deleted lack no ACL.
    const kafka::Metadata left = admin_.metadata(names);
    std::erase_if(placement_.metadata.topics, [&](const kafka::TopicMetadata& topic) {
      return !settings_.topics.contains(topic.name) &&
             find_sorted(left.topics, &kafka::TopicMetadata::name, topic.name) == nullptr;
    });
    if (left.topics.empty()) return;
    facts_.gaps[FactKind::kTopicSettings] = {"the ACL DescribeConfigs on them is missing."};
  }

  void take_disks(ClusterDisks disks) {
    if (!offered_.log_dirs) {
      throw kafka::UnsupportedRequest("the cluster does not take the request DescribeLogDirs.");
    }
    disks_ = std::move(disks);
    for (const auto& [id, report] : disks_) {
      if (!report.error.empty()) facts_.silent[BrokerId{id}] = report.error;
      for (const kafka::LogDirReport& dir : report.dirs) {
        facts_.copies_between_dirs |= std::ranges::any_of(dir.logs, &kafka::Log::future);
      }
    }
  }

  void take_broker_settings(const std::map<std::int32_t, kafka::BrokerConfig>& configs) {
    for (const auto& [number, config] : configs) {
      const BrokerId id{number};
      if (!config.error.empty() && !facts_.silent.contains(id)) {
        facts_.gaps[FactKind::kBrokerSettings] = {config.error};
      }
      for (const auto& [key, found] : config.values) {
        if (std::ranges::count(kBrokerThrottleKeys, key) > 0) continue;
        facts_.broker_settings[id][key] = {found.value, found.set_on_broker};
      }
      OwnSettings own = own_throttles(config.values, kBrokerThrottleKeys);
      if (!own.empty()) facts_.throttles.brokers[id] = std::move(own);
    }
  }

  // A broker hears of a new topic's leaders, or of the end of a move, a moment after the
  // controller. So a partition that looks short although its brokers are up gets a second look.
  void look_again_at_lag() {
    kafka::Metadata& metadata = placement_.metadata;
    const auto is_whole = [](const kafka::PartitionMetadata& partition) {
      return partition.leader && partition.isr.size() >= partition.replicas.size();
    };
    const auto is_up = [&](std::int32_t id) {
      return find_sorted(metadata.brokers, &kafka::BrokerMetadata::id, id) != nullptr;
    };
    std::vector<std::string> names;
    for (const kafka::TopicMetadata& topic : metadata.topics) {
      const auto in_doubt = [&](const kafka::PartitionMetadata& partition) {
        return !is_whole(partition) && std::ranges::all_of(partition.replicas, is_up) &&
               !placement_.reassignments.contains({topic.name, partition.index});
      };
      if (std::ranges::any_of(topic.partitions, in_doubt)) names.push_back(topic.name);
    }
    if (names.empty()) return;
    std::this_thread::sleep_for(kMetadataSettles);
    try {
      for (const kafka::TopicMetadata& later : admin_.metadata(names).topics) {
        auto* topic = find_sorted(metadata.topics, &kafka::TopicMetadata::name, later.name);
        for (kafka::PartitionMetadata& partition : topic->partitions) {
          const auto* now =
              find_sorted(later.partitions, &kafka::PartitionMetadata::index, partition.index);
          if (now != nullptr && is_whole(*now) && std::ranges::all_of(now->replicas, is_up)) {
            partition = *now;
          }
        }
      }
    } catch (const std::runtime_error&) {
      return;  // The first look stands.
    }
  }

  // A log without a topic may also be of one that has just been made or deleted.
  void confirm_hidden_topics() {
    std::vector<Broker>& brokers = facts_.snapshot.brokers;
    if (std::ranges::count(brokers, 0, &Broker::hidden_replicas) == std::ssize(brokers)) return;
    std::set<std::string> names;
    for (const auto& [id, report] : disks_) {
      for (const kafka::LogDirReport& dir : report.dirs) {
        for (const kafka::Log& log : dir.logs) {
          const std::string& name = log.partition.topic;
          if (facts_.snapshot.find_topic(name) == nullptr) names.insert(name);
        }
      }
    }
    names.erase("__cluster_metadata");
    attempt(FactKind::kTopics, [&] {
      std::map<std::string, std::string> refused;
      (void)admin_.metadata({names.begin(), names.end()}, refused);
      if (!refused.empty()) throw std::runtime_error(refused.begin()->second);
      for (Broker& broker : brokers) broker.hidden_replicas = 0;
    });
  }

  [[nodiscard]] bool has_answering_leader(const kafka::PartitionMetadata& partition) const {
    return partition.leader && find_sorted(placement_.metadata.brokers, &kafka::BrokerMetadata::id,
                                           *partition.leader) != nullptr;
  }

  [[nodiscard]] const kafka::TopicMetadata* find_topic(const std::string& name) const {
    return find_sorted(placement_.metadata.topics, &kafka::TopicMetadata::name, name);
  }

  // Notes why the list of groups is not whole. False if there is none at all.
  bool can_judge_groups(const std::map<std::int32_t, std::string>& unlisted) {
    if (!offered_.groups) {
      facts_.gaps[FactKind::kGroups] = {"the cluster does not list its groups' states.", false};
      return false;
    }
    for (const auto& [id, error] : unlisted) {
      if (!facts_.silent.contains(BrokerId{id})) facts_.gaps[FactKind::kGroups] = {error};
    }
    const kafka::TopicMetadata* offsets = find_topic("__consumer_offsets");
    const auto is_led = [](const auto& partition) { return partition.leader.has_value(); };
    if (offsets != nullptr && !std::ranges::all_of(offsets->partitions, is_led)) {
      facts_.gaps[FactKind::kGroups] = {"a partition of __consumer_offsets has no leader."};
    }
    // The log directories need the same ACL, and their unknown already fails the check.
    if (const auto dirs = facts_.gaps.find(FactKind::kLogDirs);
        dirs != facts_.gaps.end() && dirs->second.failed) {
      facts_.gaps.try_emplace(
          FactKind::kGroups,
          FactGap{"without the ACL Describe on the cluster, Kafka lists only some groups.", false});
    }
    return true;
  }

  void read_state(std::int64_t now_ms) {
    const HealthSource& source = clients_.source;
    const kafka::TopicMetadata* topic = find_topic(source.state_topic);
    if (topic != nullptr && !topic->partitions.empty() &&
        !has_answering_leader(topic->partitions.front())) {
      throw RetriableError(fmt::format("{} has no leader that answers.", source.state_topic));
    }
    if (clients_.cancelled) return;
    const std::shared_ptr<PersistedMap> store = source.open_store();
    read_stored_facts(*store, now_ms, facts_);
    watch_roll_runner(*store, now_ms);
  }

  // A roll stores nothing while it waits, so only its lease shows soon that it was killed.
  void watch_roll_runner(const PersistedMap& store, std::int64_t now_ms) {
    std::optional<Clients::SeenLease>& seen = clients_.roll_lease;
    if (!facts_.roll || facts_.roll->state != RollState::kRunning) {
      seen.reset();
      return;
    }
    const Revision revision =
        store.get(execution_lease_key(facts_.snapshot.cluster)).value_or(Stored{}).revision;
    if (!seen || seen->revision != revision) seen = {revision, now_ms, seen.has_value()};
    if (Millis{now_ms - seen->since_ms} >= std::max(clients_.source.stuck_after, Lease::kTerm)) {
      facts_.roll_runner = RollRunner::kLost;
    } else if (seen->renewed) {
      facts_.roll_runner = RollRunner::kAlive;
    }
  }

  // A run may have ended between the first look at the throttles and that at its journal.
  void confirm_throttles() {
    ThrottleFacts& throttles = facts_.throttles;
    std::vector<std::string> topics;
    for (const auto& [name, own] : throttles.topics) topics.push_back(name);
    std::vector<kafka::BrokerMetadata> brokers = placement_.metadata.brokers;
    std::erase_if(brokers,
                  [&](const auto& b) { return !throttles.brokers.contains(BrokerId{b.id}); });
    try {
      for (const auto& [name, config] :
           admin_.topic_configs(topics, with_keys({}, kTopicThrottleKeys))) {
        if (own_throttles(config, kTopicThrottleKeys).empty()) throttles.topics.erase(name);
      }
      for (const auto& [id, config] :
           admin_.broker_configs(brokers, with_keys({}, kBrokerThrottleKeys), timeout_)) {
        if (config.error.empty() && own_throttles(config.values, kBrokerThrottleKeys).empty()) {
          throttles.brokers.erase(BrokerId{id});
        }
      }
    } catch (const std::runtime_error&) {
      return;  // The first look stands.
    }
  }

  Clients& clients_;
  kafka::Admin& admin_;
  const Millis timeout_;
  HealthFacts facts_;
  kafka::Survey::Offered offered_;
  ClusterPlacement placement_;
  bool knows_moves_ = false;
  ClusterSettings settings_;
  ClusterDisks disks_;
};

HealthReader::HealthReader(HealthSource source, const Clock& clock)
    : clients_(new Clients{std::move(source), clock}) {}

HealthReader::~HealthReader() = default;

HealthFacts HealthReader::read() { return Reading(*clients_).run(); }

void HealthReader::cancel() {
  Clients& all = *clients_;
  all.cancelled = true;
  for (kafka::Admin* admin :
       {&all.admin, &all.quorum, &all.earlier_moves, &all.later_moves, &all.disks, &all.brokers}) {
    admin->cancel();
  }
  all.survey.cancel();
  all.controller.cancel();
}

}  // namespace weir::balancer
