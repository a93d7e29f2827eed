#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/import/facts.h"
#include "connectors/balancer/import/input.h"

namespace weir::balancer::input {

// One snapshot from all inputs, whatever their order. What changes from minute to minute (sizes,
// free space, leaders) takes the live value, else the more cautious one. What does not (replicas,
// racks, capacity) must agree, or InputError names both inputs.
[[nodiscard]] Input merge(std::vector<Facts> inputs);

// The rest is shared by the steps of the merge, which get the live cluster first.

// KRaft's own log, which is no topic.
inline constexpr std::string_view kMetadataLog = "__cluster_metadata";

// Where something was said.
struct Origin {
  const Facts* facts = nullptr;
  std::size_t line = 0;

  [[nodiscard]] bool live() const { return facts != nullptr && facts->live; }
  [[nodiscard]] std::string place() const;
};

// Throws InputError: "SUBJECT: FIRST in a, but SECOND in b".
[[noreturn]] void contradict(std::string_view subject, std::string_view first, Origin first_origin,
                             std::string_view second, Origin second_origin);

// Warnings that apply to many things are given once, with a few of their names.
class GroupedWarnings {
 public:
  void add(std::string sentence, std::string name);
  void overruled(const Facts& file, std::string_view what, std::string name);
  [[nodiscard]] std::vector<std::string> sentences() const;

 private:
  std::map<std::string, std::set<std::string>> names_;
};

// Gives pods' logs and volume claims to the brokers that the inputs know of by other means.
void place_kubernetes_names(std::span<Facts> inputs, GroupedWarnings& notes);

// Logs on a broker's disks that are no replica of a known partition.
struct HiddenLoad {
  std::int64_t replicas = 0;
  std::int64_t bytes = 0;
};

struct MergedTopics {
  std::vector<Topic> topics;
  std::map<BrokerId, HiddenLoad> hidden;
};

[[nodiscard]] MergedTopics merge_topics(std::span<Facts> inputs, GroupedWarnings& notes);

[[nodiscard]] std::vector<Broker> merge_brokers(std::span<const Facts> inputs,
                                                const MergedTopics& merged, GroupedWarnings& notes);

// Adds the CPU figures and the topics' requests to the merged, normalized snapshot.
void merge_cpu(std::span<const Facts> inputs, Snapshot& snapshot);

// The brokers of which the input shows every log directory, none of them failed.
[[nodiscard]] std::set<BrokerId> brokers_shown_whole(const Facts& facts);

// The placement that log directories show, for want of any input that lists the replicas.
[[nodiscard]] Facts placement_from_logs(std::span<const Facts> inputs);

// The disk of a broker with these log directories, out of its machine's file systems.
// Each directory's `shared_by` is certain.
[[nodiscard]] Broker disk_from_volumes(const Volumes& volumes, const Broker& broker,
                                       std::string_view source);

}  // namespace weir::balancer::input
