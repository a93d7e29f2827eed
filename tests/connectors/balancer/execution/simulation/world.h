#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "connectors/balancer/execution/plan_executor.h"
#include "connectors/balancer/execution/prepare.h"
#include "connectors/balancer/state/execution_format.h"
#include "connectors/balancer/state/execution_journal.h"
#include "connectors/balancer/state/marks.h"
#include "connectors/balancer/state/pins.h"
#include "tests/connectors/balancer/execution/simulation/checker.h"
#include "tests/connectors/balancer/planner/clusters.h"

namespace weir::balancer::simulation {

using testing::SeededRandom;

// What becomes of a request or a write that gets no reply.
enum class RequestOutcome { kLost, kApplied, kLate };

// Each is the odds, as one in so many; zero is never.
struct Faults {
  int no_reply = 0;  // Of a request or a write.
  int not_now = 0;
  int refusal = 0;
  int stale = 0;  // Of an observation.
  int observe_error = 0;
  int crash = 0;

  // Crash in the request or write of this number, from 1.
  int crash_at = 0;
  RequestOutcome crash_outcome{};
  Millis most_downtime{20'000};

  std::function<void(Observation&)> distort;
  bool refuse_settings = false;
  bool store_stalls = false;  // No write to the state topic gets an answer or takes effect.
};

// The production PlanExecutor between a simulated cluster and a store, under a Checker.
class World : private ClusterAdmin, private PersistedMap, private Clock {
 public:
  explicit World(std::uint64_t seed = 1);
  ~World() override;

  [[nodiscard]] Prepared prepare(const Plan& plan, const ExecutionSettings& settings = {}) const;
  [[nodiscard]] Prepared prepare_rollback(const ExecutionSettings& settings = {}) const;
  void begin(const Prepared& prepared);
  void ask(const ExecutionRequests& requests);

  void step();  // Of weir, and then the wait that it asks for.
  void pass(Millis time);
  bool run_until(const std::function<bool()>& condition, Millis limit = std::chrono::hours{1});
  void run_for(Millis time);
  bool finish(Millis limit = std::chrono::hours{1});  // And checks the end.
  void crash();
  void hand_over();

  // What others do, which the checker is told of.
  void other(const SettingChange& change);
  void other(const ReplicaChange& change);
  void delete_topic(const std::string& topic);
  void mark(BrokerId id, MarkKind kind);
  void pin(const Pin& pin);
  void mark(const DirSet& dirs);
  void set_alive(BrokerId id, bool alive);
  void set_lagging(BrokerId id, bool lagging);
  void fill_disk(BrokerId id, const std::string& dir, std::int64_t bytes);

  [[nodiscard]] Execution execution() const;
  [[nodiscard]] PersistedMap& store() { return *store_; }
  [[nodiscard]] PlanExecutor& plan_executor();
  [[nodiscard]] bool request_on_its_way() const { return !late_.empty(); }

  SimKafka kafka;
  SeededRandom rng;
  Faults faults;
  ExecutorTiming timing;
  std::string state_topic = "__weir_state";
  Millis latency{10};  // Of a step.
  bool lease_held = true;
  bool trace = false;  // Prints each request.

  Progress progress;
  std::vector<Notice> notices;
  std::vector<ReplicaChange> reassignments;  // All that weir sent.
  struct Counts {
    int operations = 0;  // Requests and writes.
    int crashes = 0;
    int unanswered = 0;
    std::int64_t steps = 0;
    std::int64_t bytes_stored = 0;
    std::int64_t partitions_seen = 0;
  } counts;

 private:
  Instant now() const override { return Instant{} + std::chrono::hours{1} + kafka.now; }
  std::int64_t epoch_ms() const override { return 1'767'225'600'000 + kafka.now.count(); }

  Observation observe(const Scope& scope) override;
  Probe probe(const ProbeRequest& request) override { return kafka.probe(request); }
  std::vector<Reply> change_settings(const std::vector<SettingChange>& changes) override;
  std::vector<Reply> reassign(const std::vector<ReplicaChange>& changes) override;
  std::vector<Reply> change_dirs(const std::vector<DirChange>& changes) override;
  std::vector<Reply> elect_preferred(const std::vector<PartitionName>& partitions) override;

  std::optional<Stored> get(std::string_view key) const override { return store_->get(key); }
  std::map<std::string, Stored> scan(std::string_view prefix) const override;
  WriteResult put(std::string_view key, std::optional<std::string_view> value,
                  Revision expected) override;
  void sync() override {}
  std::unique_ptr<Watch> watch(std::string prefix, std::function<void()> changed) override;

  struct InjectedFault {
    RequestOutcome outcome;
    bool crash;
  };
  [[nodiscard]] bool happens(int odds) { return odds > 0 && rng.one_in(odds); }
  [[nodiscard]] std::optional<InjectedFault> next_fault();
  void inject(const InjectedFault& fault, std::function<void()> effect);
  template <typename Change>
  std::vector<Reply> send(const std::vector<Change>& changes);
  void log(const std::string& text) const;

  std::unique_ptr<PersistedMap> store_;
  std::optional<Checker> checker_;
  ExecutionJournal journal_;
  std::unique_ptr<PlanExecutor> plan_executor_;
  std::multimap<Millis, std::function<void()>> late_;
  int steps_at_once_ = 0;
};

}  // namespace weir::balancer::simulation
