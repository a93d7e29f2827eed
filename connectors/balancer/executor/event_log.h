#pragma once

#include <deque>
#include <optional>
#include <string>

#include "connectors/balancer/executor/deployment.h"
#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/base/periodic_thread.h"
#include "connectors/kafka/producer/blocking_producer.h"
#include "framework/api/mutex.h"

namespace weir::balancer {

// Creates the topic unless it exists.
void ensure_event_topic(kafka::Admin& admin, const std::string& topic);

// Whether the topic has ever had a record, or looks as ensure_event_topic() makes it.
[[nodiscard]] bool event_topic_was_used(kafka::Admin& admin, const std::string& topic);

// Writes an executor's events on a thread of its own, so that their topic never holds up a run.
class EventLog {
 public:
  EventLog(TopicAddress address, std::string datastream, std::int64_t epoch);
  ~EventLog();  // Tries briefly to send what is left.

  void add(std::string event);

  // Why events are not arriving; empty while they are.
  [[nodiscard]] std::string problem() const;

 private:
  Millis run();
  void send(Millis timeout);

  const TopicAddress address_;
  const std::string datastream_;
  const std::string epoch_;
  kafka::Admin admin_;
  kafka::BlockingProducer producer_;
  std::deque<std::string> sending_;  // The thread's own.

  mutable Mutex mutex_;
  std::deque<std::string> queue_ GUARDED_BY(mutex_);
  std::string problem_ GUARDED_BY(mutex_);

  std::optional<kafka::PeriodicThread> background_;
};

}  // namespace weir::balancer
