#include "connectors/balancer/monitor/monitor_task.h"

#include <fmt/format.h>

#include <utility>

#include "config/masking.h"
#include "connectors/balancer/alerts/alert_sender.h"
#include "connectors/balancer/monitor/finding_alerts.h"
#include "connectors/balancer/monitor/gauges.h"
#include "framework/api/state_keys.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

constexpr int kIntervalsForAnAlertToSettle = 12;  // Two checks.

// Its steps never wait: they only turn what the observer has seen into a report.
class MonitorTask final : public Task {
 public:
  MonitorTask(MonitorDeployment deployment, TaskContext& task, const Datastream& stream,
              Properties defaults)
      : clock_(deployment.context.clock()),
        task_(task),
        stream_(stream),
        defaults_(std::move(defaults)),
        settings_(deployment.settings),
        reports_(deployment.commands),
        gauges_(deployment.context.metrics(), {stream.connector_name, "MonitorTask", stream.name}),
        alerts_(deployment.context, stream.name,
                kIntervalsForAnAlertToSettle * settings_.interval) {
    observer_.emplace(std::move(deployment), [&task] { task.request_step(); });
  }

  void step(Instant now) override {
    if (!observer_) return;
    const auto report = std::make_shared<MonitorReport>(
        reports_.make(observer_->observations(), now, clock_.epoch_ms()));
    next_step_ = report->valid_until;
    publish(report);
  }

  Instant next_step() const override { return next_step_; }
  void wake() override {}

  bool update(const Datastream& stream) override {
    return creation_time(stream) == creation_time(stream_) &&
           read_monitor_settings(defaults_, stream.metadata) == settings_;
  }

  void stop(Instant /*deadline*/) override { observer_.reset(); }

 private:
  void publish(const std::shared_ptr<MonitorReport>& report) {
    alerts_.observe(finding_alerts(*report),
                    [&](std::string_view id) { return may_overlook(*report, id); });
    if (std::string problem = alerts_.problem(); !problem.empty() && report->healthy) {
      report->healthy = false;
      report->last_error = std::move(problem);
    }
    log_changes(*report);
    gauges_.show(*report);
    task_.publish(report);
  }

  void log_changes(const MonitorReport& report) {
    std::map<std::string, FindingLevel> standing;
    if (report.state != MonitorState::kCurrent) standing = logged_;
    for (const HealthFinding& finding : report.health.findings) {
      if (finding.level != FindingLevel::kPage && finding.level != FindingLevel::kWarn) continue;
      const std::string id = finding.id();
      standing[id] = finding.level;
      if (logged_.contains(id) && logged_.at(id) == finding.level) continue;
      log::warning(printable(fmt::format("monitor {}: {} {}: {}", stream_.name,
                                         name_of(finding.level), id, finding.cause)));
    }
    for (const auto& [id, level] : logged_) {
      if (standing.contains(id)) continue;
      log::info(printable(fmt::format("monitor {}: {} has ended", stream_.name, id)));
    }
    logged_ = std::move(standing);
  }

  const Clock& clock_;
  TaskContext& task_;
  const Datastream stream_;
  const Properties defaults_;
  const MonitorSettings settings_;
  ReportMaker reports_;
  MonitorGauges gauges_;
  AlertSender alerts_;
  std::map<std::string, FindingLevel> logged_;
  Instant next_step_ = Instant::min();
  std::optional<ClusterObserver> observer_;
};

}  // namespace

std::unique_ptr<Task> make_monitor_task(MonitorDeployment deployment, TaskContext& task,
                                        const Datastream& stream, Properties defaults) {
  return std::make_unique<MonitorTask>(std::move(deployment), task, stream, std::move(defaults));
}

}  // namespace weir::balancer
