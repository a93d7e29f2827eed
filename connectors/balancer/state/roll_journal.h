#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "connectors/balancer/restart/roller.h"
#include "weir/persisted_map.h"

// A cluster's latest roll in the persisted map. It runs under the lease of the cluster's
// executions. All throw std::runtime_error for a value that is damaged or of a newer version.
namespace weir::balancer {

// Without its saved lists, so it is cheap. It needs no lease, and does not call sync().
[[nodiscard]] std::optional<Roll> read_roll(const PersistedMap& map, std::string_view cluster_id);

// Why no plan may begin, as describe() says it; empty unless a roll holds plans back.
[[nodiscard]] std::string roll_in_the_way(const PersistedMap& map, std::string_view cluster_id,
                                          std::int64_t now_ms);

// Throws if a roll holds plans back.
void require_no_roll(const PersistedMap& map, std::string_view cluster_id, std::int64_t now_ms);

// They throw unless the cluster's last execution has ended, and the second also its last roll.
void require_ended_execution(const PersistedMap& map, std::string_view cluster_id);
void require_idle_cluster(const PersistedMap& map, std::string_view cluster_id);

// Makes this the cluster's roll. It needs the lease. Throws as require_idle_cluster(), and
// RetriableError if the outcome is unknown.
void begin_roll(PersistedMap& map, std::string_view cluster_id, const Roll& roll);

// From any machine, without the lease. Throws RetriableError.
void ask_to_cancel_roll(PersistedMap& map, std::string_view cluster_id, std::string_view roll_id);

// As it is stored, but for the version and the saved lists.
[[nodiscard]] std::string to_json(const Roll& roll);

// The runner's side. Each write expects the revision before it, which fences a predecessor.
class RollJournal final : public RollStore {
 public:
  RollJournal(PersistedMap& map, std::string_view cluster_id, std::string roll_id);

  Roll load() override;
  void store(const Roll& roll) override;
  bool cancel_is_asked() const override;

 private:
  PersistedMap& map_;
  const std::string cluster_id_;
  const std::string roll_id_;
  Revision head_revision_ = kAbsent;
  Revision saved_revision_ = kAbsent;
  SavedLists saved_;
};

}  // namespace weir::balancer
