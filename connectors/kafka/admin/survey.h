#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "connectors/kafka/admin/session.h"

namespace weir::kafka {

struct SurveyedGroup {
  BrokerAddress coordinator;
  bool has_members = false;
  CommittedOffsets offsets;
  std::set<std::string> subscribed;  // Empty if unknown.
  std::string error;                 // Why its offsets are unknown. It names a missing ACL.
};
using SurveyedGroups = std::map<std::string, SurveyedGroup>;

// Asks many brokers at once about groups and offsets, and makes do with the answers that come
// within the timeout, so that a sick cluster still gives what it can. One thread at a time, except
// for cancel().
class Survey {
 public:
  Survey(const Cluster& cluster, Millis timeout) : session_(cluster, timeout), timeout_(timeout) {}

  void cancel() { session_.network().cancel(); }

  // Whether the cluster takes these requests at all, as an old Kafka or a service may not. Throws
  // as an Admin does.
  struct Offered {
    bool log_dirs = false;
    bool quorum = false;
    bool groups = false;
    bool caps_min_isr = false;  // It is Kafka 3.7 or later, which caps that at the replicas.
  };
  [[nodiscard]] Offered offered();

  // Whether the brokers answer, but for the whole timeout no controller does. After offered(), it
  // passes over a broker that is silent itself.
  [[nodiscard]] bool lacks_controller(const Offered& offered);

  // The consumer groups that these brokers coordinate, without offsets. One request to each.
  [[nodiscard]] SurveyedGroups list_groups(const std::vector<BrokerMetadata>& brokers,
                                           std::map<std::int32_t, std::string>& errors);

  // One request for 200 groups. Before Kafka 3.0, one for each.
  void read_offsets(SurveyedGroups& groups);

  // Of those that have members. One that is rebalancing stays unknown.
  void read_subscriptions(SurveyedGroups& groups);

  // Each partition's first offset with at least that timestamp, or -1 if it has none. One request
  // to each leader; a partition without an answer is left out.
  [[nodiscard]] Offsets offsets_at(const Metadata& metadata,
                                   const std::map<TopicPartition, std::int64_t>& times);

 private:
  using Names = std::vector<std::string>;
  void ask_coordinators(const SurveyedGroups& groups, const Names& names, std::size_t per_request,
                        Instant deadline, const std::function<wire::Request(const Names&)>& request,
                        const std::function<void(const Names&, const wire::Reply&)>& take);

  wire::Session session_;
  Millis timeout_;
};

}  // namespace weir::kafka
