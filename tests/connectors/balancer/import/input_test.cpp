#include "connectors/balancer/import/input.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>

#include "config/files.h"
#include "connectors/balancer/formats/plan_json.h"
#include "connectors/balancer/formats/snapshot_json.h"
#include "connectors/balancer/import/merge.h"
#include "connectors/balancer/import/readers.h"
#include "connectors/balancer/import/text_file.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string path(const std::string& name) { return WEIR_FIXTURES "/input/" + name; }

Input read_one(const std::string& text) { return input::merge(input::read_text(text, "f", {})); }

BrokerList ids(std::initializer_list<int> numbers) {
  BrokerList list;
  for (const int number : numbers) list.push_back(BrokerId{number});
  return list;
}

// Whether all that `part` says of partitions and racks is also in `whole`.
bool is_part_of(const Snapshot& part, const Snapshot& whole) {
  for (const Topic& topic : part.topics) {
    const Topic* same = whole.find_topic(topic.name);
    if (same == nullptr || *same != topic) return false;
  }
  return std::ranges::all_of(part.brokers, [&](const Broker& broker) {
    const Broker* same = whole.find_broker(broker.id);
    return same != nullptr && same->rack == broker.rack;
  });
}

// A cut between two topics or brokers leaves a true, smaller file. No cut may change a value.
TEST(Input, AFileCutAtAnyByteIsRefusedOrStillTrue) {
  const struct {
    const char* name;
    bool whole_or_nothing;
  } files[] = {{"kafka-3.9/topics.txt", false},       {"kafka-4.1/moving-topics.txt", false},
               {"kafka-4.1/api-versions.txt", false}, {"kafka-3.9/down-api-versions.txt", false},
               {"kafka-4.1/log-dirs.txt", true},      {"kafka-4.1/kcat.json", true},
               {"kafka-4.1/generate.txt", true},      {"cruise-control/capacity.json", true}};
  for (const auto& [name, whole_or_nothing] : files) {
    const std::string text = read_file(path(name));
    const Snapshot whole = read_one(text).snapshot;
    for (std::size_t size = 0; size < text.size(); ++size) {
      try {
        const Input cut = read_one(text.substr(0, size));
        const bool warned = ::testing::Value(cut.warnings, Contains(HasSubstr("may be cut off")));
        EXPECT_TRUE(whole_or_nothing ? cut.snapshot == whole
                                     : warned || is_part_of(cut.snapshot, whole))
            << name << " cut to " << size << " bytes";
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), ::testing::StartsWith("f"));
      }
    }
  }
}

TEST(Input, TheOrderOfFilesDoesNotMatter) {
  // Three moments of one cluster. Each file takes each name, as names settle the merge's order.
  std::vector<std::string> texts;
  for (const char* name : {"kafka-4.1/topics.txt", "kafka-4.1/moving-topics.txt",
                           "kafka-4.1/down-kcat.json", "kafka-4.1/log-dirs.txt",
                           "topicmappr/partitionmeta.json", "cruise-control/capacity.json"}) {
    texts.push_back(read_file(path(name)));
  }
  std::ranges::sort(texts);
  std::optional<std::string> first;
  do {
    std::vector<input::Facts> all;
    for (const std::string& text : texts) {
      all.push_back(input::read_text(text, std::to_string(all.size()), {}).at(0));
    }
    const std::string json = to_json(input::merge(std::move(all)).snapshot);
    ASSERT_EQ(json, first.value_or(json));
    first = json;
  } while (std::ranges::next_permutation(texts).found);
}

Snapshot live_cluster() {
  return parse_snapshot(R"({"cluster": "prod", "takenAtMs": 5,
    "brokers": [{"id": 1, "rack": "zone-a", "capacityBytes": 9000000000000, "freeBytes": 77},
                {"id": 2, "rack": "zone-b"}],
    "topics": [{"name": "audit.v2", "partitions": [
      {"partition": 0, "replicas": [1, 2], "sizeBytes": 10},
      {"partition": 1, "replicas": [3, 2]}]}]})",
                        "live");
}

TEST(Input, FilesFillTheGapsOfALiveClusterAndChangeNothingElse) {
  const Input merged =
      read_inputs({path("kafka-4.1/topics.txt"), path("kafka-4.1/api-versions.txt"),
                   path("topicmappr/partitionmeta.json"), path("topicmappr/brokermetrics.json"),
                   path("cruise-control/capacity.json")},
                  live_cluster());
  Snapshot want = live_cluster();
  want.topics[0].min_isr = 1;
  want.topics[0].unclean_election = true;
  want.topics[0].partitions[1].size_bytes = 1024;
  want.brokers[1].capacity_bytes = std::int64_t{2} << 40;
  want.brokers[1].free_bytes = 1'500'000'000'000;
  want.brokers[2].rack = "row 4 (east)";  // Still down, but with its last known rack.
  want.brokers[2].capacity_bytes = std::int64_t{1} << 40;
  want.brokers[2].free_bytes = 640'000'000'000;
  want.brokers[0].log_dirs = {{"/srv/kafka/data-1", std::int64_t{512} << 30},
                              {"/srv/kafka/data-2", std::int64_t{256} << 30}};
  for (Broker& broker : want.brokers) {
    broker.rate_capacities[kNetworkIn] = broker.alive ? 102'400'000 : 51'200'000;
    broker.rate_capacities[kNetworkOut] = broker.alive ? 102'400'000 : 40'960'000;
  }
  EXPECT_EQ(to_json(merged.snapshot), to_json(want));
  for (const char* warning :
       {"topics.txt differs from the live cluster on replicas", "on sizes", "on free space",
        "the live cluster lacks, which are left out: pay-eu-2-0"}) {
    EXPECT_THAT(merged.warnings, Contains(HasSubstr(warning)));
  }
}

TEST(Input, AFileOfAnotherClusterIsRefusedBesideALiveOne) {
  Snapshot live = live_cluster();
  live.brokers[1].rack = "elsewhere";
  EXPECT_THAT([&] { (void)read_inputs({path("kafka-4.1/api-versions.txt")}, live); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("\"elsewhere\" (the live cluster)"),
                                              HasSubstr("api-versions.txt, line 1"))));
  live.cluster = "staging";
  EXPECT_THAT([&] { (void)read_inputs({path("samples/round.prom")}, live); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("\"staging\""), HasSubstr("\"prod\""))));
}

TEST(Input, AReassignmentIsTheProposedBlockOrTheRollback) {
  const auto first_list = [](const std::string& name) {
    return parse_plan(read_reassignment_json(path(name)), name).plan.entries.at(0).replicas;
  };
  EXPECT_EQ(first_list("kafka-3.9/generate.txt"), ids({3, 1}));
  EXPECT_EQ(first_list("kafka-4.1/execute.txt"), ids({2, 1}));

  const std::string both = read_file(path("kafka-3.9/generate.txt"));
  const std::string json = R"({"version":1,"partitions":[]})";
  const struct {
    std::string text;
    const char* cause;
  } refused[] = {{both.substr(0, both.find("Proposed")), "f, line 2: the current assignment"},
                 {json + "\n" + json, "f, line 2: a second JSON object"},
                 {"\n", "f: the file is empty"},
                 {"orders-0 1,2\n", "f, line 1: it starts with \"orders-0 1,2\""}};
  for (const auto& c : refused) {
    EXPECT_THAT([&] { (void)input::find_reassignment(c.text, "f"); },
                ThrowsMessage<InputError>(HasSubstr(c.cause)));
  }
}

TEST(Input, GzipUnpacksUpToItsLimit) {
  const std::string packed = read_file(path("topicmappr/brokermetrics.json.gz"));
  const std::string plain = read_file(path("topicmappr/brokermetrics.json"));
  const std::string file = testing::TempDir() + std::to_string(::getpid()) + "-two-members.gz";
  write_file(file, packed + packed + "\n");
  EXPECT_EQ(input::read_text_file(file, 2 * plain.size()), plain + plain);
  EXPECT_THAT([&] { (void)input::read_text_file(file, 2 * plain.size() - 1); },
              ThrowsMessage<InputError>(HasSubstr(".gz: it unpacks to over")));
  std::remove(file.c_str());
}

}  // namespace
}  // namespace weir::balancer
