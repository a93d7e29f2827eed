#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "connectors/kafka/exact/chunks.h"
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
                    .older = 2,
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
  const auto store = make_memory_map();
  (void)store->put(name.key(), stored, kAbsent);
  EXPECT_EQ(all_copies(*store), std::vector{name});
  EXPECT_EQ(name.chunk_key(2), "runs/a%2Fb%25/orders/2/east.orders/id/east/2");
}

TEST(MapFormat, ReadsAChunkOfVersionOne) {
  std::ifstream file(WEIR_FIXTURES "/formats/copy-chunk-v1.msgpack", std::ios::binary);
  CopyMap chunk{.first = 50, .runs = {}, .older = 0, .thinned = true};
  for (std::int64_t run = 0; run < 100; ++run)
    chunk.runs.push_back({60 + 3 * run, 50 + 2 * run, 2});
  EXPECT_EQ(decode_copy_map(std::string(std::istreambuf_iterator<char>(file), {})), chunk);
}

TEST(MapFormat, RefusesWhatIsDamagedOrNewer) {
  const std::string stored = encode(new_map());
  for (std::size_t size = 0; size < stored.size(); ++size) {
    EXPECT_THROW((void)decode_copy_map(stored.substr(0, size)), std::runtime_error) << size;
  }
  for (const char* change :
       {R"({"version":2})", R"({"runs":[]})", R"({"runs":[0,0,-1]})", R"({"runs":[-1,0,0]})",
        R"({"producers":[]})", R"({"producers":[[7,0,5],[7,1,2]]})", R"({"first":-1})"}) {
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
  for (const auto& [source, epochs, differs] : {std::tuple{6, kFirstEpoch, false},
                                                {7, kFirstEpoch, true},
                                                {5, kFirstEpoch, true},
                                                {6, later, true}}) {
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

  // Until there are so many records, with a gap after each one to three.
  void copy(std::size_t records) {
    while (sources_.size() < records) {
      const std::int64_t written = numbering_.next();
      for (int run = 0; run < 300; ++run) {
        const std::int64_t source = sources_.empty() ? 0 : sources_.back() + 2;
        const auto count = static_cast<std::int64_t>(1 + random_() % 3);
        numbering_.add(source, count, kFirstEpoch);
        for (std::int64_t index = 0; index < count; ++index) sources_.push_back(source + index);
      }
      numbering_.begin_save();
      const MapStore::Outcome outcome = wait([&](const auto& done) {
        store_->save({name_, numbering_.map(), revision_, written}, done);
      });
      revision_ = outcome.revision;
      numbering_.end_save(*outcome.map);
      ASSERT_EQ(numbering_.map().runs, outcome.map->runs);
      ASSERT_LT(content_->get(name_.key())->value.size(), 1000);
    }
  }

  void tidy(const RemainingRecords& remaining) {
    (void)content_->put_all(tidy_chunks(*content_, name_, remaining, Millis{0}));
  }

  [[nodiscard]] std::size_t stored_bytes() const {
    std::size_t bytes = 0;
    for (const auto& [key, stored] : content_->scan("")) bytes += stored.value.size();
    return bytes;
  }

  void expect_exact(std::int64_t from) const {
    const auto translator = OffsetTranslator::load(*content_, name_, std::ssize(sources_));
    for (std::int64_t offset = from; offset < std::ssize(sources_); offset += 1 + offset / 20) {
      ASSERT_EQ(translator->to_destination(sources_[offset]), Translation{offset});
    }
  }

  std::mt19937 random_{1};
  Numbering numbering_{new_map(), 0, true};
  std::vector<std::int64_t> sources_;  // By destination offset.
  Revision revision_ = kAbsent;
  const CopyName name_{"group", "east", {"orders", 0}, "orders", "id"};
  const std::shared_ptr<PersistedMap> content_ = make_memory_map();
  const std::shared_ptr<MapStore> store_ = std::make_shared<MapStore>(
      [this] { return content_; }, [](const std::function<void()>& job) { job(); });
};

TEST_F(MapStoreTest, AClaimShutsOutTheLastOwner) {
  using enum MapStore::Outcome::Kind;
  const Revision first =
      wait([&](const auto& done) { store_->save({name_, new_map()}, done); }).revision;
  std::vector<Revision> seen;
  const auto watch = store_->watch(name_.key(), [&](Revision each) { seen.push_back(each); });
  const MapStore::Outcome claim = wait([&](const auto& done) { store_->claim(name_, 0, done); });
  EXPECT_EQ(claim.map, new_map());
  EXPECT_EQ(seen, std::vector{claim.revision});
  EXPECT_EQ(wait([&](const auto& done) { store_->save({name_, new_map(), first}, done); }).kind,
            kLost);
}

TEST_F(MapStoreTest, ManyGapsGoToChunksWhichExpireWithTheirRecords) {
  copy(100'000);
  EXPECT_LT(stored_bytes(), 50'000);  // One for each gap.
  expect_exact(0);
  for (int pass = 0; pass < 2; ++pass) tidy({.log_start = 60'000});
  for (const std::int64_t expired : {0, 30'000, 59'000}) {
    const auto translator = OffsetTranslator::load(*content_, name_, std::ssize(sources_));
    EXPECT_LE(translator->to_destination(sources_[expired]).value().offset, 60'000);
  }
  EXPECT_LT(stored_bytes(), 25'000);
  copy(150'000);  // Into the slots that have come free.
  expect_exact(60'000);
  const CopyMap longer = *wait([&](const auto& done) { store_->claim(name_, 2, done); }).map;
  EXPECT_LT(longer.first, numbering_.map().first - 4096);
  EXPECT_EQ(longer.source_of(longer.first), sources_[longer.first]);
}

TEST_F(MapStoreTest, AChunkMayBeAheadOfAMapThatWasNotStored) {
  copy(2000);
  const Stored before = *content_->get(name_.key());
  copy(4000);
  update(*content_, name_.key(), [&](const auto&) { return before.value; });
  sources_.resize(2000);
  expect_exact(0);
}

TEST_F(MapStoreTest, AFormerOwnersSaveLeavesTheChunksAlone) {
  copy(1000);
  const MapStore::Save stale{name_, numbering_.map(), revision_, numbering_.next()};
  copy(3000);
  EXPECT_EQ(wait([&](const auto& done) { store_->save(stale, done); }).kind,
            MapStore::Outcome::Kind::kLost);
  expect_exact(0);
}

TEST_F(MapStoreTest, AnUnreadableChunkStopsNoSave) {
  copy(2000);
  update(*content_, name_.chunk_key(0), [](const auto&) { return "damaged"; });
  copy(4000);
  expect_exact(2000);
}

TEST_F(MapStoreTest, TheRunsOfCompactedRecordsGo) {
  const auto remains = [](std::int64_t offset) { return offset % 1000 == 7; };
  int reads = 0;
  const RemainingRecords remaining{.read = [&](auto from, auto to, const auto& visit) {
    ++reads;
    for (; from < to; ++from) {
      if (remains(from)) visit(from);
    }
    return to;
  }};
  for (const int records : {100'000, 200'000, 300'000}) {
    copy(records);
    tidy(remaining);
    const int before = reads;
    tidy(remaining);
    EXPECT_EQ(reads, before);
    EXPECT_LE(content_->scan("runs/").size(), 2);
  }
  // No offset may lead past a record that remains, or to one before it.
  const auto translator = OffsetTranslator::load(*content_, name_, std::ssize(sources_));
  for (std::int64_t offset = 7; offset < 299'000; offset += 7000) {
    ASSERT_EQ(translator->to_destination(sources_[offset])->offset, offset);
    for (const std::int64_t source :
         {sources_[offset] + 1, sources_[offset + 500], sources_[offset + 999]}) {
      const std::int64_t given = translator->to_destination(source)->offset;
      ASSERT_TRUE(given > offset && given <= offset + 1000) << source << " " << given;
    }
  }
}

}  // namespace
}  // namespace weir::kafka
