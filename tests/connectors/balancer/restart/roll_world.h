#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <random>
#include <set>

#include "connectors/balancer/restart/roller.h"
#include "weir/persisted_map.h"

// A cluster, its state topic and the user's command on a simulated clock. It notes each promise
// that a roll breaks, by rules that share no code with the roll.
namespace weir::balancer::rolled {

struct Crash {};  // The end of weir's process, thrown from within one of its calls.

enum class Effect {
  kRestart,
  kRestartLater,   // It returns first.
  kRestartAtOnce,  // Between two polls, and Kafka never lists the broker as down.
  kNothing,
  kFail,
  kStopAndFail,
  kHang,
};

struct Node {
  std::string rack;
  bool broker = true;
  bool voter = false;
  bool up = true;
  std::int64_t in_sync_at = 0;  // Once it is up.
  std::int64_t stops_at = -1;
  std::int64_t starts_at = -1;
  std::map<std::int32_t, std::int64_t> sessions;  // With when each was opened.
  std::deque<Effect> effects;                     // Of its next commands; then kRestart.
  int commands = 0;
  int restarts = 0;
};

struct Shard {
  BrokerList replicas;
  BrokerId leader{};
  bool operator==(const Shard&) const = default;
};

struct Faults {
  double lost = 0;            // The share of requests and writes without an answer.
  std::int64_t stale_ms = 0;  // How far lists and leaders may be behind in metadata.
  bool evicts = false;        // Brokers drop sessions after two minutes.
  bool no_sessions = false;
  std::int64_t crash_at = -1;  // The number of a call, counted before and after its effect.
};

class World final : public RollCluster, public RollCommands, public PersistedMap, public Clock {
 public:
  static constexpr int kMinIsr = 2;

  // Each partition has three replicas, in three racks if `rack_aware`. The first brokers are voters
  // with node 100, which is active.
  World(std::uint64_t seed, const std::vector<std::string>& racks, int voters, bool rack_aware);

  void pass(Millis time);
  void end_process();  // Its commands go on.
  [[nodiscard]] Roll new_roll(const RollSettings& settings, bool with_controller = false) const;
  [[nodiscard]] bool chance(double share);
  [[nodiscard]] std::int64_t below(std::int64_t limit);

  std::map<BrokerId, Node> nodes;
  std::vector<Shard> shards;
  BrokerId active{100};
  Faults faults;
  std::int64_t calls = 0;
  bool rerun_allowed = false;
  std::vector<BrokerSet> batches;  // Of the commands that started together.
  std::vector<std::string> breaches;

  Instant now() const override { return Instant{Millis{now_ms_}}; }
  std::int64_t epoch_ms() const override { return now_ms_; }

  StopFacts facts() override;
  std::map<BrokerId, Sighting> sight(const std::vector<RollNode>&, const BrokerSet& renew) override;
  void prepare(const std::vector<RollNode*>&) override;
  std::vector<Reply> reassign(const std::vector<ReplicaChange>&) override;
  std::vector<Reply> elect_preferred(const std::vector<PartitionName>&) override;

  void start(const RollNode& node, Millis timeout) override;
  std::map<BrokerId, CommandStatus> poll() override;

  std::optional<Stored> get(std::string_view key) const override { return map_->get(key); }
  std::map<std::string, Stored> scan(std::string_view key) const override {
    return map_->scan(key);
  }
  WriteResult put(std::string_view, std::optional<std::string_view>, Revision) override;
  void sync() override { ask(); }
  std::unique_ptr<Watch> watch(std::string, std::function<void()>) override { return nullptr; }

 private:
  struct Command {
    std::int64_t ends_at = 0;
    std::string failure;
  };

  void count_call();
  void ask();
  // Whether it was answered. If not, it may take effect now, within a few seconds, or never.
  bool send(const std::function<void()>& effect);
  void tick();
  void stop_node(BrokerId id);
  void check_start(BrokerId id);
  [[nodiscard]] bool in_sync(BrokerId id) const;
  [[nodiscard]] std::optional<std::int32_t> open_session(Node& node);

  std::mt19937_64 random_;
  std::int64_t now_ms_ = 1'000'000;
  std::unique_ptr<PersistedMap> map_ = make_memory_map();
  std::multimap<std::int64_t, std::function<void()>> late_;
  std::map<std::int64_t, std::vector<Shard>> history_;
  std::map<BrokerId, Command> commands_;
  std::int32_t last_session_ = 0;
  std::int32_t epoch_ = 1;
  std::int64_t started_at_ = -1;
};

}  // namespace weir::balancer::rolled
