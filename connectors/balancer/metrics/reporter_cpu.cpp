#include "connectors/balancer/metrics/reporter_cpu.h"

#include <algorithm>
#include <array>

namespace weir::balancer {
namespace {

constexpr std::size_t kMostOpenReports = 64;
constexpr std::string_view kCpuUtil = "BROKER_CPU_UTIL";  // From 0 to 1.
constexpr double kMostUtil = 10;                          // In a container it can pass 1.

struct ReportedTerm {
  std::string_view name;
  CpuTerm term;
};

// Kafka's bytes in and out leave out replication. Each size stands for one replica.
constexpr std::array kReportedTerms{
    ReportedTerm{"PARTITION_SIZE", kReplicasHeld},
    ReportedTerm{"ALL_TOPIC_BYTES_IN", kLeaderBytesIn},
    ReportedTerm{"ALL_TOPIC_REPLICATION_BYTES_IN", kFollowerBytesIn},
    ReportedTerm{"ALL_TOPIC_BYTES_OUT", kBytesSent},
    ReportedTerm{"ALL_TOPIC_REPLICATION_BYTES_OUT", kBytesSent},
    ReportedTerm{"ALL_TOPIC_PRODUCE_REQUEST_RATE", kRequestsServed},
    ReportedTerm{"ALL_TOPIC_FETCH_REQUEST_RATE", kRequestsServed}};

}  // namespace

bool ReporterCpu::uses(const Reading& reading) {
  return reading.name == kCpuUtil ||
         std::ranges::count(kReportedTerms, reading.name, &ReportedTerm::name) > 0;
}

void ReporterCpu::add(const Reading& reading) {
  const auto* row = std::ranges::find(kReportedTerms, reading.name, &ReportedTerm::name);
  if (row == kReportedTerms.end() && reading.name != kCpuUtil) return;
  const BrokerId broker{reading.broker};
  Reports& reports = brokers_[broker];
  if (reading.time_ms <= reports.flushed_ms) return;
  CpuSample& sample = reports.open[reading.time_ms];
  if (row == kReportedTerms.end()) {
    if (reading.value <= kMostUtil) sample.used = reading.value;
  } else {
    sample.work[row->term] += row->term == kReplicasHeld ? 1 : reading.value;
  }
  flush(broker, reports, kMostOpenReports);
}

void ReporterCpu::note_moves(const Snapshot& topology) {
  for (const Topic& topic : topology.topics) {
    for (const Partition& partition : topic.partitions) {
      if (!partition.reassigning()) continue;
      for (const BrokerId id : partition.replicas) {
        if (auto& open = brokers_[id].open; !open.empty()) open.rbegin()->second.disturbed = true;
      }
    }
  }
}

void ReporterCpu::flush() {
  for (auto& [broker, reports] : brokers_) flush(broker, reports, 1);
}

// A broker that misses a report has probably been restarted.
void ReporterCpu::flush(BrokerId broker, Reports& reports, std::size_t kept) {
  while (reports.open.size() > kept) {
    auto [time_ms, sample] = *reports.open.begin();
    reports.open.erase(reports.open.begin());
    if (!sample.used) continue;
    const std::int64_t interval_ms = reports.flushed_ms < 0 ? 0 : time_ms - reports.flushed_ms;
    sample.disturbed |= reports.interval_ms > 0 && 2 * interval_ms > 3 * reports.interval_ms;
    reports.interval_ms = interval_ms;
    reports.flushed_ms = time_ms;
    history_.add(broker, time_ms, sample);
  }
}

}  // namespace weir::balancer
