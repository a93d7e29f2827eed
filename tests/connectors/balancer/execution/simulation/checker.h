#pragma once

#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "connectors/balancer/execution/execution.h"
#include "tests/connectors/balancer/execution/simulation/kafka.h"

namespace weir::balancer::simulation {

struct RuleBroken : std::logic_error {
  using std::logic_error::logic_error;
};

// Judges an execution by the requests that it sends and by the true state of the cluster. It calls
// nothing of the executor or the verifier. Each check throws RuleBroken.
class Checker {
 public:
  Checker(const SimKafka& kafka, const ExecutionPlan& plan, std::string state_topic);

  // As weir sends it, whatever then becomes of the request.
  void sent(const SettingChange& change) const;
  void sent(const ReplicaChange& change);
  void sent(const DirChange& change);
  void sent(const PartitionName& election) const;

  void check_moment();
  void check_progress(const Progress& progress) const;
  void check_end(const Execution& execution) const;  // With no request still on its way.

  // What else happens, which may excuse something.
  void asked(const ExecutionRequests& requests);
  void other_changed(const SettingChange& change);
  void other_moved(const PartitionName& name);
  void other_cancelled(const PartitionName& name);
  void topic_deleted(const std::string& topic);
  void marked(BrokerId broker, MarkKind kind) { marks_.emplace(broker, kind); }
  void pinned() { pins_ = true; }
  void broker_trouble();  // Or its end.
  void dir_marked() { dir_marked_ = true; }
  void disk_filled() { disks_filled_ = true; }
  void refused() { refusals_ = true; }
  void fault();  // A lost request, a crash or the like.

 private:
  struct Tracked {
    ExecutionEntry entry;
    std::string topic_id;
    std::set<BrokerList> known_lists;  // That it had at the start, or got from weir.
    bool moved_by_other = false;
    bool cancelled_by_other = false;
    bool throttle_disturbed = false;  // Since weir's last request.
    bool touched = false;
    bool kept_arrival = false;  // In place of a cancel.
  };

  Tracked& own(const PartitionName& name);
  [[nodiscard]] bool same_topic(const Tracked& tracked) const;
  [[nodiscard]] bool may_undo(const Tracked& tracked) const;
  [[nodiscard]] bool is_marked(BrokerId broker) const;
  [[nodiscard]] std::size_t racks_of(const BrokerList& list) const;
  void check_cancel(Tracked& tracked, const SimPartition& partition) const;
  void check_new_target(Tracked& tracked, const SimPartition& partition,
                        const BrokerList& list) const;
  void check_minimum(const PartitionName& name, const BrokerList& list) const;
  void check_marks(const Tracked& tracked, const SimPartition& partition,
                   const BrokerList& list) const;
  void check_list(const Tracked& tracked, const SimPartition& partition,
                  const BrokerList& list) const;
  void check_hold(const Tracked& tracked, const SimPartition& partition,
                  const BrokerList& involved) const;
  void check_room(const PartitionName& name, BrokerId broker, const std::string& dir) const;
  void check_slots(const PartitionName& name, BrokerId to, std::optional<BrokerId> from) const;
  [[nodiscard]] bool is_in_bounds(std::int64_t rate) const;
  void check_throttled(const PartitionName& name, BrokerId to, bool exactly) const;
  void check_dir_throttled(const PartitionName& name, BrokerId broker, bool exactly) const;
  void check_outcome(const Tracked& tracked, const EntryOutcome& outcome) const;
  void check_settings(const BrokerList& excused) const;

  const SimKafka& kafka_;
  std::string state_topic_;
  ExecutionSettings settings_;
  std::int64_t replicated_writes_ = 0;  // The most that any broker can send of the plan's.
  double max_disk_;
  bool rollback_;
  std::vector<PartitionName> order_;
  std::map<PartitionName, Tracked> tracked_;

  // The throttles as they would be without weir.
  std::map<BrokerId, OwnSettings> broker_settings_;
  std::map<std::string, OwnSettings> topic_settings_;

  std::set<std::pair<BrokerId, MarkKind>> marks_;  // Set during the execution.
  bool pins_ = false;                              // Likewise.
  std::map<BrokerId, Millis> lagging_since_;
  Millis calm_since_;
  bool cancel_ = false;
  bool window_closed_ = false;
  bool broker_trouble_ = false;
  bool dir_marked_ = false;
  bool disks_filled_ = false;
  bool refusals_ = false;
  bool faults_ = false;
  bool others_ = false;
};

}  // namespace weir::balancer::simulation
