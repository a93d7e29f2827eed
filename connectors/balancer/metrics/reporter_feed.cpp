#include "connectors/balancer/metrics/reporter_feed.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "connectors/balancer/metrics/load_model.h"

namespace weir::balancer {
namespace {

constexpr Millis kLeastFreshness{5 * 60'000};  // Brokers report once a minute, out of step.
constexpr Fingerprint kAllTopics = 0;
constexpr std::string_view kProduces = "TOPIC_PRODUCE_REQUEST_RATE";
constexpr std::string_view kFetches = "TOPIC_FETCH_REQUEST_RATE";

Fingerprint replica_key(Fingerprint topic, std::int32_t partition, BrokerId broker) {
  return combine(combine(topic, partition), format_as(broker));
}

Fingerprint rate_key(Fingerprint topic, BrokerId broker) {
  return combine(topic, format_as(broker));
}

Series series_for(std::string_view name) {
  if (name == "PARTITION_SIZE") return Series::kReplicaSize;
  if (name == "TOPIC_BYTES_IN" || name == "ALL_TOPIC_BYTES_IN") return rate_series(kNetworkIn);
  if (name == "TOPIC_BYTES_OUT" || name == "ALL_TOPIC_BYTES_OUT") return rate_series(kNetworkOut);
  if (name == kProduces || name == kFetches) return Series::kTopicRequests;
  return Series::kUnknown;
}

}  // namespace

ReporterFeed::ReporterFeed(Millis window, std::vector<std::string> own_topics)
    : ClusterFeed(CpuHistory::Unit::kFractionOfBroker),
      fresh_ms_(std::max(window, kLeastFreshness).count()),
      own_topics_(std::move(own_topics)),
      rates_(window),
      produces_(window),
      fetches_(window) {}

bool ReporterFeed::uses(const Reading& reading) {
  return (series_for(reading.name) != Series::kUnknown || ReporterCpu::uses(reading)) &&
         reading.broker != kNoId;
}

Refusal ReporterFeed::add(const Reading& reading) {
  Reading native = reading;
  native.series = series_for(reading.name);
  if (native.series == Series::kUnknown) {
    // A JVM that cannot measure its CPU says -1.
    if (reading.value >= 0 && reading.value <= kMaxReplicaBytes) cpu_.add(reading);
    return std::nullopt;
  }
  const bool is_size = native.series == Series::kReplicaSize;
  if (Refusal refusal = is_size ? check_labels(native) : std::nullopt) return refusal;
  if (Refusal refusal = check_value(native)) return refusal;
  if (std::isnan(reading.value)) return std::nullopt;
  latest_ms_ = std::max(latest_ms_, reading.time_ms);
  cpu_.add(reading);
  if (is_size) {
    add_size(reading);
    return std::nullopt;
  }
  const BrokerId broker{reading.broker};
  if (reading.name == kProduces || reading.name == kFetches) {
    (reading.name == kProduces ? produces_ : fetches_)
        .add(rate_key(reading.topic_print, broker), kNetworkIn, reading.time_ms, reading.value);
  }
  if (!is_rate(native.series)) return std::nullopt;
  const ResourceId resource = resource_of(native.series);
  rates_.add(rate_key(kAllTopics, broker), resource, reading.time_ms, 0);  // It reports this rate.
  if (!reading.topic.empty()) {
    rates_.add(rate_key(reading.topic_print, broker), resource, reading.time_ms, reading.value);
  }
  return std::nullopt;
}

void ReporterFeed::add_size(const Reading& reading) {
  const Fingerprint key =
      replica_key(reading.topic_print, reading.partition, BrokerId{reading.broker});
  const auto [added, position] = index_.insert(key, static_cast<std::uint32_t>(replicas_.size()));
  if (added) replicas_.emplace_back();
  Replica& replica = replicas_[position];
  if (reading.time_ms <= replica.time_ms) return;
  if (replica.time_ms >= 0 && reading.value >= replica.bytes) {
    const auto growth = static_cast<float>((reading.value - replica.bytes) /
                                           static_cast<double>(reading.time_ms - replica.time_ms));
    replica.growth = replica.growth.value_or(growth) * 0.75F + growth * 0.25F;
  }
  replica.key = key;
  replica.time_ms = reading.time_ms;
  replica.bytes = reading.value;
  if (std::exchange(replica.awaited, false) && --awaited_ == 0) complete_round_if_fresh();
}

bool ReporterFeed::fresh(const Replica& replica) const {
  return replica.time_ms >= 0 && latest_ms_ - replica.time_ms <= fresh_ms_;
}

void ReporterFeed::complete_round_if_fresh() {
  const std::span live(replicas_.data(), live_.size());
  const bool all_fresh = std::ranges::all_of(live, [&](const Replica& r) { return fresh(r); });
  awaited_ = 0;
  for (Replica& replica : live) {
    replica.awaited = all_fresh || !fresh(replica);
    awaited_ += replica.awaited ? 1 : 0;
  }
  if (!all_fresh || !has_samples()) return;
  if (newest_ms_ != latest_ms_) ++complete_rounds_;
  newest_ms_ = latest_ms_;
  snapshot_due_ = true;
  snapshot_.reset();
}

void ReporterFeed::set_topology(Snapshot topology) {
  normalize(topology);
  (void)snapshot();  // The last round keeps the topology that it was complete for.
  cpu_.note_moves(topology);
  topology_ = std::move(topology);
  std::map<std::string, int> namesakes;
  for (const Topic& topic : topology_->topics) ++namesakes[without_dots(topic.name)];
  spellings_.clear();
  for (const Topic& topic : topology_->topics) {
    const std::string reported = without_dots(topic.name);
    const bool ambiguous = reported != topic.name && namesakes[reported] > 1;
    spellings_.push_back({.exact = fingerprint(topic.name),
                          .reported = fingerprint(ambiguous ? topic.name : reported),
                          .ambiguous = ambiguous});
  }
  index_topology();
  complete_round_if_fresh();
}

// Puts the live replicas first, and forgets the others once their sizes are stale.
void ReporterFeed::index_topology() {
  std::vector<Replica> replicas;
  FingerprintIndex index;
  live_.clear();
  for (std::uint32_t t = 0; t < topology_->topics.size(); ++t) {
    if (spellings_[t].ambiguous) continue;
    const bool housekeeping = is_housekeeping(topology_->topics[t].name, own_topics_);
    for (const Partition& partition : topology_->topics[t].partitions) {
      if (housekeeping && partition.size_bytes) continue;
      for (const BrokerId id : partition.replicas) {
        if (!topology_->is_live(partition, id)) continue;
        for (const Fingerprint name : {spellings_[t].exact, spellings_[t].reported}) {
          index.insert(replica_key(name, partition.index, id),
                       static_cast<std::uint32_t>(replicas.size()));
        }
        const Replica* known = find(t, partition.index, id);
        replicas.push_back(known != nullptr ? *known : Replica{});
        live_.push_back({t, partition.index, id});
      }
    }
  }
  for (Replica& other : replicas_) {
    other.awaited = false;
    const auto position = static_cast<std::uint32_t>(replicas.size());
    if (fresh(other) && index.insert(other.key, position).first) replicas.push_back(other);
  }
  replicas_ = std::move(replicas);
  index_ = std::move(index);
}

const ReporterFeed::Replica* ReporterFeed::find(std::size_t topic, std::int32_t partition,
                                                BrokerId id) const {
  for (const Fingerprint name : {spellings_[topic].exact, spellings_[topic].reported}) {
    const std::uint32_t* position = index_.find(replica_key(name, partition, id));
    if (position != nullptr && replicas_[*position].time_ms >= 0) return &replicas_[*position];
  }
  return nullptr;
}

void ReporterFeed::add_sizes(std::size_t topic, Partition& partition) const {
  for (const BrokerId id : partition.replicas) {
    const Replica* replica = find(topic, partition.index, id);
    if (replica == nullptr || *newest_ms_ - replica->time_ms > fresh_ms_) continue;
    partition.size_bytes.reset();
    apply_reading(
        {.series = Series::kReplicaSize, .value = replica->bytes, .broker = format_as(id)},
        partition);
  }
}

// A broker reports one rate for a topic. Its partitions share it as they grow, or else evenly.
void ReporterFeed::add_rates(std::size_t topic, BrokerId leader,
                             const std::vector<Partition*>& led) const {
  std::vector<double> weights;
  double total = 0;
  for (const Partition* partition : led) {
    const Replica* replica = find(topic, partition->index, leader);
    weights.push_back(replica != nullptr && replica->growth ? *replica->growth : std::nan(""));
    total += weights.back();
  }
  if (!(total > 0)) {
    weights.assign(led.size(), 1);
    total = static_cast<double>(led.size());
  }
  for (const ResourceId resource : kResourceIds) {
    std::optional<double> rate;
    // An idle topic has no record, so the last resort is the zero of a broker that reports.
    for (const auto name : {spellings_[topic].exact, spellings_[topic].reported, kAllTopics}) {
      if (!rate) rate = rates_.mean(rate_key(name, leader), resource, latest_ms_);
    }
    for (std::size_t i = 0; rate && i < led.size(); ++i) {
      led[i]->rates[resource] = *rate * weights[i] / total;
    }
  }
}

void ReporterFeed::add_requests(std::size_t topic, BrokerId leader,
                                std::optional<double>& requests) const {
  for (const RateHistory* history : {&produces_, &fetches_}) {
    std::optional<double> rate;
    for (const auto name : {spellings_[topic].exact, spellings_[topic].reported}) {
      if (!rate) rate = history->mean(rate_key(name, leader), kNetworkIn, latest_ms_);
    }
    if (rate) requests = requests.value_or(0) + *rate;
  }
}

std::shared_ptr<const Snapshot> ReporterFeed::snapshot() {
  if (!std::exchange(snapshot_due_, false)) return snapshot_;
  cpu_.flush();
  cpu_history_.advance_to(latest_ms_);
  Snapshot snapshot = *topology_;
  snapshot.taken_at_ms = newest_ms_;
  for (std::size_t t = 0; t < snapshot.topics.size(); ++t) {
    std::map<BrokerId, std::vector<Partition*>> by_leader;
    for (Partition& partition : snapshot.topics[t].partitions) {
      add_sizes(t, partition);
      by_leader[partition.leader.value_or(partition.replicas.front())].push_back(&partition);
    }
    if (spellings_[t].ambiguous) continue;
    for (const auto& [leader, led] : by_leader) {
      add_rates(t, leader, led);
      add_requests(t, leader, snapshot.topics[t].requests_per_sec);
    }
  }
  normalize(snapshot);
  set_snapshot(std::move(snapshot));
  return snapshot_;
}

Shortfall ReporterFeed::shortfall(bool idle) {
  if (!topology_) return {.waiting_for = "the cluster's topology, which this stream does not hold"};
  if (!idle && std::ssize(live_) > kSmallCluster) {
    if (newest_ms_) return {};
    return {.waiting_for =
                fmt::format("a fresh size of {} of the {} live replicas", awaited_, live_.size())};
  }
  std::set<BrokerId> brokers;
  std::vector<std::string> examples;
  std::size_t missing = 0;
  for (std::size_t i = 0; i < live_.size(); ++i) {
    if (fresh(replicas_[i])) continue;
    brokers.insert(live_[i].broker);
    if (++missing > kExamples) continue;
    examples.push_back(fmt::format("{}-{} on broker {}", topology_->topics[live_[i].topic].name,
                                   live_[i].partition, live_[i].broker));
  }
  for (const Broker& broker : topology_->brokers) {
    if (!broker.alive) brokers.insert(broker.id);
  }
  Shortfall shortfall{.brokers_without_data = {brokers.begin(), brokers.end()}};
  if (missing > 0) {
    shortfall.waiting_for =
        fmt::format("a fresh size of {} of the {} live replicas: {}{}", missing, live_.size(),
                    fmt::join(examples, ", "), missing > kExamples ? ", ..." : "");
  }
  return shortfall;
}

}  // namespace weir::balancer
