#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/balancer/cluster/cluster_executor.h"
#include "connectors/balancer/commands/apply_report.h"
#include "connectors/balancer/commands/apply_terminal.h"
#include "weir/command.h"

namespace weir::balancer {

// The cluster of one `weir apply`, read-only: nothing here changes it or creates a topic.
class AppliedCluster {
 public:
  explicit AppliedCluster(Invocation& invocation);

  [[nodiscard]] Observation observe() { return admin.observe({.everything = true}); }
  [[nodiscard]] std::int64_t now_ms() const { return invocation.context().clock().epoch_ms(); }

  // A report: on standard output, unless --json needs that.
  void print(std::string_view report) const;
  [[nodiscard]] ExecutionStatus status(PersistedMap& from) const;
  void print_status(const ExecutionStatus& status) const;

  Invocation& invocation;
  StatedFacts stated;  // They hold for every observation.
  const kafka::Cluster address;
  KafkaClusterAdmin admin;
  const std::string id;
  const std::shared_ptr<PersistedMap> store;  // Read-only.
};

// For a lease's holder: "weir apply on ops@box-1, pid 28817".
[[nodiscard]] std::string this_process(std::string_view command);

// Throws the refusal of a second execution, which names the holder of the lease.
[[noreturn]] void refuse_second_run(PersistedMap& store, const AppliedCluster& cluster);

// The part of `weir apply` that may change the cluster. It creates the state topic. After Ctrl-C or
// a hang-up, a call throws with advice on how to go on.
class ApplySession {
 public:
  explicit ApplySession(AppliedCluster& cluster);

  [[nodiscard]] ClusterExecutor& cluster_executor() { return cluster_executor_; }
  [[nodiscard]] PersistedMap& store() { return *store_; }

  // Waits out a dead holder, and refuses if there is a live one.
  void take_lease();

  // Until `enough` holds, this carries the execution on, or watches while another process does.
  using Enough = std::function<bool(const Progress&)>;
  [[nodiscard]] Progress watch_or_run(const Enough& enough);
  [[nodiscard]] Progress run(const Enough& enough);

  // Runs `work`, and turns the failure that a signal causes in it into advice on how to go on.
  void interruptibly(const std::function<void()>& work);

 private:
  [[nodiscard]] LeaseState await_lease();
  void stop_if_signalled();
  void print_notice(const Notice& notice);

  AppliedCluster& cluster_;
  std::shared_ptr<PersistedMap> store_;
  ClusterExecutor cluster_executor_;
  StopSignals signals_;
  ProgressDisplay display_;
  std::optional<Instant> awaited_since_;
  bool told_of_waiting_ = false;
};

}  // namespace weir::balancer
