#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tests/connectors/kafka/simulation/model/fetch_sessions.h"
#include "tests/connectors/kafka/simulation/model/group_coordinator.h"
#include "tests/connectors/kafka/simulation/model/partition_log.h"

namespace weir::kafka::simulation {

struct ClusterShape {
  std::string name;  // Its id, and the host of its brokers, whose ports are their ids.
  std::string topic;
  int brokers = 1;
  int partitions = 1;
  std::int16_t fetch_version = 13;
  std::size_t max_batch_bytes = 1 << 20;
};

// A Kafka cluster with one topic. Each broker acts on its own view, which may be behind the
// controller's. Followers are not modelled: an election says what the new leader's log lacks.
class KafkaCluster {
 public:
  enum class Election {
    kClean,
    kLagging,       // Unclean: the new leader lacks the newest batches.
    kFormerLeader,  // Unclean: it has the log that the last unclean election replaced.
  };

  // Any 16 bytes will do. These are "AQEBAQEBAQEBAQEBAQEBAQ" as Kafka prints them.
  static constexpr std::string_view kTopicId = "\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1\1";

  KafkaCluster(World& world, Checker& checker, ClusterShape shape);

  [[nodiscard]] const ClusterShape& shape() const { return shape_; }
  [[nodiscard]] int partitions() const { return static_cast<int>(truth_.partitions.size()); }
  [[nodiscard]] PartitionLog& log(std::int32_t index) { return *truth_.partitions.at(index).log; }

  void receive(const ExchangePtr& exchange);
  void append(std::int32_t partition, StoredBatch batch);

  void add_partition();
  void elect(std::int32_t partition, Election kind);
  void move_coordinator();

  // The controller notices after `unnoticed`. Both do nothing to a broker that is out already.
  void stop_broker(std::int32_t id, Duration duration, Duration unnoticed);
  void freeze_broker(std::int32_t id, Duration duration, Duration unnoticed);

  Duration longest_metadata_lag{};
  int produce_error_percent = 0;

 private:
  struct Leadership {
    std::int32_t leader = -1;
    std::int32_t epoch = -1;
    std::shared_ptr<PartitionLog> log;  // Each epoch has a copy, so a deposed leader keeps its own.
  };

  struct View {
    int version = 0;
    std::set<std::int32_t> live;
    std::vector<Leadership> partitions;
    std::int32_t coordinator = -1;
  };

  struct Broker {
    enum class State { kRunning, kDown, kFrozen } state = State::kRunning;
    View view;
    std::vector<Job> backlog;  // While it is frozen.
    std::vector<std::weak_ptr<Exchange>> exchanges;
  };

  struct DelayedFetch {
    ExchangePtr exchange;
    std::size_t max_bytes = 0;
    std::vector<FetchedItem> items;
    FetchSessions::Turn turn;
  };

  struct ProducedItem {
    std::int32_t index = 0;
    Error error = Error::kNone;
    std::int64_t offset = -1;
    std::vector<RecordId> records;
    std::shared_ptr<PartitionLog> log;
  };

  void when_running(std::int32_t id, Job job);
  [[nodiscard]] std::int32_t any_running_broker();
  void take_out(std::int32_t id, Broker::State state, Duration duration, Duration unnoticed);
  void bring_back(std::int32_t id);
  void publish();
  void adopt(std::int32_t id, const View& view);

  // In kafka_requests.cpp.
  void handle(const ExchangePtr& exchange);
  [[nodiscard]] Error leader_error(std::int32_t id, std::int32_t index, std::int32_t epoch) const;
  [[nodiscard]] const PartitionLog& log_at(std::int32_t id, std::int32_t index) const;
  void metadata(Exchange& exchange) const;
  void find_coordinator(Exchange& exchange) const;
  void list_offsets(Exchange& exchange) const;
  void find_epoch_ends(Exchange& exchange) const;
  void fetch(const ExchangePtr& exchange);
  void read_item(std::int32_t id, FetchedItem& item, std::size_t room, bool first) const;
  [[nodiscard]] bool complete_fetch(DelayedFetch& fetch, bool expired);
  void complete_fetches();
  void produce(const ExchangePtr& exchange);
  [[nodiscard]] ProducedItem write_item(std::int32_t id, std::int32_t index, StoredBatch batch);
  void answer_produce(Exchange& exchange, std::vector<ProducedItem> items);

  World& world_;
  Checker& checker_;
  const ClusterShape shape_;
  View truth_;
  std::map<std::int32_t, Broker> brokers_;
  std::map<std::int32_t, std::shared_ptr<PartitionLog>> replaced_logs_;
  std::list<std::shared_ptr<DelayedFetch>> delayed_fetches_;
  FetchSessions fetch_sessions_{world_};
  GroupCoordinator group_;
  Instant group_loaded_at_;
  std::int64_t producer_ids_ = 0;
};

}  // namespace weir::kafka::simulation
