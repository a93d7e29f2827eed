#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "connectors/kafka/audit/audit_runs.h"
#include "tests/support/fixture.h"

namespace weir::kafka {
namespace {

TEST(AuditEntry, WritesAndReadsItsFixture) {
  const std::string fixture = format_fixture("audit-v1.json");
  const std::shared_ptr<PersistedMap> store = make_memory_map();
  AuditEntry entry(store, "key", "1767225000000");
  AuditResult result{.started_ms = 1767225600000, .finished_ms = 1767225602000};
  PartitionAudit partition{.records = 100};
  partition.add({Difference::Kind::kChanged, 42, 40, {"value"}});
  result.add({"orders", 3}, "east.orders", partition);
  EXPECT_TRUE(entry.finish(entry.begin("weir-1", 1767225600000), result));
  EXPECT_TRUE(entry.note_progress(entry.begin("weir-1", 1767229200000), {12, 5, 4096}));
  EXPECT_EQ(store->get("key")->value, fixture);

  update(*store, "key", [&](const auto&) { return fixture; });
  EXPECT_EQ(audit_report(entry.view().at("last")),
            "orders-3: changed: source offset 42 differs in its value from offset 40 of "
            "the destination's east.orders-3.\n"
            "Different: 0 missing, 0 extra and 1 changed, of 100 records in 1 partition.\n");
  EXPECT_EQ(AuditEntry(store, "key", "a later datastream").view(), AuditEntry::none());
}

TEST(AuditEntry, KeepsNothingOfAnAuditThatWasReplacedOrCancelled) {
  AuditEntry entry(make_memory_map(), "key", "1");
  const std::int64_t first = entry.begin("a", 1);
  const std::int64_t second = entry.begin("b", 2);
  EXPECT_FALSE(entry.finish(first, {}));
  entry.cancel();
  EXPECT_FALSE(entry.note_progress(second, {}));
  EXPECT_FALSE(entry.finish(second, {}));
  EXPECT_TRUE(entry.view().at("last").is_null());
}

TEST(AuditResult, IsEqualOnlyIfAllWasCompared) {
  AuditResult result;
  EXPECT_EQ(result.to_json().at("verdict"), "incomplete");
  result.add({"t", 0}, "t", {.records = 5, .expired = 2});
  EXPECT_EQ(result.to_json().at("verdict"), "equal");
  result.add({"t", 1}, "t", {.records = 5, .unexpired = 1});
  EXPECT_EQ(result.to_json().at("verdict"), "incomplete");
  result.missing_topics.emplace_back("u");
  EXPECT_EQ(result.to_json().at("verdict"), "different");
}

}  // namespace
}  // namespace weir::kafka
