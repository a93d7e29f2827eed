#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "connectors/kafka/net/cluster_client.h"
#include "connectors/kafka/protocol/requests.h"

namespace weir::kafka {

// A series of fetches from one broker, in which requests and replies hold only what has changed
// (KIP-227). To its user each is whole. Without a session, which a broker may refuse or evict, they
// are whole on the wire too. One fetch and one thread at a time.
class FetchSession {
 public:
  explicit FetchSession(std::shared_ptr<ClusterClient> client) : client_(std::move(client)) {}
  FetchSession(const FetchSession&) = delete;
  FetchSession& operator=(const FetchSession&) = delete;
  ~FetchSession();  // Frees the broker's slot.

  [[nodiscard]] wire::Request request(const BrokerAddress& broker,
                                      const std::vector<wire::FetchPartition>& partitions,
                                      const wire::FetchLimits& limits);

  // Throws as Reply::read does. Nothing if the session is lost: fetch again at once.
  [[nodiscard]] std::optional<wire::FetchReply> read(const wire::Reply& reply);

  [[nodiscard]] std::size_t size() const { return asked_.size(); }

 private:
  struct Asked {
    wire::FetchPartition partition;
    std::int32_t epoch = 0;  // Of the last request that wanted it.
  };
  struct Answer {
    wire::FetchedPartition partition;  // Without its records.
    std::int32_t epoch = 0;            // Of the request that it came for.
  };

  [[nodiscard]] wire::Request full(const std::vector<wire::FetchPartition>& partitions,
                                   const wire::FetchLimits& limits);
  [[nodiscard]] wire::Request incremental(const std::vector<wire::FetchPartition>& partitions,
                                          const wire::FetchLimits& limits);
  [[nodiscard]] bool may_continue(const std::vector<wire::FetchPartition>& partitions) const;
  void complete(wire::FetchReply& reply);
  void close();

  const std::shared_ptr<ClusterClient> client_;
  BrokerAddress broker_;
  bool has_slot_ = false;
  std::int32_t id_ = 0;
  std::int32_t epoch_ = 0;  // Of the last request; 0 for a full one.
  bool in_step_ = false;    // The broker is known to have what is in asked_.
  bool by_name_ = false;
  std::int32_t partition_bytes_ = 0;
  std::map<TopicPartition, Asked> asked_;
  std::map<TopicPartition, Answer> answers_;  // As replies name them, so perhaps by topic id.
};

}  // namespace weir::kafka
