#include "connectors/kafka/producer/outbox.h"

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
std::vector<std::int64_t> keys_in(const OutBatch& batch) {
  const std::string bytes = batch_header(batch.packed, {}) + std::string(batch.packed.bytes);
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
    packed = {codec, static_cast<std::int32_t>(count), 1000, 5000 - first, bytes.view()};
  }

  std::deque<std::string> keys;
  std::vector<Record> records;
  Buffer bytes;
  Packed packed;
};

// Sources that are rewound, and a broker that loses replies and refuses some records for a while.
// Source S has the offsets from 1000 S.
class Simulation {
 public:
  explicit Simulation(unsigned seed)
      : chance_(seed),
        by_key_(seed % 2 == 1),
        codec_(seed % 3 == 0 ? Codec::kNone : Codec::kLz4),
        outbox_(rules(codec_, 200 + pick(2000))) {
    for (std::int64_t id = 0; id < kSources; ++id) {
      sources_.push_back({Lane{++lanes_}, 1000 * id, 1000 * id});
      for (int count = 0; count < 2; ++count) refused_[1000 * id + pick(kEach)] = 2;
    }
  }

  void run() {
    for (int step = 0; std::ranges::any_of(sources_, &Source::unfinished); ++step) {
      ASSERT_LT(step, 100'000);
      if (step == 10) outbox_.set_partitions("t", kPartitions, {0, 1});
      Source& source = sources_[pick(kSources)];
      if (pick(2) == 0) read(source);
      if (pick(60) == 0) {
        outbox_.close(source.lane);
        rewind(source);
      }
      const std::vector<OutQueue*> queues = outbox_.filled();
      if (!queues.empty()) advance(*queues[pick(std::ssize(queues))]);
      for (const LaneProgress& progress : outbox_.progress()) take(progress);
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
    outbox_.add(source.lane, batch.records, {codec_, pick(2) == 0 ? &batch.packed : nullptr}, 1);
    source.next += count;
  }

  void advance(OutQueue& queue) {
    if (queue.to.index == kAnyPartition) return;
    if (!queue.under_way_to) {
      queue.under_way_to = 1;
      accepted_[queue.to.index] = write(queue, keys_in(outbox_.seal_first(queue)));
      return;
    }
    queue.under_way_to.reset();
    if (pick(4) == 0) return;  // The reply is lost.
    if (accepted_[queue.to.index]) return outbox_.delivered(queue);
    if (outbox_.split(queue)) return;
    const std::int64_t culprit = keys_in(queue.batches.front()).at(0);
    outbox_.refuse(queue, {std::to_string(culprit), false});
    --refused_.at(culprit);
  }

  bool write(const OutQueue& queue, const std::vector<std::int64_t>& keys) {
    const std::tuple numbering{queue.to.index, queue.numbering.epoch, queue.numbering.sequence};
    if (const auto repeat = written_.find(numbering); repeat != written_.end()) {
      EXPECT_EQ(repeat->second, keys) << "a broker would drop these";
      return true;
    }
    if (std::ranges::any_of(
            keys, [&](auto key) { return refused_.contains(key) && refused_[key] > 0; })) {
      return false;
    }
    written_[numbering] = keys;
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
  Outbox outbox_;
  std::uint64_t lanes_ = 0;
  std::vector<Source> sources_;
  std::map<std::int64_t, int> refused_;  // How many more times.
  std::map<std::int32_t, bool> accepted_;
  std::map<std::tuple<std::int32_t, std::int16_t, std::int32_t>, std::vector<std::int64_t>>
      written_;
  std::set<std::int64_t> arrived_;
};

TEST(Outbox, LosesNothingKeepsOrderAndNamesEachCulprit) {
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Simulation(seed).run();
  }
}

TEST(Outbox, PassesOnLargeOrLoneBatchesOfItsOwnCodecAndJoinsTheRest) {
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
    Outbox outbox(rules(Codec::kLz4, 10'000));
    std::int64_t next = 0;
    for (const std::int64_t count : c.counts) {
      const SourceBatch batch(std::exchange(next, next + count), count, 0, c.source);
      outbox.add(Lane{1}, batch.records, {c.source, &batch.packed}, 1);
    }
    std::vector<std::pair<std::int32_t, bool>> sent;
    while (!outbox.filled().empty()) {
      OutQueue& queue = *outbox.filled().front();
      const OutBatch& batch = outbox.seal_first(queue);
      sent.emplace_back(keys_in(batch).size(), batch.passed_on);
      outbox.delivered(queue);
    }
    EXPECT_EQ(sent, c.want);
  }
}

TEST(Outbox, KeepsEachBatchsCodecUntilTooManyWait) {
  Outbox outbox(rules(std::nullopt, 100'000));
  const std::array codecs{Codec::kNone, Codec::kGzip, Codec::kLz4};
  for (std::int64_t index = 0; index < 100; ++index) {
    const SourceBatch batch(2 * index, 2, 0, codecs[index % 3]);
    outbox.add(Lane{1}, batch.records,
               {batch.packed.codec, index % 2 == 0 ? &batch.packed : nullptr}, 1);
  }
  std::vector<std::int64_t> keys;
  std::size_t count = 0;
  for (; !outbox.filled().empty(); ++count) {
    OutQueue& queue = *outbox.filled().front();
    const OutBatch& batch = outbox.seal_first(queue);
    EXPECT_EQ(batch.packed.codec, queue.batches.size() > 1 ? codecs[count % 3] : Codec::kGzip);
    std::ranges::copy(keys_in(batch), std::back_inserter(keys));
    outbox.delivered(queue);
  }
  EXPECT_EQ(count, 32);
  EXPECT_EQ(keys.size(), 200);
  EXPECT_TRUE(std::ranges::is_sorted(keys));
}

TEST(Outbox, RecallsWhatItPlacedInAPartitionThatIsGone) {
  Outbox outbox(rules(Codec::kNone, 10'000));
  outbox.set_partitions("t", 4, {0, 1, 2, 3});
  outbox.add(Lane{1}, SourceBatch(0, 4, kAnyPartition, Codec::kNone).records, {}, 1);
  outbox.add(Lane{2}, SourceBatch(9, 1, 3, Codec::kNone).records, {}, 1);
  outbox.set_partitions("t", 2, {0, 1});
  for (OutQueue* queue : outbox.filled()) {
    const std::vector<std::int64_t> keys = keys_in(outbox.seal_first(*queue));
    EXPECT_EQ(keys, std::vector<std::int64_t>{queue->to.index == 3 ? 9 : queue->to.index});
    if (queue->to.index < 2) outbox.delivered(*queue);
  }
  const std::vector<LaneProgress> news = outbox.progress();
  ASSERT_EQ(news.size(), 1);  // The lane that named its partition waits for it.
  EXPECT_EQ(news[0].oldest_pending, 2);
  ASSERT_TRUE(news[0].failure);
  EXPECT_EQ(news[0].failure->cause, "");
}

TEST(Outbox, SequenceNumbersWrapAsKafkasDo) {
  Outbox outbox(rules(Codec::kNone, 10'000));
  outbox.add(Lane{1}, SourceBatch(0, 5, 0, Codec::kNone).records, {}, 1);
  OutQueue& queue = *outbox.filled().front();
  queue.numbering.sequence = std::numeric_limits<std::int32_t>::max() - 1;
  outbox.seal_first(queue);
  outbox.delivered(queue);
  EXPECT_EQ(queue.numbering.sequence, 3);
}

}  // namespace
}  // namespace weir::kafka
