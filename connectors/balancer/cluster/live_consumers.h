#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/cluster/live_snapshot.h"
#include "connectors/balancer/health/facts.h"
#include "connectors/kafka/admin/survey.h"

// The facts of `weir check` that take offsets. Each step is one request to each broker, about only
// those partitions that the step before has left in doubt.
namespace weir::balancer {

struct OffsetSource {
  kafka::Admin& admin;
  kafka::Survey& survey;
  const kafka::Metadata& metadata;  // Without the brokers that do not answer.
  const ClusterSettings& settings;
  Millis timeout;
};

// Adds the consumers, or a gap, to facts that have their snapshot. `groups` have no offsets yet.
void add_consumers(const OffsetSource& source, kafka::SurveyedGroups groups, HealthFacts& facts);

// Counts the records of each topic's largest partition, where that could hold enough large ones.
void add_record_counts(const OffsetSource& source, HealthFacts& facts);

}  // namespace weir::balancer
