#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/execution/execution.h"
#include "connectors/balancer/execution/view.h"
#include "connectors/balancer/verify/disk_usage.h"
#include "connectors/balancer/verify/pin_rule.h"

// What may start now. A check returns what is in the way, or an empty string.
namespace weir::balancer::executing {

// Data that an entry puts on a disk.
struct Copy {
  BrokerId broker{};
  std::string_view dir;  // Empty for any.
  bool within = false;   // From another directory of the same broker.
};
[[nodiscard]] std::vector<Copy> copies_of(const ExecutionEntry& entry);

// Brokers whose lagging replicas have left a partition at or under min ISR, each with a sentence.
using Holds = std::map<BrokerId, std::string>;
// `steps` are those that are sent. A broker that has yet to learn of one's end shows its new
// replica beside the old ones, and out of sync.
void add_holds(const View& view, const std::map<PartitionName, const MoveStep*>& steps,
               Holds& held);

// Brokers that were marked after the plan was checked.
using NewMarks = std::map<BrokerId, MarkKind>;
[[nodiscard]] NewMarks new_marks(const ExecutionPlan& plan, const std::vector<Mark>& marks);

// The directories that the plan was checked to empty, and those that were marked since.
[[nodiscard]] DirSet dirs_to_avoid(const ExecutionPlan& plan, const std::vector<Mark>& marks);

// The verifier's account of disk space, for copies that start side by side.
class DiskSpace {
 public:
  struct Place {
    std::string dir;  // Empty where the broker has only one.
    std::string lack;
  };

  DiskSpace(const View& view, double max_disk, DirSet avoided);

  // Books nothing. Of several directories Kafka would take the one with the fewest logs, however
  // full it is, so this names the emptiest in which the copy fits.
  [[nodiscard]] Place find(const Copy& copy, std::int64_t bytes);
  void book(const Copy& copy, std::int64_t bytes);

  [[nodiscard]] bool is_closed(const Copy& copy) const;

 private:
  [[nodiscard]] std::string enter(const Copy& copy, std::int64_t bytes);
  [[nodiscard]] std::string try_out(const Copy& copy, std::int64_t bytes);

  const View& view_;
  DiskUsage ledger_;
};

class Rules {
 public:
  struct Found {
    const Topic* topic = nullptr;
    const Partition* partition = nullptr;  // Null if it is gone.
    std::string_view gone;                 // In what way.
  };

  Rules(const View& view, const ExecutionPlan& plan, const Holds& held, NewMarks marks = {},
        std::vector<Pin> new_pins = {});

  [[nodiscard]] Found find(const ExecutionEntry& entry) const;

  // Whether the partition is other than weir left it, at `expected` and at rest.
  [[nodiscard]] std::string interference(const ExecutionEntry& entry, const Partition& partition,
                                         const BrokerList& expected) const;

  // What will not pass, so that the entry is skipped.
  [[nodiscard]] std::string permanent_obstacle(const ExecutionEntry& entry) const;
  [[nodiscard]] std::string rack_breach(const ExecutionEntry& entry) const;

  // Whether the way from `at` to `goal` gives a newly marked broker a replica or leadership, or
  // breaks a new pin.
  [[nodiscard]] std::string against_marks(const ExecutionEntry& entry, const Partition& partition,
                                          const BrokerList& at, const BrokerList& goal) const;
  [[nodiscard]] bool is_marked(BrokerId broker) const { return marks_.contains(broker); }
  [[nodiscard]] std::string mark_on(BrokerId broker) const;

  // Whether it replaces an offline replica, or has dropped one and is still short of it.
  [[nodiscard]] bool urgent(const ExecutionEntry& entry, const Partition& partition) const;

  // What may pass, so that the entry waits: a broker that is down or silent, or too few in sync.
  [[nodiscard]] std::string obstacle(const Found& found, const BrokerList& goal) const;
  [[nodiscard]] std::string hold(const ExecutionEntry& entry, const Partition& partition) const;

  // The list after the next step towards `goal`, which adds one of `arrivals`, the first if it can.
  [[nodiscard]] BrokerList next_list(const Found& found, const BrokerList& goal,
                                     const BrokerList& arrivals) const;

 private:
  [[nodiscard]] BrokerList marked_last(const BrokerList& now, BrokerList list) const;
  [[nodiscard]] std::string against_pins(const ExecutionEntry& entry, const Partition& partition,
                                         const BrokerList& at, const BrokerList& goal) const;

  const View& view_;
  const ExecutionPlan& plan_;
  const Holds& held_;
  const NewMarks marks_;
  const PlanOptions options_;
  const PinRule verified_;
  const std::vector<Pin> new_pins_;
  const PinLookup newly_pinned_;
};

}  // namespace weir::balancer::executing
