#include "tests/connectors/kafka/simulation/model/history.h"

#include <algorithm>

#include "connectors/kafka/exact/translation.h"
#include "tests/connectors/kafka/simulation/model/task_runner.h"

namespace weir::kafka::simulation {
namespace {

constexpr int kMostPartitions = 4;
constexpr Duration kLongestOutage = 14s;
constexpr Duration kRecoveryTime = 60s;
constexpr Duration kIdleWindow = 4s;
constexpr Duration kWakeUpTime = 3s;

// For each task and second, while no records come. A task also wakes in each commit interval.
constexpr std::int64_t kMostIdleSteps = 3;
constexpr std::int64_t kMostIdleRequests = 4;

class History {
 public:
  History(std::uint64_t seed, Guarantee guarantee, bool tracing, Tally& tally)
      : world_(seed, tracing, tally), exact_(guarantee == Guarantee::kExactlyOnce) {}

  std::uint64_t run();

 private:
  // A place for a task, which gets a new one some time after it ends.
  struct Slot {
    std::size_t host = 0;
    std::unique_ptr<TaskRunner> task;
    Instant start_at;
  };

  [[nodiscard]] ClusterShape random_shape(std::string name, std::string topic, int partitions);
  void choose_settings();
  void choose_network_faults();
  void supervise();
  void append(std::int32_t partition);
  void tend_logs(std::int32_t partition);
  void feed(int batches_left);
  void disturb();
  void mild_fault();
  void harsh_fault();
  void unclean_election();
  void crash_host(std::size_t host);
  void lasts(Duration duration) { faults_end_ = std::max(faults_end_, world_.now() + duration); }
  [[nodiscard]] KafkaCluster& any_cluster() { return world_.chance(50) ? source_ : destination_; }
  [[nodiscard]] std::int32_t any_partition() { return world_.number(0, source_.partitions() - 1); }
  [[nodiscard]] Slot& any_slot() {
    return slots_[world_.number(0, static_cast<int>(slots_.size()) - 1)];
  }
  [[nodiscard]] std::string complaint();
  [[nodiscard]] std::string translation_complaint(std::int32_t partition);
  [[nodiscard]] std::string idle_complaint();
  void await(Duration limit, const std::function<std::string()>& probe);

  World world_;
  const bool exact_;
  const bool mild_ = world_.chance(35);
  const bool unclean_ = !mild_ && world_.chance(65);
  const bool transactional_ = exact_ && world_.chance(40);
  const bool compacted_ = exact_ && !mild_ && world_.chance(25);
  const bool backfill_ = exact_ && world_.chance(25);  // So its producer's state may expire.
  const bool shared_ = exact_ && world_.chance(20);
  const bool short_expiry_ = exact_ && !shared_ && world_.chance(15);
  const Millis commit_interval_ = world_.one_of<Millis>({100ms, 500ms, 2s, 10s});
  Checker checker_{world_, mild_, exact_};
  NetworkConditions conditions_;
  KafkaCluster source_{world_, checker_, random_shape("source", "orders", world_.number(1, 3))};
  KafkaCluster destination_{world_, checker_,
                            random_shape("destination", "copies", kMostPartitions)};
  Deployment deployment_{world_, source_, destination_, conditions_};
  std::vector<std::unique_ptr<Host>> hosts_;
  std::vector<Slot> slots_;
  const Instant calm_at_ = world_.now() + world_.time(5s, 25s);  // No fault or burst begins later.
  Instant faults_end_ = calm_at_;
  int tasks_made_ = 0;
  std::set<std::int32_t> truncated_sources_;
  bool destination_returned_ = false;  // A former leader's log has.
  bool loss_reported_ = false;
  std::set<std::int32_t> repeating_;  // Those for which that was ever reported.
};

// A mild history has no small batches, whose backlog would outlast the time that a stop gives it.
ClusterShape History::random_shape(std::string name, std::string topic, int partitions) {
  return {.name = std::move(name),
          .topic = std::move(topic),
          .brokers = world_.one_of({1, 2, 3, 3}),
          .partitions = partitions,
          .fetch_version = world_.one_of<std::int16_t>({12, 13}),
          .max_batch_bytes = !mild_ && world_.chance(20) ? 130U : 1U << 20};
}

// An empty text leaves the default.
void History::choose_settings() {
  const auto set = [&](Properties& settings, const char* key,
                       std::initializer_list<const char*> values) {
    const std::string value = world_.one_of(values);
    world_.trace("{} = {}", key, value);
    if (!value.empty()) settings[key] = value;
  };
  Properties& task = deployment_.task_settings;
  task["commitIntervalMs"] = std::to_string(commit_interval_.count());
  world_.trace("commitIntervalMs = {}", commit_interval_.count());
  set(task, "flowControlEnabled", {"", "", "", "true"});
  set(task, "maxInFlightMessagesThreshold", {"4", "20"});
  set(deployment_.consumer, "partition.assignment.strategy", {"", "range"});
  set(deployment_.consumer, "max.partition.fetch.bytes", {"", "", "200"});
  set(deployment_.consumer, "max.poll.interval.ms", {"", "12000", "12000", "12000"});
  set(deployment_.consumer, "socket.timeout.ms", {"", "3000", "3000", "3000", "8000"});
  set(deployment_.producer, "socket.timeout.ms", {"", "3000", "3000", "3000", "8000"});
  if (!mild_) set(deployment_.producer, "batch.num.messages", {"", "", "1", "3"});
  deployment_.by_pattern = world_.chance(10);
  deployment_.rules = {.one_to_one = exact_, .verbatim = exact_ && world_.chance(80)};
  conditions_.latency = world_.one_of<Duration>({1ms, 5ms, 20ms});
  for (KafkaCluster* cluster : {&source_, &destination_}) {
    cluster->longest_metadata_lag = mild_ ? 400ms : world_.one_of<Millis>({50ms, 1s, 4s});
    cluster->produce_error_percent = world_.one_of({0, 0, 3});
  }
}

void History::choose_network_faults() {
  conditions_.broken_percent = world_.one_of({0, 1, mild_ ? 2 : 8});
  conditions_.late_percent = world_.one_of({0, 2, 10});
  conditions_.twice_percent = world_.one_of({0, 2, 10});
  conditions_.lost_percent = mild_ ? 0 : world_.one_of({0, 0, 1});
  conditions_.longest_delay = mild_ ? 200ms : world_.one_of<Millis>({200ms, 200ms, 1s, 7s});
}

void History::supervise() {
  for (Slot& slot : slots_) {
    if (slot.task && slot.task->ended()) slot.task.reset();
    if (slot.task || world_.now() < slot.start_at) continue;
    std::unique_ptr<Host>& host = hosts_[slot.host];
    if (!host) host = std::make_unique<Host>(deployment_);
    slot.task = std::make_unique<TaskRunner>(
        *host, fmt::format("task {} of host {}", ++tasks_made_, slot.host));
  }
  world_.after(world_.time(100ms, 500ms), [this] { supervise(); });
}

void History::append(std::int32_t partition) {
  std::vector<RecordId> records =
      checker_.new_records(partition, source_.log(partition), world_.one_of({1, 1, 2, 3, 8}));
  const Codec codec = world_.chance(exact_ ? 50 : 15) ? Codec::kSnappy : Codec::kNone;
  const Millis age = backfill_ ? 48h : 0h;
  source_.append(partition, make_batch(std::move(records), codec, world_.epoch_ms() - age.count()));
  if (transactional_ && world_.chance(60)) {
    world_.count("markers");
    source_.append(partition, make_marker());
  }
}

// What cleaners, brokers and other producers do meanwhile.
void History::tend_logs(std::int32_t partition) {
  if (compacted_ && world_.chance(20)) {
    const std::vector<RecordId> removed = source_.log(partition).compact(world_.number(1, 6));
    world_.count("compactions");
    world_.trace("source: partition {} is cleaned of [{}]", partition, fmt::join(removed, " "));
    checker_.compacted(partition, removed);
  }
  if ((backfill_ || short_expiry_) && !mild_ && world_.chance(5)) {
    world_.count("producers expired");
    world_.trace("destination: partition {} forgets its producers", partition);
    destination_.log(partition).expire_producers();
    checker_.producers_expired(partition, !backfill_);
  }
  if (shared_ && world_.chance(30)) {
    world_.count("records of other producers");
    destination_.append(partition, make_batch({checker_.foreign_record()}, Codec::kNone, 0));
  }
}

// Some gaps between bursts are long enough for a fetcher to count as idle.
void History::feed(int batches_left) {
  if (world_.now() >= calm_at_) return;
  if (batches_left == 0) {
    return world_.after(world_.time(100ms, 5s), [this] { feed(world_.number(1, 25)); });
  }
  append(any_partition());
  if (exact_) tend_logs(any_partition());
  // Most faults matter only while records are on their way.
  if (world_.chance(6)) world_.after(world_.time(0ms, 30ms), [this] { disturb(); });
  world_.after(world_.time(0ms, 60ms), [this, batches_left] { feed(batches_left - 1); });
}

void History::disturb() {
  if (world_.now() >= calm_at_) return;
  if (unclean_ && world_.chance(35)) return unclean_election();
  mild_ || world_.chance(60) ? mild_fault() : harsh_fault();
}

void History::mild_fault() {
  const int kind = world_.number(0, 9);
  if (kind < 2) {
    world_.count("source leader changes");
    source_.elect(any_partition(), KafkaCluster::Election::kClean);
  } else if (kind < 5) {
    world_.count("destination leader changes");
    destination_.elect(any_partition(), KafkaCluster::Election::kClean);
  } else if (kind < 8) {
    Slot& slot = any_slot();
    if (!slot.task || world_.now() < hosts_[slot.host]->process().frozen_until) return;
    slot.task->stop();
    slot.start_at = world_.now() + world_.time(0s, 4s);
  } else if (kind < 9) {
    world_.count("coordinator moves");
    source_.move_coordinator();
  } else if (source_.partitions() < kMostPartitions) {
    world_.count("partitions added");
    source_.add_partition();
  }
}

void History::harsh_fault() {
  const int kind = world_.number(0, 9);
  const Duration duration = world_.time(100ms, world_.chance(50) ? 2s : kLongestOutage);
  Slot& slot = any_slot();
  if (kind < 4) {
    KafkaCluster& cluster = any_cluster();
    const std::int32_t id = world_.number(1, cluster.shape().brokers);
    const Duration unnoticed = world_.one_of<Duration>({0s, 1s, 9s});
    kind < 2 ? cluster.stop_broker(id, duration, unnoticed)
             : cluster.freeze_broker(id, duration, unnoticed);
    lasts(duration);
  } else if (kind < 6) {
    crash_host(slot.host);
  } else if (kind < 7 && slot.task) {
    world_.count("tasks dropped");
    world_.trace("a task of host {} is dropped", slot.host);
    slot.task.reset();
  } else if (kind < 9 && hosts_[slot.host]) {
    world_.count("hosts frozen");
    world_.trace("host {} freezes for {} ms", slot.host, duration / 1ms);
    hosts_[slot.host]->process().frozen_until = world_.now() + duration;
    lasts(duration);
  } else if (kind == 9) {
    const std::int32_t partition = any_partition();
    PartitionLog& log = source_.log(partition);
    checker_.expired(partition, log.drop_oldest(world_.number(1, 20)));
    world_.count("retention");
    world_.trace("source: partition {} now starts at {}", partition, log.start());
  }
}

void History::unclean_election() {
  using enum KafkaCluster::Election;
  const std::int32_t partition = any_partition();
  KafkaCluster& cluster = any_cluster();
  const bool former = world_.chance(25);
  cluster.elect(partition, former ? kFormerLeader : kLagging);
  world_.count(cluster.shape().name + " truncations");
  if (&cluster == &source_) truncated_sources_.insert(partition);
  destination_returned_ |= &cluster == &destination_ && former;
  &cluster == &source_ ? checker_.source_truncated(partition, former)
                       : checker_.destination_truncated(partition, destination_.log(partition));
}

void History::crash_host(std::size_t host) {
  if (!hosts_[host]) return;
  world_.count("hosts crashed");
  world_.trace("host {} crashes", host);
  const Instant back_at = world_.now() + world_.time(0s, 4s);
  for (Slot& slot : slots_) {
    if (slot.host == host) slot = {.host = host, .start_at = back_at};
  }
  hosts_[host].reset();
}

std::string History::complaint() {
  std::multiset<std::int32_t> assigned;
  std::string losses;
  for (const Slot& slot : slots_) {
    if (!slot.task || !slot.task->running()) return "a task is not running";
    const TaskStatus& status = slot.task->status();
    assigned.insert(status.partitions.begin(), status.partitions.end());
    if (status.lag != 0) return "a task has lag, or no assignment: " + status.last_error;
    if (status.healthy) continue;
    // Losses come last among the problems, and each starts as "orders-1: " does.
    const std::string& error = status.last_error;
    if (error.find(':') != source_.shape().topic.size() + 2 ||
        !error.ends_with("accept-loss copy")) {
      return "a task is unhealthy: " + error;
    }
    losses += error;
  }
  loss_reported_ = !losses.empty();
  for (std::int32_t index = 0; index < source_.partitions(); ++index) {
    if (assigned.count(index) != 1) {
      return fmt::format("partition {} has {} tasks", index, assigned.count(index));
    }
    const std::string name = fmt::format("{}-{}: ", source_.shape().topic, index);
    const std::size_t at = losses.find(name);
    // Only the last loss is named, so an earlier one may be of either kind.
    const std::string loss =
        at == std::string::npos
            ? ""
            : losses.substr(at, losses.find(source_.shape().topic + '-', at + 1) - at);
    const bool repeats = loss.find("out of turn") != std::string::npos;
    const bool more = loss.find("more of its losses") != std::string::npos;
    if (repeats) repeating_.insert(index);
    const Checker::Reported reported{
        !loss.empty() && (!repeats || (more && truncated_sources_.contains(index))),
        repeats || (more && exact_)};
    std::string text =
        checker_.complaint(index, source_.log(index), destination_.log(index), reported);
    // A log that returns has others' records in other places, and only its tail is scanned.
    const bool placed = !reported.repeats && !(shared_ && destination_returned_);
    if (text.empty() && exact_ && placed) text = translation_complaint(index);
    if (!text.empty()) return text;
  }
  return "";
}

std::string History::translation_complaint(std::int32_t partition) {
  const PartitionLog& log = destination_.log(partition);
  for (CopyName& name : copies_of(*deployment_.maps, "copiers")) {
    if (name.source.index != partition) continue;
    const auto translator = OffsetTranslator::load(*deployment_.maps, std::move(name), log.end());
    return checker_.translation_complaint(partition, log, [&](std::int64_t source) {
      const std::optional<Translation> found = translator->to_destination(source);
      return found ? std::optional(found->offset) : std::nullopt;
    });
  }
  return fmt::format("partition {} has no map", partition);
}

std::string History::idle_complaint() {
  if (std::string text = complaint(); !text.empty()) return text;
  deployment_.steps = conditions_.requests = 0;
  world_.run_for(kIdleWindow);
  const std::int64_t task_seconds = std::ssize(slots_) * (kIdleWindow / 1s);
  const std::int64_t commit_checks = std::ssize(slots_) * (kIdleWindow / commit_interval_);
  if (deployment_.steps > kMostIdleSteps * task_seconds + commit_checks ||
      conditions_.requests > kMostIdleRequests * task_seconds) {
    return fmt::format("{} idle tasks take {} steps and {} requests in {} s", slots_.size(),
                       deployment_.steps, conditions_.requests, kIdleWindow / 1s);
  }
  return complaint();
}

void History::await(Duration limit, const std::function<std::string()>& probe) {
  const Instant deadline = world_.now() + limit;
  for (std::string text = probe(); !text.empty(); text = probe()) {
    if (world_.now() >= deadline) throw RuleBroken(fmt::format("after {} s, {}", limit / 1s, text));
    world_.run_for(500ms);
  }
}

std::uint64_t History::run() {
  world_.count(mild_ ? "mild histories" : "harsh histories");
  world_.trace("a {} history", mild_ ? "mild" : "harsh");
  choose_settings();
  choose_network_faults();
  hosts_.resize(world_.number(1, 2));
  slots_.resize(world_.number(1, 3));
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    slots_[index] = {.host = index % hosts_.size(), .start_at = world_.now() + world_.time(0s, 1s)};
  }
  supervise();
  feed(world_.number(0, 10));
  for (int left = world_.number(0, 8); left > 0; --left) {
    world_.after(world_.time(0s, calm_at_ - world_.now()), [this] { disturb(); });
  }
  world_.run_for(calm_at_ - world_.now());

  lasts(std::max(conditions_.affected_until, world_.now()) - world_.now());
  conditions_ = {.latency = conditions_.latency};
  source_.produce_error_percent = destination_.produce_error_percent = 0;
  world_.run_for(faults_end_ - world_.now() + source_.longest_metadata_lag +
                 destination_.longest_metadata_lag);
  world_.trace("the faults have ended");
  await(kRecoveryTime, [&] { return idle_complaint(); });

  // Idle tasks must notice records at once, even where a leader has just changed.
  source_.longest_metadata_lag = {};
  source_.elect(any_partition(), KafkaCluster::Election::kClean);
  world_.trace("the tasks are idle, and each partition gets a last batch");
  for (std::int32_t index = 0; index < source_.partitions(); ++index) append(index);
  await(kWakeUpTime + (mild_ ? commit_interval_ : 0s), [&] { return complaint(); });
  if (loss_reported_) world_.count("histories that report a loss");
  if (!repeating_.empty()) world_.count("histories that report repeats");
  return world_.digest();
}

}  // namespace

std::uint64_t run_history(std::uint64_t seed, Guarantee guarantee, bool tracing, Tally& tally) {
  return History(seed, guarantee, tracing, tally).run();
}

}  // namespace weir::kafka::simulation
