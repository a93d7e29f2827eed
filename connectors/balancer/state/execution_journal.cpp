#include "connectors/balancer/state/execution_journal.h"

#include <fmt/format.h>

#include <stdexcept>

#include "connectors/balancer/state/execution_format.h"
#include "connectors/balancer/state/marks.h"
#include "connectors/balancer/state/pins.h"
#include "connectors/balancer/state/roll_journal.h"
#include "weir/errors.h"

// One value, the head, decides everything. The plan and the pages of outcomes are written before
// the head that refers to them, and whoever writes one writes the same text, so a late write of a
// predecessor does no harm.
namespace weir::balancer {
namespace {

using namespace executing;

constexpr std::size_t kPageOutcomes = 128;

std::string head_key(std::string_view cluster) { return fmt::format("execution/{}/head", cluster); }
std::string requests_key(std::string_view cluster) {
  return fmt::format("execution/{}/requests", cluster);
}
std::string runs_prefix(std::string_view cluster) {
  return fmt::format("execution/{}/run/", cluster);
}
std::string run_prefix(const ExecutionLabel& label) {
  return runs_prefix(label.cluster) + label.id + "/";
}
std::string plan_key(const ExecutionLabel& label) { return run_prefix(label) + "plan"; }
std::string page_key(const ExecutionLabel& label, std::size_t page) {
  return fmt::format("{}outcomes/{}", run_prefix(label), page);
}

Revision put(PersistedMap& map, std::string_view key, std::string_view value, Revision expected) {
  const WriteResult result = map.put(key, value, expected);
  if (result.outcome == WriteOutcome::kWon) return result.revision;
  throw RetriableError("cannot store the execution: " + (result.outcome == WriteOutcome::kLost
                                                             ? "another write came first"
                                                             : result.cause));
}

void put_part(PersistedMap& map, const std::string& key, const std::string& value) {
  const std::optional<Stored> stored = map.get(key);
  if (!stored || stored->value != value) put(map, key, value, stored ? stored->revision : kAbsent);
}

std::string get_part(const PersistedMap& map, const std::string& key) {
  std::optional<Stored> stored = map.get(key);
  if (!stored) refuse_damaged(key + " is missing");
  return std::move(stored->value);
}

Execution assemble(const PersistedMap& map, Head head) {
  const ExecutionLabel& label = head.progress.label;
  Execution execution{read_plan(get_part(map, plan_key(label))), std::move(head.state)};
  const auto add = [&](std::vector<EntryOutcome> outcomes) {
    for (EntryOutcome& outcome : outcomes) execution.outcomes.push_back(std::move(outcome));
  };
  for (std::size_t page = 0; page < head.pages; ++page) {
    add(read_page(get_part(map, page_key(label, page))));
  }
  if (execution.outcomes.size() != head.pages * kPageOutcomes) refuse_damaged("a page is not full");
  add(std::move(head.outcomes));
  execution.progress = std::move(head.progress);

  std::vector<bool> seen(execution.plan.entries.size());
  const auto check = [&](std::uint32_t entry) {
    if (entry >= seen.size() || seen[entry]) refuse_damaged("it does not fit its plan");
    seen[entry] = true;
  };
  for (const EntryOutcome& outcome : execution.outcomes) check(outcome.entry);
  for (const auto& [entry, move] : execution.state.moves) check(entry);
  return execution;
}

// What a failure leaves behind, the next execution deletes.
void delete_other_runs(PersistedMap& map, const ExecutionLabel& label) {
  const std::string own = run_prefix(label);
  for (const auto& [key, stored] : map.scan(runs_prefix(label.cluster))) {
    if (key.starts_with(own)) continue;
    if (map.put(key, std::nullopt, stored.revision).outcome == WriteOutcome::kUnknown) return;
  }
}

ExecutionRequests requests_for(const PersistedMap& map, std::string_view cluster,
                               std::string_view execution_id) {
  const std::optional<Stored> value = map.get(requests_key(cluster));
  if (!value) return {};
  const StoredRequests stored = read_requests(value->value);
  return stored.execution == execution_id ? stored.requests : ExecutionRequests{};
}

}  // namespace

std::string execution_lease_key(std::string_view cluster_id) {
  return fmt::format("execution/{}/lease", cluster_id);
}

std::optional<Progress> read_progress(const PersistedMap& map, std::string_view cluster_id) {
  const std::optional<Stored> stored = map.get(head_key(cluster_id));
  if (!stored) return std::nullopt;
  return read_head(stored->value).progress;
}

std::optional<Execution> read_execution(const PersistedMap& map, std::string_view cluster_id) {
  for (std::optional<Stored> stored = map.get(head_key(cluster_id)); stored;) {
    try {
      return assemble(map, read_head(stored->value));
    } catch (const std::runtime_error&) {
      // A new execution may have begun meanwhile, and deleted this one's parts.
      const Revision read = stored->revision;
      stored = map.get(head_key(cluster_id));
      if (stored && stored->revision == read) throw;
    }
  }
  return std::nullopt;
}

StatedFacts read_stated_facts(const PersistedMap& map, const ExecutionPlan& plan) {
  return requests_for(map, plan.label.cluster, plan.label.id).stated.value_or(plan.stated);
}

void begin_execution(PersistedMap& map, const ExecutionPlan& plan, LostThrottles lost) {
  if (plan.settings.throttle <= 0 || plan.settings.concurrency <= 0) {
    throw InputError("the throttle and the concurrency must be above zero");
  }
  require_no_roll(map, plan.label.cluster, plan.label.started_at_ms);
  const std::string key = head_key(plan.label.cluster);
  const std::optional<Stored> stored = map.get(key);
  Progress progress{.label = plan.label,
                    .updated_at_ms = plan.label.started_at_ms,
                    .throttle = plan.settings.throttle,
                    .entries = std::ssize(plan.entries),
                    .waiting = std::ssize(plan.entries),
                    .auto_throttle = plan.settings.auto_throttle};
  for (const ExecutionEntry& entry : plan.entries) progress.bytes_total += entry.bytes;
  ExecutionState state{.lost = std::move(lost)};
  if (stored) {
    Head last = read_head(stored->value);
    if (last.progress.label.id == plan.label.id) return;
    if (!last.progress.ended()) {
      throw std::runtime_error(
          fmt::format("plan {} is still being run on this cluster. Finish it with `weir apply "
                      "--resume`, or end "
                      "it with `weir apply --cancel`.",
                      last.progress.label.plan_id));
    }
    state.throttles = std::move(last.state.throttles);
    state.lost = std::move(last.state.lost);
    progress.throttles_left = std::move(last.progress.throttles_left);
  }
  put_part(map, plan_key(plan.label), write_plan(plan));
  put(map, key, write_head(progress, state, 0, {}), stored ? stored->revision : kAbsent);
  delete_other_runs(map, plan.label);
}

bool ask_execution(PersistedMap& map, std::string_view cluster_id, const ExecutionRequests& asked) {
  if (asked.throttle.value_or(1) <= 0) throw InputError("the throttle must be above zero");
  const std::optional<Progress> progress = read_progress(map, cluster_id);
  if (!progress || progress->ended()) return false;
  update(map, requests_key(cluster_id), [&](const std::optional<std::string>& value) {
    StoredRequests stored = value ? read_requests(*value) : StoredRequests{};
    if (stored.execution != progress->label.id) stored = {progress->label.id};
    stored.requests.cancel |= asked.cancel;
    stored.requests.ignore_min_isr |= asked.ignore_min_isr;
    stored.requests.leave_running |= asked.leave_running;
    stored.requests.window_closed |= asked.window_closed;
    if (asked.throttle) {
      stored.requests.throttle = asked.throttle;
      stored.requests.auto_throttle = asked.auto_throttle;
    }
    if (asked.stated) stored.requests.stated = asked.stated;
    return write_requests(stored);
  });
  return true;
}

ExecutionJournal::ExecutionJournal(PersistedMap& map, std::string_view cluster_id)
    : map_(map), cluster_id_(cluster_id) {}

std::optional<Execution> ExecutionJournal::load() {
  map_.sync();
  const std::optional<Stored> stored = map_.get(head_key(cluster_id_));
  if (!stored) return std::nullopt;
  Head head = read_head(stored->value);
  revision_ = stored->revision;
  pages_ = head.pages;
  stored_outcomes_ = pages_ * kPageOutcomes + head.outcomes.size();
  return assemble(map_, std::move(head));
}

// Only outcomes that a stored head has had go into a page, so its text is the same for any writer.
void ExecutionJournal::store(const Execution& execution) {
  const std::span<const EntryOutcome> outcomes = execution.outcomes;
  for (; (pages_ + 1) * kPageOutcomes <= stored_outcomes_; ++pages_) {
    put_part(map_, page_key(execution.plan.label, pages_),
             write_page(outcomes.subspan(pages_ * kPageOutcomes, kPageOutcomes)));
  }
  const std::string head = write_head(execution.progress, execution.state, pages_,
                                      outcomes.subspan(pages_ * kPageOutcomes));
  revision_ = put(map_, head_key(cluster_id_), head, revision_);
  stored_outcomes_ = outcomes.size();
}

ExecutionRequests ExecutionJournal::requests(std::string_view execution_id) const {
  return requests_for(map_, cluster_id_, execution_id);
}

std::vector<Mark> ExecutionJournal::marks(std::int64_t now_ms) const {
  return read_marks(map_, cluster_id_, now_ms);
}

std::vector<Pin> ExecutionJournal::pins() const { return read_pins(map_, cluster_id_); }

}  // namespace weir::balancer
