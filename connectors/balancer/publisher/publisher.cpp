#include "connectors/balancer/publisher/publisher.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "config/text.h"
#include "connectors/balancer/publisher/balancer_metrics.h"
#include "connectors/balancer/publisher/planning_input.h"
#include "connectors/balancer/state/execution_journal.h"
#include "connectors/balancer/state/pins.h"
#include "connectors/balancer/state/roll_journal.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr Millis kPollInterval = 250ms;
constexpr Millis kLongestBackOff = 5s;

std::string summary(const PublishedPlan& published) {
  const Plan& plan = published.plan;
  const std::int64_t sequence = published.publication.sequence;
  if (plan.entries.empty()) {
    return fmt::format("plan {}, which is empty and withdraws the one before", sequence);
  }
  return fmt::format("plan {}: {} of {}, and {}", sequence, count_of(plan.moves, "move"),
                     format_size(static_cast<double>(plan.bytes_moved)),
                     count_of(plan.leader_changes, "leader change"));
}

}  // namespace

Publisher::Publisher(const Deployment& deployment, const Lease* lease,
                     std::function<void()> changed)
    : deployment_(deployment),
      changed_(std::move(changed)),
      plans_published_(deployment.context.metrics().open(kPlansPublished, deployment.scope)),
      planning_time_(deployment.context.metrics().open(kPlanningTime, deployment.scope)),
      journal_(deployment.open_journal()),
      topic_(deployment.destination, lease),
      log_(deployment.name(), journal_, topic_),
      policy_(deployment.settings.policy, now_ms()),
      thread_([this] { run(); }) {}

Publisher::~Publisher() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  topic_.cancel();
  thread_.join();
}

void Publisher::offer(std::shared_ptr<const Snapshot> round) {
  const MutexLock lock(mutex_);
  if (caught_up_ && round == offered_) return;
  if (round) {
    BrokerAvailability availability = availability_of(*round);
    if (availabilities_.empty() || availabilities_.back() != availability)
      availabilities_.push_back(std::move(availability));
  }
  offered_ = std::move(round);
  caught_up_ = has_update_ = true;
  wake_.notify_one();
}

std::shared_ptr<const PublisherStatus> Publisher::publisher_status() const {
  const MutexLock lock(mutex_);
  return status_;
}

void Publisher::run() {
  Millis pause = kPollInterval;
  for (;;) {
    bool failed = false;
    try {
      step();
      pause = kPollInterval;
    } catch (const std::exception& error) {
      failed = true;
      pause = std::min(2 * pause, kLongestBackOff);
      report({Phase::kFailed, error.what()});
    }
    MutexLock lock(mutex_);
    wake_.wait_for(lock, pause,
                   [&]() REQUIRES(mutex_) { return stopping_ || (has_update_ && !failed); });
    if (stopping_) return;
  }
}

void Publisher::step() {
  if (!source_id_) load();
  take_offer();
  follow_plan_topic();
  read_store();
  PolicyDecision decision = policy_.decide(input_);
  if (decision.phase == Phase::kPlanning && managed_.store) {
    managed_.store->sync();  // A mark or an execution of a moment ago, from anywhere, counts.
    read_store();
    decision = policy_.decide(input_);
  }
  report(decision);
  if (decision.phase != Phase::kPlanning) return;

  const Clock& clock = deployment_.context.clock();
  const Instant began = clock.now();
  std::optional<Plan> plan = policy_.plan(now_ms());
  planning_time_->record(std::chrono::duration<double>(clock.now() - began).count());
  if (plan) publish(std::move(*plan));
  input_.now_ms = now_ms();
  report(policy_.decide(input_));
}

void Publisher::load() {
  journal_.sync();
  stored_liveness_ = input_.liveness = journal_.read_liveness();
  source_id_ = ask_cluster_id(deployment_.source);
}

// A record of another writer may leave readers waiting, so the topic is read all along.
void Publisher::follow_plan_topic() {
  std::string cluster = deployment_.settings.cluster;
  if (cluster.empty()) cluster = input_.liveness.cluster.value_or(*source_id_);
  if (input_.round) cluster = input_.round->cluster;
  if (std::exchange(recovered_for_, std::nullopt) != cluster || topic_.has_overtaken(log_)) {
    const auto [last, cut_off] =
        log_.recover(cluster, now_ms() - deployment_.settings.policy.plan_ttl.count());
    last_ = last;
    policy_.set_published(last, cut_off);
  }
  recovered_for_ = std::move(cluster);
}

void Publisher::take_offer() {
  MutexLock lock(mutex_);
  has_update_ = false;
  input_.caught_up = caught_up_;
  const std::shared_ptr<const Snapshot> round = offered_;
  const std::vector<BrokerAvailability> availabilities = std::exchange(availabilities_, {});
  lock.unlock();

  for (const BrokerAvailability& availability : availabilities)
    input_.liveness = observe(input_.liveness, availability, now_ms());
  if (input_.liveness != stored_liveness_) {
    journal_.write_liveness(input_.liveness);
    stored_liveness_ = input_.liveness;
  }
  if (round == input_round_) return;
  input_.round = nullptr;
  input_.stalled = nullptr;  // Its moves must be those of the round.
  if (round) {
    if (!deployment_.settings.ignore_marks) managed_ = deployment_.managed_cluster(round->cluster);
    input_.round = planning_input(round, deployment_.settings,
                                  {.own_topics = deployment_.own_topics(),
                                   .on_one_machine = managed_.on_one_machine,
                                   .last_racks = input_.liveness.racks});
  }
  input_round_ = round;
}

void Publisher::read_store() {
  input_.now_ms = now_ms();
  if (!input_.round || !managed_.store) return;
  const std::string& cluster = input_.round->cluster;
  input_.marks = read_marks(*managed_.store, cluster, input_.now_ms);
  input_.pins = read_pins(*managed_.store, cluster);
  input_.decision =
      StoredDecision(managed_.store, cluster, deployment_.destination.topic, deployment_.name())
          .read();
  input_.execution = read_progress(*managed_.store, cluster);
  input_.roll = read_roll(*managed_.store, cluster);
  if (!stall_watch_.stalled(input_.execution, input_.now_ms)) {
    input_.stalled.reset();
  } else if (!input_.stalled && !policy_.outage().brokers.empty()) {
    auto execution = read_execution(*managed_.store, cluster);
    if (execution) input_.stalled = std::make_shared<Execution>(std::move(*execution));
  }
}

void Publisher::publish(Plan plan) {
  for (const Mark& mark : input_.marks) plan.warnings.push_back(describe(mark, now_ms()));
  std::optional<std::string> cluster = std::exchange(recovered_for_, std::nullopt);
  last_ = log_.publish(std::move(plan), policy_.publication_for(input_));
  recovered_for_ = std::move(cluster);
  policy_.set_published(last_);
  plans_published_->record(1);
  log::info(fmt::format("{}: published {}", deployment_.name(), summary(*last_)));
}

void Publisher::report(PolicyDecision decision) {
  auto next = std::make_shared<PublisherStatus>(
      PublisherStatus{.decision = std::move(decision),
                      .round_ms = input_.round ? input_.round->taken_at_ms : std::nullopt,
                      .plan = last_,
                      .marks = input_.marks,
                      .pins = input_.pins,
                      .outage = policy_.outage(),
                      .without_transactions = topic_.without_transactions()});
  if (source_id_) next->clusters = {*source_id_, input_.liveness.cluster.value_or("")};
  MutexLock lock(mutex_);
  if (stopping_ || *next == *status_) return;
  const PolicyDecision before = std::exchange(status_, next)->decision;
  lock.unlock();

  const auto& [phase, why] = next->decision;
  const bool lasting_fault = phase == Phase::kStale || phase == Phase::kDegraded;
  if (phase == Phase::kFailed || (lasting_fault && before.phase != phase)) {
    log::warning(fmt::format("{}: {}", deployment_.name(), why));
  } else if (phase != before.phase && (phase == Phase::kSettling || phase == Phase::kBalanced)) {
    log::info(fmt::format("{}: {}", deployment_.name(), why));
  }
  changed_();
}

}  // namespace weir::balancer
