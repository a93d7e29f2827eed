#pragma once

#include <memory>

#include "connectors/kafka/base/copying_handler.h"
#include "connectors/kafka/base/task_parts.h"
#include "connectors/kafka/exact/exact_sender.h"
#include "tests/connectors/kafka/simulation/model/simulated_network.h"
#include "weir/transport.h"

namespace weir::kafka::simulation {

// What the hosts of a history have in common.
struct Deployment {
  World& world;
  KafkaCluster& source;
  KafkaCluster& destination;
  NetworkConditions& conditions;
  Properties task_settings;
  Properties consumer;  // Under librdkafka's names, as is the next.
  Properties producer;
  bool by_pattern = false;
  CopyingHandler::Rules rules;
  std::shared_ptr<PersistedMap> maps = make_memory_map();
  std::shared_ptr<PersistedMap> store = make_memory_map();
  std::int64_t steps = 0;
};

// What one process gives its tasks: a client for each cluster, the transport and the stored
// positions. To destroy it is to kill the process, so its tasks must go first.
class Host final : private Context, private Metrics, public Transport, public ExactTransport {
 public:
  explicit Host(Deployment& deployment);
  ~Host() override;

  [[nodiscard]] Deployment& deployment() const { return deployment_; }
  [[nodiscard]] Process& process() const { return *process_; }
  [[nodiscard]] TaskParts task_parts();

 private:
  [[nodiscard]] const Clock& clock() const override { return deployment_.world; }
  Metrics& metrics() override { return *this; }
  [[nodiscard]] const Properties& settings() const override { return deployment_.task_settings; }
  [[nodiscard]] std::string_view cluster_name() const override { return "simulation"; }
  const Serde& serde(std::string_view) override { throw RuleBroken("no serde is expected"); }
  Transport& transport(std::string_view) override { return *this; }
  std::shared_ptr<PersistedMap> store(std::string_view, StoreAccess) override {
    return deployment_.store;
  }

  // TaskMetrics skips a measure that has no handle.
  std::unique_ptr<MetricHandle> open(const Metric&, const MetricScope&) override { return nullptr; }

  void complete_destination(Datastream&) override { throw RuleBroken("only a sender is expected"); }
  std::unique_ptr<Destination> destination(const Datastream&) override {
    throw RuleBroken("only a sender is expected");
  }
  std::unique_ptr<Sender> open(const Datastream& stream, Job wake) override;
  std::unique_ptr<ExactSender> open_exact(const Datastream& stream, Job wake) override;

  void write_positions();

  Deployment& deployment_;
  const std::shared_ptr<Process> process_;
  const Cluster source_;
  const Cluster destination_;
  const std::shared_ptr<ClusterClient> source_client_;
  const std::shared_ptr<ClusterClient> destination_client_;
  const TaskSettings task_settings_;
  const std::shared_ptr<MapStore> maps_;
  Job positions_job_;
  PositionStore positions_;
};

}  // namespace weir::kafka::simulation
