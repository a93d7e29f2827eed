#include "connectors/balancer/formats/pins_json.h"
#include "connectors/balancer/formats/plan_json.h"
#include "connectors/balancer/formats/snapshot_json.h"
#include "tests/fuzz/fuzz.h"

WEIR_FUZZ(snapshot, "formats/snapshot-*.json") {
  using namespace weir::balancer;
  const Snapshot snapshot = parse_snapshot(std::string(data), "fuzz");
  weir::fuzz::check(parse_snapshot(to_json(snapshot), "written") == snapshot,
                    "a snapshot reads back as it was written");
}

WEIR_FUZZ(pins, "formats/pins-v1.json") {
  using namespace weir::balancer;
  const std::vector<Pin> pins = parse_pins(std::string(data), "fuzz");
  weir::fuzz::check(parse_pins(to_json(pins), "written") == pins,
                    "pins read back as they were written");
}

WEIR_FUZZ(plan, "formats/plan-v1.json") {
  using namespace weir::balancer;
  const PlanFile file = parse_plan(std::string(data), "fuzz");
  weir::fuzz::check(parse_plan(to_json(file.plan, file.publication), "written").plan == file.plan,
                    "a plan reads back as it was written");
}
