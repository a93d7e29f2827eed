#include "connectors/balancer/publisher/handler.h"

#include <algorithm>
#include <future>

#include "connectors/balancer/cluster/live_snapshot.h"
#include "connectors/balancer/publisher/balancer_metrics.h"
#include "connectors/balancer/publisher/cpu_recall.h"
#include "connectors/balancer/publisher/publisher.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr Millis kReportEvery = 250ms;

// A figure of the state that is also a metric. A counter's is its total.
struct Reading {
  Metric metric;
  double (*value)(const BalancerState&);
};

constexpr std::array kReadings{
    Reading{kCompleteRounds,
            [](const BalancerState& s) { return static_cast<double>(s.model.complete_rounds); }},
    Reading{
        kUndecodableRecords,
        [](const BalancerState& s) { return static_cast<double>(s.model.undecodable_records); }},
    Reading{kRoundTime,
            [](const BalancerState& s) {
              return s.round ? static_cast<double>(s.round->taken_at_ms.value_or(0)) / 1000 : 0;
            }},
    Reading{kBrokersWithoutData,
            [](const BalancerState& s) {
              return static_cast<double>(s.model.brokers_without_data.size());
            }},
    Reading{kBrokerDownTime,
            [](const BalancerState& s) {
              std::int64_t longest_ms = 0;
              for (const DownBroker& broker : s.publisher_status.outage.brokers) {
                longest_ms = std::max(longest_ms, s.now_ms - broker.since_ms);
              }
              return static_cast<double>(longest_ms) / 1000;
            }},
    Reading{kOfflinePartitions,
            [](const BalancerState& s) {
              return static_cast<double>(s.publisher_status.outage.offline_partitions);
            }},
    Reading{kPlanMoves,
            [](const BalancerState& s) {
              return s.publisher_status.plan
                         ? static_cast<double>(s.publisher_status.plan->plan.moves)
                         : 0;
            }},
    Reading{kPlanBytes, [](const BalancerState& s) {
              return s.publisher_status.plan
                         ? static_cast<double>(s.publisher_status.plan->plan.bytes_moved)
                         : 0;
            }}};

// The source cluster's placement, for a stream that has none. It is asked off the polling thread.
class TopologyFeed {
 public:
  explicit TopologyFeed(const Deployment& deployment)
      : clock_(deployment.context.clock()),
        every_(std::clamp<Millis>(deployment.settings.policy.interval, 1s, 30s)),
        admin_(deployment.source) {}
  ~TopologyFeed() { admin_.cancel(); }

  void feed(LoadModel& model, Instant now) {
    if (answer_.valid()) {
      if (answer_.wait_for(0s) != std::future_status::ready) return;
      try {
        model.set_topology(answer_.get());
        error_.clear();
      } catch (const std::exception& error) {
        error_ = std::string("cannot read the source cluster's topology: ") + error.what();
      }
    }
    if (now < due_) return;
    due_ = now + every_;
    answer_ = std::async(std::launch::async,
                         [this] { return take_live_snapshot(admin_, clock_.epoch_ms()).snapshot; });
  }

  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  const Clock& clock_;
  Millis every_;
  kafka::Admin admin_;
  Instant due_;
  std::string error_;
  std::future<Snapshot> answer_;  // Last, so that it is waited for first.
};

class BalancerHandler final : public kafka::RecordHandler {
 public:
  BalancerHandler(Deployment deployment, const Lease* lease, std::function<void()> wake)
      : deployment_(std::move(deployment)),
        model_(deployment_.serde, {.cluster = deployment_.settings.cluster,
                                   .window = deployment_.settings.window,
                                   .own_topics = deployment_.own_topics()}),
        topology_(deployment_),
        cpu_recall_(deployment_),
        publisher_(deployment_, lease, std::move(wake)) {
    for (const Reading& reading : kReadings) {
      handles_.push_back(deployment_.context.metrics().open(reading.metric, deployment_.scope));
    }
  }

  void handle(std::span<const Record> records, kafka::Outlet& /*outlet*/) override {
    model_.set_now(deployment_.context.clock().epoch_ms());
    model_.add_all(records);
    if (caught_up_ && !model_.needs_topology()) offer_round();
  }

  void tick(Instant now, const kafka::SourceProgress& progress) override {
    model_.set_now(deployment_.context.clock().epoch_ms());
    std::shared_ptr<const PublisherStatus> publisher_status = publisher_.publisher_status();
    if (publisher_status->clusters) model_.keep_to(*publisher_status->clusters);
    if (model_.needs_topology()) topology_.feed(model_, now);
    caught_up_ = progress.caught_up && publisher_status->clusters;
    if (caught_up_) {
      clusters_ = *publisher_status->clusters;
      offer_round();
    }

    if (publisher_status == status_ && round_ == state_->round && now < report_due_) return;
    status_ = std::move(publisher_status);
    report_due_ = now + kReportEvery;
    report();
  }

  [[nodiscard]] std::shared_ptr<const kafka::HandlerStatus> status() const override {
    return state_;
  }

 private:
  void offer_round() {
    if (cpu_recall_.feed(model_, clusters_, deployment_.context.clock().now()) && !round_) return;
    round_ = model_.snapshot();
    publisher_.offer(round_);
  }

  void report() {
    auto state = std::make_shared<BalancerState>();
    state->publisher_status = *status_;
    state->model = model_.status();
    state->round = round_;
    state->now_ms = deployment_.context.clock().epoch_ms();
    if (!caught_up_) state->model.dropping.clear();  // A later round may have yet to be read.
    const Phase phase = status_->decision.phase;
    const bool faulty = phase == Phase::kStale || phase == Phase::kFailed ||
                        phase == Phase::kDegraded || status_->outage.offline_partitions > 0 ||
                        !state->model.dropping.empty();
    state->last_error = faulty ? state->waiting_for() : topology_.error();
    state->healthy = state->last_error.empty();
    if (state->healthy) state->last_error = cpu_recall_.error();
    for (std::size_t i = 0; i < kReadings.size(); ++i) {
      const auto& [metric, value] = kReadings[i];
      const bool counter = metric.kind == MetricKind::kCounter;
      handles_[i]->record(counter ? std::max(value(*state) - value(*state_), 0.0) : value(*state));
    }
    state_ = std::move(state);
  }

  const Deployment deployment_;
  LoadModel model_;
  TopologyFeed topology_;
  CpuRecall cpu_recall_;
  Publisher publisher_;
  std::vector<std::unique_ptr<MetricHandle>> handles_;  // In the order of kReadings.
  bool caught_up_ = false;
  ClusterIds clusters_;
  Instant report_due_;
  std::shared_ptr<const Snapshot> round_;
  std::shared_ptr<const PublisherStatus> status_;
  std::shared_ptr<const BalancerState> state_ = std::make_shared<BalancerState>();
};

}  // namespace

std::unique_ptr<kafka::RecordHandler> make_balancer_handler(Deployment deployment,
                                                            const Lease* lease,
                                                            std::function<void()> wake) {
  return std::make_unique<BalancerHandler>(std::move(deployment), lease, std::move(wake));
}

}  // namespace weir::balancer
