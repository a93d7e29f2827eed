#include "tests/connectors/balancer/execution/simulation/world.h"

#include <fmt/format.h>

#include <algorithm>

#include "weir/errors.h"

namespace weir::balancer::simulation {
namespace {

constexpr std::string_view kCluster = "simulated";
constexpr Millis kTick{500};

struct Crash : std::exception {};

std::string show(const PartitionName& name) { return fmt::format("{}-{}", name.topic, name.index); }
std::string show(const ReplicaChange& change) {
  return fmt::format("{} to [{}]", show(change.partition), fmt::join(change.replicas, ","));
}
std::string show(const DirChange& change) {
  return fmt::format("{} on {} to {}", show(change.partition), change.broker, change.dir);
}
std::string show(const SettingChange& change) {
  constexpr std::array kOps{"set", "delete", "append", "subtract"};
  return fmt::format("{} {} {} {}", change.broker ? fmt::to_string(*change.broker) : change.topic,
                     kOps.at(static_cast<std::size_t>(change.op)), change.key, change.value);
}

}  // namespace

World::World(std::uint64_t seed)
    : rng(seed), store_(make_memory_map()), journal_(*this, kCluster) {}
World::~World() = default;

void World::log(const std::string& text) const {
  if (trace) fmt::print("{:9.3f} {}\n", static_cast<double>(kafka.now.count()) / 1000, text);
}

Execution World::execution() const { return read_execution(*store_, kCluster).value(); }

Prepared World::prepare(const Plan& plan, const ExecutionSettings& settings) const {
  return prepare_execution(kafka.observe({.everything = true}, false), plan, settings, epoch_ms());
}

Prepared World::prepare_rollback(const ExecutionSettings& settings) const {
  return balancer::prepare_rollback(kafka.observe({.everything = true}, false), execution(),
                                    settings, epoch_ms());
}

void World::begin(const Prepared& prepared) {
  if (!prepared.breaches.empty()) throw RuleBroken(describe(prepared.breaches.front()));
  begin_execution(*store_, prepared.plan);
  for (const ExecutionEntry& entry : prepared.plan.entries) {
    if (!trace) break;
    log(fmt::format("plan: {} from [{}], {} MiB, in [{}]", show({entry.partition, entry.to}),
                    fmt::join(entry.from, ","), entry.bytes / kMiB, fmt::join(entry.to_dirs, ",")));
  }
  checker_.emplace(kafka, prepared.plan, state_topic);
  plan_executor_.reset();
  progress = {};
}

void World::ask(const ExecutionRequests& requests) {
  log(fmt::format("user: cancel {}, throttle {}", requests.cancel, requests.throttle.value_or(0)));
  if (ask_execution(*store_, kCluster, requests)) checker_->asked(requests);
}

PlanExecutor& World::plan_executor() {
  if (plan_executor_) return *plan_executor_;
  plan_executor_ = std::make_unique<PlanExecutor>(
      static_cast<ClusterAdmin&>(*this), journal_, state_topic, static_cast<Clock&>(*this),
      [this] { return lease_held; }, timing);
  return *plan_executor_;
}

void World::crash() {
  log("crash");
  ++counts.crashes;
  plan_executor_.reset();
  const int downtime = rng.between(0, static_cast<int>(faults.most_downtime.count()));
  for (Millis left{rng.one_in(3) ? 0 : downtime}; left > Millis{0}; left -= kTick) {
    checker_->fault();
    pass(kTick);
  }
  checker_->fault();
}

void World::hand_over() {
  log("hand-over");
  plan_executor().hand_over();
  plan_executor_.reset();
}

void World::step() {
  ++counts.steps;
  try {
    StepReport report = plan_executor().step();
    const bool gets_on = report.progress.waiting < progress.waiting;
    progress = std::move(report.progress);
    checker_->check_progress(progress);
    for (Notice& notice : report.notices) {
      log("notice: " + notice.text);
      notices.push_back(std::move(notice));
    }
    steps_at_once_ = report.wait > Millis{0} || gets_on ? 0 : steps_at_once_ + 1;
    if (steps_at_once_ > 200) throw RuleBroken("weir never rests");
    pass(report.wait + latency);
  } catch (const RetriableError&) {
    checker_->fault();
    pass(timing.poll);
  } catch (const Crash&) {
    crash();
  }
}

void World::pass(Millis time) {
  for (; time > Millis{0}; time -= kTick) {
    kafka.advance(std::min(time, kTick));
    while (!late_.empty() && late_.begin()->first <= kafka.now) {
      log("a late request or write arrives");
      late_.extract(late_.begin()).mapped()();
    }
    if (checker_) checker_->check_moment();
  }
}

bool World::run_until(const std::function<bool()>& condition, Millis limit) {
  for (const Millis end = kafka.now + limit; !condition(); step()) {
    if (kafka.now >= end) return false;
  }
  return true;
}

void World::run_for(Millis time) {
  run_until([] { return false; }, time);
}

bool World::finish(Millis limit) {
  if (!run_until([&] { return progress.ended(); }, limit)) return false;
  while (request_on_its_way()) pass(kTick);
  checker_->check_end(execution());
  return true;
}

void World::other(const SettingChange& change) {
  log("other: " + show(change));
  const bool done = kafka.apply(change, Actor::kOther).kind == Reply::Kind::kDone;
  if (done && checker_) checker_->other_changed(change);
}

void World::other(const ReplicaChange& change) {
  log("other: " + show(change));
  if (kafka.apply(change, Actor::kOther).kind != Reply::Kind::kDone || !checker_) return;
  if (change.replicas.empty()) return checker_->other_cancelled(change.partition);
  checker_->other_moved(change.partition);
}

void World::delete_topic(const std::string& topic) {
  log("deleted: " + topic);
  kafka.delete_topic(topic);
  if (checker_) checker_->topic_deleted(topic);
}

void World::mark(BrokerId id, MarkKind kind) {
  log(fmt::format("broker {} is marked {}", id,
                  kind == MarkKind::kRemoved ? "removed" : "demoted"));
  mark_brokers(*store_, kCluster, {id}, kind, std::nullopt, epoch_ms() + 1);
  if (checker_) checker_->marked(id, kind);
}

void World::pin(const Pin& pin) {
  log(describe(pin));
  (void)set_pins(*store_, kCluster, {pin}, nullptr);
  if (checker_) checker_->pinned();
}

void World::mark(const DirSet& dirs) {
  mark_removed(*store_, kCluster, {}, dirs, std::nullopt, epoch_ms() + 1);
  if (checker_) checker_->dir_marked();
}

void World::set_alive(BrokerId id, bool alive) {
  if (kafka.brokers.at(id).alive == alive) return;
  log(fmt::format("broker {} {}", id, alive ? "starts" : "dies"));
  alive ? kafka.start(id) : kafka.stop(id);
  if (checker_) checker_->broker_trouble();
}

void World::set_lagging(BrokerId id, bool lagging) {
  if (kafka.brokers.at(id).lagging == lagging) return;
  log(fmt::format("broker {} {}", id, lagging ? "lags" : "catches up"));
  kafka.lag(id, lagging);
  if (checker_) checker_->broker_trouble();
}

void World::fill_disk(BrokerId id, const std::string& dir, std::int64_t bytes) {
  log(fmt::format("broker {} gets {} MiB in {}", id, bytes / kMiB, dir));
  kafka.brokers.at(id).disks.at(dir).used += bytes;
  if (checker_) checker_->disk_filled();
}

Observation World::observe(const Scope& scope) {
  if (happens(faults.observe_error)) throw RetriableError("no answer");
  Observation seen = kafka.observe(scope, happens(faults.stale));
  if (faults.distort) faults.distort(seen);
  for (const Topic& topic : seen.snapshot.topics)
    counts.partitions_seen += std::ssize(topic.partitions);
  return seen;
}

std::optional<World::InjectedFault> World::next_fault() {
  if (!lease_held) throw RuleBroken("a request or write without the lease");
  if (++counts.operations == faults.crash_at) return InjectedFault{faults.crash_outcome, true};
  const bool crashes = happens(faults.crash);
  if (!crashes && !happens(faults.no_reply)) return std::nullopt;
  return InjectedFault{static_cast<RequestOutcome>(rng.between(0, 2)), crashes};
}

void World::inject(const InjectedFault& fault, std::function<void()> effect) {
  constexpr std::array kOutcomes{"lost", "applied", "late"};
  log(fmt::format("no answer: {}", kOutcomes.at(static_cast<std::size_t>(fault.outcome))));
  checker_->fault();
  if (fault.outcome == RequestOutcome::kApplied) effect();
  if (fault.outcome == RequestOutcome::kLate) {
    const Millis delay{rng.between(1, static_cast<int>((timing.in_flight - 2 * kTick).count()))};
    late_.emplace(kafka.now + delay, std::move(effect));
  }
  if (fault.crash) throw Crash();
  ++counts.unanswered;
}

template <typename Change>
std::vector<Reply> World::send(const std::vector<Change>& changes) {
  const std::optional<InjectedFault> fault = next_fault();
  std::vector<Reply> replies;
  for (const Change& change : changes) {
    if (trace) log("weir: " + show(change));
    checker_->sent(change);
    if (fault) {
      replies.push_back({Reply::Kind::kUnknown, "no answer"});
    } else if (happens(faults.not_now)) {
      checker_->fault();
      replies.push_back({Reply::Kind::kNotNow, "NOT_CONTROLLER"});
    } else if (happens(faults.refusal) ||
               (faults.refuse_settings && std::is_same_v<Change, SettingChange>)) {
      checker_->refused();
      replies.push_back({Reply::Kind::kRefused, "CLUSTER_AUTHORIZATION_FAILED"});
    } else {
      replies.push_back(kafka.apply(change, Actor::kWeir));
    }
    if (trace && replies.back().kind != Reply::Kind::kDone) log("  " + replies.back().cause);
  }
  if (fault) {
    inject(*fault, [this, changes] {
      for (const Change& change : changes) kafka.apply(change, Actor::kWeir);
    });
  }
  return replies;
}

std::vector<Reply> World::change_settings(const std::vector<SettingChange>& changes) {
  return send(changes);
}
std::vector<Reply> World::reassign(const std::vector<ReplicaChange>& changes) {
  reassignments.insert(reassignments.end(), changes.begin(), changes.end());
  return send(changes);
}
std::vector<Reply> World::change_dirs(const std::vector<DirChange>& changes) {
  return send(changes);
}
std::vector<Reply> World::elect_preferred(const std::vector<PartitionName>& partitions) {
  return send(partitions);
}

std::map<std::string, Stored> World::scan(std::string_view prefix) const {
  return store_->scan(prefix);
}

std::unique_ptr<PersistedMap::Watch> World::watch(std::string prefix,
                                                  std::function<void()> changed) {
  return store_->watch(std::move(prefix), std::move(changed));
}

WriteResult World::put(std::string_view key, std::optional<std::string_view> value,
                       Revision expected) {
  if (faults.store_stalls) return {.cause = "an earlier write has not finished"};
  counts.bytes_stored += std::ssize(value.value());
  const std::optional<InjectedFault> fault = next_fault();
  if (!fault) return store_->put(key, value, expected);
  log("weir: a write");
  inject(*fault, [this, name = std::string(key), text = std::string(*value), expected] {
    (void)store_->put(name, text, expected);
  });
  return {.cause = "no answer"};
}

}  // namespace weir::balancer::simulation
