#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/balancer/metrics/reading.h"
#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// The samples of one cluster with one time, as far as they have arrived: about 45 bytes each.
class Round {
 public:
  using ReadingSink = std::function<void(const Reading&)>;

  explicit Round(std::int64_t time_ms) : time_ms_(time_ms) {}

  // Takes a checked reading. A repeat changes nothing, and a refused one does not count.
  [[nodiscard]] Refusal add(const Reading& reading);

  // The last few readings wait for their part of memory, and show nowhere until this is called.
  // A round is never late to be complete on that account.
  void settle();

  [[nodiscard]] std::int64_t time_ms() const { return time_ms_; }
  [[nodiscard]] std::int64_t size() const { return size_; }  // Distinct series, less the count.
  [[nodiscard]] std::optional<std::int64_t> expected() const { return expected_; }
  [[nodiscard]] bool complete() const { return expected_ && size_ >= *expected_; }
  [[nodiscard]] bool has_known_series() const;
  [[nodiscard]] bool has(Series series) const { return !facts(series).empty(); }

  // Frees what only add() needs.
  void close();

  // The readings of one series again, without their identity, cluster and placement.
  void replay(Series series, const ReadingSink& sink) const;

  // Why the samples cannot be one cluster, if so.
  [[nodiscard]] Refusal contradiction() const;

  // combine(topic, partition) of each partition.
  [[nodiscard]] FingerprintSet partitions() const;

  // Brokers that are down, or that have no disk figure or replica size where others do.
  [[nodiscard]] BrokerList brokers_without_data() const;

  // Up to `limit` series that the round lacks, to judge by those that it has.
  [[nodiscard]] std::vector<std::string> absent_series(std::size_t limit) const;

  // Normalized; throws as normalize() does.
  [[nodiscard]] Snapshot to_snapshot() const;

 private:
  struct Fact {
    double value;
    std::uint32_t topic;  // In texts_.
    std::int32_t partition;
    std::int32_t broker;
    std::uint32_t detail;  // A directory or rack in texts_, or the start of lists in placements_.
  };
  struct Arrival {
    Fingerprint identity;
    Series series;
    Fact fact;
  };
  struct Text {
    std::string text;
    Fingerprint print;
  };

  [[nodiscard]] const BigVector<Fact>& facts(Series series) const {
    return facts_[static_cast<std::size_t>(series)];
  }
  [[nodiscard]] std::uint32_t intern(std::string_view text, Fingerprint print);
  [[nodiscard]] Fact fact_of(const Reading& reading);
  bool admit(const Arrival& arrival);
  [[nodiscard]] Refusal add_partition(const Reading& reading);
  [[nodiscard]] BigVector<Fact> by_topic(Series series) const;
  [[nodiscard]] Refusal append_placement(const Reading& reading);
  [[nodiscard]] std::span<const BrokerId> replicas_of(const Fact& info) const;
  [[nodiscard]] Partition partition_of(const Fact& info) const;
  void load(Series series, const Fact& fact, Reading& reading) const;
  [[nodiscard]] std::vector<Broker> build_brokers() const;
  void fill_topic(Series series, std::span<Fact> facts, Topic& topic) const;
  [[nodiscard]] std::vector<Topic> build_topics() const;

  std::int64_t time_ms_;
  std::int64_t size_ = 0;
  std::optional<std::int64_t> expected_;
  FingerprintSet seen_;
  std::vector<Arrival> waiting_;
  FingerprintIndex text_index_;
  std::vector<Text> texts_{Text{}};  // The first is the empty one.
  std::array<BigVector<Fact>, kKnownSeries> facts_;

  // For each partition, the lists of kPlacementLabels: a length (kNoId if absent), then the ids.
  BigVector<BrokerId> placements_;
};

}  // namespace weir::balancer
