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
    "plan,serve,balancer,apply,executor,source,destination";

struct Resource {
  AclResource kind = AclResource::kCluster;
  std::string name;  // "*" for every topic.
  bool prefixed = false;
  auto operator<=>(const Resource&) const = default;
};

// `without` says what a job lacks without it. It is empty if the job cannot work then.
struct NeededRequest {
  wire::Api api;
  std::string_view without;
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
};

struct JobNames {
  std::string state_topic;
  std::string hosts_cluster;
  std::vector<std::string> copied_topics;  // None for all.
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
