#include "connectors/kafka/consumer/assignor.h"

#include <gtest/gtest.h>

namespace weir::kafka {
namespace {

using Subscriptions = std::map<std::string, std::vector<std::string>>;
using Shares = std::map<std::string, std::string>;  // By member, as "a0 a1 b0".

struct Case {
  const char* why;
  Subscriptions topics;
  wire::Subscription counts;
  Shares range;
  Shares round_robin;
};

Shares shares_of(std::string_view assignor, const Case& each) {
  Shares shares;
  for (const auto& [member, partitions] : assign_partitions(assignor, each.topics, each.counts)) {
    std::string& text = shares[member];
    for (const auto& [topic, index] : partitions) {
      text += (text.empty() ? "" : " ") + topic + std::to_string(index);
    }
  }
  return shares;
}

TEST(Assignor, DealsPartitionsOutAsKafkaDoes) {
  const Case cases[] = {
      {"a group with no members", {}, {{"a", 2}}, {}, {}},
      {"one member takes all",
       {{"x", {"b", "a"}}},
       {{"a", 2}, {"b", 1}},
       {{"x", "a0 a1 b0"}},
       {{"x", "a0 a1 b0"}}},
      {"the first members take what is left over",
       {{"x", {"a"}}, {"y", {"a"}}, {"z", {"a"}}},
       {{"a", 5}},
       {{"x", "a0 a1"}, {"y", "a2 a3"}, {"z", "a4"}},
       {{"x", "a0 a3"}, {"y", "a1 a4"}, {"z", "a2"}}},
      {"a member with nothing is still listed",
       {{"x", {"a"}}, {"y", {"a"}}, {"z", {}}},
       {{"a", 1}},
       {{"x", "a0"}, {"y", ""}, {"z", ""}},
       {{"x", "a0"}, {"y", ""}, {"z", ""}}},
      {"range starts anew with each topic, and round robin goes on",
       {{"x", {"a", "b"}}, {"y", {"a", "b"}}},
       {{"a", 3}, {"b", 3}},
       {{"x", "a0 a1 b0 b1"}, {"y", "a2 b2"}},
       {{"x", "a0 a2 b1"}, {"y", "a1 b0 b2"}}},
      {"a member gets only the topics that it reads",
       {{"x", {"a"}}, {"y", {"a", "b"}}, {"z", {"a", "b", "c"}}},
       {{"a", 1}, {"b", 2}, {"c", 3}},
       {{"x", "a0"}, {"y", "b0"}, {"z", "b1 c0 c1 c2"}},
       {{"x", "a0"}, {"y", "b0"}, {"z", "b1 c0 c1 c2"}}},
      {"a topic of unknown size, and one that nobody reads, are left out",
       {{"x", {"a", "b"}}, {"y", {"a", "b"}}},
       {{"b", 2}, {"c", 2}},
       {{"x", "b0"}, {"y", "b1"}},
       {{"x", "b0"}, {"y", "b1"}}},
      {"a topic that is named twice counts once",
       {{"x", {"a", "a"}}, {"y", {"a"}}},
       {{"a", 4}},
       {{"x", "a0 a1"}, {"y", "a2 a3"}},
       {{"x", "a0 a2"}, {"y", "a1 a3"}}},
  };
  for (const Case& each : cases) {
    EXPECT_EQ(shares_of("range", each), each.range) << each.why;
    EXPECT_EQ(shares_of("roundrobin", each), each.round_robin) << each.why;
  }
}

}  // namespace
}  // namespace weir::kafka
