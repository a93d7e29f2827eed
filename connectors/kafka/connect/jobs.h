#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/connect/report.h"
#include "connectors/kafka/protocol/acl_messages.h"

// The requests and ACLs that each of weir's jobs needs, and whether a cluster grants them. It calls
// nothing.
namespace weir::kafka::connect {

inline constexpr std::string_view kJobNames =
    "plan,check,serve,balancer,monitor,apply,executor,roll,source,destination,audit,"
    "failover-source,failover-destination,acls-source,acls-destination,identical-offsets";

// All but those that only an option of a mirror needs.
[[nodiscard]] std::vector<std::string> usual_jobs();

struct Resource {
  AclResource kind = AclResource::kCluster;
  std::string name;  // "*" for every topic or group.
  bool prefixed = false;
  auto operator<=>(const Resource&) const = default;
};

// `without` says what a job lacks without it. It is empty if the job cannot work then.
struct NeededRequest {
  wire::Api api;
  std::string_view without;
  bool only_with_kraft = false;
};

struct NeededAcls {
  Resource resource;
  std::vector<AclBinding::Operation> operations;  // Create counts only for a topic that is absent.
  std::string_view without;
  bool only_if_present = false;  // Describe will do for a topic that is absent.
};

struct Job {
  std::string name;
  std::vector<NeededRequest> requests;
  std::vector<NeededAcls> acls;
  bool needs_authorizer = false;
  bool sets_throttles = false;
};

struct JobNames {
  std::string state_topic;
  std::string hosts_cluster;
  std::vector<std::string> copied_topics;     // None for all.
  std::vector<std::string> following_groups;  // None for all.
};

// `name` is one of kJobNames.
[[nodiscard]] Job job_named(const std::string& name, const JobNames& names);

struct Access {
  std::optional<std::int32_t> operations;  // A bit for each that is granted, if the cluster tells.
  bool present = false;
};
using Accesses = std::map<Resource, Access>;

[[nodiscard]] constexpr std::int32_t bit_of(AclBinding::Operation operation) {
  return 1 << static_cast<int>(operation);
}

// `offered` has each broker's versions.
[[nodiscard]] Step judge_requests(const Job& job, const std::vector<wire::Versions>& offered);
[[nodiscard]] Step judge_acls(const Job& job, const Accesses& accesses);

}  // namespace weir::kafka::connect
