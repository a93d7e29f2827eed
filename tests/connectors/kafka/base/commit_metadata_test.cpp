#include "connectors/kafka/base/commit_metadata.h"

#include <gmock/gmock.h>

#include <random>

#include "config/files.h"
#include "connectors/kafka/base/member_tag.h"
#include "connectors/kafka/base/position_store.h"

namespace weir::kafka {
namespace {

using std::nullopt;

std::string fixture(const std::string& name) {
  std::string stored = read_file(WEIR_FIXTURES "/formats/" + name);
  stored.pop_back();
  return stored;
}

TEST(CommitMetadata, ReadsVersionOneAndLeavesOthersAlone) {
  const std::string stored = fixture("offset-stamp-v1.txt");
  const CommitMetadata metadata{"9Ym0v1Z6QdWl3r8kXb2FqA",
                                "wT3nK1c0S7y5cHkQe4uLpg",
                                "Lq7s0c1BRpOa8w2tYf6NzA",
                                1773484200000,
                                {{{4, 120}}, 500}};
  EXPECT_EQ(decode_commit_metadata(stored, 500), metadata);
  EXPECT_EQ(encode(metadata, 500), stored);
  EXPECT_EQ(decode_commit_metadata(encode({}, 0), 0), CommitMetadata{});
  for (const char* foreign : {"", "{}", "weir/", "weir/x y"})
    EXPECT_EQ(decode_commit_metadata(foreign, 0), nullopt) << foreign;
  EXPECT_THROW((void)decode_commit_metadata("weir/2 source=a", 0), std::runtime_error);
}

TEST(CommitMetadata, ReadsThePositionOfACopyWithAMap) {
  const std::string stored = fixture("offset-stamp-copied-v1.txt");
  const CommitMetadata metadata = *decode_commit_metadata(stored, 500);
  EXPECT_EQ(metadata.moved_ms, 1773484300000);
  EXPECT_EQ(metadata.position, (CopyPosition{470, 1470, 9}));
  EXPECT_EQ(encode(metadata, 500), stored);
}

TEST(CommitMetadata, HasEpochsOnlyForTheRecordsBeforeItsOffset) {
  const CommitMetadata metadata{.source_topic_id = "id", .epochs = {{{2, 100}, {4, 120}}, 500}};
  for (const auto& [offset, epoch] :
       {std::pair{100, -1}, {120, 2}, {121, 4}, {500, 4}, {501, -1}}) {
    EXPECT_EQ(decode_commit_metadata(encode(metadata, offset), offset)->epochs.last_epoch(), epoch)
        << offset;
  }
}

TEST(CommitMetadata, FitsInWhatKafkaAllowsByDefault) {
  constexpr std::int64_t kHuge = 999'999'999'999;
  const std::string id(22, 'x');
  CommitMetadata metadata{
      id, id, id, kHuge, {}, kHuge, kHuge, {}, kHuge, {kHuge, kHuge, 100'000}, id, kHuge, kHuge};
  metadata.loss = {{}, kHuge, kHuge, kHuge, kHuge};
  metadata.marks_origin = metadata.has_unmarked = metadata.in_loop = true;
  metadata.offset_map.runs.assign(16, {kHuge, kHuge, kHuge});
  for (std::int32_t i = 0; i < 1000; ++i) {
    metadata.epochs.add(100'000 + i, kHuge + i, kHuge + i + 1);
    metadata.offset_map.ends[i] = {kHuge, 100'000, kHuge, {16, {100'000, kHuge}}};
    metadata.onward_topic_ids.push_back(id);
  }
  EXPECT_LE(encode(metadata, metadata.epochs.to).size(), 4096);
}

TEST(StoredPositions, ReadsVersionOneWithEveryWordOfAStamp) {
  const std::string stored = fixture("positions-v1.json");
  const StoredPositions positions = decode_positions(stored);
  EXPECT_EQ(encode(positions), stored);
  EXPECT_EQ(positions.reader.group_id, "weir-orders-5d41402abc4b");
  const CommittedOffset& committed = positions.offsets.at({"orders", 2});
  const CommitMetadata metadata = *decode_commit_metadata(committed.metadata, committed.offset);
  EXPECT_EQ(encode(metadata, 500), committed.metadata);
  EXPECT_EQ(metadata.epochs, (LeaderEpochs{{{1, 20}, {3, 90}, {4, 120}}, 500}));
  EXPECT_EQ(metadata.offset_map,
            (OffsetMap{{{2, {430, 7, 400, {{3, 80}, {5, 200}}}}}, {{20, 0, 30}, {100, 30, 400}}}));
  EXPECT_EQ(metadata.loss, (Loss{Loss::Kind::kOutOfRange, 50, 100, 1773484250000, 1}));
  for (const char* unreadable : {"", "{}", R"({"version":2})"})
    EXPECT_THROW((void)decode_positions(unreadable), std::runtime_error) << unreadable;
}

// Two logs share a beginning, and each goes on under epochs of its own.
TEST(LeaderEpochs, LeadBackToWhereTwoLogsPart) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::int32_t> read(1 + random() % 5, 0);  // Each offset's epoch.
    std::vector<std::int32_t> leaders = read;
    const auto shared = std::ssize(read);
    (random() % 2 == 0 ? read : leaders).resize(shared + random() % 4, 0);
    for (std::int32_t epoch = 1; epoch < 10; ++epoch) {
      std::vector<std::int32_t>& log = random() % 2 == 0 ? read : leaders;
      log.resize(log.size() + 1 + random() % 4, epoch);
    }
    LeaderEpochs epochs;
    for (std::int64_t at = 0; at < std::ssize(read); ++at) epochs.add(read[at], at, at + 1);
    for (;;) {
      const auto end = std::ranges::upper_bound(leaders, epochs.last_epoch());
      const std::int32_t epoch = end[-1];
      if (epoch == epochs.last_epoch() && end - leaders.begin() >= epochs.to) break;
      epochs = epochs.before(epochs.shared_end(epoch, end - leaders.begin()));
      ASSERT_FALSE(epochs.list.empty()) << seed;
    }
    EXPECT_EQ(epochs.to, shared) << seed;
  }
}

TEST(OffsetMap, SendAgainAllThatIsLostAndNoMoreWhereOffsetsFollowEachOther) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const bool gaps = seed % 2 == 0;
    OffsetMap offset_map;
    std::vector<std::optional<std::int64_t>> log;  // Source offsets, or other writers' records.
    std::int64_t next = 7;
    for (int batch = 0; batch < 200; ++batch) {
      if (gaps && batch > 0) log.resize(log.size() + random() % 2);
      Receipt receipt{.offset = std::ssize(log),
                      .count = static_cast<std::int64_t>(1 + random() % 5),
                      .source_from = next};
      for (std::int64_t i = 0; i < receipt.count; ++i) {
        log.emplace_back(next);
        receipt.source_to = next + 1;
        next += gaps && random() % 9 == 0 ? 2 : 1;
      }
      offset_map.add(receipt);
    }
    EXPECT_LE(offset_map.runs.size(), 16);
    const auto end = static_cast<std::int64_t>(random() % log.size());
    ASSERT_TRUE(offset_map.reaches_past(0, end));
    const std::int64_t lost = **std::find_if(log.begin() + end, log.end(), std::identity{});
    const OffsetMap::Repair repair = offset_map.truncate(0, end);
    ASSERT_TRUE(repair.whole) << seed;
    EXPECT_LE(repair.from, lost) << seed;
    EXPECT_GE(repair.from, gaps ? lost - 2 * (next - lost) - 10 : lost) << seed;
    EXPECT_FALSE(offset_map.reaches_past(0, end));
  }
}

TEST(OffsetMap, SayWhenTheyCannotBringAllBack) {
  OffsetMap offset_map;
  offset_map.add({.offset = 50, .count = 5, .source_from = 70, .source_to = 75});
  EXPECT_EQ(OffsetMap(offset_map).truncate(0, 40), (OffsetMap::Repair{70, false}));
  offset_map.add({.partition = 1, .count = 1, .source_from = 75, .source_to = 76});
  EXPECT_EQ(offset_map.truncate(0, 52), OffsetMap::Repair{});
}

TEST(MemberTag, TellsDatastreamsOfOneGroupApart) {
  const auto tag = [](const char* name, const char* created) {
    return MemberTag::of({.name = name, .metadata = {{"system.creation.ms", created}}});
  };
  const MemberTag own = tag("dr", "5");
  for (const char* asked : {"", "weir-dr", "mine"})
    EXPECT_EQ(MemberTag::in(own.client_id(asked)), own);
  EXPECT_THAT(own.client_id("mine"), testing::MatchesRegex("weir\\.5\\.[0-9a-f]{8}-mine"));
  EXPECT_FALSE(own.is_rival(own, false));
  EXPECT_FALSE(own.is_rival(MemberTag::in("weir-dr"), false));
  EXPECT_TRUE(own.is_rival(tag("dr", "6"), true));
  EXPECT_TRUE(own.is_rival(tag("other", "5"), false));
  EXPECT_FALSE(own.is_rival(tag("other", "6"), true));
}

}  // namespace
}  // namespace weir::kafka
