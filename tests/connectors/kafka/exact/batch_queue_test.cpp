#include "connectors/kafka/exact/batch_queue.h"

#include <gtest/gtest.h>

#include <random>

namespace weir::kafka {
namespace {

constexpr BatchQueue::Terms kAtEase{1'000'000, false};
constexpr BatchQueue::Terms kInAHurry{1'000'000, true};

// Each record's timestamp is its number, and its value does not compress.
class BatchQueueTest : public testing::Test {
 protected:
  void add(int count, std::size_t bytes, Codec codec, bool packed) {
    std::vector<std::string> values(count, std::string(bytes, '\0'));
    std::vector<Record> records;
    for (std::string& value : values) {
      std::ranges::generate(value, [&] { return static_cast<char>(random_()); });
      records.push_back({.timestamp_ms = added_++, .value = value});
    }
    counted_ += count * std::ssize(values.front());
    if (!packed) return queue_.add(records, codec);
    CompressedRecords batch{codec};
    Buffer plain;
    for (const Record& each : records) append_record(each, each.timestamp_ms, batch, plain);
    Buffer body;
    compress(codec, std::nullopt, plain.view(), body);
    batch.bytes = body.view();
    queue_.add(batch, count * std::ssize(values.front()));
  }

  static void expect_numbered(const NumberedBatch& batch) {
    Buffer plain;
    const CompressedRecords& body = batch.compressed;
    if (body.codec != Codec::kNone) decompress(body.codec, body.bytes, 1 << 20, plain);
    FieldReader in(body.codec == Codec::kNone ? body.bytes : plain.view());
    std::vector<Header> headers;
    for (std::int64_t index = 0; index < body.count; ++index) {
      Record record;
      read_record(in, record, headers);
      ASSERT_EQ(record.offset, index);
      ASSERT_EQ(body.base_timestamp + record.timestamp_ms, batch.number + index);
    }
    EXPECT_TRUE(in.rest().empty());
  }

  std::mt19937 random_{1};
  std::int64_t added_ = 0;
  std::int64_t counted_ = 0;
  const BatchRules rules_{.max_bytes = [](const auto&) { return 100'000; }};
  BatchQueue queue_{rules_, "orders", 0};
};

TEST_F(BatchQueueTest, JoinsSmallBatchesOnlyInAHurryAndTinyOnesAlways) {
  for (int index = 0; index < 4; ++index) add(10, 1000, Codec::kLz4, true);
  EXPECT_TRUE(queue_.prepare(kAtEase).passed_on);
  queue_.sent();
  EXPECT_EQ(queue_.prepare({30, true}).compressed.count, 20);
  queue_.sent();
  EXPECT_EQ(queue_.preview({30, true}).bytes, 0);
  EXPECT_TRUE(queue_.prepare(kInAHurry).passed_on);
  queue_.sent();
  for (int index = 0; index < 4; ++index) add(1, 100, Codec::kLz4, true);
  EXPECT_EQ(queue_.prepare(kAtEase).compressed.count, 4);
}

TEST_F(BatchQueueTest, TakesAsWrittenOnlyWhatItHasTried) {
  for (int index = 0; index < 2; ++index) add(10, 1000, Codec::kLz4, true);
  (void)queue_.prepare(kAtEase);
  queue_.sent();
  for (const int number : {5, 20, 30}) EXPECT_FALSE(queue_.written_to(number)) << number;
  EXPECT_EQ(queue_.written_to(10), 10'000);
}

TEST_F(BatchQueueTest, RecordsKeepTheirNumbersHoweverTheyAreCut) {
  std::int64_t written_bytes = 0;
  for (int step = 0; step < 3000 || !queue_.empty(); ++step) {
    const auto choice = random_() % 10;
    if (choice < 4 && step < 3000) {
      const bool packed = random_() % 2 == 0;
      add(static_cast<int>(1 + random_() % 40), 1 + random_() % 900,
          packed || random_() % 2 == 0 ? Codec::kSnappy : Codec::kNone, packed);
    } else if (choice < 7 && queue_.waiting() > 0) {
      const NumberedBatch& batch = queue_.prepare(random_() % 2 == 0 ? kAtEase : kInAHurry);
      ASSERT_LE(batch.size() + kBatchHeaderBytes, 100'000);
      expect_numbered(batch);
      queue_.sent();
    } else if (choice < 9 && queue_.in_flight() > 0) {
      ASSERT_EQ(queue_.oldest().number, queue_.written());
      written_bytes += *queue_.written_to(queue_.oldest().end());
    } else if (choice == 9 && !queue_.empty() && random_() % 4 == 0) {
      queue_.forget_in_flight();
      (void)queue_.split_oldest();
    }
  }
  EXPECT_EQ(queue_.written(), added_);
  EXPECT_EQ(written_bytes, counted_);
}

}  // namespace
}  // namespace weir::kafka
