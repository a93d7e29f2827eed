#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/kafka/net/network_client.h"
#include "connectors/kafka/producer/batch_sender.h"
#include "connectors/kafka/producer/destination_log.h"
#include "connectors/kafka/protocol/requests.h"

namespace weir::kafka {

// Asks a sender's leaders whether they still have what they acknowledged, and says which partitions
// may be written meanwhile. One thread at a time, as for its client.
class TruncationDetector {
 public:
  explicit TruncationDetector(NetworkClient& client) : client_(client) {}

  void expect(const std::string& topic, const std::string& topic_id,
              const std::map<std::int32_t, Acknowledged>& earlier);
  void forget();

  void sent(const TopicPartition& to, std::int32_t sequence);

  // Returns the least leader epoch that the records have, or nothing if they lie where acknowledged
  // ones should.
  [[nodiscard]] std::optional<std::int32_t> acknowledge(const TopicPartition& to,
                                                        std::int64_t offset, std::int64_t count);
  void suspect(const TopicPartition& to);

  [[nodiscard]] bool may_send(const TopicPartition& to, const NetworkClient::Leader& leader) const;
  [[nodiscard]] bool was_recreated(const std::string& topic) const;  // Since expect().

  void ask(Instant now);
  void confirm_now();
  [[nodiscard]] bool is_confirmed() const;
  [[nodiscard]] DestinationUpdate& update() { return update_; }

 private:
  struct Watched {
    DestinationLog log;
    std::uint64_t request = 0;                   // Under way.
    std::optional<std::uint64_t> stale_version;  // Of the metadata; no question goes out under it.
    Instant doubt_until;
  };
  using Queries = std::map<TopicPartition, DestinationLog::Query>;

  void publish(const TopicPartition& to, const DestinationLog& log);
  void ask_broker(std::int32_t broker, const Queries& queries);
  void take_answer(const TopicPartition& to, Watched& watched, const DestinationLog::Query& asked,
                   const wire::Result<wire::EpochEndOffset>& answer);

  NetworkClient& client_;
  std::map<std::string, std::string> topic_ids_;
  std::map<TopicPartition, Watched> logs_;
  DestinationUpdate update_;
  std::uint64_t requests_ = 0;
  std::uint64_t version_ = 0;
  std::optional<Instant> due_at_;
  Instant confirm_at_;
  bool hurried_ = false;  // Until all is confirmed.
};

}  // namespace weir::kafka
