#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/execution/execution_store.h"
#include "weir/persisted_map.h"

// A cluster's latest execution in the persisted map. Readers need no lease, and do not call sync().
// All throw std::runtime_error for a value that is damaged or of a newer version, and leave it be.
namespace weir::balancer {

// The key of the Lease under which a cluster's executions begin and run.
[[nodiscard]] std::string execution_lease_key(std::string_view cluster_id);

// Cheap, whatever the plan's size. It is at most about five seconds old while an executor works.
[[nodiscard]] std::optional<Progress> read_progress(const PersistedMap& map,
                                                    std::string_view cluster_id);

// With the plan and every outcome, for a final report or a rollback.
[[nodiscard]] std::optional<Execution> read_execution(const PersistedMap& map,
                                                      std::string_view cluster_id);

// What users have said of the brokers, when the plan began or since.
[[nodiscard]] StatedFacts read_stated_facts(const PersistedMap& map, const ExecutionPlan& plan);

// Makes this the cluster's execution, in place of one that has ended, whose unrestored throttles
// it takes on. Beginning the same one again does nothing. Throws std::runtime_error if another has
// not ended, and RetriableError if the outcome is unknown. `lost` counts only for a cluster's
// first.
void begin_execution(PersistedMap& map, const ExecutionPlan& plan, LostThrottles lost = {});

// Asks from any machine, without the lease; the executor acts on it at its next step. It adds to
// what was asked before. False if no execution is under way. Throws RetriableError.
bool ask_execution(PersistedMap& map, std::string_view cluster_id, const ExecutionRequests& asked);

// The executor's side. Each write expects the revision before it, which fences a predecessor.
class ExecutionJournal final : public ExecutionStore {
 public:
  ExecutionJournal(PersistedMap& map, std::string_view cluster_id);

  std::optional<Execution> load() override;
  void store(const Execution& execution) override;
  ExecutionRequests requests(std::string_view execution_id) const override;
  std::vector<Mark> marks(std::int64_t now_ms) const override;
  std::vector<Pin> pins() const override;

 private:
  PersistedMap& map_;
  std::string cluster_id_;
  Revision revision_ = kAbsent;
  std::size_t pages_ = 0;            // Of outcomes, which the stored state no longer holds.
  std::size_t stored_outcomes_ = 0;  // In the pages and the state together.
};

}  // namespace weir::balancer
