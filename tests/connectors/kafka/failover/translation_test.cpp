#include <gmock/gmock.h>

#include <random>

#include "connectors/kafka/exact/map_store.h"
#include "connectors/kafka/failover/copies.h"
#include "connectors/kafka/failover/reverse_stream.h"

namespace weir::kafka {
namespace {

using Runs = std::vector<CopyMap::Run>;

const CopyName kOut{"g", "east", {"orders", 0}, "orders", "west-id"};
const CopyName kBack{"g-back", "west", {"orders", 0}, "orders", "east-id"};

CopyMap map_of(Runs runs, bool began_empty = true) {
  return {.runs = std::move(runs), .producer_epochs = {{7, 0, 0}}, .began_empty = began_empty};
}

struct MapTopic {
  void put(const CopyName& name, const CopyMap& map) const {
    store_value(*store, name.key(), encode(map));
  }
  [[nodiscard]] OffsetTranslator translator(const CopyName& name, std::int64_t end) const {
    return OffsetTranslator::load(*store, name, end).value();
  }
  [[nodiscard]] PartitionCopy copy(const CopyName& name, std::int64_t end) const {
    return {*store, name, translator(name, end), end};
  }

  std::shared_ptr<PersistedMap> store = make_memory_map();
};

TEST(Translation, AnOffsetLeadsToTheFirstCopiedRecordAtOrAfterIt) {
  struct Row {
    const char* what;
    Runs runs;
    bool began_empty;
    std::int64_t end;
    std::int64_t source;
    std::optional<Translation> expected;
  };
  const Runs gaps{{100, 0, 10}, {115, 10, 5}, {130, 15, 0}};
  for (const Row& row : std::vector<Row>{
           {"nothing copied", {{0, 0, 0}}, true, 0, 0, Translation{0, true}},
           {"in the open run", {{0, 0, 0}}, true, 50, 49, Translation{49}},
           {"at the end", {{0, 0, 0}}, true, 50, 50, Translation{50, true}},
           {"past the end", {{0, 0, 0}}, true, 50, 90, Translation{50, true}},
           {"the last of a run", gaps, true, 20, 109, Translation{9}},
           {"the start of a gap", gaps, true, 20, 110, Translation{10}},
           {"the end of a gap", gaps, true, 20, 114, Translation{10}},
           {"after two gaps", gaps, true, 20, 133, Translation{18}},
           {"mapped, but not yet written", gaps, true, 12, 118, Translation{12, true}},
           {"before a copy into an empty topic", gaps, true, 20, 3, Translation{0}},
           {"before a copy into a used topic", {{100, 40, 0}}, false, 60, 99, std::nullopt},
           {"the start of that", {{100, 40, 0}}, false, 60, 100, Translation{40}},
           {"past others' records", {{0, 0, 5}, {5, 8, 0}}, true, 10, 5, Translation{8}},
           {"copied again after a reset", {{0, 0, 10}, {4, 10, 0}}, true, 20, 6, Translation{12}},
           {"before that reset", {{0, 0, 10}, {4, 10, 0}}, true, 20, 3, Translation{3}},
           {"the largest offset", gaps, true, 20, INT64_MAX, Translation{20, true}},
           {"the largest, shifted up", {{0, 40, 0}}, false, 60, INT64_MAX, Translation{60, true}},
       }) {
    const MapTopic topic;
    topic.put(kOut, map_of(row.runs, row.began_empty));
    EXPECT_EQ(topic.translator(kOut, row.end).to_destination(row.source), row.expected) << row.what;
  }
}

TEST(Translation, ItWorksBackwards) {
  const MapTopic topic;
  topic.put(kOut, map_of({{100, 40, 10}, {115, 50, 5}, {120, 58, 0}}, false));
  const OffsetTranslator translator = topic.translator(kOut, 60);
  EXPECT_EQ(translator.to_source(39), std::nullopt);
  EXPECT_EQ(translator.to_source(49), Translation{109});
  EXPECT_EQ(translator.to_source(50), Translation{115});
  EXPECT_EQ(translator.to_source(56), Translation{120});  // Another client's record.
  EXPECT_EQ(translator.to_source(60), (Translation{122, true}));
  EXPECT_EQ(translator.to_source(99), (Translation{122, true}));
  EXPECT_EQ(translator.runs(), (Runs{{100, 40, 10}, {115, 50, 5}, {120, 58, 2}}));
  EXPECT_FALSE(OffsetTranslator::load(*topic.store, kBack, 60));
}

// One copy, stored through MapStore as a task would, beside a plain list of its records.
struct SeededCopy {
  SeededCopy(const MapTopic& topic, const CopyName& name, std::mt19937& random, std::int64_t source,
             std::int64_t destination, std::size_t batches)
      : end(destination) {
    const auto maps =
        std::make_shared<MapStore>([&] { return topic.store; }, [](const auto& job) { job(); });
    MapStore::Save save{name, map_of({{source, destination, 0}}, destination == 0)};
    for (std::size_t batch = 0; batch <= batches; ++batch) {
      const std::int64_t count = 1 + random() % 4;
      source += random() % 3 == 0 ? 0 : random() % 5;
      save.written = std::ssize(records);
      save.map.append(source, count);
      maps->save(save, [&](MapStore::Outcome outcome) {
        save.map = outcome.map.value();
        save.expected = outcome.revision;
      });
      if (batch == batches) break;  // The last is mapped, and never written.
      for (std::int64_t left = count; left > 0; --left) records[source++] = end++;
    }
    source_end = source;
  }

  std::map<std::int64_t, std::int64_t> records;  // From source to destination.
  std::int64_t end;
  std::int64_t source_end = 0;
};

std::int64_t first_at_or_after(const std::map<std::int64_t, std::int64_t>& records,
                               std::int64_t offset, std::int64_t otherwise) {
  const auto found = records.lower_bound(offset);
  return found == records.end() ? otherwise : found->second;
}

TEST(Translation, EverySeededCopyAgreesWithAListOfItsRecords) {
  int chunked = 0;
  for (unsigned seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const MapTopic topic;
    const SeededCopy copy(topic, kOut, random, random() % 50, 0, seed % 6 == 0 ? 1200 : 1 + seed);
    const OffsetTranslator translator = topic.translator(kOut, copy.end);
    chunked += translator.map().older.has_value();
    for (std::int64_t offset = 0; offset < copy.source_end + 9; offset += 1 + copy.end / 150) {
      const std::int64_t expected = first_at_or_after(copy.records, offset, copy.end);
      ASSERT_EQ(translator.to_destination(offset), (Translation{expected, expected == copy.end}));
      if (expected == copy.end) continue;
      ASSERT_EQ(translator.to_source(expected),
                Translation{copy.records.lower_bound(offset)->first});
    }
  }
  EXPECT_EQ(chunked, 4);
}

TEST(Translation, AnOffsetOfALostChunkHasNone) {
  std::mt19937 random(1);
  const MapTopic topic;
  const SeededCopy copy(topic, kOut, random, 0, 0, 5000);
  EXPECT_TRUE(topic.translator(kOut, copy.end).from_start());
  update(*topic.store, kOut.chunk_key(0), [](const auto&) { return std::nullopt; });
  const OffsetTranslator translator = topic.translator(kOut, copy.end);
  const CopyMap::Run oldest = translator.runs().front();
  EXPECT_FALSE(translator.from_start());
  EXPECT_EQ(translator.to_destination(oldest.source), Translation{oldest.destination});
  EXPECT_EQ(translator.to_destination(oldest.source - 1), std::nullopt);
}

// There and back and there again, with a stranded tail each time.
TEST(Translation, AnOffsetOfAnyAgeSurvivesSeededFailbacks) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const MapTopic topic;
    CopyName name = kOut;
    SeededCopy copy(topic, name, random, random() % 50, 0, 1 + random() % 20);
    std::map<std::int64_t, std::int64_t> shared = copy.records;
    for (int turn = 0; turn < 3; ++turn) {
      const PartitionCopy before = topic.copy(name, copy.end);
      const SharedHistory history = inverted(before.history(), 0, before.resume_offset());
      name.group_id += "-back";
      store_value(*topic.store, history_key(name), encode(history));
      const std::int64_t old_end = before.resume_offset() + random() % 4;
      copy = SeededCopy(topic, name, random, copy.end, old_end, random() % 20);
      std::map<std::int64_t, std::int64_t> turned = copy.records;
      for (const auto& [source, destination] : shared) turned[destination] = source;
      shared = turned;
      const PartitionCopy back = topic.copy(name, copy.end);
      for (std::int64_t offset = 0; offset < copy.source_end + 3; ++offset) {
        ASSERT_EQ(back.to_destination(offset).value().offset,
                  first_at_or_after(shared, offset, copy.end))
            << "offset " << offset << " in turn " << turn;
      }
    }
  }
}

TEST(Translation, WhatCameBeforeTheFirstCopyStaysUntranslatableOnTheWayBack) {
  const MapTopic topic;
  topic.put(kOut, map_of({{100, 40, 0}}, false));
  topic.put(kBack, map_of({{60, 125, 0}}, false));
  store_value(*topic.store, history_key(kBack),
              encode(inverted(topic.copy(kOut, 60).history(), 0, 120)));
  const PartitionCopy back = topic.copy(kBack, 125);
  EXPECT_EQ(back.to_destination(40), Translation{100});
  EXPECT_EQ(back.to_destination(39), std::nullopt);
  EXPECT_THAT(back.why_untranslatable(39), testing::HasSubstr("which begins at 40"));
}

}  // namespace
}  // namespace weir::kafka
