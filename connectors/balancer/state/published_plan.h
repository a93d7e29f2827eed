#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/balancer/formats/plan_json.h"
#include "connectors/balancer/metrics/epoch_fence.h"
#include "weir/record.h"

namespace weir::balancer {

struct PublishedPlan {
  Plan plan;
  Publication publication;
};

// The brokers whose lost replicas the plan replaces. None if it also pursues goals.
[[nodiscard]] BrokerSet healed_by(const PublishedPlan& plan);

// A record of a plan topic.
struct PlanPart {
  PlanFile file;  // It has a publication.
  std::optional<std::int64_t> epoch;
};

// None for a record that is no published plan.
[[nodiscard]] std::optional<PlanPart> read_plan_part(const Record& record);

// Follows one datastream's records on a plan topic, in order, and joins their parts. It passes over
// repeats, other datastreams and clusters, records that are no plan, and the late output of a
// replaced writer.
class PlanAssembler {
 public:
  // With no `cluster`, it takes the plans of any.
  explicit PlanAssembler(std::string datastream, std::optional<std::string> cluster = std::nullopt)
      : datastream_(std::move(datastream)), cluster_(std::move(cluster)) {}

  void add(const Record& record);
  void add(PlanPart part);  // Of a record with the datastream's key.

  // The newest plan that has all its parts; null before there is one.
  [[nodiscard]] const std::shared_ptr<const PublishedPlan>& latest() const { return latest_; }

  // Of any record seen, so that no number is used again. 0 if there was none.
  [[nodiscard]] std::int64_t highest_sequence() const { return highest_sequence_; }
  [[nodiscard]] std::int64_t highest_epoch() const { return highest_epoch_; }

  // Whether a plan after latest() lacks parts.
  [[nodiscard]] bool incomplete() const { return !parts_.empty(); }

 private:
  void add_part(PlanFile part);

  std::string datastream_;
  std::optional<std::string> cluster_;
  std::shared_ptr<const PublishedPlan> latest_;
  std::map<std::int32_t, PlanFile> parts_;
  std::int64_t highest_sequence_ = 0;
  std::int64_t highest_epoch_ = 0;
};

}  // namespace weir::balancer
