#include "connectors/balancer/formats/cpu_json.h"

namespace weir::balancer::json {
namespace {

double read_cores(Value& value) {
  return number(value, {.max = kMaxCores, .expected = "cores from 0 to 100000, or null"});
}

double read_signed_cores(Value& value) {
  return number(value, {.min = -kMaxCores, .max = kMaxCores, .expected = "cores, or null"});
}

double read_fraction(Value& value) { return number(value, {.expected = "a fraction from 0"}); }

CpuTerms read_costs(Value& value) {
  CpuTerms costs{};
  object(value, required(field<read_cores>("leaderByteIn", costs[kLeaderBytesIn])),
         required(field<read_cores>("followerByteIn", costs[kFollowerBytesIn])),
         required(field<read_cores>("byteOut", costs[kBytesSent])),
         field<read_cores>("request", costs[kRequestsServed]),
         field<read_cores>("replica", costs[kReplicasHeld]));
  return costs;
}

}  // namespace

BrokerCpu broker_cpu(Value& value) {
  BrokerCpu cpu;
  object(value, field<read_cores>("capacityCores", cpu.capacity_cores),
         field<read_cores>("usedCores", cpu.used_cores),
         field<read_signed_cores>("fixedCores", cpu.fixed_cores));
  if (cpu.capacity_cores == 0) refuse_key(position_of(value), "capacityCores", "must be above 0");
  return cpu;
}

CpuFit cpu_fit(Value& value) {
  CpuFit fit;
  object(value, field<read_costs>("costs", fit.costs), field<label>("whyOff", fit.why_off),
         field<index>("windows", fit.windows), field<read_fraction>("error", fit.error),
         field<read_fraction>("trafficLevel", fit.traffic_level));
  return fit;
}

double requests(Value& value) {
  return number(value, {.max = kMaxReplicaBytes, .expected = "requests a second, or null"});
}

void write(Writer& out, const BrokerCpu& cpu) {
  out.open('{').known("capacityCores", cpu.capacity_cores).known("usedCores", cpu.used_cores);
  out.known("fixedCores", cpu.fixed_cores).close('}');
}

void write(Writer& out, const CpuFit& fit) {
  out.open('{').known("whyOff", fit.why_off).known("windows", fit.windows);
  out.known("error", fit.error).known("trafficLevel", fit.traffic_level);
  if (const auto& costs = fit.costs) {
    out.key("costs").open('{').field("leaderByteIn", (*costs)[kLeaderBytesIn]);
    out.field("followerByteIn", (*costs)[kFollowerBytesIn]).field("byteOut", (*costs)[kBytesSent]);
    out.field("request", (*costs)[kRequestsServed]).field("replica", (*costs)[kReplicasHeld]);
    out.close('}');
  }
  out.close('}');
}

}  // namespace weir::balancer::json
