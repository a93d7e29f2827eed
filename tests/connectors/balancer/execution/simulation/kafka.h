#pragma once

#include <array>
#include <chrono>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/balancer/execution/cluster_admin.h"
#include "weir/units.h"

// A model of the parts of Kafka that reassignments touch. Of the executor it knows the interface.
namespace weir::balancer::simulation {

inline constexpr std::int64_t kMiB = 1 << 20;

enum class Actor { kWeir, kOther };

[[nodiscard]] bool has(const BrokerList& list, BrokerId id);
[[nodiscard]] std::vector<std::string> split_list(std::string_view text);
void apply_setting(OwnSettings& settings, const SettingChange& change);

// A value that brokers may still show as it was a moment ago.
template <typename Value>
struct Past {
  Value value;
  Millis until{0};
};

struct Log {
  std::string dir;
  std::int64_t bytes = 0;
};

struct Placement {
  BrokerList replicas;
  BrokerList isr;
  std::optional<BrokerId> leader;
};

struct SimPartition : Placement {
  BrokerList adding;
  BrokerList removing;
  Actor mover = Actor::kOther;
  std::map<BrokerId, Log> logs;
  std::map<BrokerId, Log> future_logs;
  std::int64_t size = 0;
  std::int64_t write_rate = 0;
  bool grows = false;  // Otherwise retention keeps its size, and its write rate is reported.
  Past<Placement> past;

  [[nodiscard]] bool moving() const { return !adding.empty() || !removing.empty(); }
};

struct SimTopic {
  std::string id;
  std::int32_t min_isr = 1;
  bool unclean = false;
  std::vector<SimPartition> partitions;
  OwnSettings settings;
  Past<OwnSettings> past;
};

struct Disk {
  std::int64_t capacity = 0;
  std::int64_t used = 0;
  std::int64_t logs = 0;
};

// What a throttle has counted lately.
struct Meter {
  std::deque<std::pair<Millis, double>> sent;
  double sum = 0;
};

// One direction of a broker.
struct Link {
  double free = 1000.0 * kMiB;  // Bytes a second that clients leave. It counts only with streams.
  Meter meter;
};

struct SimBroker {
  std::string rack;
  std::map<std::string, Disk> disks;
  bool alive = true;
  bool lagging = false;  // Its followers fetch nothing.
  OwnSettings settings;
  Past<OwnSettings> past;
  std::map<PartitionName, std::string> wanted_dirs;
  std::array<Link, 2> links;  // In and out.
  std::chrono::microseconds round_trip{1000};
};

class SimKafka {
 public:
  void add_broker(int id, std::string rack, std::int64_t capacity, int dirs = 1);
  SimPartition& add_partition(const std::string& topic, const BrokerList& replicas,
                              std::int64_t size);
  // A partition of the topic "stream", whose followers fetch its writes over the brokers' links.
  SimPartition& add_stream(const BrokerList& replicas, double write_rate);
  void delete_topic(const std::string& topic);
  void stop(BrokerId id);
  void start(BrokerId id);
  void lag(BrokerId id, bool lagging);

  Reply apply(const SettingChange& change, Actor actor);
  Reply apply(const ReplicaChange& change, Actor actor);
  Reply apply(const DirChange& change, Actor actor);
  Reply apply(const PartitionName& election, Actor actor);

  void advance(Millis time);
  [[nodiscard]] Observation observe(const Scope& scope, bool stale) const;
  [[nodiscard]] Probe probe(const ProbeRequest& request) const;

  [[nodiscard]] SimPartition* find(const PartitionName& name);
  [[nodiscard]] const SimPartition* find(const PartitionName& name) const;
  [[nodiscard]] std::string landing_dir(const PartitionName& name, BrokerId id) const;

  // The quota that holds this replica's traffic, if its topic lists it and its broker has a rate.
  [[nodiscard]] std::optional<std::int64_t> quota(const PartitionName& name, BrokerId id,
                                                  bool as_leader) const;
  [[nodiscard]] std::optional<std::int64_t> rate(BrokerId id, std::string_view key) const;

  std::map<BrokerId, SimBroker> brokers;
  std::map<std::string, SimTopic> topics;
  std::set<PartitionName> busy;  // All that move, lag or grow, and maybe more.
  Millis now{0};
  bool waits_for_whole_list = true;  // As controllers from Kafka 3.8 on.
  bool lost_data = false;

  std::vector<std::deque<std::pair<Millis, std::int64_t>>> streams;  // The recent ends of each.
  double copy_weight = 1e15;  // On a full link, against a stream's write rate.
  bool bursts = false;        // As in Kafka, a throttle holds only on the average of 11 s.
  int fallen_out_of_sync = 0;
  Millis worst_lag{0};

 private:
  struct Flow;

  void remember(auto& past, const auto& value, Actor actor) const;
  void resize(BrokerId id, Log& log, std::int64_t bytes);
  void drop_log(std::map<BrokerId, Log>& logs, BrokerId id);
  void set_list(SimPartition& partition, BrokerList list);
  void choose_leader(SimPartition& partition) const;
  void drop_from_sync(BrokerId id, bool leaders_too);
  void try_to_complete(SimPartition& partition, Actor actor);
  Reply cancel(const SimTopic& topic, SimPartition& partition, Actor actor);
  void copy_replicas(double seconds);
  [[nodiscard]] double allowed(Meter& meter, std::int64_t quota, double seconds) const;
  void share_links(double seconds);
  void drop_laggards();
  void copy_between_dirs(double seconds);
  void describe(const PartitionName& name, bool stale, Observation& seen) const;

  struct Deletion {
    Millis at;
    BrokerId broker;
    Log log;
  };
  std::vector<Deletion> deletions_;
  int topics_made_ = 0;
};

}  // namespace weir::balancer::simulation
