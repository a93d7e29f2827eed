#include "tests/connectors/kafka/simulation/model/host.h"

#include "connectors/kafka/producer/kafka_sender.h"
#include "tests/connectors/kafka/simulation/model/map_topic.h"

namespace weir::kafka::simulation {
namespace {

constexpr std::size_t kMostRuns = 4;  // So that short histories have chunks.

Cluster cluster_at(const KafkaCluster& simulated, const Properties& client) {
  Cluster cluster{.client = client};
  for (int id = 1; id <= simulated.shape().brokers; ++id) {
    cluster.brokers.push_back(fmt::format("{}:{}", simulated.shape().name, id));
  }
  return cluster;
}

std::optional<std::int64_t> unknown_limit(std::string_view /*topic*/) { return std::nullopt; }

}  // namespace

Host::Host(Deployment& deployment)
    : deployment_(deployment),
      process_(std::make_shared<Process>(deployment.world)),
      source_(cluster_at(deployment.source, deployment.consumer)),
      destination_(cluster_at(deployment.destination, deployment.producer)),
      source_client_(std::make_shared<ClusterClient>(
          source_, make_simulated_network(process_, deployment.source, deployment.conditions))),
      destination_client_(std::make_shared<ClusterClient>(
          destination_,
          make_simulated_network(process_, deployment.destination, deployment.conditions))),
      task_settings_(TaskSettings::read(Settings(deployment.task_settings), *this)),
      maps_(std::make_shared<MapStore>(
          [&deployment, process = process_] {
            return open_map_topic(process, *deployment.maps, deployment.conditions);
          },
          [&deployment, process = process_](Job job) {
            World& world = process->world;
            if (!process->alive) return;
            process->at(world.now() + world.time(0ms, 3 * deployment.conditions.latency),
                        std::move(job));
          },
          kMostRuns)),
      positions_(*this, [this](Job job) {
        positions_job_ = std::move(job);
        World& world = deployment_.world;
        process_->at(world.now() + world.time(1ms, 50ms), [this] { write_positions(); });
      }) {}

Host::~Host() {
  process_->alive = false;
  write_positions();  // A PositionStore waits for its job.
}

void Host::write_positions() {
  if (positions_job_) std::exchange(positions_job_, nullptr)();
}

TaskParts Host::task_parts() {
  return {.context = *this,
          .settings = task_settings_,
          .positions = positions_,
          .stream = {.name = "copy", .metadata = {{"system.creation.ms", "1800000000000"}}},
          .spec = {.group_id = "copiers", .topic_is_pattern = deployment_.by_pattern},
          .cluster = source_,
          .client = source_client_,
          .metrics = {*this, {}, false}};
}

std::unique_ptr<Sender> Host::open(const Datastream& /*stream*/, Job wake) {
  return make_kafka_sender(destination_client_, destination_, {.limits = unknown_limit},
                           std::move(wake));
}

std::unique_ptr<ExactSender> Host::open_exact(const Datastream& /*stream*/, Job wake) {
  return std::make_unique<ExactSender>(destination_client_, destination_, unknown_limit, maps_,
                                       std::move(wake));
}

}  // namespace weir::kafka::simulation
