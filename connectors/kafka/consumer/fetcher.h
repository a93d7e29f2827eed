#pragma once

#include <deque>
#include <exception>
#include <mutex>

#include "connectors/kafka/net/router.h"
#include "connectors/kafka/protocol/requests.h"
#include "connectors/kafka/records/leader_epochs.h"

namespace weir::kafka {

// A run of one partition's records, or news of that partition. Valid until the next one.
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

// Reads committed records, from exactly where it is told to. It belongs to no group. Its own thread
// fetches ahead, and the caller's checks and unpacks. After bad news a partition is stopped.
class Fetcher {
 public:
  static constexpr std::int64_t kEarliest = wire::kEarliestTime;
  static constexpr std::int64_t kLatest = wire::kLatestTime;

  // `wake` is called from any thread when next() should be. See ReadLimits for `whole_bytes`.
  Fetcher(const Cluster& cluster, Millis metadata_interval, std::size_t whole_bytes,
          std::function<void()> wake);

  // With a `topic_id`, a later topic of the same name gives nothing. If `epochs` lead to the
  // offset, a log that has been cut back since is noticed.
  void start(const TopicPartition& partition, const std::string& topic_id, std::int64_t offset,
             const LeaderEpochs& epochs);
  void stop(const TopicPartition& partition);  // Drops what was fetched ahead.

  // Null if nothing has arrived.
  [[nodiscard]] const Fetched* next();

  // As of the last fetch.
  [[nodiscard]] std::optional<std::int64_t> last_stable(const TopicPartition& partition);

 private:
  struct Cursor {
    bool started = false;
    std::string topic_id;
    std::int64_t offset = 0;
    LeaderEpochs epochs;
    std::optional<std::int64_t> last_stable;
    std::optional<std::int64_t> ended_at;
    std::optional<Router::Leader> leader;
    std::optional<std::uint64_t> edition;  // Of the router, when the leader was looked up.
    std::int32_t replica = -1;             // The one that the leader says to read from.
    Instant replica_until;
    Instant rests_until;        // Or, once it is stopped, since when.
    std::uint64_t request = 0;  // Only a reply to this one counts.
    bool asked_replica = false;
    std::uint64_t served = 0;  // The last request that brought records.
  };
  using Entry = std::map<TopicPartition, Cursor>::value_type;

  struct Arrival {
    Fetched news;
    LogSlice slice;
    std::shared_ptr<const wire::Reply> owner;  // Of the slice's bytes.
  };

  [[nodiscard]] bool take_arrival();
  void run_job(const Router::Job& job);
  [[nodiscard]] std::vector<std::string> topics();
  void ask_brokers();
  [[nodiscard]] std::optional<std::int32_t> route(Entry& entry, Instant now);
  void look_up(std::int32_t broker, const std::vector<Entry*>& entries);
  void fetch(std::int32_t broker, std::vector<Entry*> entries, std::size_t brokers);
  [[nodiscard]] Entry* awaiting(const TopicPartition& partition, std::uint64_t request);
  [[nodiscard]] bool take_partition(Entry& entry, wire::FetchedPartition& found,
                                    const std::shared_ptr<const wire::Reply>& reply);
  void take_error(Entry& entry, const wire::Status& status);
  void rest(Cursor& cursor);
  void report(Entry& entry, Fetched::Kind kind, std::int64_t offset, std::string cause = "");

  const Cluster cluster_;
  const std::function<void()> wake_;
  const wire::FetchLimits limits_;
  const std::size_t max_queued_bytes_;
  const Millis timeout_;
  const Millis error_backoff_;

  // The caller's own.
  LogReader reader_;
  Arrival current_;
  Instant trimmed_at_;

  std::mutex mutex_;
  std::map<TopicPartition, Cursor> cursors_;
  std::deque<Arrival> arrivals_;
  std::size_t queued_bytes_ = 0;
  std::uint64_t requests_ = 0;
  bool asking_is_due_ = false;
  std::exception_ptr failure_;
  Router router_;
};

}  // namespace weir::kafka
