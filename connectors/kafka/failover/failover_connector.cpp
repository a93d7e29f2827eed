#include "connectors/kafka/failover/failover_connector.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/kafka/base/clusters.h"
#include "connectors/kafka/failover/copies.h"
#include "connectors/kafka/failover/end_recorder.h"
#include "connectors/kafka/failover/group_follower.h"
#include "connectors/kafka/failover/map_upkeep.h"
#include "connectors/kafka/failover/mirror_maker.h"
#include "connectors/kafka/mirror/kafka_transport.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "framework/api/state_keys.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr Millis kShortestEndsInterval{100};
constexpr Millis kLongestEndsInterval{5000};
constexpr int kTopicChecksPerUpkeep = 20;
constexpr const char* kDefaultTransport = "kafka";

// Stands between a task and its host, and so learns of each status: at least one a second.
class ObservedTask final : public Task, TaskContext {
 public:
  using MakeTask = std::function<std::unique_ptr<Task>(TaskContext&)>;

  ObservedTask(TaskContext& host, const CopiedStream& copied, Millis interval,
               Millis upkeep_interval, const MakeTask& make)
      : host_(host),
        ends_(copied, host.task_name(), interval),
        maps_(copied.maps),
        destination_(copied.destination),
        upkeep_interval_(upkeep_interval) {
    if (GroupSelector(copied.stream).is_set()) groups_.emplace(copied);
    task_ = make(*this);
  }

  void step(Instant now) override { task_->step(now); }
  Instant next_step() const override { return task_->next_step(); }
  void wake() override { task_->wake(); }
  bool update(const Datastream& stream) override { return task_->update(stream); }
  void stop(Instant deadline) override {
    groups_.reset();
    task_->stop(deadline);
  }
  bool stopped() const override { return task_->stopped(); }

 private:
  const std::string& task_name() const override { return host_.task_name(); }
  const Lease* lease() const override { return host_.lease(); }
  void request_step() override { host_.request_step(); }

  // The base calls it from its steps alone.
  void publish(std::shared_ptr<const TaskStatus> status) override {
    const auto* own = dynamic_cast<const KafkaTaskStatus*>(status.get());
    const Instant now = system_clock().now();
    if (own != nullptr) ends_.observe(*own->source, now);
    tend_maps(maps_, destination_, upkeep_interval_, now);
    if (own != nullptr && groups_ && own->source->has_first_partition) {
      groups_->tick(now);
      const HandlerStatus groups = groups_->status();
      if (own->healthy && !groups.last_error.empty() &&
          (!groups.healthy || own->last_error.empty())) {
        const auto both = std::make_shared<KafkaTaskStatus>(*own);
        both->healthy = groups.healthy;
        both->last_error = groups.last_error;
        status = both;
      }
    }
    host_.publish(std::move(status));
  }

  TaskContext& host_;
  EndRecorder ends_;
  const std::shared_ptr<MapStore> maps_;
  const Cluster destination_;
  const Millis upkeep_interval_;
  std::optional<GroupFollower> groups_;
  std::unique_ptr<Task> task_;
};

// Of several that one site has had under a name, the latest counts.
std::optional<StreamDefinition> choose_definition(const PersistedMap& store,
                                                  const std::string& name) {
  const auto age = [](const StreamDefinition& each) {
    return to_integer(creation_time(each.stream)).value_or(0);
  };
  const auto brokers = [](const StreamDefinition& each) {
    return parse_connection_string(each.stream.source.connection_string, "the source").brokers;
  };
  std::optional<StreamDefinition> chosen;
  for (const auto& [key, stored] : store.scan(FailoverKeys::kDefinitions)) {
    StreamDefinition each = decode_definition(stored.value);
    if (each.stream.name != name && each.group_id != name) continue;
    if (chosen && brokers(*chosen) != brokers(each)) {
      throw InputError(fmt::format(
          "several datastreams named {} have copied to this cluster. Give the group in place of "
          "the name: {} for that from {}, or {} for that from {}.",
          json_quote(name), chosen->group_id, chosen->stream.source.connection_string,
          each.group_id, each.stream.source.connection_string));
    }
    if (!chosen || age(each) > age(*chosen)) chosen = std::move(each);
  }
  return chosen;
}

}  // namespace

std::string FailoverConnector::why_no_maps(const Datastream& stream) const {
  if (!is_kafka_transport(context().transport(stream.transport_name))) {
    return fmt::format("its transport, {}, is not Kafka's", stream.transport_name);
  }
  if (CopyPlan(stream, is_mirror()).keeps_partitions()) return {};
  return fmt::format("it places records by key, since {} is false", kIdentityPartitioning.name);
}

void FailoverConnector::validate(Datastream& stream, const Datastream* stored) {
  (void)GroupSelector(stream);
  const std::string taken_over = Settings(stream.metadata).text(kTakeOver);
  if (!taken_over.empty()) {
    check_topic_name(taken_over, kTakeOver.name);
    if (stored != nullptr && stored->status != DatastreamStatus::kInitializing &&
        Settings(stored->metadata).text(kTakeOver) != taken_over) {
      throw InputError(
          fmt::format("{} says where a new datastream starts. Give it to one of another name.",
                      kTakeOver.name));
    }
  }
  CopyConnector::validate(stream, stored);
  for (const Key& key : {kFollowedGroups, kTakeOver}) {
    if (Settings(stream.metadata).text(key).empty()) continue;
    if (const std::string cause = why_no_maps(stream); !cause.empty()) {
      throw InputError(
          fmt::format("{}: this datastream has no map of offsets: {}.", key.name, cause));
    }
  }
}

void FailoverConnector::prepare(const Datastream& stream) {
  const std::string offsets_topic = Settings(stream.metadata).text(kTakeOver);
  if (!offsets_topic.empty()) take_over_from_mirror_maker(open(stream), offsets_topic);
  CopyConnector::prepare(stream);
}

std::unique_ptr<Task> FailoverConnector::make_task(const Datastream& stream, TaskContext& task) {
  const auto make = [&](TaskContext& host) { return CopyConnector::make_task(stream, host); };
  if (!why_no_maps(stream).empty()) return make(task);
  const Millis interval =
      std::clamp(task_settings().commit_interval, kShortestEndsInterval, kLongestEndsInterval);
  return std::make_unique<ObservedTask>(task, open(stream), interval,
                                        kTopicChecksPerUpkeep * task_settings().metadata_interval,
                                        make);
}

CopiedStream FailoverConnector::open(const Datastream& stream) const {
  return open(StreamDefinition{stream, source(stream).group_id});
}

CopiedStream FailoverConnector::open(const StreamDefinition& definition) const {
  const Datastream& stream = definition.stream;
  if (const std::string cause = why_no_maps(stream); !cause.empty()) {
    throw InputError(fmt::format("{} has no map of offsets: {}.", stream.name, cause));
  }
  const std::unique_ptr<Destination> session =
      context().transport(stream.transport_name).destination(stream);
  auto& destination = dynamic_cast<KafkaDestination&>(*session);
  Cluster from = source_cluster(stream);
  task_settings().consumer_factory(from.client);
  return {
      stream,
      definition.group_id,
      CopyPlan(stream, is_mirror()),
      {parse_connection_string(stream.source.connection_string, "source.connectionString").topic,
       is_mirror(), topics_only_by_name(stream, context().settings())},
      std::move(from),
      destination.cluster(),
      destination.maps(),
      &context().transport(stream.transport_name)};
}

std::optional<StreamDefinition> FailoverConnector::find_at_destination(
    const std::string& name) const {
  const std::optional<Cluster> own = Clusters(context().settings()).named("default");
  if (!own) return std::nullopt;
  ConnectionString where{.brokers = own->brokers, .topic = std::string(kEveryTopic)};
  const std::unique_ptr<Destination> session =
      context().transport(kDefaultTransport).destination({.destination = {where.canonical()}});
  auto* destination = dynamic_cast<KafkaDestination*>(session.get());
  if (destination == nullptr) return std::nullopt;
  const std::shared_ptr<MapStore> maps = destination->maps();
  const auto store = existing_map_topic(*maps, destination->lookups().admin());
  store->sync();
  std::optional<StreamDefinition> found = choose_definition(*store, name);
  if (!found) return std::nullopt;

  // Its own hosts may have known this cluster by other names.
  Datastream& stream = found->stream;
  where.topic =
      parse_connection_string(stream.destination.connection_string, "its destination").topic;
  stream.destination.connection_string = where.canonical();
  stream.metadata.erase(std::string(kDestinationBrokers.name));
  stream.transport_name = kDefaultTransport;
  return found;
}

}  // namespace weir::kafka
