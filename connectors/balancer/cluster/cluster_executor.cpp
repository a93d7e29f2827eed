#include "connectors/balancer/cluster/cluster_executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "connectors/balancer/execution/lost_throttles.h"
#include "connectors/balancer/execution/rules.h"
#include "connectors/balancer/state/roll_journal.h"
#include "connectors/kafka/config/state_topic_key.h"
#include "weir/errors.h"
#include "weir/settings.h"

namespace weir::balancer {
namespace {

bool has(const BrokerList& list, BrokerId broker) { return std::ranges::count(list, broker) > 0; }

bool copies(const ExecutionEntry& entry) {
  return !entry.to_dirs.empty() ||
         std::ranges::any_of(entry.to, [&](BrokerId id) { return !has(entry.from, id); });
}

bool goes_against(const ExecutionPlan& plan, const Mark& mark) {
  return std::ranges::any_of(plan.entries, [&](const ExecutionEntry& entry) {
    if (mark.kind == MarkKind::kDirRemoved) {
      return std::ranges::any_of(executing::copies_of(entry), [&](const executing::Copy& copy) {
        return copy.broker == mark.broker && (copy.dir.empty() || copy.dir == mark.dir);
      });
    }
    if (mark.kind == MarkKind::kRemoved) {
      return has(entry.to, mark.broker) && !has(entry.from, mark.broker);
    }
    return entry.to.front() == mark.broker && entry.from.front() != mark.broker;
  });
}

}  // namespace

std::string state_topic_name(const Context& context) {
  return Settings(context.settings()).text(kafka::kStateTopicKey);
}

std::optional<std::string> execution_holder(PersistedMap& store, std::string_view cluster_id) {
  return Lease(store, system_clock(), execution_lease_key(cluster_id), "").holder();
}

std::vector<Mark> marks_cleared_by(const ExecutionPlan& rollback, const ExecutionPlan& last,
                                   std::vector<Mark> marks) {
  std::erase_if(marks, [&](const Mark& mark) {
    if (mark.since_ms == last.label.started_at_ms) return false;
    if (mark.kind == MarkKind::kDirRemoved) {
      return !has_dir(last.remove_dirs, mark.broker, mark.dir) || !goes_against(rollback, mark);
    }
    const BrokerSet& own =
        mark.kind == MarkKind::kRemoved ? last.remove_brokers : last.demote_brokers;
    return !own.contains(mark.broker) || !goes_against(rollback, mark);
  });
  return marks;
}

void check_acls(kafka::Admin& admin, const ExecutionPlan& plan) {
  std::set<std::string> throttled;
  for (const ExecutionEntry& entry : plan.entries) {
    if (copies(entry)) throttled.insert(entry.partition.topic);
  }
  admin.check_may_reassign({throttled.begin(), throttled.end()});
}

ClusterExecutor::ClusterExecutor(const kafka::Cluster& cluster, std::string cluster_id,
                                 std::shared_ptr<PersistedMap> store, const Context& context,
                                 std::string_view who, ClusterFacts facts)
    : cluster_id_(std::move(cluster_id)),
      store_(std::move(store)),
      state_topic_(state_topic_name(context)),
      clock_(context.clock()),
      holder_(fmt::format("{} [{:08x}]", who, std::random_device{}())),
      admin_(
          cluster, clock_, [this] { return may_act(); }, std::move(facts)),
      journal_(*store_, cluster_id_) {}

ClusterExecutor::~ClusterExecutor() { release(); }

LeaseState ClusterExecutor::await_lease(Millis timeout) {
  if (!keeper_) keeper_.emplace(*store_, clock_, execution_lease_key(cluster_id_), holder_);
  return keeper_->await(timeout);
}

void ClusterExecutor::release() {
  leaving_ = true;
  if (plan_executor_ && holds_lease() && keeper_->lease().epoch() == plan_executor_epoch_)
    plan_executor_->hand_over();
  leaving_ = false;
  plan_executor_.reset();
  keeper_.reset();
}

Observation ClusterExecutor::observe(const Scope& scope) { return admin_.observe(scope); }

// The marks come before the execution, so that no crash leaves a run without them.
void ClusterExecutor::check_may_begin(const ExecutionPlan& plan) {
  check_acls(admin_.kafka(), plan);
  if (!may_act()) throw RetriableError("the execution lease of the cluster is not held.");
  require_no_roll(*store_, cluster_id_, plan.label.started_at_ms);
  const auto current = read_progress(*store_, cluster_id_);
  if (current && !current->ended() && current->label.id != plan.label.id) {
    throw std::runtime_error(fmt::format(
        "the execution of plan {} has not ended. Finish it with `weir apply --resume`, or end it "
        "with `weir apply --cancel`.",
        current->label.plan_id));
  }
  plan_executor_.reset();
}

void ClusterExecutor::begin(const ExecutionPlan& plan, const BrokersToMark& to_mark,
                            bool with_lost_throttles) {
  LostThrottles lost = with_lost_throttles ? lost_throttles() : LostThrottles{};
  check_may_begin(plan);
  const std::int64_t since_ms = plan.label.started_at_ms;
  const std::vector<Mark> marks = read_marks(*store_, cluster_id_, since_ms);
  const auto mark = [&](BrokerSet brokers, MarkKind kind) {
    for (const Mark& earlier : marks) {
      if (earlier.kind == kind) brokers.erase(earlier.broker);
    }
    if (brokers.empty()) return;
    mark_brokers(*store_, cluster_id_, brokers, kind, read_mark_lifetime({}), since_ms);
  };
  mark(to_mark.removed, MarkKind::kRemoved);
  mark(to_mark.demoted, MarkKind::kDemoted);
  DirSet dirs = to_mark.dirs;
  for (const Mark& earlier : marks) dirs.erase({earlier.broker, earlier.dir});
  if (!dirs.empty()) mark_removed(*store_, cluster_id_, {}, dirs, read_mark_lifetime({}), since_ms);
  store_execution(plan, std::move(lost));
}

// No rollback is checked against marks, and it must not fill a broker that stays marked as removed.
void ClusterExecutor::store_execution(ExecutionPlan plan, LostThrottles lost) {
  plan.known_marks = read_marks(*store_, cluster_id_, plan.label.started_at_ms);
  std::erase_if(*plan.known_marks, [&](const Mark& mark) {
    return mark.since_ms > plan.label.started_at_ms ||
           (plan.label.rollback && mark.kind != MarkKind::kDemoted);
  });
  begin_execution(*store_, plan, std::move(lost));
}

LostThrottles ClusterExecutor::lost_throttles() {
  if (read_progress(*store_, cluster_id_)) return {};
  return executing::find_lost_throttles(admin_.observe_all_throttles());
}

bool ClusterExecutor::remove_lost_throttles() {
  store_->sync();
  if (read_progress(*store_, cluster_id_)) return false;
  const Observation seen = admin_.observe_all_throttles();
  LostThrottles lost = executing::find_lost_throttles(seen);
  const std::vector<SettingChange> changes = executing::removal_of(lost, executing::View(seen), {});
  if (changes.size() < lost.rates.size() + lost.items.size()) return false;
  return std::ranges::all_of(admin_.change_settings(changes),
                             [](const Reply& reply) { return reply.kind == Reply::Kind::kDone; });
}

void ClusterExecutor::begin_rollback(const ExecutionPlan& plan, const ExecutionPlan& last) {
  check_may_begin(plan);
  const auto marks =
      marks_cleared_by(plan, last, read_marks(*store_, cluster_id_, clock_.epoch_ms()));
  if (!marks.empty()) clear_marks(*store_, cluster_id_, marks, clock_.epoch_ms());
  store_execution(plan, {});
}

StepReport ClusterExecutor::step() {
  if (interrupted_) throw RetriableError("the execution is interrupted.");
  if (!holds_lease()) {
    plan_executor_.reset();
    throw RetriableError(
        "the execution lease has not been renewed, so nothing new is started. Check that the state "
        "topic can be written.");
  }
  if (const std::int64_t epoch = keeper_->lease().epoch();
      !plan_executor_ || epoch != plan_executor_epoch_) {
    plan_executor_epoch_ = epoch;
    plan_executor_.emplace(admin_, journal_, state_topic_, clock_, [this] {
      return may_act() && keeper_->lease().epoch() == plan_executor_epoch_;
    });
  }
  if (!starts_moves_) plan_executor_->start_nothing();
  return plan_executor_->step();
}

void ClusterExecutor::interrupt() {
  interrupted_ = true;
  admin_.cancel();
}

}  // namespace weir::balancer
