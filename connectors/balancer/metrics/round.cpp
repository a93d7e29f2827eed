#include "connectors/balancer/metrics/round.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>

#include "connectors/balancer/model/shared_volumes.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kMostReplicas = 4096;
constexpr std::size_t kMostWaiting = 32;

std::vector<Series> series_about(std::initializer_list<Subject> subjects) {
  std::vector<Series> found;
  for (std::size_t i = 0; i < kKnownSeries; ++i) {
    const auto series = static_cast<Series>(i);
    if (std::ranges::count(subjects, subject_of(series)) > 0) found.push_back(series);
  }
  return found;
}

// Appends a list's length and ids. False if it is not a list of distinct ids.
bool append_ids(std::string_view text, BigVector<BrokerId>& out) {
  const std::size_t start = out.size();
  out.push_back(BrokerId{text.empty() ? kNoId : 0});
  if (text.empty() || text == kNoBrokers || text == "-1") return true;
  const char* at = text.data();
  const char* const end = at + text.size();
  while (true) {
    while (at != end && *at == ' ') ++at;
    std::int32_t id = 0;
    const auto [stop, error] = std::from_chars(at, end, id);
    if (error != std::errc{} || id < 0 || out.size() - start > kMostReplicas) return false;
    if (std::count(out.begin() + start + 1, out.end(), BrokerId{id}) > 0) return false;
    out.push_back(BrokerId{id});
    if (stop == end) break;
    if (*stop != ',') return false;
    at = stop + 1;
  }
  out[start] = BrokerId{static_cast<std::int32_t>(out.size() - start - 1)};
  return true;
}

// Reverses append_ids, and steps over the list.
std::optional<std::span<const BrokerId>> take_ids(const BrokerId*& at) {
  const std::int32_t length = format_as(*at++);
  if (length == kNoId) return std::nullopt;
  return std::span(std::exchange(at, at + length), length);
}

Fingerprint subject_print(const Reading& reading) {
  const Subject subject = subject_of(reading.series);
  Fingerprint print = combine(0, static_cast<std::uint64_t>(reading.series));
  if (subject >= Subject::kTopic) print = combine(print, reading.topic_print);
  if (subject >= Subject::kPartition) print = combine(print, reading.partition);
  const bool on_broker = subject == Subject::kBroker || subject == Subject::kReplica;
  return on_broker ? combine(print, reading.broker) : print;
}

// The reading of another series about the same thing.
Reading counterpart(Reading reading, Series series) {
  const Subject subject = subject_of(series);
  reading.series = series;
  reading.name = name_of(series);
  if (subject < Subject::kTopic) reading.topic = {};
  if (subject < Subject::kPartition) reading.partition = kNoId;
  if (subject != Subject::kBroker && subject != Subject::kReplica) reading.broker = kNoId;
  return reading;
}

// A replica that is moving between directories may have a size in each; the larger is its own.
bool is_smaller_copy(const Reading& reading, const Partition& partition) {
  const auto position = static_cast<std::size_t>(
      std::ranges::find(partition.replicas, BrokerId{reading.broker}) - partition.replicas.begin());
  if (position >= partition.replica_size_bytes.size()) return false;
  const auto& size = partition.replica_size_bytes[position];
  return size && !(reading.value > static_cast<double>(*size));
}

}  // namespace

Refusal Round::add(const Reading& reading) {
  Refusal refusal;
  seen_.prefetch(reading.identity);
  if (reading.series == Series::kRoundSeries) {
    expected_ = std::max<std::int64_t>(expected_.value_or(0), std::llround(reading.value));
  } else if (reading.series == Series::kPartitionInfo) {
    refusal = add_partition(reading);
  } else {
    waiting_.push_back({reading.identity, reading.series, fact_of(reading)});
  }
  const bool may_be_complete = expected_ && size_ + std::ssize(waiting_) >= *expected_;
  if (may_be_complete || waiting_.size() == kMostWaiting || size_ == 0) settle();
  return refusal;
}

void Round::settle() {
  for (const Arrival& arrival : waiting_) admit(arrival);
  waiting_.clear();
}

Round::Fact Round::fact_of(const Reading& reading) {
  if (reading.series == Series::kUnknown) return {};
  const std::string_view detail = reading.series == Series::kBrokerUp ? reading.rack : reading.dir;
  return {.value = reading.value,
          .topic = intern(reading.topic, reading.topic_print),
          .partition = reading.partition,
          .broker = reading.broker,
          .detail = detail.empty() ? 0 : intern(detail, fingerprint(detail))};
}

bool Round::admit(const Arrival& arrival) {
  if (!seen_.insert(arrival.identity).first) return false;
  ++size_;
  if (arrival.series != Series::kUnknown) {
    facts_[static_cast<std::size_t>(arrival.series)].push_back(arrival.fact);
  }
  return true;
}

Refusal Round::add_partition(const Reading& reading) {
  const std::size_t lists = placements_.size();
  Refusal refusal = append_placement(reading);
  if (!refusal) {
    Fact fact = fact_of(reading);
    fact.detail = static_cast<std::uint32_t>(lists);
    if (admit({reading.identity, reading.series, fact})) return std::nullopt;
  }
  placements_.resize(lists);
  return refusal;
}

std::uint32_t Round::intern(std::string_view text, Fingerprint print) {
  if (text.empty()) return 0;
  const auto [added, id] = text_index_.insert(print, static_cast<std::uint32_t>(texts_.size()));
  if (added) texts_.push_back({std::string(text), print});
  return id;
}

Refusal Round::append_placement(const Reading& reading) {
  for (std::size_t i = 0; i < kPlacementLabels.size(); ++i) {
    const std::size_t start = placements_.size();
    const bool valid = append_ids(reading.placement[i], placements_);
    const std::size_t length = placements_.size() - start - 1;
    const std::string_view label = kPlacementLabels[i];
    if (label == "leader" && (!valid || length > 1)) {
      return fmt::format("{} needs one id in the label leader", series_text(reading));
    }
    if (!valid || (label == "replicas" && length == 0)) {
      return fmt::format("{} needs distinct ids, comma-separated, in the label {}",
                         series_text(reading), label);
    }
  }
  return std::nullopt;
}

bool Round::has_known_series() const {
  return expected_ || std::ranges::any_of(facts_, [](const auto& some) { return !some.empty(); });
}

void Round::close() {
  settle();
  seen_ = {};
  text_index_ = {};
}

void Round::load(Series series, const Fact& fact, Reading& reading) const {
  reading.series = series;
  reading.value = fact.value;
  reading.topic = texts_[fact.topic].text;
  reading.topic_print = texts_[fact.topic].print;
  reading.partition = fact.partition;
  reading.broker = fact.broker;
  if (series == Series::kPartitionInfo) return;
  (series == Series::kBrokerUp ? reading.rack : reading.dir) = texts_[fact.detail].text;
}

void Round::replay(Series series, const ReadingSink& sink) const {
  Reading reading{.name = name_of(series), .time_ms = time_ms_};
  for (const Fact& fact : facts(series)) {
    load(series, fact, reading);
    sink(reading);
  }
}

Refusal Round::contradiction() const {
  if (facts(Series::kBrokerUp).empty()) return "it has no kafka_broker_up";
  Refusal refusal;
  FingerprintSet described;
  for (const Series series : {Series::kBrokerUp, Series::kPartitionInfo}) {
    replay(series, [&](const Reading& reading) {
      if (described.insert(subject_print(reading)).first) return;
      refusal = fmt::format("it has {} twice, with different labels", series_text(reading));
    });
  }
  return refusal;
}

FingerprintSet Round::partitions() const {
  FingerprintSet found;
  for (const Fact& fact : facts(Series::kPartitionInfo)) {
    found.insert(combine(texts_[fact.topic].print, fact.partition));
  }
  return found;
}

BrokerList Round::brokers_without_data() const {
  FingerprintSet with_data;
  for (const Series series :
       {Series::kReplicaSize, Series::kDiskCapacity, Series::kDiskFree, Series::kLogDirUp}) {
    for (const Fact& fact : facts(series)) with_data.insert(combine(0, fact.broker));
  }
  BrokerList without;
  FingerprintSet listed;
  for (const Fact& up : facts(Series::kBrokerUp)) {
    const Fingerprint broker = combine(0, up.broker);
    const bool silent = with_data.size() > 0 && !with_data.contains(broker);
    if (listed.insert(broker).first && (up.value == 0 || silent)) {
      without.push_back(BrokerId{up.broker});
    }
  }
  for (const Fact& info : facts(Series::kPartitionInfo)) {
    for (const BrokerId id : replicas_of(info)) {
      if (listed.insert(combine(0, format_as(id))).first) without.push_back(id);
    }
  }
  std::ranges::sort(without);
  return without;
}

std::vector<std::string> Round::absent_series(std::size_t limit) const {
  using enum Series;
  FingerprintSet present;
  for (std::size_t i = 0; i < kKnownSeries; ++i) {
    replay(static_cast<Series>(i), [&](const Reading& is) { present.insert(subject_print(is)); });
  }
  std::vector<std::string> absent;
  const auto expect = [&](const Reading& beside, Series series) {
    const bool optional = series != kBrokerUp && series != kPartitionInfo;
    if (absent.size() == limit || (optional && facts(series).empty())) return;
    const Reading wanted = counterpart(beside, series);
    if (present.insert(subject_print(wanted)).first) absent.push_back(series_text(wanted));
  };
  for (const Series series : series_about({Subject::kPartition, Subject::kReplica})) {
    replay(series, [&](const Reading& reading) { expect(reading, kPartitionInfo); });
  }
  for (const Series series : series_about({Subject::kBroker, Subject::kReplica})) {
    replay(series, [&](const Reading& reading) { expect(reading, kBrokerUp); });
  }
  FingerprintSet down;
  replay(kBrokerUp, [&](const Reading& up) {
    if (up.value == 0) down.insert(combine(0, up.broker));
    if (up.value == 0) return;
    for (const Series series : {kDiskCapacity, kDiskFree, kLogDirUp}) expect(up, series);
  });
  Reading info;
  for (const Fact& fact : facts(kPartitionInfo)) {
    load(kPartitionInfo, fact, info);
    for (const BrokerId id : replicas_of(fact)) {
      info.broker = format_as(id);
      expect(info, kBrokerUp);
      if (!down.contains(combine(0, info.broker))) expect(info, kReplicaSize);
    }
    expect(info, kMinIsr);
    for (const ResourceId resource : kResourceIds) expect(info, rate_series(resource));
    if (facts(kReplicaSize).empty()) expect(info, kPartitionSize);
  }
  return absent;
}

std::span<const BrokerId> Round::replicas_of(const Fact& info) const {
  const BrokerId* at = &placements_[info.detail];
  return *take_ids(at);
}

Partition Round::partition_of(const Fact& info) const {
  const BrokerId* at = &placements_[info.detail];
  const auto next_list = [&]() -> std::optional<BrokerList> {
    const auto ids = take_ids(at);
    return ids ? std::optional(BrokerList(ids->begin(), ids->end())) : std::nullopt;
  };
  Partition partition{.index = info.partition, .replicas = *next_list()};
  if (const auto leader = take_ids(at); leader && !leader->empty()) {
    partition.leader = leader->front();
  }
  partition.isr = next_list();
  partition.adding = next_list().value_or(BrokerList{});
  partition.removing = next_list().value_or(BrokerList{});
  partition.offline = next_list().value_or(BrokerList{});
  return partition;
}

std::vector<Broker> Round::build_brokers() const {
  std::map<BrokerId, Broker> by_id;
  for (const Series series : series_about({Subject::kBroker})) {
    replay(series, [&](const Reading& reading) {
      const BrokerId id{reading.broker};
      apply_reading(reading, by_id.try_emplace(id, Broker{.id = id, .alive = false}).first->second);
    });
  }
  std::vector<Broker> brokers;
  for (auto& [id, broker] : by_id) brokers.push_back(std::move(broker));
  return brokers;
}

// A counting sort.
BigVector<Round::Fact> Round::by_topic(Series series) const {
  std::vector<std::size_t> next(texts_.size());
  for (const Fact& fact : facts(series)) ++next[fact.topic];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
  BigVector<Fact> sorted(facts(series).size());
  for (const Fact& fact : facts(series)) sorted[next[fact.topic]++] = fact;
  return sorted;
}

void Round::fill_topic(Series series, std::span<Fact> facts, Topic& topic) const {
  if (series == Series::kPartitionInfo) {
    std::ranges::sort(facts, {}, &Fact::partition);
    topic.partitions.reserve(facts.size());
    for (const Fact& info : facts) topic.partitions.push_back(partition_of(info));
    return;
  }
  Reading reading;
  const bool of_topic = subject_of(series) == Subject::kTopic;
  for (const Fact& fact : facts) {
    load(series, fact, reading);
    if (of_topic) {
      apply_reading(reading, topic);
    } else if (const Partition* found = topic.find_partition(fact.partition)) {
      if (series == Series::kReplicaSize && is_smaller_copy(reading, *found)) continue;
      apply_reading(reading, topic.partitions[found - topic.partitions.data()]);
    }
  }
}

// One topic at a time, so that its partitions stay in the cache while they are filled in.
std::vector<Topic> Round::build_topics() const {
  struct Queue {
    Series series;
    BigVector<Fact> facts;
    std::size_t next = 0;
  };
  std::vector<Queue> queues;
  queues.push_back({Series::kPartitionInfo, by_topic(Series::kPartitionInfo)});
  for (const Series series :
       series_about({Subject::kTopic, Subject::kPartition, Subject::kReplica})) {
    if (series != Series::kPartitionInfo) queues.push_back({series, by_topic(series)});
  }
  std::vector<Topic> topics;
  for (std::uint32_t text = 1; text < texts_.size(); ++text) {
    Topic topic;
    for (auto& [series, facts, next] : queues) {
      const std::size_t first = next;
      while (next < facts.size() && facts[next].topic == text) ++next;
      if (next == first) continue;
      fill_topic(series, std::span(facts).subspan(first, next - first), topic);
      const bool names_it =
          series == Series::kPartitionInfo || subject_of(series) == Subject::kTopic;
      if (names_it) topic.name = texts_[text].text;
    }
    if (!topic.name.empty()) topics.push_back(std::move(topic));
  }
  return topics;
}

Snapshot Round::to_snapshot() const {
  Snapshot snapshot{.taken_at_ms = time_ms_, .brokers = build_brokers(), .topics = build_topics()};
  normalize(snapshot);
  split_stored_volumes(snapshot);
  return snapshot;
}

}  // namespace weir::balancer
