#pragma once

#include <deque>

#include "connectors/kafka/consumer/fetch_session.h"
#include "connectors/kafka/consumer/fetch_size.h"
#include "connectors/kafka/consumer/idle_fetch.h"
#include "connectors/kafka/consumer/read_limit.h"
#include "connectors/kafka/net/network_client.h"
#include "connectors/kafka/protocol/requests.h"
#include "connectors/kafka/records/leader_epochs.h"

namespace weir::kafka {

// A run of one partition's records, or an event of that partition. Valid until the next one.
struct Fetched {
  enum class Kind { kRecords, kEnd, kGap, kOutOfRange, kTruncated, kNotAuthorized, kFailure };

  Kind kind = Kind::kRecords;
  TopicPartition partition;
  Run run;
  LeaderEpochs epochs;  // For kRecords and kEnd, as of their fetch.

  // For kEnd, the position, before which all that is stable has been read. For kTruncated, from
  // where the log differs from what was read. For kGap, the first that compaction has removed of
  // the records that come next.
  std::int64_t end_offset = 0;
  std::string cause;
};

// Reads committed records, from exactly where it is told to. It belongs to no group, and never
// waits. A partition is stopped after an error. One thread at a time.
class Fetcher {
 public:
  static constexpr std::int64_t kEarliest = wire::kEarliestTime;
  static constexpr std::int64_t kLatest = wire::kLatestTime;

  // `wake` is called from any thread when poll() or next() should be. See ReadLimits for
  // `whole_bytes`.
  Fetcher(const std::shared_ptr<ClusterClient>& shared, const Cluster& cluster,
          Millis metadata_interval, std::size_t whole_bytes, std::function<void()> wake);

  // With a `topic_id`, a later topic of the same name gives nothing. If `epochs` lead to the
  // offset, a log that has been cut back since is noticed.
  void start(const TopicPartition& partition, const std::string& topic_id, std::int64_t offset,
             const LeaderEpochs& epochs);
  void stop(const TopicPartition& partition);  // Drops what was fetched ahead.

  // In bytes a second, as the brokers send them.
  void limit_rate(std::optional<double> rate) { read_limit_.set_rate(rate); }

  // Whether the limit holds the partition back, and nothing else is known to.
  [[nodiscard]] bool is_held_by_limit(const TopicPartition& partition, Instant now) const;

  // Takes in replies and sends the next requests. next() does that too.
  void poll();

  // Null if nothing has arrived.
  [[nodiscard]] const Fetched* next(const KeepsPacked& keeps_packed = nullptr);

  // That of the batch about which next() is asking.
  [[nodiscard]] const TopicPartition& partition() const { return current_.fetched.partition; }

  // Why a broker that it needs has not been fetched from for a while; empty if all is well.
  [[nodiscard]] std::string problem(Instant now) const;

  // As of the last fetch.
  [[nodiscard]] std::optional<std::int64_t> last_stable(const TopicPartition& partition) const;

  // When a fetch last showed that the partition ends at this offset, in epoch milliseconds.
  [[nodiscard]] std::optional<std::int64_t> seen_to_end_at(const TopicPartition& partition,
                                                           std::int64_t offset) const;

 private:
  struct Cursor {
    bool started = false;
    std::string topic_id;
    std::int64_t offset = 0;
    LeaderEpochs epochs;
    std::optional<std::int64_t> last_stable;
    std::optional<std::int64_t> ended_at;
    std::optional<NetworkClient::Leader> leader;
    std::optional<std::uint64_t> version;  // Of the metadata, when the leader was looked up.
    std::int32_t replica = -1;             // The one that the leader says to read from.
    Instant replica_until;
    Instant backoff_until;      // Or, once it is stopped, since when.
    std::uint64_t request = 0;  // Only a reply to this one counts.
    bool asked_replica = false;
    bool failing = false;      // Its last answer was an error.
    std::uint64_t served = 0;  // The last request that brought records.
    std::int32_t broker = -1;  // The one that was asked last.
    std::int64_t fetched_ms = 0;
  };
  using Entry = std::map<TopicPartition, Cursor>::value_type;

  struct Arrival {
    Fetched fetched;
    LogSlice slice;
    std::shared_ptr<const wire::Reply> owner;  // Of the slice's bytes.
  };

  struct Broker {
    std::vector<wire::FetchPartition> idle;  // Those of the last fetch, if it brought nothing.
    Instant busy_at;                         // When a fetch last brought records.
    std::shared_ptr<IdleFetch::Watch> watch;
  };

  // What lasts while a broker is being fetched from.
  struct Link {
    explicit Link(std::shared_ptr<ClusterClient> client) : session(std::move(client)) {}

    FetchSession session;
    FetchSize size;
  };

  [[nodiscard]] bool take_arrival();
  void send_requests();
  [[nodiscard]] bool watch_if_idle(std::int32_t broker,
                                   const std::vector<wire::FetchPartition>& partitions);
  [[nodiscard]] Millis take_fetch(std::int32_t broker, std::uint64_t request,
                                  const std::vector<wire::FetchPartition>& partitions,
                                  const std::shared_ptr<const wire::Reply>& reply);
  [[nodiscard]] std::optional<std::int32_t> route(Entry& entry, Instant now);
  void look_up(std::int32_t broker, const std::vector<Entry*>& entries);
  void fetch(std::int32_t broker, std::vector<Entry*> entries, std::size_t brokers);
  [[nodiscard]] wire::FetchLimits limits_for(const Link& link, std::size_t brokers) const;
  void resize(Link& link, const FetchSize::Outcome& outcome) const;
  [[nodiscard]] Entry* awaiting(const TopicPartition& partition, std::uint64_t request);
  [[nodiscard]] bool take_partition(Entry& entry, wire::FetchedPartition& found,
                                    const std::shared_ptr<const wire::Reply>& reply);
  void take_error(Entry& entry, const wire::Status& status);
  void back_off(Cursor& cursor);
  void report(Entry& entry, Fetched::Kind kind, std::int64_t offset, std::string cause = "");

  const Cluster cluster_;
  const Clock& clock_;
  const std::function<void()> wake_;
  const wire::FetchLimits limits_;
  const std::size_t max_queued_bytes_;
  const Millis timeout_;
  const Millis error_backoff_;

  LogReader reader_;
  Arrival current_;
  Instant trimmed_at_;

  std::map<TopicPartition, Cursor> cursors_;
  std::deque<Arrival> arrivals_;
  std::size_t queued_bytes_ = 0;
  std::uint64_t requests_ = 0;
  bool requests_due_ = false;
  std::map<std::int32_t, Broker> brokers_;
  std::map<std::int32_t, Link> links_;
  ReadLimit read_limit_;
  const std::shared_ptr<IdleFetch> idle_fetch_;
  NetworkClient client_;
};

}  // namespace weir::kafka
