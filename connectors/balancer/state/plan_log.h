#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/state/plan_journal.h"

namespace weir::balancer {

// Where plans go. Every call may block and throw.
class PlanSink {
 public:
  virtual ~PlanSink() = default;

  // Shuts out earlier writers as far as that can be done, and reads what they wrote for the
  // cluster.
  [[nodiscard]] virtual PlanAssembler take_over(const std::string& cluster) = 0;

  virtual void write(const std::vector<std::string>& parts) = 0;
};

// Gives each plan a sequence of its own and gets all its parts out, across crashes. After any
// exception, call recover() again.
class PlanLog {
 public:
  // Kafka's default limit is 1 MiB for a record with its key, headers and batch.
  static constexpr std::size_t kMaxPartBytes = 900'000;

  PlanLog(std::string datastream, PlanJournal& journal, PlanSink& sink)
      : datastream_(std::move(datastream)), journal_(journal), sink_(sink) {}

  struct Recovered {
    std::shared_ptr<const PublishedPlan> last;
    bool cut_off = false;  // See Policy::set_published.
  };

  // Finds the cluster's last plan, and sends it again if the topic lacks any of it. One that was
  // created before `expired_before_ms` and has left no trace on the topic is forgotten instead.
  [[nodiscard]] Recovered recover(const std::string& cluster, std::int64_t expired_before_ms);

  // Whether something else has written records that readers would follow or wait for. Then call
  // recover() again.
  [[nodiscard]] bool overtaken_by(const PlanAssembler& topic) const;

  // Fills in the datastream and the sequence.
  [[nodiscard]] std::shared_ptr<const PublishedPlan> publish(Plan plan, Publication publication);

 private:
  std::string datastream_;
  PlanJournal& journal_;
  PlanSink& sink_;
  std::int64_t sequence_ = 0;
  bool cut_off_ = false;  // As recover() last said, until the next plan.
};

}  // namespace weir::balancer
