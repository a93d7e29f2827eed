#pragma once

#include <functional>
#include <map>
#include <string>

#include "connectors/kafka/client/client.h"
#include "framework/api/record.h"

namespace weir::kafka {

// One librdkafka producer that never gives up on a record for lack of time.
class Pipe {
 public:
  // For records that go one at a time, so that a refusal is that record's own.
  static constexpr std::int64_t kSingly = 0;

  struct Room {
    std::int64_t records = 0;
    std::int64_t bytes = 0;
  };

  // Gets the `opaque` of each record that has an outcome, a batch at a time.
  using Report = std::function<void(std::span<void* const> opaques, rd_kafka_resp_err_t error)>;

  // Any other `batch_bytes` makes a pipe that stops at the first refused batch rather than leave a
  // gap. It is broken then, and must be replaced.
  Pipe(const Cluster& cluster, std::int64_t batch_bytes, std::function<void()>& wake);
  ~Pipe();

  [[nodiscard]] rd_kafka_resp_err_t send(const Record& record, void* opaque);
  void serve(const Report& report, Millis wait = {});

  // Drops what is unsent, and gives the requests under way a moment to be answered.
  void wind_down(const Report& report);

  [[nodiscard]] Room batch() const { return batch_; }
  [[nodiscard]] bool singly() const { return singly_; }
  [[nodiscard]] bool broken() const { return broken_; }
  [[nodiscard]] const Client& client() const { return client_; }

 private:
  bool singly_;
  Client client_;
  QueueHandle queue_;
  Room batch_;
  std::map<std::string, TopicHandle, std::less<>> topics_;
  const decltype(topics_)::value_type* last_topic_ = nullptr;
  std::vector<void*> opaques_;
  std::int64_t outstanding_ = 0;
  bool broken_ = false;
};

}  // namespace weir::kafka
