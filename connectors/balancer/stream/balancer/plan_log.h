#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/stream/balancer/journal.h"

namespace weir::balancer {

// Where plans go. Every call may block and throw.
class PlanSink {
 public:
  virtual ~PlanSink() = default;

  // Shuts out earlier writers as far as that can be done, and reads what they wrote.
  [[nodiscard]] virtual PlanAssembler take_over() = 0;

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

  // Finds the last plan, and sends it again if the topic lacks any of it. One that was created
  // before `expired_before_ms` and has left no trace on the topic is forgotten instead.
  [[nodiscard]] Recovered recover(std::int64_t expired_before_ms);

  // Fills in the datastream and the sequence.
  [[nodiscard]] std::shared_ptr<const PublishedPlan> publish(Plan plan, Publication publication);

 private:
  std::string datastream_;
  PlanJournal& journal_;
  PlanSink& sink_;
  std::int64_t sequence_ = 0;
};

}  // namespace weir::balancer
