#pragma once

#include <functional>
#include <set>

#include "connectors/kafka/admin/session.h"
#include "connectors/kafka/failover/group_rules.h"

namespace weir::kafka {

using GroupViews = std::map<std::string, GroupView>;

// Reads and commits the offsets of many consumer groups of one cluster. Its calls block, and throw
// as an Admin's do. One thread at a time, except for cancel().
class GroupClient {
 public:
  explicit GroupClient(const Cluster& cluster) : session_(cluster, Millis{10'000}) {}

  struct Wanted {
    std::function<bool(const std::string&)> listed;  // Of the groups that the brokers list.
    std::set<std::string> named;  // These too, since a list lacks those without a coordinator.
    bool stable = false;          // Waits for transactions that are committing offsets.
  };
  [[nodiscard]] GroupViews read(const Wanted& wanted);

  struct Failure {
    bool active = false;  // The broker takes no commit from outside while a group has members.
    std::string cause;
  };

  // Returns the groups that failed. `still_wanted` is asked before each try.
  [[nodiscard]] std::map<std::string, Failure> commit(
      const std::map<std::string, CommittedOffsets>& offsets,
      const std::function<bool(const std::string&)>& still_wanted = {});

  void cancel() { session_.network().cancel(); }

 private:
  void list(const Wanted& wanted, GroupViews& views);
  void read_offsets(const BrokerAddress& broker, const std::vector<std::string>& groups,
                    bool stable, GroupViews& views);
  void locate(const std::string& group);

  // Sends each once, many at a time, and returns the groups that succeeded.
  [[nodiscard]] std::set<std::string> commit_together(
      const std::map<std::string, CommittedOffsets>& offsets,
      const std::function<bool(const std::string&)>& still_wanted);

  wire::Session session_;
  std::map<std::string, BrokerAddress> coordinators_;
};

}  // namespace weir::kafka
