// Every target goes through the telling of kinds and the merge; its seeds aim it at one reader.
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "connectors/balancer/formats/snapshot_json.h"
#include "connectors/balancer/import/merge.h"
#include "connectors/balancer/import/readers.h"
#include "connectors/balancer/import/text_file.h"
#include "tests/fuzz/fuzz.h"
#include "weir/errors.h"

namespace {

using namespace weir::balancer;
using input::Facts;

// Gives sizes and disks something to attach to.
constexpr std::string_view kPlacement =
    "Topic: audit.v2 Partition: 0 Leader: 2 Replicas: 2,1 Isr: 2,1\n"
    "Topic: pay-eu-2 Partition: 1 Leader: 2 Replicas: 2,3,1 Isr: 2,3\n"
    "k1.example.net:9092 (id: 1 rack: zone-a) -> (\n";

void check_merged(std::vector<Facts> inputs) {
  const std::string json = to_json(input::merge(std::move(inputs)).snapshot);
  try {
    (void)parse_snapshot(json, "merged");
  } catch (const weir::InputError& error) {
    weir::fuzz::check(false, std::string("a merged snapshot reads back: ") + error.what());
  }
}

void read_alone(std::string_view data) {
  check_merged(input::read_text(std::string(data), "fuzz", std::nullopt));
}

void read_with_placement(std::string_view data, const std::optional<input::Owner>& owner = {}) {
  static const std::vector<Facts> placement =
      input::read_text(std::string(kPlacement), "placement", std::nullopt);
  std::vector<Facts> inputs = input::read_text(std::string(data), "fuzz", owner);
  inputs.insert(inputs.end(), placement.begin(), placement.end());
  check_merged(std::move(inputs));
}

void read_either_way(std::string_view data) {
  data.size() % 2 == 0 ? read_alone(data) : read_with_placement(data);
}

}  // namespace

WEIR_FUZZ(topics_describe, "input/*/*topics.txt input/*/*under-replicated.txt") {
  read_either_way(data);
}
WEIR_FUZZ(log_dirs, "input/*/*log-dirs.txt") { read_either_way(data); }
WEIR_FUZZ(api_versions, "input/*/*api-versions.txt") { read_either_way(data); }
WEIR_FUZZ(kcat_metadata, "input/*/*kcat.json") { read_either_way(data); }
WEIR_FUZZ(topicmappr_metrics, "input/topicmappr/*") { read_with_placement(data); }
WEIR_FUZZ(capacity_file, "input/cruise-control/*") { read_either_way(data); }

WEIR_FUZZ(prometheus_scrape, "input/prometheus/*") {
  if (data.size() % 2 == 0) return read_with_placement(data);
  read_with_placement(data, input::Owner{BrokerId{2}});
}

WEIR_FUZZ(reassignment, "input/*/generate.txt input/*/execute.txt input/*/moving-list.txt") {
  if (data.size() % 3 != 0) return read_either_way(data);
  (void)input::find_reassignment(std::string(data), "fuzz");
}

WEIR_FUZZ(unpack, "input/topicmappr/*") {
  constexpr std::size_t kLimit = 1 << 16;
  static const int file = memfd_create("fuzz", MFD_CLOEXEC);
  weir::fuzz::check(
      ftruncate(file, 0) == 0 && pwrite(file, data.data(), data.size(), 0) == std::ssize(data),
      "the input is in its file");
  (void)input::read_text_file("/proc/self/fd/" + std::to_string(file), kLimit);
}
