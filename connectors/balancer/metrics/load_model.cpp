#include "connectors/balancer/metrics/load_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>

#include "connectors/balancer/metrics/epoch_fence.h"
#include "connectors/balancer/metrics/reporter_feed.h"
#include "connectors/balancer/metrics/round_feed.h"
#include "serde/codec/utc_time.h"

namespace weir::balancer {
namespace {

constexpr std::int64_t kClockSkewMs = 5 * 60'000;
constexpr std::int64_t kLatestTimeMs = std::int64_t{1} << 62;
constexpr std::size_t kMostClusters = 8;

// A cluster whose last round is this much older than another's has left the stream.
constexpr std::int64_t kRivalryMs = 60 * 60'000;

// A stray record among good ones is no fault, but bad ones for this long in place of a round are.
constexpr std::int64_t kUndecodableForMs = 5 * 60'000;

std::string quoted_list(const std::set<std::string>& names) {
  return fmt::format("\"{}\"", fmt::join(names, "\", \""));
}

}  // namespace

bool is_housekeeping(const std::string& topic, std::span<const std::string> own_topics) {
  return topic.starts_with("__") || std::ranges::count(own_topics, topic) > 0;
}

struct LoadModel::State {
  State(const SampleSerde& record_serde, Options given)
      : serde(record_serde),
        options(std::move(given)),
        reporter(options.window, options.own_topics) {}

  // Null if the reading is of no interest.
  RoundFeed* feed_for(const Reading& reading) {
    for (const auto& feed : feeds) {
      if (feed->cluster() == reading.cluster) return feed.get();
    }
    if (feeds.size() == kMostClusters) {
      if (reading.series == Series::kUnknown) return nullptr;
      feeds.erase(std::ranges::min_element(feeds, {}, &RoundFeed::eviction_cost));
    }
    feeds.push_back(
        std::make_unique<RoundFeed>(std::string(reading.cluster), options.window, horizon_ms));
    return feeds.back().get();
  }

  Refusal add(const Reading& reading) {
    if (reading.time_ms < 0 || reading.time_ms > kLatestTimeMs) {
      return fmt::format("{} has no valid time", series_text(reading));
    }
    const bool known = reading.series != Series::kUnknown;
    if (!known && reading.cluster.empty() && ReporterFeed::uses(reading)) {
      if (reading.time_ms <= horizon_ms) return reporter.add(reading);
      return fmt::format("{} is dated {}, in the future. Check that broker's clock",
                         series_text(reading), serde::format_utc(reading.time_ms));
    }
    if (!options.cluster.empty() && reading.cluster != options.cluster) {
      if (known && other_clusters.size() < kMostClusters) other_clusters.emplace(reading.cluster);
      return std::nullopt;
    }
    if (known) {
      if (Refusal refusal = check_labels(reading)) return refusal;
      if (Refusal refusal = check_value(reading)) return refusal;
    } else {
      ++counts.unknown_series;
      if (reading.cluster.empty() && reporter.has_samples()) return std::nullopt;
    }
    if (reading.series == Series::kRoundSeries && local.size() < kMostClusters &&
        std::ranges::count(headers, kLocalHeader, &Header::name) > 0) {
      local.emplace(reading.cluster);
    }
    RoundFeed* feed = feed_for(reading);
    return feed != nullptr ? feed->add(reading) : std::nullopt;
  }

  // The feeds that may be of the balancer's cluster.
  [[nodiscard]] std::vector<RoundFeed*> candidates() const {
    std::vector<RoundFeed*> found;
    const bool choosing = options.cluster.empty() && !ids.source.empty();
    for (const auto& feed : feeds) {
      if (choosing && feed->cluster() == ids.source) {
        if (feed->eviction_cost() > 0) return {feed.get()};
      } else if (choosing && (ids.last_used == ids.source || is_copy(*feed))) {
        continue;
      }
      found.push_back(feed.get());
    }
    return found;
  }

  [[nodiscard]] bool is_copy(const RoundFeed& feed) const {
    return local.contains(feed.cluster()) && feed.cluster() != ids.last_used;
  }

  // Those with a recent complete round. More than one leaves the choice to the user.
  [[nodiscard]] std::vector<RoundFeed*> contenders() const {
    std::vector<RoundFeed*> found = candidates();
    std::int64_t newest_ms = 0;
    for (const RoundFeed* feed : found) {
      newest_ms = std::max(newest_ms, std::min(feed->newest_round_ms().value_or(0), horizon_ms));
    }
    std::erase_if(found, [&](const RoundFeed* feed) {
      return feed->newest_round_ms() < newest_ms - kRivalryMs;
    });
    return found;
  }

  [[nodiscard]] bool replaces_last_used(const RoundFeed& feed) const {
    return options.cluster.empty() && !ids.last_used.empty() && feed.cluster() != ids.last_used &&
           feed.cluster() != ids.source;
  }

  // The feed that the model speaks for, if that is clear.
  [[nodiscard]] ClusterFeed* chosen() {
    std::vector<RoundFeed*> found = contenders();
    if (!found.empty()) {
      return found.size() == 1 && !replaces_last_used(*found.front()) ? found.front() : nullptr;
    }
    if (reporter.has_samples()) return &reporter;
    found = candidates();
    return found.empty() ? nullptr
                         : *std::ranges::max_element(found, {}, &RoundFeed::eviction_cost);
  }

  [[nodiscard]] std::set<std::string> clusters_with_rounds() const {
    std::set<std::string> names;
    for (const auto& feed : feeds) {
      if (feed->newest_round_ms()) names.insert(feed->cluster());
    }
    return names;
  }

  void note_dropped(const Record& record, std::int64_t& latest_ms) const {
    if (record.timestamp_ms <= horizon_ms) latest_ms = std::max(latest_ms, record.timestamp_ms);
  }

  [[nodiscard]] std::string why_dropping(const ClusterFeed* feed) const {
    if (feed == nullptr && (!other_clusters.empty() || !clusters_with_rounds().empty())) {
      return "it uses none of the topic's rounds";
    }
    const std::int64_t round_ms = feed != nullptr ? feed->newest_round_ms().value_or(-1) : -1;
    if (fenced_ms > round_ms) {
      return "it drops the newest metrics, as they come from a collector that has lost its lease";
    }
    if (undecodable_ms >= 0 && undecodable_ms > round_ms + kUndecodableForMs) {
      return "it drops the newest metrics: " + counts.last_decode_error;
    }
    return "";
  }

  [[nodiscard]] std::string why_none_is_chosen() const {
    std::set<std::string> rivals;
    for (const RoundFeed* feed : contenders()) rivals.insert(feed->cluster());
    if (rivals.size() > 1) {
      return fmt::format("a choice of cluster: the topic has rounds of {}. Set {}",
                         quoted_list(rivals), options.cluster_setting);
    }
    if (const auto others = rivals.empty() ? clusters_with_rounds() : rivals; !others.empty()) {
      return fmt::format(
          "a round of its own cluster, \"{}\": the topic has only {}. To plan for another, set {}",
          ids.last_used.empty() ? ids.source : ids.last_used, quoted_list(others),
          options.cluster_setting);
    }
    if (!other_clusters.empty()) {
      return fmt::format("a round of cluster \"{}\": the topic has only {}. Check balancer.cluster",
                         options.cluster, quoted_list(other_clusters));
    }
    return counts.undecodable_records > 0
               ? "a first round: no record so far could be decoded. Check source.payloadSerDe"
               : "a first round: no sample has arrived";
  }

  void keep_sizes() {
    std::int64_t rounds = reporter.complete_rounds();
    for (const auto& feed : feeds) rounds += feed->complete_rounds();
    if (std::exchange(rounds_seen, rounds) == rounds) return;
    ClusterFeed* feed = chosen();
    const auto time_ms = feed != nullptr ? feed->newest_round_ms() : std::nullopt;
    if (!time_ms || *time_ms > horizon_ms || !disks.wants(*time_ms)) return;
    if (const auto round = feed->snapshot()) disks.add(*round);
  }

  const SampleSerde& serde;
  const Options options;
  std::int64_t horizon_ms = std::numeric_limits<std::int64_t>::max();
  EpochFence fence;
  std::vector<std::unique_ptr<RoundFeed>> feeds;
  std::set<std::string> other_clusters;
  ClusterIds ids;
  std::set<std::string, std::less<>> local;  // See kLocalHeader.
  std::span<const Header> headers;           // Of the record that is being read.
  std::int64_t fenced_ms = -1;               // The times of the latest records that were dropped.
  std::int64_t undecodable_ms = -1;
  ReporterFeed reporter;
  LoadModelStatus counts;
  DiskHistory disks;
  std::int64_t rounds_seen = 0;

  Refusal refusal_in_record;
  const SampleSink sink = [this](const Sample& sample) {
    ++counts.samples;
    ++changes;
    if (Refusal refusal = add(read_sample(sample))) refusal_in_record = std::move(refusal);
  };

  // So that status() can tell an idle stream, and examine it only once.
  std::int64_t changes = 0;
  std::int64_t changes_at_last_status = -1;
  std::int64_t changes_examined = -1;
  Shortfall shortfall;
};

LoadModel::LoadModel(const SampleSerde& serde, Options options)
    : state_(std::make_unique<State>(serde, std::move(options))) {}

LoadModel::~LoadModel() = default;

void LoadModel::set_now(std::int64_t epoch_ms) { state_->horizon_ms = epoch_ms + kClockSkewMs; }

void LoadModel::keep_to(const ClusterIds& clusters) {
  if (state_->ids == clusters) return;
  state_->ids = clusters;
  ++state_->changes;
}

void LoadModel::add(const Record& record) {
  State& state = *state_;
  if (!state.fence.admits(record)) {
    ++state.counts.fenced_records;
    state.note_dropped(record, state.fenced_ms);
    return;
  }
  state.headers = record.headers;
  Refusal refusal = record.value
                        ? state.serde.decode(*record.value, record.timestamp_ms, state.sink)
                        : "the record has no value";
  if (state.options.keeps_sizes) state.keep_sizes();
  if (!refusal && !state.refusal_in_record) return;
  if (!refusal) refusal.swap(state.refusal_in_record);
  ++state.changes;
  ++state.counts.undecodable_records;
  state.note_dropped(record, state.undecodable_ms);
  state.counts.last_decode_error = fmt::format("{}-{} at offset {}: {}", record.topic,
                                               record.partition, record.offset, *refusal);
}

// Another core has fetched the records, so their bytes are asked for a little ahead.
void LoadModel::add_all(std::span<const Record> records) {
  constexpr std::size_t kAhead = 4;
  constexpr std::size_t kCacheLine = 64;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (i + kAhead < records.size()) {
      const std::string_view bytes =
          records[i + kAhead].value.value_or("").substr(0, 4 * kCacheLine);
      for (std::size_t at = 0; at < bytes.size(); at += kCacheLine) __builtin_prefetch(&bytes[at]);
      if (!bytes.empty()) __builtin_prefetch(&bytes.back());
    }
    add(records[i]);
  }
}

bool LoadModel::needs_topology() const { return state_->chosen() == &state_->reporter; }

void LoadModel::set_topology(Snapshot topology) {
  state_->reporter.set_topology(std::move(topology));
  ++state_->changes;
}

std::optional<std::int64_t> LoadModel::newest_round_ms() const {
  const ClusterFeed* feed = state_->chosen();
  return feed != nullptr ? feed->newest_round_ms() : std::nullopt;
}

std::shared_ptr<const Snapshot> LoadModel::snapshot() {
  ClusterFeed* feed = state_->chosen();
  if (feed == nullptr || !feed->newest_round_ms()) return nullptr;
  auto snapshot = feed->snapshot();
  if (snapshot == nullptr) ++state_->changes;  // The round turned out to be unusable.
  return snapshot;
}

std::optional<Measurements> LoadModel::measurements() {
  const std::shared_ptr<const Snapshot> round = snapshot();
  if (round == nullptr) return std::nullopt;
  Measurements found{*round, std::make_shared<CpuHistory>(state_->chosen()->cpu_history())};
  if (state_->options.keeps_sizes) {
    state_->disks.add(*round);
    found.disks = std::make_shared<DiskHistory>(state_->disks);
  }
  return found;
}

std::optional<CpuHistory> LoadModel::cpu_history() {
  (void)snapshot();
  state_->reporter.flush_cpu();
  const ClusterFeed* feed = state_->chosen();
  return feed != nullptr ? std::optional(feed->cpu_history()) : std::nullopt;
}

void LoadModel::add_cpu_history(const CpuHistory& earlier) {
  if (ClusterFeed* feed = state_->chosen()) feed->add_cpu_history(earlier);
}

LoadModelStatus LoadModel::status() const {
  State& state = *state_;
  ClusterFeed* feed = state.chosen();
  if (state.changes_examined != state.changes) {
    const bool idle = std::exchange(state.changes_at_last_status, state.changes) == state.changes;
    if (idle) state.changes_examined = state.changes;
    state.shortfall = feed != nullptr ? feed->shortfall(idle)
                                      : Shortfall{.waiting_for = state.why_none_is_chosen()};
  }
  LoadModelStatus status = state.counts;
  status.waiting_for = state.shortfall.waiting_for;
  status.brokers_without_data = state.shortfall.brokers_without_data;
  status.dropping = state.why_dropping(feed);
  status.complete_rounds = feed != nullptr ? feed->complete_rounds() : 0;
  return status;
}

}  // namespace weir::balancer
