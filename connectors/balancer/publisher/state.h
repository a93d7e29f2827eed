#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/metrics/load_model.h"
#include "connectors/balancer/publisher/policy.h"
#include "weir/kafka/record_handler.h"

namespace weir::balancer {

// What the Publisher's thread last reported.
struct PublisherStatus {
  PolicyDecision decision{Phase::kStarting, "the plan topic has not been read yet"};
  std::optional<std::int64_t> round_ms;  // Of the round that the decision is about.
  std::shared_ptr<const PublishedPlan> plan;
  std::vector<Mark> marks;
  std::vector<Pin> pins;
  Outage outage;
  std::optional<ClusterIds> clusters;               // None until they are known.
  std::optional<std::string> without_transactions;  // See PlanTopic.
  bool operator==(const PublisherStatus&) const = default;
};

struct BalancerState : kafka::HandlerStatus {
  PublisherStatus publisher_status;
  LoadModelStatus model;
  std::shared_ptr<const Snapshot> round;
  std::int64_t now_ms = 0;

  // The decision's reason, with what the model lacks where that is the cause.
  [[nodiscard]] std::string waiting_for() const;
};

// The answer to the subquery `balancer_state`.
[[nodiscard]] std::string to_json(const BalancerState& state, std::string_view datastream);

}  // namespace weir::balancer
