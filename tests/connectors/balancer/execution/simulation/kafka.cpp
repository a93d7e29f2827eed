#include "tests/connectors/balancer/execution/simulation/kafka.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::balancer::simulation {
namespace {

constexpr Millis kMetadataLag{800};
constexpr Millis kDeleteDelay{60'000};
constexpr double kWireSpeed = 1000.0 * kMiB;
const Reply kDone{Reply::Kind::kDone};

BrokerList minus(BrokerList list, const BrokerList& others) {
  erase_if(list, [&](BrokerId id) { return has(others, id); });
  return list;
}

Reply refuse(std::string cause) { return {Reply::Kind::kRefused, std::move(cause)}; }

}  // namespace

bool has(const BrokerList& list, BrokerId id) { return std::ranges::count(list, id) > 0; }

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items(1);
  for (const char c : text) {
    if (c == ',') items.emplace_back();
    if (c != ',' && c != ' ') items.back() += c;
  }
  std::erase(items, "");
  return items;
}

void apply_setting(OwnSettings& settings, const SettingChange& change) {
  using Op = SettingChange::Op;
  const std::string key(change.key);
  if (change.op == Op::kDelete) return (void)settings.erase(key);
  if (change.op == Op::kSet) return (void)(settings[key] = change.value);
  std::vector<std::string> items = split_list(settings[key]);
  for (const std::string& item : split_list(change.value)) {
    if (change.op == Op::kSubtract) std::erase(items, item);
    if (change.op == Op::kAppend && std::ranges::count(items, item) == 0) items.push_back(item);
  }
  settings[key] = fmt::to_string(fmt::join(items, ","));
}

// What others do shows at once: nobody could be blamed for acting on the moment before.
void SimKafka::remember(auto& past, const auto& value, Actor actor) const {
  if (actor == Actor::kOther) {
    past.until = now;
  } else if (now >= past.until) {
    past = {value, now + kMetadataLag};
  }
}

void SimKafka::add_broker(int id, std::string rack, std::int64_t capacity, int dirs) {
  SimBroker& broker = brokers[BrokerId{id}] = {std::move(rack)};
  for (int dir = 1; dir <= dirs; ++dir) broker.disks[fmt::format("/d{}", dir)] = {capacity / dirs};
}

SimPartition& SimKafka::add_partition(const std::string& topic, const BrokerList& replicas,
                                      std::int64_t size) {
  SimTopic& owner = topics[topic];
  if (owner.id.empty()) owner.id = fmt::format("id{}", ++topics_made_);
  const PartitionName name{topic, static_cast<std::int32_t>(owner.partitions.size())};
  SimPartition& partition = owner.partitions.emplace_back();
  partition.replicas = replicas;
  partition.size = size;
  for (const BrokerId id : replicas) {
    Log& log = partition.logs[id] = {landing_dir(name, id)};
    ++brokers.at(id).disks.at(log.dir).logs;
    resize(id, log, size);
    if (brokers.at(id).alive) partition.isr.push_back(id);
  }
  if (partition.isr.empty()) partition.isr = {replicas.front()};
  if (partition.isr != replicas) busy.insert(name);
  choose_leader(partition);
  return partition;
}

void SimKafka::delete_topic(const std::string& topic) {
  for (SimPartition& partition : topics.at(topic).partitions) set_list(partition, {});
  std::erase_if(busy, [&](const PartitionName& name) { return name.topic == topic; });
  topics.erase(topic);
}

const SimPartition* SimKafka::find(const PartitionName& name) const {
  const auto topic = topics.find(name.topic);
  if (topic == topics.end() || name.index >= std::ssize(topic->second.partitions)) return nullptr;
  return &topic->second.partitions[name.index];
}

SimPartition* SimKafka::find(const PartitionName& name) {
  return const_cast<SimPartition*>(std::as_const(*this).find(name));
}

std::string SimKafka::landing_dir(const PartitionName& name, BrokerId id) const {
  const SimBroker& broker = brokers.at(id);
  if (broker.wanted_dirs.contains(name)) return broker.wanted_dirs.at(name);
  return std::ranges::min_element(broker.disks, {}, [](auto& d) { return d.second.logs; })->first;
}

void SimKafka::resize(BrokerId id, Log& log, std::int64_t bytes) {
  brokers.at(id).disks.at(log.dir).used += bytes - log.bytes;
  log.bytes = bytes;
}

void SimKafka::drop_log(std::map<BrokerId, Log>& logs, BrokerId id) {
  const auto log = logs.find(id);
  if (log == logs.end()) return;
  --brokers.at(id).disks.at(log->second.dir).logs;
  deletions_.push_back({now + kDeleteDelay, id, log->second});
  logs.erase(log);
}

void SimKafka::choose_leader(SimPartition& partition) const {
  const auto fit = [&](BrokerId id) { return has(partition.isr, id) && brokers.at(id).alive; };
  if (partition.leader && fit(*partition.leader)) return;
  const auto first = std::ranges::find_if(partition.replicas, fit);
  partition.leader = first == partition.replicas.end() ? std::nullopt : std::optional(*first);
}

void SimKafka::set_list(SimPartition& partition, BrokerList list) {
  const BrokerList leaving = minus(partition.replicas, list);
  for (const BrokerId id : leaving) {
    drop_log(partition.logs, id);
    drop_log(partition.future_logs, id);
  }
  partition.isr = minus(partition.isr, leaving);
  partition.replicas = std::move(list);
  partition.adding.clear();
  partition.removing.clear();
  choose_leader(partition);
}

// The last replica in sync stays listed, even when it is down.
void SimKafka::drop_from_sync(BrokerId id, bool leaders_too) {
  for (auto& [name, topic] : topics) {
    for (std::int32_t index = 0; index < std::ssize(topic.partitions); ++index) {
      SimPartition& partition = topic.partitions[index];
      partition.past.until = now;
      if (!has(partition.replicas, id) || (partition.leader == id && !leaders_too)) continue;
      if (partition.isr.size() > 1) partition.isr = minus(partition.isr, {id});
      choose_leader(partition);
      busy.insert({name, index});
    }
  }
}

void SimKafka::stop(BrokerId id) {
  brokers.at(id).alive = false;
  brokers.at(id).wanted_dirs.clear();
  drop_from_sync(id, true);
}

void SimKafka::start(BrokerId id) {
  brokers.at(id).alive = true;
  for (auto& [name, topic] : topics) {
    for (SimPartition& partition : topic.partitions) choose_leader(partition);
  }
}

void SimKafka::lag(BrokerId id, bool lagging) {
  brokers.at(id).lagging = lagging;
  if (lagging) drop_from_sync(id, false);
}

Reply SimKafka::apply(const SettingChange& change, Actor actor) {
  const auto change_in = [&](auto& resource) {
    OwnSettings next = resource.settings;
    apply_setting(next, change);
    const auto value = next.find(change.key);
    if (value != next.end() && value->second.size() > 1 && value->second.starts_with('*')) {
      return refuse("INVALID_CONFIG");
    }
    remember(resource.past, resource.settings, actor);
    resource.settings = std::move(next);
    return kDone;
  };
  if (change.broker) {
    SimBroker& broker = brokers.at(*change.broker);
    return broker.alive ? change_in(broker) : Reply{Reply::Kind::kNotNow, "the broker is down"};
  }
  const auto topic = topics.find(change.topic);
  return topic == topics.end() ? refuse("UNKNOWN_TOPIC_OR_PARTITION") : change_in(topic->second);
}

Reply SimKafka::cancel(const SimTopic& topic, SimPartition& partition, Actor actor) {
  if (!partition.moving()) return kDone;
  const BrokerList old = minus(partition.replicas, partition.adding);
  if (minus(partition.isr, partition.adding).empty()) {
    if (!topic.unclean) return refuse("INVALID_REPLICA_ASSIGNMENT");
    lost_data = true;
    partition.isr = {old.front()};
  }
  remember(partition.past, Placement(partition), actor);
  set_list(partition, old);
  return kDone;
}

Reply SimKafka::apply(const ReplicaChange& change, Actor actor) {
  SimPartition* partition = find(change.partition);
  if (partition == nullptr) return refuse("UNKNOWN_TOPIC_OR_PARTITION");
  if (change.replicas.empty()) return cancel(topics.at(change.partition.topic), *partition, actor);
  if (partition->moving() && minus(partition->replicas, partition->removing) == change.replicas) {
    return kDone;
  }
  remember(partition->past, Placement(*partition), actor);
  partition->mover = actor;
  const BrokerList arrivals = minus(change.replicas, partition->replicas);
  // A new target that adds nothing leaves the old one's arrivals as such.
  partition->adding = arrivals.empty()
                          ? minus(partition->adding, minus(partition->adding, change.replicas))
                          : arrivals;
  partition->removing = minus(partition->replicas, change.replicas);
  std::ranges::sort(partition->removing);
  partition->replicas = change.replicas;
  for (const BrokerId id : partition->removing) partition->replicas.push_back(id);
  for (const BrokerId id : arrivals) {
    const Log& log = partition->logs[id] = {landing_dir(change.partition, id)};
    ++brokers.at(id).disks.at(log.dir).logs;
    brokers.at(id).wanted_dirs.erase(change.partition);
  }
  busy.insert(change.partition);
  try_to_complete(*partition, actor);
  return kDone;
}

void SimKafka::try_to_complete(SimPartition& partition, Actor actor) {
  if (!partition.moving()) return;
  const BrokerList target = minus(partition.replicas, partition.removing);
  const BrokerList lagging = minus(target, partition.isr);
  if (lagging == target || !minus(partition.adding, partition.isr).empty()) return;
  if (waits_for_whole_list && !lagging.empty()) return;
  remember(partition.past, Placement(partition), actor);
  set_list(partition, target);
}

Reply SimKafka::apply(const DirChange& change, Actor) {
  SimBroker& broker = brokers.at(change.broker);
  if (!broker.alive) return {Reply::Kind::kNotNow, "the broker is down"};
  if (!broker.disks.contains(change.dir)) return refuse("LOG_DIR_NOT_FOUND");
  SimPartition* partition = find(change.partition);
  if (partition == nullptr || !partition->logs.contains(change.broker)) {
    broker.wanted_dirs[change.partition] = change.dir;
    return kDone;
  }
  auto& copies = partition->future_logs;
  if (copies.contains(change.broker) && copies.at(change.broker).dir == change.dir) return kDone;
  drop_log(copies, change.broker);
  if (partition->logs.at(change.broker).dir == change.dir) return kDone;
  copies[change.broker] = {change.dir};
  ++broker.disks.at(change.dir).logs;
  busy.insert(change.partition);
  return kDone;
}

Reply SimKafka::apply(const PartitionName& election, Actor actor) {
  SimPartition* partition = find(election);
  if (partition == nullptr) return refuse("UNKNOWN_TOPIC_OR_PARTITION");
  const BrokerId first = partition->replicas.front();
  if (!has(partition->isr, first) || !brokers.at(first).alive) {
    return {Reply::Kind::kNotNow, "PREFERRED_LEADER_NOT_AVAILABLE"};
  }
  remember(partition->past, Placement(*partition), actor);
  partition->leader = first;
  return kDone;
}

std::optional<std::int64_t> SimKafka::rate(BrokerId id, std::string_view key) const {
  const OwnSettings& settings = brokers.at(id).settings;
  const auto value = settings.find(key);
  return value == settings.end() ? std::nullopt : std::optional(std::stoll(value->second));
}

std::optional<std::int64_t> SimKafka::quota(const PartitionName& name, BrokerId id,
                                            bool as_leader) const {
  const OwnSettings& settings = topics.at(name.topic).settings;
  const auto list = settings.find(as_leader ? kLeaderReplicas : kFollowerReplicas);
  if (list == settings.end()) return std::nullopt;
  const std::string item = fmt::format("{}:{}", name.index, id);
  const std::string& text = list->second;
  bool listed = text == "*";
  for (auto at = text.find(item); !listed && at != text.npos; at = text.find(item, at + 1)) {
    const auto apart = [&](std::size_t i) { return i >= text.size() || !std::isdigit(text[i]); };
    listed = apart(at - 1) && apart(at + item.size());
  }
  return listed ? rate(id, as_leader ? kLeaderRate : kFollowerRate) : std::nullopt;
}

struct SimKafka::Flow {
  SimPartition* partition;
  BrokerId to;
  std::optional<std::int64_t> in_quota;
  std::optional<std::int64_t> out_quota;
};

// Each quota is split evenly, and a share that its copy cannot use is lost. What a leader sends to
// followers that are in sync is not held back, but comes off its quota.
void SimKafka::copy_replicas(double seconds) {
  std::vector<Flow> flows;
  std::map<BrokerId, int> in;
  std::map<BrokerId, int> out;
  std::map<BrokerId, std::int64_t> ordinary;
  for (const PartitionName& name : busy) {
    SimPartition& partition = *find(name);
    if (partition.write_rate > 0 && partition.leader && quota(name, *partition.leader, true)) {
      ordinary[*partition.leader] += partition.write_rate * (std::ssize(partition.isr) - 1);
    }
    for (const BrokerId id : partition.replicas) {
      const SimBroker& broker = brokers.at(id);
      if (has(partition.isr, id) || !partition.leader || !broker.alive || broker.lagging) continue;
      flows.push_back(
          {&partition, id, quota(name, id, false), quota(name, *partition.leader, true)});
      in[id] += flows.back().in_quota ? 1 : 0;
      out[*partition.leader] += flows.back().out_quota ? 1 : 0;
    }
  }
  for (const auto& [partition, to, in_quota, out_quota] : flows) {
    double speed = kWireSpeed;
    if (in_quota) speed = std::min(speed, static_cast<double>(*in_quota) / in[to]);
    if (out_quota) {
      const auto left = static_cast<double>(*out_quota - ordinary[*partition->leader]);
      speed = std::min(speed, std::max(left, 0.0) / out[*partition->leader]);
    }
    if (!partition->grows)
      speed = std::max(0.0, speed - static_cast<double>(partition->write_rate));
    Log& log = partition->logs.at(to);
    const auto bytes = static_cast<std::int64_t>(speed * seconds);
    resize(to, log, std::min(partition->size, log.bytes + bytes));
    if (log.bytes == partition->size) partition->isr.push_back(to);
  }
}

void SimKafka::copy_between_dirs(double seconds) {
  std::map<BrokerId, int> copies;
  for (const PartitionName& name : busy) {
    for (const auto& [id, log] : find(name)->future_logs) ++copies[id];
  }
  if (copies.empty()) return;
  for (const PartitionName& name : busy) {
    SimPartition& partition = *find(name);
    for (const BrokerId id : partition.replicas) {
      if (!partition.future_logs.contains(id) || !brokers.at(id).alive) continue;
      const auto limit = rate(id, kLogDirRate);
      const double speed = limit ? static_cast<double>(*limit) / copies[id] : kWireSpeed;
      Log& copy = partition.future_logs.at(id);
      Log& log = partition.logs.at(id);
      resize(id, copy,
             std::min(log.bytes, copy.bytes + static_cast<std::int64_t>(speed * seconds)));
      if (copy.bytes < log.bytes) continue;
      std::swap(copy, log);
      drop_log(partition.future_logs, id);
    }
  }
}

void SimKafka::advance(Millis time) {
  now += time;
  const double seconds = std::chrono::duration<double>(time).count();
  for (const PartitionName& name : busy) {
    SimPartition& partition = *find(name);
    if (!partition.grows) continue;
    partition.size +=
        static_cast<std::int64_t>(static_cast<double>(partition.write_rate) * seconds);
    for (const BrokerId id : partition.isr) resize(id, partition.logs.at(id), partition.size);
  }
  streams.empty() ? copy_replicas(seconds) : share_links(seconds);
  copy_between_dirs(seconds);
  std::erase_if(busy, [&](const PartitionName& name) {
    SimPartition& partition = *find(name);
    try_to_complete(partition, Actor::kWeir);
    return !partition.moving() && partition.isr.size() == partition.replicas.size() &&
           partition.future_logs.empty() && !partition.grows;
  });
  const auto later = std::ranges::find_if(deletions_, [&](auto& due) { return due.at > now; });
  for (auto due = deletions_.begin(); due != later; ++due) resize(due->broker, due->log, 0);
  deletions_.erase(deletions_.begin(), later);
}

// Running reassignments come from the controller. The rest comes from a broker, which may lag.
void SimKafka::describe(const PartitionName& name, bool stale, Observation& seen) const {
  const auto topic = topics.find(name.topic);
  if (topic == topics.end()) return;
  auto& shown = seen.snapshot.topics;
  if (shown.empty() || shown.back().name != name.topic) {
    shown.push_back({name.topic, topic->second.min_isr, topic->second.unclean});
    seen.topic_ids[name.topic] = topic->second.id;
  }
  const SimPartition* real = find(name);
  if (real == nullptr) return;
  const Placement& placement = stale && now < real->past.until ? real->past.value : *real;
  Partition& partition = shown.back().partitions.emplace_back(
      Partition{name.index, placement.leader, real->moving() ? real->replicas : placement.replicas,
                placement.isr, real->adding, real->removing});
  if (!real->grows) partition.rates[kNetworkIn] = static_cast<double>(real->write_rate);
  for (const BrokerId id : partition.replicas) {
    const bool known = brokers.at(id).alive && real->logs.contains(id);
    partition.log_dirs.push_back(known ? real->logs.at(id).dir : "");
    partition.replica_size_bytes.push_back(known ? std::optional(real->logs.at(id).bytes)
                                                 : std::nullopt);
  }
  for (const auto& [id, copy] : real->future_logs) {
    if (brokers.at(id).alive) seen.future_logs.emplace(name, FutureLog{id, copy.dir, copy.bytes});
  }
}

Observation SimKafka::observe(const Scope& scope, bool stale) const {
  Observation seen{.snapshot = {.cluster = "simulated"}};
  const auto settings_of = [&](const auto& resource) {
    return stale && now < resource.past.until ? resource.past.value : resource.settings;
  };
  for (const auto& [id, broker] : brokers) {
    if (!broker.alive) continue;
    Broker& shown = seen.snapshot.brokers.emplace_back(Broker{id, broker.rack});
    for (const auto& [path, disk] : broker.disks) {
      shown.log_dirs.push_back(
          {path, disk.capacity, std::max<std::int64_t>(0, disk.capacity - disk.used)});
    }
    if (scope.broker_throttles.contains(id)) seen.broker_throttles[id] = settings_of(broker);
  }
  for (const std::string& name : scope.topic_throttles) {
    if (topics.contains(name)) seen.topic_throttles[name] = settings_of(topics.at(name));
  }
  for (auto topic = topics.begin(); scope.everything && topic != topics.end(); ++topic) {
    for (int index = 0; index < std::ssize(topic->second.partitions); ++index) {
      describe({topic->first, index}, stale, seen);
    }
  }
  for (const PartitionName& name : scope.partitions) describe(name, stale, seen);
  normalize(seen.snapshot);
  (void)apply_stated_facts(scope.stated, Basis::kExecution, seen.snapshot);
  return seen;
}

}  // namespace weir::balancer::simulation
