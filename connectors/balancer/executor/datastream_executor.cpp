#include "connectors/balancer/executor/datastream_executor.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/executor/executor_alerts.h"
#include "connectors/balancer/state/execution_journal.h"
#include "connectors/balancer/state/pins.h"
#include "connectors/kafka/consumer/partition_reader.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr Millis kPollInterval = 250ms;
constexpr Millis kRetryAfter = 1s;
constexpr Millis kPlanTopicTimeout = 10s;
constexpr Millis kProgressEvery = 10s;
constexpr Millis kRestoreEvery = 1min;
constexpr Millis kRestoreFor = 20s;
constexpr Millis kPartsOverdueAfter = 10s;
constexpr std::size_t kSkipsShown = 20;
constexpr std::string_view kCouldNotBegin = "it could not begin: ";

// A waiting plan is checked against the cluster this often, or for a fiftieth of the time if the
// cluster is so large that this is less.
constexpr Millis kInspectEvery = 2s;
constexpr int kPausePerInspection = 50;

constexpr std::array<std::string_view, 3> kNoticeEvents{"skipped", "stalled", "warning"};

// What keeps a plan from finishing until someone helps: lost state, a missing ACL, or a stall.
std::string obstacle_in(const ApprovalContext& approval) {
  const bool unattended = approval.unattended.mode != ExecutorMode::kManual;
  if (unattended && held_for_lost_state(approval)) return describe_plan(approval);
  if (approval.plan && plan_status(approval).why.starts_with(kCouldNotBegin))
    return describe_plan(approval);
  const bool drives =
      owns_execution(approval) || (approval.plan && cancelling_stalled_run(approval));
  if (!drives || approval.execution->state != RunState::kStalled) return "";
  const std::vector<std::string>& stalls = approval.execution->stalls;
  return stalls.empty() ? tally(*approval.execution) : stalls.front();
}

ExecutorState first_state(const ExecutorDeployment& deployment) {
  ExecutorState state;
  state.approval.unattended = deployment.settings.unattended;
  return state;
}

}  // namespace

DatastreamExecutor::DatastreamExecutor(const ExecutorDeployment& deployment, const Lease* lease,
                                       std::function<void()> changed)
    : deployment_(deployment),
      clock_(deployment.context.clock()),
      lease_(lease),
      changed_(std::move(changed)),
      events_(deployment.events, deployment.name, lease != nullptr ? lease->epoch() : 0),
      alerts_(deployment.context, deployment.name, Millis{0}),
      next_(first_state(deployment)),
      cluster_id_(deployment.settings.cluster),
      state_(std::make_shared<ExecutorState>(next_)),
      background_([this] { return run(); }, [this] { interrupt(); }) {}

void DatastreamExecutor::offer(NewestPlans newest) {
  const MutexLock lock(mutex_);
  if (offered_ == newest) return;
  offered_ = std::move(newest);
  background_.run_soon();
}

std::shared_ptr<const ExecutorState> DatastreamExecutor::state() const {
  const MutexLock lock(mutex_);
  return state_;
}

void DatastreamExecutor::interrupt() {
  const MutexLock lock(mutex_);
  stopping_ = true;
  if (cluster_executor_) cluster_executor_->interrupt();
}

Millis DatastreamExecutor::run() {
  Millis wait = kRetryAfter;
  std::string step_error;
  try {
    wait = step();
    step_error = feed_problem_;
  } catch (const std::exception& error) {
    step_error = error.what();
    if (!next_.approval.cluster_busy()) release_lease();
  }
  if (const MutexLock lock(mutex_); stopping_) return {};
  if (!step_error.empty() && step_error != next_.step_error) {
    log::warning(fmt::format("{}: {}", deployment_.name, step_error));
  }
  next_.step_error = std::move(step_error);
  if (next_.ready) update_alerts();
  publish();
  return wait;
}

void DatastreamExecutor::update_alerts() {
  const ApprovalContext& approval = next_.approval;
  const bool inspected = inspected_plan_ == approval.plan;
  alerts_.observe(executor_alerts(approval, deployment_.name, inspected), [&](std::string_view id) {
    return !inspected && id == approval_alert_id(approval) &&
           plan_status(approval).state == PlanState::kAwaitingApproval;
  });
}

Millis DatastreamExecutor::step() {
  ApprovalContext& approval = next_.approval;
  approval.now_ms = clock_.epoch_ms();
  if (lease_ != nullptr && !lease_->held()) {
    release_lease();
    throw RetriableError("this host does not hold the datastream's lease, and starts nothing");
  }
  take_offer();
  if (!approval.plan) return kPollInterval;
  TargetCluster& target = next_.target.value();
  target.store_decision(approval, conclude);
  next_.holder = execution_holder(*target.store(), target.id());
  state_was_lost_ |= state_lost(approval);
  read_skips();
  end_run_outside_its_window();
  if (cancel_stalled_run() || (owns_execution(approval) && approval.cluster_busy())) {
    next_.ready = true;
    lost_throttles_ = false;
    return take_lease() ? step_execution() : kPollInterval;
  }
  inspect_if_due();
  next_.ready = true;
  announce_plan();
  if (!approval.roll.empty()) {  // Its runner needs the lease, also for a resume.
    release_lease();
    return kPollInterval;
  }
  if (feed_problem_.empty() && plan_status(approval).runnable)
    return take_lease() ? begin() : kPollInterval;
  if (throttles_to_restore()) return take_lease() ? step_execution() : kPollInterval;
  if (lost_throttles_found()) return take_lease() ? remove_lost_throttles() : kPollInterval;
  release_lease();
  return kPollInterval;
}

void DatastreamExecutor::take_offer() {
  MutexLock lock(mutex_);
  if (!offered_) return;
  NewestPlans offered = *offered_;
  lock.unlock();

  ApprovalContext& approval = next_.approval;
  if (cluster_id_.empty() && !offered.empty()) {
    cluster_id_ = ask_cluster_id(deployment_.plans.cluster);
    if (cluster_id_.empty()) {
      throw std::runtime_error(
          "the plan topic's cluster does not tell its id. Set executor.cluster");
    }
  }
  const std::string refusal = refusal_of_others(offered, cluster_id_, approval.now_ms);
  if (std::exchange(next_.refusal, refusal) != refusal && !refusal.empty()) {
    log::warning(fmt::format("{}: {}", deployment_.name, refusal));
  }
  NewestPlan newest = std::move(offered[cluster_id_]);
  feed_problem_ = std::move(newest.problem);
  approval.later_parts = newest.later_parts;
  parts_missing_since_ = newest.later_parts
                             ? std::optional(parts_missing_since_.value_or(clock_.now()))
                             : std::nullopt;
  if (!newest.plan && !approval.plan) next_.ready = true;
  if (!newest.plan || newest.plan == approval.plan) return;
  if (!next_.target) open_target(*newest.plan);
  approval.plan = std::move(newest.plan);
  approval.invalid_reason.clear();
  approval.bytes.reset();
  inspection_due_ = {};
}

void DatastreamExecutor::open_target(const PublishedPlan& plan) {
  TargetCluster target(deployment_, plan);
  target.ensure_decision(deployment_);
  const auto instance = lease_ != nullptr ? lease_->holder() : std::nullopt;
  auto cluster_executor = std::make_unique<ClusterExecutor>(
      target.cluster(), target.id(), target.store(), deployment_.context,
      fmt::format("executor {} on {}", deployment_.name, instance.value_or("a host")),
      target.facts());
  next_.target = std::move(target);
  const MutexLock lock(mutex_);
  cluster_executor_.swap(cluster_executor);
  if (stopping_) cluster_executor_->interrupt();
}

// The balancer plans the rest anew, which a run that paused for days would keep it from.
void DatastreamExecutor::end_run_outside_its_window() {
  if (!outside_its_window(next_.approval)) return;
  const std::string& id = next_.approval.execution->label.id;
  if (asked_to_end_ == id) return;
  ask_execution(*next_.target->store(), next_.target->id(), {.window_closed = true});
  asked_to_end_ = id;
}

// Cancels a stalled execution that is in the way of healing. Returns whether one is being
// cancelled.
bool DatastreamExecutor::cancel_stalled_run() {
  ApprovalContext& approval = next_.approval;
  TargetCluster& target = *next_.target;
  approval.stalled = stall_watch_.stalled(approval.execution, approval.now_ms);
  if (approval.stalled && !cancelling_stalled_run(approval) && !healed_by(*approval.plan).empty()) {
    inspect_if_due();
    announce_plan();
    if (feed_problem_.empty() && displace(approval) && topic_still_ends_with_plan()) {
      target.store()->sync();
      inspect();
      target.store_decision(approval, displace);
    }
  }
  if (!cancelling_stalled_run(approval)) return false;
  const ExecutionLabel& label = approval.execution->label;
  if (asked_to_cancel_ != label.id) {
    ask_execution(*target.store(), target.id(), {.cancel = true, .leave_running = true});
    asked_to_cancel_ = label.id;
    announce("warning",
             fmt::format("the stalled execution {} is cancelled, so that plan {} can heal",
                         label.id, approval.plan->publication.sequence));
  }
  return true;
}

void DatastreamExecutor::inspect_if_due() {
  const ApprovalContext& approval = next_.approval;
  if (!plan_status(approval).pending) return;
  auto marks = read_marks(*next_.target->store(), next_.target->id(), approval.now_ms);
  auto pins = read_pins(*next_.target->store(), next_.target->id());
  if (clock_.now() < inspection_due_ && marks == inspected_marks_ && pins == inspected_pins_)
    return;
  inspect();
  inspected_marks_ = std::move(marks);
  inspected_pins_ = std::move(pins);
}

std::optional<ExecutionPlan> DatastreamExecutor::inspect() {
  const Instant began = clock_.now();
  inspection_due_ = {};
  std::optional<ExecutionPlan> execution = next_.target->inspect(
      next_.approval, cluster_executor_->observe(inspection_scope(*next_.approval.plan)));
  inspected_plan_ = next_.approval.plan;
  inspection_due_ = began + std::max<Instant::duration>(
                                kInspectEvery, kPausePerInspection * (clock_.now() - began));
  return execution;
}

Millis DatastreamExecutor::begin() {
  ApprovalContext& approval = next_.approval;
  TargetCluster& target = *next_.target;
  if (!topic_still_ends_with_plan()) {
    release_lease();
    return kRetryAfter;
  }
  target.store()->sync();
  approval.now_ms = clock_.epoch_ms();
  const std::optional<ExecutionPlan> execution = inspect();
  if (!execution || !target.store_decision(approval, claim)) return {};

  const BrokersToMark to_mark = brokers_to_mark(approval.plan->plan, approval.plan->publication);
  try {
    // Nobody is asked here, so throttles are taken for a lost run's only if state was lost.
    cluster_executor_->begin(*execution, to_mark, state_was_lost_);
  } catch (const RetriableError&) {
    throw;
  } catch (const std::runtime_error& error) {
    target.make_void(approval, fmt::format("{}{}", kCouldNotBegin, error.what()));
    return {};
  }
  target.read(approval);
  driven_ = execution->label.id;
  progress_due_ = clock_.now() + kProgressEvery;
  announce("started",
           fmt::format(
               "plan {} is started, with a throttle of {}", execution->label.sequence,
               describe_throttle(execution->settings.throttle, execution->settings.auto_throttle)));
  return {};
}

// The task may be behind, as after its source was away, and then holds a superseded plan.
bool DatastreamExecutor::topic_still_ends_with_plan() const {
  const Publication& publication = next_.approval.plan->publication;
  PlanAssembler plans(publication.datastream, cluster_id_);
  kafka::PartitionReader(deployment_.plans.cluster, deployment_.plans.topic, 0)
      .read_to_end(kPlanTopicTimeout, [&](const Record& record) { plans.add(record); });
  return !plans.incomplete() &&
         (!plans.latest() || plans.latest()->publication.sequence <= publication.sequence);
}

Millis DatastreamExecutor::step_execution() {
  ApprovalContext& approval = next_.approval;
  const bool under_way = approval.cluster_busy();
  if (under_way && driven_ != approval.execution->label.id) {
    driven_ = approval.execution->label.id;
    announce("resumed", tally(*approval.execution));
  }
  StepReport report = cluster_executor_->step();
  approval.execution = std::move(report.progress);
  approval.now_ms = clock_.epoch_ms();
  for (const Notice& notice : report.notices) {
    const bool of_rates = notice.kind == Notice::Kind::kThrottle;
    announce(of_rates ? "throttle" : kNoticeEvents.at(static_cast<std::size_t>(notice.kind)),
             notice.text);
  }
  const Progress& run = *approval.execution;
  if (under_way && run.ended()) {
    announce(name_of(run.state), tally(run));
    restore_due_ = clock_.now() + kRestoreEvery;
    inspection_due_ = {};
    read_skips();
    return {};
  }
  if (under_way && clock_.now() >= progress_due_) {
    progress_due_ = clock_.now() + kProgressEvery;
    announce("progress", tally(run));
  }
  return under_way ? report.wait : std::max(report.wait, kPollInterval);
}

// A broker that was down at the end of a run still has weir's rates when it returns.
bool DatastreamExecutor::throttles_to_restore() {
  const ApprovalContext& approval = next_.approval;
  if (!owns_execution(approval) || approval.execution->throttles_left.empty()) return false;
  const Instant now = clock_.now();
  if (now >= restore_due_) {
    restore_due_ = now + kRestoreEvery;
    const Snapshot cluster = cluster_executor_->observe(Scope{}).snapshot;
    const bool returned = std::ranges::any_of(approval.execution->throttles_left, [&](BrokerId id) {
      const Broker* broker = cluster.find_broker(id);
      return broker != nullptr && broker->alive;
    });
    if (returned) restore_until_ = now + kRestoreFor;
  }
  return now < restore_until_;
}

// Those of a run whose journal was lost. The next execution would remove them, but may never come.
bool DatastreamExecutor::lost_throttles_found() {
  if (!state_lost(next_.approval) || next_.approval.execution) return lost_throttles_ = false;
  if (clock_.now() < lost_throttles_due_) return false;
  if (!lost_throttles_) {
    lost_throttles_ = !cluster_executor_->lost_throttles().empty();
    if (!lost_throttles_) lost_throttles_due_ = clock_.now() + kRestoreEvery;
  }
  return lost_throttles_;
}

Millis DatastreamExecutor::remove_lost_throttles() {
  lost_throttles_due_ = clock_.now() + kProgressEvery;
  if (cluster_executor_->remove_lost_throttles()) {
    lost_throttles_ = false;
    announce("warning", "the throttles of a run whose state was lost are removed");
  }
  return {};
}

bool DatastreamExecutor::take_lease() {
  const bool held = cluster_executor_->await_lease(kPollInterval) == LeaseState::kHeld;

  // The holder before may have ended the execution or begun another, so check the plan again first.
  const bool held_before = std::exchange(next_.driving, held);
  if (held && !held_before) background_.run_soon();
  return held && held_before;
}

void DatastreamExecutor::release_lease() {
  if (cluster_executor_) cluster_executor_->release();
  next_.driving = false;
  driven_.clear();
}

void DatastreamExecutor::read_skips() {
  const std::optional<Progress>& run = next_.approval.execution;
  if (!run || run->label.id != skips_read_.first) next_.skips.clear();
  if (!run || run->skipped == 0 || skips_read_ == std::pair(run->label.id, run->skipped)) return;
  if (next_.skips.size() == kSkipsShown || (!run->ended() && clock_.now() < skips_due_)) return;

  const auto execution = read_execution(*next_.target->store(), next_.target->id());
  if (!execution) return;
  skips_due_ = clock_.now() + kProgressEvery;
  skips_read_ = {execution->progress.label.id, execution->progress.skipped};
  next_.skips.clear();
  for (const EntryOutcome& outcome : execution->outcomes) {
    if (outcome.why.empty() || outcome.kind == EntryOutcome::Kind::kCancelled) continue;
    next_.skips.push_back(describe(execution->plan, outcome));
    if (next_.skips.size() == kSkipsShown) break;
  }
}

// Runs announce themselves.
void DatastreamExecutor::announce_plan() {
  const PlanState state = plan_status(next_.approval).state;
  const std::int64_t sequence = next_.approval.plan->publication.sequence;
  if (std::exchange(announced_, {sequence, state}) == std::pair(sequence, state)) return;
  if (state == PlanState::kAwaitingApproval || state == PlanState::kApproved ||
      state == PlanState::kRejected || state == PlanState::kVoid) {
    announce(name_of(state), describe_plan(next_.approval));
  }
}

void DatastreamExecutor::announce(std::string_view event, const std::string& message) {
  events_.add(event_json(event, message, next_.approval, deployment_.name));
  const std::string line = fmt::format("{}: {}", deployment_.name, message);
  if (std::ranges::count(kNoticeEvents, event) > 0) {
    log::warning(line);
  } else if (event != "progress") {
    log::info(line);
  }
}

void DatastreamExecutor::publish() {
  next_.last_error = next_.step_error;
  if (next_.last_error.empty()) next_.last_error = obstacle_in(next_.approval);
  if (next_.last_error.empty() && lost_throttles_) {
    next_.last_error =
        "a run whose state was lost has left throttles, which are removed once its moves have "
        "ended and its brokers are up";
  }
  if (next_.last_error.empty()) next_.last_error = next_.refusal;
  if (next_.last_error.empty() && parts_missing_since_ &&
      clock_.now() - *parts_missing_since_ >= kPartsOverdueAfter) {
    next_.last_error =
        "parts of the newest plan are missing, so nothing can start. A running balancer replaces "
        "it";
  }
  if (next_.last_error.empty()) next_.last_error = events_.problem();
  if (next_.last_error.empty()) next_.last_error = alerts_.problem();
  next_.healthy = next_.last_error.empty();
  auto state = std::make_shared<const ExecutorState>(next_);
  {
    const MutexLock lock(mutex_);
    state_ = std::move(state);
  }
  changed_();
}

}  // namespace weir::balancer
