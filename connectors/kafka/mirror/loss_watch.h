#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/kafka/mirror/destination_log.h"
#include "connectors/kafka/net/router.h"

namespace weir::kafka {

// Asks a sender's leaders whether they still have what they acknowledged, and says which partitions
// may be written meanwhile. It is called as its router is.
class LossWatch {
 public:
  explicit LossWatch(Router& router) : router_(router) {}

  void expect(const std::string& topic, const std::string& topic_id,
              const std::map<std::int32_t, Acknowledged>& earlier);
  void forget();

  // Returns false if the records lie where acknowledged ones should.
  [[nodiscard]] bool acknowledge(const TopicPartition& to, std::int64_t offset, std::int64_t count);
  void suspect(const TopicPartition& to);

  [[nodiscard]] bool is_open(const TopicPartition& to, const Router::Leader& leader) const;
  [[nodiscard]] bool is_another(const std::string& topic) const;  // Than the expected of its name.
  [[nodiscard]] std::vector<std::string> topics() const;

  void ask(Instant now);
  [[nodiscard]] DestinationNews& news() { return news_; }

 private:
  struct Watched {
    DestinationLog log;
    std::uint64_t request = 0;                   // Under way.
    std::optional<std::uint64_t> stale_edition;  // Of the router; no question goes out under it.
  };
  using Questions = std::map<TopicPartition, DestinationLog::Question>;

  void ask_broker(std::int32_t broker, const Questions& questions);
  void take_answer(const TopicPartition& to, Watched& watched,
                   const DestinationLog::Question& asked, const wire::Result<std::int64_t>& answer);

  Router& router_;
  std::map<std::string, std::string> topic_ids_;
  std::map<TopicPartition, Watched> logs_;
  DestinationNews news_;
  std::uint64_t requests_ = 0;
  std::uint64_t edition_ = 0;
  std::optional<Instant> due_at_;
  Instant confirm_at_;
};

}  // namespace weir::kafka
