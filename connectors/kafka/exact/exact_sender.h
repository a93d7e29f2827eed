#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "connectors/kafka/exact/partition_writer.h"
#include "connectors/kafka/net/network_client.h"

namespace weir::kafka {

// Makes the requests of one task's PartitionWriters, many partitions to a request. One thread at a
// time, and it never waits.
class ExactSender {
 public:
  // `wake` is called from any thread when progress() has work.
  ExactSender(std::shared_ptr<ClusterClient> shared, const Cluster& cluster, SizeLimits limits,
              std::shared_ptr<MapStore> maps, std::function<void()> wake);

  // The lane takes records once its progress has a start, and until that has an ending.
  void open(Lane lane, CopyOrigin origin);
  void close(Lane lane);

  [[nodiscard]] const PartitionWriter& writer(Lane lane) const { return slots_.at(lane).writer; }
  [[nodiscard]] PartitionWriter& writer_to_fill(Lane lane);

  [[nodiscard]] std::vector<CopyProgress> progress();

  [[nodiscard]] bool busy() const { return !active_.empty(); }

  // What is known of why that lane takes long. Without one, of any.
  [[nodiscard]] std::string trouble(std::optional<Lane> lane = std::nullopt) const;

 private:
  using Stage = PartitionWriter::Stage;
  using Leader = NetworkClient::Leader;
  using Duration = Instant::duration;

  // Requests that reach a broker in their order.
  struct Pipeline {
    int requests = 0;
    Instant answered_at;
    std::atomic<int> unanswered = 0;  // As the I/O thread counts them.
  };

  struct Broker {
    std::vector<std::shared_ptr<Pipeline>> pipelines;
    bool scanning = false;
    Duration shortest_round_trip = Duration::max();
    Duration pace{};  // The usual time from one reply to the next, while batches are passed on.
  };

  struct Slot {
    Lane lane{};
    PartitionWriter writer;
    std::shared_ptr<const void> watch;
    std::optional<Leader> leader;
    std::uint64_t round = 0;  // Only replies to this round's requests count.
    bool asking = false;      // For what its stage needs.
    Instant backoff_until;
    std::string last_error;
    int unknown_ends = 0;
    std::uint64_t served = 0;
    const Pipeline* pipeline = nullptr;                        // While it has batches in flight.
    std::shared_ptr<int> produces = std::make_shared<int>(0);  // Those of this round.
  };
  using Slots = std::vector<Slot*>;

  // A slot as it was when a request was made for it.
  struct Ticket {
    Lane lane{};
    std::uint64_t round = 0;
    std::shared_ptr<int> produces;
  };

  struct Produce {
    std::int32_t broker = 0;
    std::shared_ptr<Pipeline> pipeline;
    std::vector<Ticket> tickets;
    Instant sent_at;
    bool passed_on = false;  // All its batches were.
  };

  // Batches whose outcome nobody awaits, and which would change the log under a scan.
  struct Abandoned {
    std::int32_t broker = 0;
    std::shared_ptr<int> produces;
  };

  void activate(Slot& slot);
  void follow_metadata();
  void check_idle();
  void follow_leader(Slot& slot);
  void doubt(Slot& slot, std::string cause);
  void abandon(Slot& slot);
  void advance();
  [[nodiscard]] bool may_ask_leader(Slot& slot, Instant now);
  [[nodiscard]] Slot* holder(const Ticket& ticket);
  [[nodiscard]] MapStore::Done on_store(const Slot& slot,
                                        std::function<void(Slot&, MapStore::Outcome)> take);
  void claim(Slot& slot);
  void save(Slot& slot);

  // In exact_requests.cpp.
  using TakeReply = std::function<Millis(const wire::Reply&, const Slots&)>;
  void ask(std::int32_t broker, wire::Request request, const Slots& slots, TakeReply take);
  void find_ends(std::int32_t broker, Slots slots);
  void scan(std::int32_t broker, Slots slots);
  void take_slice(Slot& slot, const wire::FetchedPartition& found, bool had_room);
  void give_producer_ids(std::int32_t broker, const Slots& slots);
  void take_error(Slot& slot, const wire::Status& status, std::string_view operation);
  void serve(std::int32_t id, Slots slots, Instant now);
  [[nodiscard]] bool fill(std::int32_t id, const std::shared_ptr<Pipeline>& pipeline,
                          const Slots& slots, Instant now);
  [[nodiscard]] static bool must_hurry(const Broker& broker, const Slot& slot);
  [[nodiscard]] bool produce(std::int32_t id, const std::shared_ptr<Pipeline>& pipeline,
                             Slots slots);
  [[nodiscard]] Millis take_produced(const Produce& sent, const wire::Reply& reply);

  const Cluster cluster_;
  const std::shared_ptr<MapStore> maps_;
  const std::function<void()> wake_;
  const Millis timeout_;
  const Millis retry_backoff_;
  BatchLimits limits_;
  BatchRules rules_;

  std::map<Lane, Slot> slots_;
  std::set<Lane> active_;  // Those that may have something to ask for or to report.
  std::map<std::int32_t, Broker> brokers_;
  std::map<TopicPartition, Abandoned> abandoned_;
  std::map<TopicPartition, std::int64_t> rejected_;  // The number that a broker would not take.

  // A broker keeps a producer's sequence for each partition, so one id serves many maps.
  std::optional<std::int64_t> producer_id_;
  std::set<TopicPartition> given_id_;
  bool requesting_id_ = false;

  std::uint64_t version_ = 0;
  std::uint64_t batches_sent_ = 0;
  Instant idle_check_at_;
  bool changed_ = false;
  NetworkClient client_;
};

// A transport that can write each record once.
class ExactTransport {
 public:
  [[nodiscard]] virtual std::unique_ptr<ExactSender> open_exact(const Datastream& stream,
                                                                std::function<void()> wake) = 0;

 protected:
  ~ExactTransport() = default;
};

}  // namespace weir::kafka
