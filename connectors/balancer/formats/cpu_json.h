#pragma once

#include "connectors/balancer/formats/json_reader.h"
#include "connectors/balancer/formats/json_writer.h"
#include "connectors/balancer/model/cpu.h"

// The parts of a snapshot that are about CPU.
namespace weir::balancer::json {

[[nodiscard]] BrokerCpu broker_cpu(Value& value);
[[nodiscard]] CpuFit cpu_fit(Value& value);
[[nodiscard]] double requests(Value& value);

void write(Writer& out, const BrokerCpu& cpu);
void write(Writer& out, const CpuFit& fit);

}  // namespace weir::balancer::json
