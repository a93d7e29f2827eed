#include "connectors/kafka/producer/record_accumulator.h"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <utility>

#include "connectors/kafka/records/log_reader.h"

namespace weir::kafka {
namespace {

constexpr std::int64_t kSources = 3;
constexpr std::int64_t kEach = 120;
constexpr std::int32_t kPartitions = 2;

BatchRules rules(std::optional<Codec> codec, std::int64_t max_bytes) {
  return {.codec = codec,
          .max_bytes = [max_bytes](const std::string&) { return max_bytes; },
          .place = [](const Bytes& key, std::int32_t count) { return key->back() % count; }};
}

// The keys of the first batch, as a consumer would read them.
std::vector<std::int64_t> keys_in(const ProducerBatch& batch) {
  const std::string bytes =
      batch_header(batch.compressed, {}) + std::string(batch.compressed.bytes);
  LogReader reader({});
  reader.open({.bytes = bytes});
  std::vector<std::int64_t> keys;
  while (const auto* run = reader.next()) {
    for (const Record& record : run->records) {
      keys.push_back(std::stoll(std::string(*record.key)));
      EXPECT_EQ(record.timestamp_ms, 5000 - keys.back());
    }
  }
  return keys;
}

// Records whose keys are their offsets, with the form that they had in the source.
struct SourceBatch {
  SourceBatch(std::int64_t first, std::int64_t count, std::int32_t partition, Codec codec) {
    Buffer plain;
    for (std::int64_t offset = first; offset < first + count; ++offset) {
      records.push_back(
          {"t", partition, offset, 5000 - offset, keys.emplace_back(std::to_string(offset))});
      write_record(records.back(), offset - first, 4000 - offset, plain);
    }
    compress(codec, std::nullopt, plain.view(), bytes);
    compressed = {codec, static_cast<std::int32_t>(count), 1000, 5000 - first, bytes.view()};
  }

  std::deque<std::string> keys;
  std::vector<Record> records;
  Buffer bytes;
  CompressedRecords compressed;
};

// Sources that are rewound, and a broker that loses replies and refuses some records for a while.
// Source S has the offsets from 1000 S.
class Simulation {
 public:
  explicit Simulation(unsigned seed)
      : chance_(seed),
        by_key_(seed % 2 == 1),
        codec_(seed % 3 == 0 ? Codec::kNone : Codec::kLz4),
        accumulator_(rules(codec_, 200 + pick(2000))) {
    for (std::int64_t id = 0; id < kSources; ++id) {
      sources_.push_back({Lane{++lanes_}, 1000 * id, 1000 * id});
      for (int count = 0; count < 2; ++count) refused_[1000 * id + pick(kEach)] = 2;
    }
  }

  void run() {
    for (int step = 0; std::ranges::any_of(sources_, &Source::unfinished); ++step) {
      ASSERT_LT(step, 100'000);
      if (step == 10) accumulator_.set_partitions("t", kPartitions, {0, 1});
      Source& source = sources_[pick(kSources)];
      if (pick(2) == 0) read(source);
      if (pick(60) == 0) {
        accumulator_.close(source.lane);
        rewind(source);
      }
      const std::vector<PartitionQueue*> queues = accumulator_.filled();
      if (!queues.empty()) advance(*queues[pick(std::ssize(queues))]);
      for (const LaneProgress& progress : accumulator_.progress()) take(progress);
    }
    EXPECT_EQ(arrived_.size(), kSources * kEach);
  }

 private:
  struct Source {
    Lane lane;
    std::int64_t next;
    std::int64_t done;
    [[nodiscard]] bool unfinished() const { return done % 1000 < kEach; }
  };

  std::int64_t pick(std::int64_t below) { return static_cast<std::int64_t>(chance_() % below); }

  void rewind(Source& source) { source = {Lane{++lanes_}, source.done, source.done}; }

  void read(Source& source) {
    const std::int64_t count = std::min(1 + pick(15), kEach - source.next % 1000);
    if (count == 0) return;
    const auto own = static_cast<std::int32_t>(source.next / 1000 % kPartitions);
    const SourceBatch batch(source.next, count, by_key_ ? kAnyPartition : own, codec_);
    accumulator_.add(source.lane, batch.records,
                     {codec_, pick(2) == 0 ? &batch.compressed : nullptr}, 1);
    source.next += count;
  }

  void advance(PartitionQueue& queue) {
    if (queue.to.index == kAnyPartition) return;
    if (!queue.in_flight_to) {
      queue.in_flight_to = 1;
      accepted_[queue.to.index] = write(queue, keys_in(accumulator_.seal_first(queue)));
      return;
    }
    queue.in_flight_to.reset();
    if (pick(4) == 0) return;  // The reply is lost.
    if (accepted_[queue.to.index]) return accumulator_.delivered(queue);
    if (accumulator_.split(queue)) return;
    const std::int64_t culprit = keys_in(queue.batches.front()).at(0);
    accumulator_.refuse(queue, {std::to_string(culprit), false});
    --refused_.at(culprit);
  }

  bool write(const PartitionQueue& queue, const std::vector<std::int64_t>& keys) {
    const std::tuple producer{queue.to.index, queue.producer.epoch, queue.producer.sequence};
    if (const auto repeat = written_.find(producer); repeat != written_.end()) {
      EXPECT_EQ(repeat->second, keys) << "a broker would drop these";
      return true;
    }
    if (std::ranges::any_of(
            keys, [&](auto key) { return refused_.contains(key) && refused_[key] > 0; })) {
      return false;
    }
    written_[producer] = keys;
    for (const std::int64_t key : keys) {
      const std::int64_t stride = by_key_ ? kPartitions : 1;
      EXPECT_EQ(queue.to.index, (by_key_ ? key : key / 1000) % kPartitions);
      EXPECT_TRUE(key % 1000 < stride || arrived_.contains(key - stride)) << key << " overtakes";
      arrived_.insert(key);
    }
    return true;
  }

  void take(const LaneProgress& progress) {
    Source& source = *std::ranges::find(sources_, progress.lane, &Source::lane);
    for (std::int64_t left = progress.records; left > 0; --left) {
      EXPECT_TRUE(arrived_.contains(source.done++));
    }
    EXPECT_EQ(progress.oldest_pending.value_or(source.next), source.done);
    if (!progress.failure) return;
    EXPECT_EQ(progress.failure->cause, std::to_string(source.done));
    rewind(source);
  }

  std::mt19937 chance_;
  bool by_key_;
  Codec codec_;
  RecordAccumulator accumulator_;
  std::uint64_t lanes_ = 0;
  std::vector<Source> sources_;
  std::map<std::int64_t, int> refused_;  // How many more times.
  std::map<std::int32_t, bool> accepted_;
  std::map<std::tuple<std::int32_t, std::int16_t, std::int32_t>, std::vector<std::int64_t>>
      written_;
  std::set<std::int64_t> arrived_;
};

TEST(RecordAccumulator, LosesNothingKeepsOrderAndNamesEachCulprit) {
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Simulation(seed).run();
  }
}

TEST(RecordAccumulator, PassesOnLargeOrLoneBatchesOfItsOwnCodecAndJoinsTheRest) {
  const struct {
    Codec source;
    std::vector<std::int64_t> counts;
    std::vector<std::pair<std::int32_t, bool>> want;  // Records, and whether passed on.
  } cases[] = {
      {Codec::kLz4, {5}, {{5, true}}},
      {Codec::kLz4, {5, 6, 7}, {{18, false}}},
      {Codec::kLz4, {100, 5, 6, 100}, {{100, true}, {11, false}, {100, true}}},
      {Codec::kZstd, {100, 100}, {{200, false}}},
  };
  for (const auto& c : cases) {
    RecordAccumulator accumulator(rules(Codec::kLz4, 10'000));
    std::int64_t next = 0;
    for (const std::int64_t count : c.counts) {
      const SourceBatch batch(std::exchange(next, next + count), count, 0, c.source);
      accumulator.add(Lane{1}, batch.records, {c.source, &batch.compressed}, 1);
    }
    std::vector<std::pair<std::int32_t, bool>> sent;
    while (!accumulator.filled().empty()) {
      PartitionQueue& queue = *accumulator.filled().front();
      const ProducerBatch& batch = accumulator.seal_first(queue);
      sent.emplace_back(keys_in(batch).size(), batch.passed_on);
      accumulator.delivered(queue);
    }
    EXPECT_EQ(sent, c.want);
  }
}

TEST(RecordAccumulator, KeepsEachBatchsCodecUntilTooManyWait) {
  RecordAccumulator accumulator(rules(std::nullopt, 100'000));
  const std::array codecs{Codec::kNone, Codec::kGzip, Codec::kLz4};
  for (std::int64_t index = 0; index < 100; ++index) {
    const SourceBatch batch(2 * index, 2, 0, codecs[index % 3]);
    accumulator.add(Lane{1}, batch.records,
                    {batch.compressed.codec, index % 2 == 0 ? &batch.compressed : nullptr}, 1);
  }
  std::vector<std::int64_t> keys;
  std::size_t count = 0;
  for (; !accumulator.filled().empty(); ++count) {
    PartitionQueue& queue = *accumulator.filled().front();
    const ProducerBatch& batch = accumulator.seal_first(queue);
    EXPECT_EQ(batch.compressed.codec, queue.batches.size() > 1 ? codecs[count % 3] : Codec::kGzip);
    std::ranges::copy(keys_in(batch), std::back_inserter(keys));
    accumulator.delivered(queue);
  }
  EXPECT_EQ(count, 32);
  EXPECT_EQ(keys.size(), 200);
  EXPECT_TRUE(std::ranges::is_sorted(keys));
}

TEST(RecordAccumulator, RecallsWhatItPlacedInAPartitionThatIsGone) {
  RecordAccumulator accumulator(rules(Codec::kNone, 10'000));
  accumulator.set_partitions("t", 4, {0, 1, 2, 3});
  accumulator.add(Lane{1}, SourceBatch(0, 4, kAnyPartition, Codec::kNone).records, {}, 1);
  accumulator.add(Lane{2}, SourceBatch(9, 1, 3, Codec::kNone).records, {}, 1);
  accumulator.set_partitions("t", 2, {0, 1});
  for (PartitionQueue* queue : accumulator.filled()) {
    const std::vector<std::int64_t> keys = keys_in(accumulator.seal_first(*queue));
    EXPECT_EQ(keys, std::vector<std::int64_t>{queue->to.index == 3 ? 9 : queue->to.index});
    if (queue->to.index < 2) accumulator.delivered(*queue);
  }
  const std::vector<LaneProgress> update = accumulator.progress();
  ASSERT_EQ(update.size(), 1);  // The lane that named its partition waits for it.
  EXPECT_EQ(update[0].oldest_pending, 2);
  ASSERT_TRUE(update[0].failure);
  EXPECT_EQ(update[0].failure->cause, "");
}

TEST(RecordAccumulator, SequenceNumbersWrapAsKafkasDo) {
  RecordAccumulator accumulator(rules(Codec::kNone, 10'000));
  accumulator.add(Lane{1}, SourceBatch(0, 5, 0, Codec::kNone).records, {}, 1);
  PartitionQueue& queue = *accumulator.filled().front();
  queue.producer.sequence = std::numeric_limits<std::int32_t>::max() - 1;
  accumulator.seal_first(queue);
  accumulator.delivered(queue);
  EXPECT_EQ(queue.producer.sequence, 3);
}

}  // namespace
}  // namespace weir::kafka
