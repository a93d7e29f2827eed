#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "connectors/balancer/alerts/alert_settings.h"
#include "connectors/balancer/alerts/alert_tracker.h"
#include "connectors/kafka/base/periodic_thread.h"
#include "framework/api/http_client.h"
#include "framework/api/mutex.h"
#include "weir/context.h"
#include "weir/persisted_map.h"

namespace weir::balancer {

// Sends one datastream's alerts to the host's receivers, on a thread of its own, until each has
// taken them. It needs no Kafka for that. Without receivers it does nothing.
class AlertSender {
 public:
  // `settle` is AlertTracker's.
  AlertSender(Context& context, std::string datastream, Millis settle);

  // See AlertTracker::observe(). Nothing is sent before the first call.
  void observe(const Alerts& standing, const UnknownAlerts& unknown = {});

  // Why alerts are not arriving; empty while they are.
  [[nodiscard]] std::string problem() const;

 private:
  struct Receiver {
    std::string url;
    bool slack = false;
    Alerts told;
    Instant resend_at;
    Instant retry_at;
    std::string problem;
  };

  void restore();
  Millis run();
  void send(const Alerts& firing);
  void note(Receiver& receiver, const HttpOutcome& outcome, const Alerts& firing);
  void store(const Alerts& told);

  const Clock& clock_;
  const std::string datastream_;
  const std::string key_;
  const AlertSettings settings_;
  const HttpClient http_;
  std::stop_source stop_;

  // The thread's own.
  std::shared_ptr<PersistedMap> store_;
  std::vector<Receiver> receivers_;
  Alerts stored_;
  Instant store_at_;

  mutable Mutex mutex_;
  AlertTracker tracker_ GUARDED_BY(mutex_);
  bool observed_ GUARDED_BY(mutex_) = false;
  std::string problem_ GUARDED_BY(mutex_);

  std::optional<kafka::PeriodicThread> background_;
};

}  // namespace weir::balancer
