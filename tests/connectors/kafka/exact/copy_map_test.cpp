#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "connectors/kafka/exact/map_store.h"
#include "connectors/kafka/exact/numbering.h"
#include "connectors/kafka/exact/translation.h"

namespace weir::kafka {
namespace {

const LeaderEpochs kFirstEpoch{{{0, 0}}};

CopyMap new_map() {
  return {.producer_epochs = {{7, 0, 0}}, .source_epochs = kFirstEpoch, .began_empty = true};
}

TEST(MapFormat, ReadsVersionOne) {
  std::ifstream file(WEIR_FIXTURES "/formats/copy-map-v1.msgpack", std::ios::binary);
  const std::string stored(std::istreambuf_iterator<char>(file), {});
  const CopyMap map{.first = 300,
                    .runs = {{1000, 300, 20}, {1021, 325, 0}, {900, 325, 5}},
                    .older = CopyMap::Chunk{2, 9},
                    .producer_epochs = {{7, 0, 0}, {7, 1, 320}},
                    .source_topic_id = "9Ym0v1Z6QdWl3r8kXb2FqA",
                    .source_epochs = {{{4, 120}}},
                    .moved_ms = 1773484200000,
                    .leader_epoch = 3,
                    .stray = CopyMap::Stray{320, 2, 1773484100000},
                    .began_empty = true,
                    .shared = true};
  EXPECT_EQ(decode_copy_map(stored), map);
  EXPECT_EQ(encode(map), stored);
  const CopyName name{"a/b%", "east", {"orders", 2}, "east.orders", "id"};
  EXPECT_EQ(name.key(), "copy/a%2Fb%25/orders/2/east.orders/id/east");
  EXPECT_EQ(name.chunk_key(2), "runs/a%2Fb%25/orders/2/east.orders/id/east/2");
}

TEST(MapFormat, RefusesWhatIsDamagedOrNewer) {
  const std::string stored = encode(new_map());
  for (std::size_t size = 0; size < stored.size(); ++size) {
    EXPECT_THROW((void)decode_copy_map(stored.substr(0, size)), std::runtime_error) << size;
  }
  for (const char* change : {R"({"version":2})", R"({"runs":[]})", R"({"runs":[0,0,-1]})",
                             R"({"runs":[-1,0,0]})", R"({"producers":[]})", R"({"producers":[[7,0,5],[7,1,2]]})", R"({"first":-1})"}) {
    auto object = nlohmann::json::from_msgpack(stored);
    object.update(nlohmann::json::parse(change));
    std::string bytes;
    nlohmann::json::to_msgpack(object, bytes);
    EXPECT_THROW((void)decode_copy_map(bytes), std::runtime_error) << change;
  }
}

TEST(Numbering, StoresNothingForASourceWithoutGaps) {
  for (const bool own : {true, false}) {
    Numbering numbering(new_map(), 0, own);
    numbering.add(0, 5, kFirstEpoch);
    numbering.add(5, 5, kFirstEpoch);
    EXPECT_FALSE(numbering.has_unsaved());
    EXPECT_EQ(numbering.next(), 10);
  }
}

TEST(Numbering, BeginsAnEpochWhereItDiffersFromAnInheritedMap) {
  CopyMap map = new_map();
  map.runs = {{0, 0, 5}, {6, 5}};
  const LeaderEpochs later{{{0, 0}, {1, 6}}};
  for (const auto& [source, epochs, differs] :
       {std::tuple{6, kFirstEpoch, false}, {7, kFirstEpoch, true}, {5, kFirstEpoch, true}, {6, later, true}}) {
    Numbering numbering(map, 2, false);
    numbering.add(2, 3, epochs);
    numbering.add(source, 2, epochs);
    EXPECT_EQ(numbering.map().source_of(5), source);
    EXPECT_EQ(numbering.map().sequence_of(4).epoch, 0);
    EXPECT_EQ(numbering.map().sequence_of(5).epoch, differs ? 1 : 0);
    EXPECT_EQ(numbering.stored_to(), differs ? 5 : Numbering::kNone);
    EXPECT_EQ(numbering.waiting_epoch(4), differs ? 5 : Numbering::kNone);
    EXPECT_EQ(numbering.waiting_epoch(5), Numbering::kNone);
  }
}

class MapStoreTest : public testing::Test {
 protected:
  MapStore::Outcome wait(const std::function<void(MapStore::Done)>& call) {
    MapStore::Outcome outcome;
    call([&](MapStore::Outcome given) { outcome = std::move(given); });
    return outcome;
  }

  const CopyName name_{"group", "east", {"orders", 0}, "orders", "id"};
  const std::shared_ptr<PersistedMap> content_ = make_memory_map();
  const std::shared_ptr<MapStore> store_ = std::make_shared<MapStore>(
      [this] { return content_; }, [](const std::function<void()>& job) { job(); });
};

TEST_F(MapStoreTest, AClaimShutsOutTheLastOwner) {
  using enum MapStore::Outcome::Kind;
  const Revision first = wait([&](auto done) { store_->save({name_, new_map()}, done); }).revision;
  std::vector<Revision> seen;
  const auto watch = store_->watch(name_.key(), [&](Revision each) { seen.push_back(each); });
  const MapStore::Outcome claim = wait([&](auto done) { store_->claim(name_, 0, done); });
  EXPECT_EQ(claim.map, new_map());
  EXPECT_EQ(seen, std::vector{claim.revision});
  EXPECT_EQ(wait([&](auto done) { store_->save({name_, new_map(), first}, done); }).kind, kLost);
}

TEST_F(MapStoreTest, ManyGapsGoToChunksWhichExpireWithTheirRecords) {
  std::mt19937 random(1);
  Numbering numbering(new_map(), 0, true);
  std::vector<std::int64_t> sources;
  Revision revision = kAbsent;
  std::int64_t log_start = 0;
  for (std::int64_t source = 0; sources.size() < 100'000;) {
    const std::int64_t written = numbering.next();
    for (int run = 0; run < 100; ++run, ++source) {
      const auto count = static_cast<std::int64_t>(1 + random() % 3);
      numbering.add(source, count, kFirstEpoch);
      for (const std::int64_t end = source + count; source < end; ++source) sources.push_back(source);
    }
    log_start = std::max<std::int64_t>(0, written - 20'000);
    numbering.begin_save();
    const MapStore::Outcome outcome = wait([&](auto done) {
      store_->save({name_, numbering.map(), revision, written, log_start}, done);
    });
    revision = outcome.revision;
    numbering.end_save(*outcome.map);
    ASSERT_EQ(numbering.map().runs, outcome.map->runs);
    ASSERT_LT(content_->get(name_.key())->value.size(), 2000);
  }
  EXPECT_LT(content_->scan("runs/").size(), 130);
  const auto translator = OffsetTranslator::load(*content_, name_, std::ssize(sources));
  for (std::int64_t offset = log_start; offset < std::ssize(sources); offset += 97) {
    ASSERT_EQ(translator->to_destination(sources[offset]).value_or(Translation{}).offset, offset);
  }
  const CopyMap longer = *wait([&](auto done) { store_->claim(name_, 5, done); }).map;
  EXPECT_LT(longer.first, numbering.map().first - 1000);
  EXPECT_EQ(longer.source_of(longer.first), sources[longer.first]);
}

}  // namespace
}  // namespace weir::kafka
