#include "connectors/balancer/executor/worker.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/balancer/execution/journal.h"
#include "connectors/kafka/rdkafka/reader.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr Millis kLookEvery = 250ms;
constexpr Millis kRetryAfter = 1s;
constexpr Millis kPatience = 10s;
constexpr Millis kProgressEvery = 10s;
constexpr Millis kRestoreEvery = 1min;
constexpr Millis kRestoreFor = 20s;
constexpr Millis kPartsOverdueAfter = 10s;
constexpr std::size_t kSkipsShown = 20;
constexpr std::string_view kCouldNotBegin = "it could not begin: ";

// A waiting plan is held against the cluster this often, or for a fiftieth of the time if the
// cluster is so large that this is less.
constexpr Millis kInspectEvery = 2s;
constexpr int kRestPerInspection = 50;

constexpr std::array<std::string_view, 3> kNoticeEvents{"skipped", "stalled", "warning"};

std::string tally(const Progress& run) {
  return fmt::format("plan {} is {}: {} of {} entries are done, {} skipped, and {} of {} copied",
                     run.label.sequence, name_of(run.state), run.done, run.entries, run.skipped,
                     format_size(static_cast<double>(run.bytes_copied)),
                     format_size(static_cast<double>(run.bytes_total)));
}

// What keeps a plan from finishing until someone helps: lost state, a missing ACL, or a stall.
std::string obstacle_in(const Docket& docket) {
  if (docket.automatic && held_for_lost_state(docket)) return describe_plan(docket);
  if (docket.plan && judge(docket).why.starts_with(kCouldNotBegin)) return describe_plan(docket);
  const bool drives = owns_execution(docket) || (docket.plan && making_way(docket));
  if (!drives || docket.execution->state != RunState::kStalled) return "";
  const std::vector<std::string>& stalls = docket.execution->stalls;
  return stalls.empty() ? tally(*docket.execution) : stalls.front();
}

ExecutorState first_state(const ExecutorDeployment& deployment) {
  ExecutorState state;
  state.docket.automatic = deployment.settings.automatic;
  return state;
}

}  // namespace

ExecutorWorker::ExecutorWorker(const ExecutorDeployment& deployment, const Lease* lease,
                               std::function<void()> changed)
    : deployment_(deployment),
      clock_(deployment.context.clock()),
      lease_(lease),
      changed_(std::move(changed)),
      events_(deployment.events, deployment.name, lease != nullptr ? lease->epoch() : 0),
      next_(first_state(deployment)),
      cluster_id_(deployment.settings.cluster),
      state_(std::make_shared<ExecutorState>(next_)),
      background_([this] { return run(); }, [this] { interrupt(); }) {}

void ExecutorWorker::offer(NewestPlans newest) {
  const std::lock_guard lock(mutex_);
  if (offered_ == newest) return;
  offered_ = std::move(newest);
  background_.run_soon();
}

std::shared_ptr<const ExecutorState> ExecutorWorker::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

void ExecutorWorker::interrupt() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  if (driver_) driver_->interrupt();
}

Millis ExecutorWorker::run() {
  Millis wait = kRetryAfter;
  std::string trouble;
  try {
    wait = step();
    trouble = feed_problem_;
  } catch (const std::exception& error) {
    trouble = error.what();
    if (!next_.docket.cluster_busy()) rest();
  }
  if (const std::lock_guard lock(mutex_); stopping_) return {};
  if (!trouble.empty() && trouble != next_.trouble) {
    log::warning(fmt::format("{}: {}", deployment_.name, trouble));
  }
  next_.trouble = std::move(trouble);
  publish();
  return wait;
}

Millis ExecutorWorker::step() {
  Docket& docket = next_.docket;
  docket.now_ms = clock_.epoch_ms();
  if (lease_ != nullptr && !lease_->held()) {
    rest();
    throw RetriableError("this host does not hold the datastream's lease, and starts nothing");
  }
  take_offer();
  if (!docket.plan) return kLookEvery;
  TargetCluster& target = next_.target.value();
  target.rule(docket, conclude);
  next_.holder = execution_holder(*target.store(), target.id());
  state_was_lost_ |= state_lost(docket);
  read_skips();
  if (make_way() || (owns_execution(docket) && docket.cluster_busy())) {
    next_.ready = true;
    lost_throttles_ = false;
    return take_lease() ? drive() : kLookEvery;
  }
  inspect_if_due();
  next_.ready = true;
  announce_plan();
  if (feed_problem_.empty() && judge(docket).runnable) return take_lease() ? begin() : kLookEvery;
  if (throttles_to_restore()) return take_lease() ? drive() : kLookEvery;
  if (lost_throttles_found()) return take_lease() ? remove_lost_throttles() : kLookEvery;
  rest();
  return kLookEvery;
}

void ExecutorWorker::take_offer() {
  std::unique_lock lock(mutex_);
  if (!offered_) return;
  NewestPlans offered = *offered_;
  lock.unlock();

  Docket& docket = next_.docket;
  if (cluster_id_.empty() && !offered.empty()) {
    cluster_id_ = ask_cluster_id(deployment_.plans.cluster);
    if (cluster_id_.empty()) {
      throw std::runtime_error(
          "the plan topic's cluster does not tell its id. Set executor.cluster");
    }
  }
  const std::string refusal = refusal_of_others(offered, cluster_id_, docket.now_ms);
  if (std::exchange(next_.refusal, refusal) != refusal && !refusal.empty()) {
    log::warning(fmt::format("{}: {}", deployment_.name, refusal));
  }
  NewestPlan newest = std::move(offered[cluster_id_]);
  feed_problem_ = std::move(newest.problem);
  docket.later_parts = newest.later_parts;
  parts_missing_since_ = newest.later_parts
                             ? std::optional(parts_missing_since_.value_or(clock_.now()))
                             : std::nullopt;
  if (!newest.plan && !docket.plan) next_.ready = true;
  if (!newest.plan || newest.plan == docket.plan) return;
  if (!next_.target) open_target(*newest.plan);
  docket.plan = std::move(newest.plan);
  docket.objection.clear();
  inspection_due_ = {};
}

void ExecutorWorker::open_target(const PublishedPlan& plan) {
  TargetCluster target(deployment_, plan);
  target.ensure_ruling(deployment_);
  const auto instance = lease_ != nullptr ? lease_->holder() : std::nullopt;
  auto driver = std::make_unique<Driver>(
      target.cluster(), target.id(), target.store(), deployment_.context,
      fmt::format("executor {} on {}", deployment_.name, instance.value_or("a host")),
      target.facts());
  next_.target = std::move(target);
  const std::lock_guard lock(mutex_);
  driver_.swap(driver);
  if (stopping_) driver_->interrupt();
}

// Cancels a stalled execution that is in the way of healing. Returns whether one is being
// cancelled.
bool ExecutorWorker::make_way() {
  Docket& docket = next_.docket;
  TargetCluster& target = *next_.target;
  docket.stalled = stall_watch_.stalled(docket.execution, docket.now_ms);
  if (docket.stalled && !making_way(docket) && !healed_by(*docket.plan).empty()) {
    inspect_if_due();
    announce_plan();
    if (feed_problem_.empty() && displace(docket) && topic_still_ends_with_plan()) {
      target.store()->sync();
      inspect();
      target.rule(docket, displace);
    }
  }
  if (!making_way(docket)) return false;
  const ExecutionLabel& label = docket.execution->label;
  if (asked_to_cancel_ != label.id) {
    ask_execution(*target.store(), target.id(), {.cancel = true, .leave_running = true});
    asked_to_cancel_ = label.id;
    announce("warning",
             fmt::format("the stalled execution {} is cancelled, so that plan {} can heal",
                         label.id, docket.plan->publication.sequence));
  }
  return true;
}

void ExecutorWorker::inspect_if_due() {
  const Docket& docket = next_.docket;
  if (!judge(docket).pending) return;
  auto marks = read_marks(*next_.target->store(), next_.target->id(), docket.now_ms);
  if (clock_.now() < inspection_due_ && marks == inspected_marks_) return;
  inspect();
  inspected_marks_ = std::move(marks);
}

std::optional<ExecutionPlan> ExecutorWorker::inspect() {
  const Instant began = clock_.now();
  inspection_due_ = {};
  std::optional<ExecutionPlan> execution =
      next_.target->inspect(next_.docket, driver_->observe(inspection_scope(*next_.docket.plan)));
  inspection_due_ = began + std::max<Instant::duration>(
                                kInspectEvery, kRestPerInspection * (clock_.now() - began));
  return execution;
}

Millis ExecutorWorker::begin() {
  Docket& docket = next_.docket;
  TargetCluster& target = *next_.target;
  if (!topic_still_ends_with_plan()) {
    rest();
    return kRetryAfter;
  }
  target.store()->sync();
  docket.now_ms = clock_.epoch_ms();
  const std::optional<ExecutionPlan> execution = inspect();
  if (!execution || !target.rule(docket, claim)) return {};

  const auto [removed, demoted] = brokers_to_mark(docket.plan->plan, docket.plan->publication);
  try {
    // Nobody is asked here, so throttles are taken for a lost run's only if state was lost.
    driver_->begin(*execution, removed, demoted, state_was_lost_);
  } catch (const RetriableError&) {
    throw;
  } catch (const std::runtime_error& error) {
    target.make_void(docket, fmt::format("{}{}", kCouldNotBegin, error.what()));
    return {};
  }
  target.read(docket);
  driven_ = execution->label.id;
  progress_due_ = clock_.now() + kProgressEvery;
  announce("started",
           fmt::format("plan {} is started, with a throttle of {}/s", execution->label.sequence,
                       format_size(static_cast<double>(execution->settings.throttle))));
  return {};
}

// The task may be behind, as after its source was away, and then holds a superseded plan.
bool ExecutorWorker::topic_still_ends_with_plan() const {
  const Publication& publication = next_.docket.plan->publication;
  PlanAssembler plans(publication.datastream, cluster_id_);
  kafka::PartitionReader(deployment_.plans.cluster, deployment_.plans.topic, 0)
      .read_to_end(kPatience, [&](const Record& record) { plans.add(record); });
  return !plans.incomplete() &&
         (!plans.latest() || plans.latest()->publication.sequence <= publication.sequence);
}

Millis ExecutorWorker::drive() {
  Docket& docket = next_.docket;
  const bool under_way = docket.cluster_busy();
  if (under_way && driven_ != docket.execution->label.id) {
    driven_ = docket.execution->label.id;
    announce("resumed", tally(*docket.execution));
  }
  StepReport report = driver_->step();
  docket.execution = std::move(report.progress);
  docket.now_ms = clock_.epoch_ms();
  for (const Notice& notice : report.notices) {
    announce(kNoticeEvents.at(static_cast<std::size_t>(notice.kind)), notice.text);
  }
  const Progress& run = *docket.execution;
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
  return under_way ? report.wait : std::max(report.wait, kLookEvery);
}

// A broker that was down at the end of a run still has weir's rates when it returns.
bool ExecutorWorker::throttles_to_restore() {
  const Docket& docket = next_.docket;
  if (!owns_execution(docket) || docket.execution->throttles_left.empty()) return false;
  const Instant now = clock_.now();
  if (now >= restore_due_) {
    restore_due_ = now + kRestoreEvery;
    const Snapshot cluster = driver_->observe(Scope{}).snapshot;
    const bool returned = std::ranges::any_of(docket.execution->throttles_left, [&](BrokerId id) {
      const Broker* broker = cluster.find_broker(id);
      return broker != nullptr && broker->alive;
    });
    if (returned) restore_until_ = now + kRestoreFor;
  }
  return now < restore_until_;
}

// Those of a run whose journal was lost. The next execution would remove them, but may never come.
bool ExecutorWorker::lost_throttles_found() {
  if (!state_lost(next_.docket) || next_.docket.execution) return lost_throttles_ = false;
  if (clock_.now() < lost_throttles_due_) return false;
  if (!lost_throttles_) {
    lost_throttles_ = !driver_->lost_throttles().empty();
    if (!lost_throttles_) lost_throttles_due_ = clock_.now() + kRestoreEvery;
  }
  return lost_throttles_;
}

Millis ExecutorWorker::remove_lost_throttles() {
  lost_throttles_due_ = clock_.now() + kProgressEvery;
  if (driver_->remove_lost_throttles()) {
    lost_throttles_ = false;
    announce("warning", "the throttles of a run whose state was lost are removed");
  }
  return {};
}

bool ExecutorWorker::take_lease() {
  const bool held = driver_->await_lease(kLookEvery) == LeaseState::kHeld;

  // The holder before may have ended the execution or begun another, so judge again first.
  const bool held_before = std::exchange(next_.driving, held);
  if (held && !held_before) background_.run_soon();
  return held && held_before;
}

void ExecutorWorker::rest() {
  if (driver_) driver_->release();
  next_.driving = false;
  driven_.clear();
}

void ExecutorWorker::read_skips() {
  const std::optional<Progress>& run = next_.docket.execution;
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
void ExecutorWorker::announce_plan() {
  const PlanState state = judge(next_.docket).state;
  const std::int64_t sequence = next_.docket.plan->publication.sequence;
  if (std::exchange(announced_, {sequence, state}) == std::pair(sequence, state)) return;
  if (state == PlanState::kAwaitingApproval || state == PlanState::kApproved ||
      state == PlanState::kRejected || state == PlanState::kVoid) {
    announce(name_of(state), describe_plan(next_.docket));
  }
}

void ExecutorWorker::announce(std::string_view event, const std::string& message) {
  events_.add(event_json(event, message, next_.docket, deployment_.name));
  const std::string line = fmt::format("{}: {}", deployment_.name, message);
  if (std::ranges::count(kNoticeEvents, event) > 0) {
    log::warning(line);
  } else if (event != "progress") {
    log::info(line);
  }
}

void ExecutorWorker::publish() {
  next_.last_error = next_.trouble;
  if (next_.last_error.empty()) next_.last_error = obstacle_in(next_.docket);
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
  next_.healthy = next_.last_error.empty();
  auto state = std::make_shared<const ExecutorState>(next_);
  {
    const std::lock_guard lock(mutex_);
    state_ = std::move(state);
  }
  changed_();
}

}  // namespace weir::balancer
