#include "tests/connectors/kafka/simulation/model/kafka_cluster.h"

#include <algorithm>

namespace weir::kafka::simulation {

KafkaCluster::KafkaCluster(World& world, Checker& checker, ClusterShape shape)
    : world_(world), checker_(checker), shape_(std::move(shape)), group_(world, checker) {
  for (std::int32_t id = 1; id <= shape_.brokers; ++id) {
    brokers_[id];
    truth_.live.insert(id);
  }
  truth_.coordinator = any_running_broker();
  while (partitions() < shape_.partitions) add_partition();
  for (auto& [id, broker] : brokers_) broker.view = truth_;
}

void KafkaCluster::receive(const ExchangePtr& exchange) {
  Broker& broker = brokers_.at(exchange->broker);
  if (broker.state == Broker::State::kDown) return exchange->disconnect();
  std::erase_if(broker.exchanges, [](const auto& each) { return each.expired(); });
  broker.exchanges.push_back(exchange);
  exchange->respond = [this, id = exchange->broker,
                       respond = std::move(exchange->respond)](std::optional<std::string> frame) {
    if (brokers_.at(id).state != Broker::State::kFrozen) return respond(std::move(frame));
    when_running(id, [respond, frame] { respond(frame); });
  };
  when_running(exchange->broker, [this, exchange] { handle(exchange); });
}

void KafkaCluster::when_running(std::int32_t id, Job job) {
  Broker& broker = brokers_.at(id);
  if (broker.state == Broker::State::kRunning) return job();
  if (broker.state == Broker::State::kFrozen) broker.backlog.push_back(std::move(job));
}

void KafkaCluster::append(std::int32_t partition, StoredBatch batch) {
  const StoredBatch& stored = log(partition).append(std::move(batch));
  world_.trace("{}: partition {} gets records [{}] at offset {}", shape_.name, partition,
               fmt::join(stored.records, " "), stored.offset);
  complete_fetches();
}

std::int32_t KafkaCluster::any_running_broker() {
  std::vector<std::int32_t> running;
  for (const std::int32_t id : truth_.live) {
    if (brokers_.at(id).state == Broker::State::kRunning) running.push_back(id);
  }
  return running.empty() ? -1 : running[world_.number(0, static_cast<int>(running.size()) - 1)];
}

void KafkaCluster::add_partition() {
  truth_.partitions.push_back({.log = std::make_shared<PartitionLog>()});
  elect(partitions() - 1, Election::kClean);
}

void KafkaCluster::elect(std::int32_t partition, Election kind) {
  Leadership& next = truth_.partitions.at(partition);
  const Leadership before = next;
  std::shared_ptr<PartitionLog>& replaced = replaced_logs_[partition];
  const bool former = kind == Election::kFormerLeader && replaced;
  next = {any_running_broker(), before.epoch + 1,
          std::make_shared<PartitionLog>(former ? *replaced : *before.log)};
  if (kind != Election::kClean) {
    replaced = before.log;
    if (former) world_.count("returns of a former leader");
    if (!former) next.log->drop_newest(world_.one_of({1, 1, 2, 3, 8, 30}));
  }
  next.log->begin_epoch(next.epoch);
  before.log->depose();
  world_.trace("{}: broker {} leads partition {} in epoch {}; its end was {} and is {}{}",
               shape_.name, next.leader, partition, next.epoch, before.log->end(), next.log->end(),
               former ? ", in a former leader's log" : "");
  publish();
  // One broker cannot serve two logs of a partition.
  if (next.leader >= 0 && next.leader == before.leader) adopt(next.leader, truth_);
}

void KafkaCluster::move_coordinator() {
  truth_.coordinator = any_running_broker();
  world_.trace("{}: broker {} coordinates the group", shape_.name, truth_.coordinator);
  group_loaded_at_ = world_.now() + world_.time(0ms, 300ms);
  group_.reload();
  publish();
}

void KafkaCluster::publish() {
  ++truth_.version;
  for (const auto& entry : brokers_) {
    const Duration lag = world_.time(0ms, world_.chance(50) ? longest_metadata_lag : 5ms);
    world_.after(lag, [this, id = entry.first, view = truth_] {
      when_running(id, [this, id, view] { adopt(id, view); });
    });
  }
}

void KafkaCluster::adopt(std::int32_t id, const View& view) {
  View& own = brokers_.at(id).view;
  if (view.version <= own.version) return;
  own = view;
  complete_fetches();
}

void KafkaCluster::stop_broker(std::int32_t id, Duration duration, Duration unnoticed) {
  if (brokers_.at(id).state != Broker::State::kRunning) return;
  world_.count("brokers stopped");
  take_out(id, Broker::State::kDown, duration, unnoticed);
  for (const auto& each : std::exchange(brokers_.at(id).exchanges, {})) {
    if (const ExchangePtr exchange = each.lock()) exchange->disconnect();
  }
}

void KafkaCluster::freeze_broker(std::int32_t id, Duration duration, Duration unnoticed) {
  if (brokers_.at(id).state != Broker::State::kRunning) return;
  world_.count("brokers frozen");
  take_out(id, Broker::State::kFrozen, duration, unnoticed);
}

void KafkaCluster::take_out(std::int32_t id, Broker::State state, Duration duration,
                            Duration unnoticed) {
  world_.trace("{}: broker {} {}", shape_.name, id,
               state == Broker::State::kDown ? "stops" : "freezes");
  brokers_.at(id).state = state;
  world_.after(duration, [this, id] { bring_back(id); });
  if (unnoticed >= duration) return;
  world_.after(unnoticed, [this, id] {
    truth_.live.erase(id);
    for (std::int32_t index = 0; index < partitions(); ++index) {
      if (truth_.partitions[index].leader == id) elect(index, Election::kClean);
    }
    if (truth_.coordinator == id) move_coordinator();
    publish();
  });
}

void KafkaCluster::bring_back(std::int32_t id) {
  world_.trace("{}: broker {} is back", shape_.name, id);
  Broker& broker = brokers_.at(id);
  const bool restarted =
      std::exchange(broker.state, Broker::State::kRunning) == Broker::State::kDown;
  truth_.live.insert(id);
  for (std::int32_t index = 0; index < partitions(); ++index) {
    const std::int32_t leader = truth_.partitions[index].leader;
    if (leader < 0 || (restarted && leader == id)) elect(index, Election::kClean);
  }
  if (truth_.coordinator < 0 || (restarted && truth_.coordinator == id)) move_coordinator();
  publish();
  if (restarted) adopt(id, truth_);
  // Each request has a connection of its own, so they are served in any order.
  for (Job& job : std::exchange(broker.backlog, {})) {
    world_.after(world_.time(0ms, 5ms),
                 [this, id, job = std::move(job)] { when_running(id, job); });
  }
}

}  // namespace weir::kafka::simulation
