#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "connectors/balancer/executor/datastream_executor.h"
#include "connectors/balancer/executor/executor.h"

namespace weir::balancer {
namespace {

// A figure of the ApprovalContext that is also a gauge.
struct Gauge {
  Metric metric;
  std::int64_t (*value)(const ApprovalContext&);
};

constexpr std::array kGauges{
    Gauge{{.name = "weir_executor_awaiting_approval",
           .dotted = "awaitingApproval",
           .help = "1 while a valid plan waits for approval, and will not start by itself."},
          [](const ApprovalContext& d) -> std::int64_t { return needs_approval(d) ? 1 : 0; }},
    Gauge{{.name = "weir_executor_running",
           .dotted = "running",
           .help = "1 while the cluster has an execution that has not ended, whoever began it."},
          [](const ApprovalContext& d) -> std::int64_t { return d.cluster_busy() ? 1 : 0; }},
    Gauge{{.name = "weir_executor_stalled",
           .dotted = "stalled",
           .help = "1 while a move of that execution has stalled."},
          [](const ApprovalContext& d) -> std::int64_t {
            return d.cluster_busy() && !d.execution->stalls.empty() ? 1 : 0;
          }},
    Gauge{{.name = "weir_executor_remaining_bytes",
           .dotted = "remainingBytes",
           .help = "What that execution has yet to copy."},
          [](const ApprovalContext& d) -> std::int64_t {
            return d.cluster_busy() ? d.execution->bytes_total - d.execution->bytes_copied : 0;
          }},
    Gauge{{.name = "weir_executor_skipped_entries",
           .dotted = "skippedEntries",
           .help = "Entries that the cluster's running or last execution skipped."},
          [](const ApprovalContext& d) -> std::int64_t {
            return d.execution ? d.execution->skipped : 0;
          }},
    Gauge{{.name = "weir_executor_backed_off_rates",
           .dotted = "backedOffRates",
           .help = "Brokers' rates that the running execution has lowered for a cause that lasts."},
          [](const ApprovalContext& d) -> std::int64_t {
            return d.execution
                       ? std::ranges::count(d.execution->rates, true, &BrokerRate::backed_off)
                       : 0;
          }}};

constexpr Metric kRateGauge{
    .name = "weir_executor_rate_bytes_per_second",
    .dotted = "rateBytesPerSecond",
    .help =
        "The rate of a `broker` and `direction`, send or receive, with its allowance for writes. "
        "It is absent while that is just a fixed throttle."};

class ExecutorHandler final : public kafka::RecordHandler {
 public:
  ExecutorHandler(ExecutorDeployment deployment, const Lease* lease, std::function<void()> wake)
      : deployment_(std::move(deployment)),
        feed_(deployment_.settings.balancer),
        executor_(deployment_, lease, std::move(wake)) {
    for (const Gauge& gauge : kGauges) {
      handles_.push_back(deployment_.context.metrics().open(gauge.metric, deployment_.scope));
    }
  }

  void handle(std::span<const Record> records, kafka::Outlet& /*outlet*/) override {
    for (const Record& record : records) feed_.add(record);
  }

  void tick(Instant /*now*/, const kafka::SourceProgress& progress) override {
    if (progress.caught_up) executor_.offer(feed_.newest());
    std::shared_ptr<const ExecutorState> state = executor_.state();
    if (state == state_) return;
    state_ = std::move(state);
    for (std::size_t i = 0; i < kGauges.size(); ++i) {
      handles_[i]->record(static_cast<double>(kGauges[i].value(state_->approval)));
    }
    record_rates(state_->approval.execution);
  }

  [[nodiscard]] std::shared_ptr<const kafka::HandlerStatus> status() const override {
    return state_;
  }

 private:
  void record_rates(const std::optional<Progress>& run) {
    auto earlier = std::exchange(rates_, {});
    if (!run) return;
    for (const BrokerRate& rate : run->rates) {
      auto& handle = rates_[rate.side] = std::move(earlier[rate.side]);
      if (!handle) {
        MetricScope scope = deployment_.scope;
        scope.labels = {{"broker", fmt::to_string(format_as(rate.side.broker))},
                        {"direction", std::string(name_of(rate.side.direction))}};
        handle = deployment_.context.metrics().open(kRateGauge, scope);
      }
      handle->record(static_cast<double>(rate.total()));
    }
  }

  const ExecutorDeployment deployment_;
  PlanFeed feed_;
  DatastreamExecutor executor_;
  std::vector<std::unique_ptr<MetricHandle>> handles_;  // In the order of kGauges.
  std::map<BrokerSide, std::unique_ptr<MetricHandle>> rates_;
  std::shared_ptr<const ExecutorState> state_;
};

}  // namespace

std::unique_ptr<kafka::RecordHandler> make_executor_handler(ExecutorDeployment deployment,
                                                            const Lease* lease,
                                                            std::function<void()> wake) {
  return std::make_unique<ExecutorHandler>(std::move(deployment), lease, std::move(wake));
}

std::vector<Metric> executor_metrics() {
  std::vector<Metric> metrics;
  metrics.reserve(kGauges.size());
  for (const Gauge& gauge : kGauges) metrics.push_back(gauge.metric);
  metrics.push_back(kRateGauge);
  return metrics;
}

}  // namespace weir::balancer
