#include "connectors/kafka/records/log_reader.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <numeric>
#include <utility>

#include "config/files.h"

namespace weir::kafka {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Offsets = std::vector<std::int64_t>;

constexpr std::array kCodecs{Codec::kGzip, Codec::kSnappy, Codec::kLz4, Codec::kZstd};

std::string fixture(const char* name) {
  return read_file(fmt::format("{}/records/{}.log", WEIR_FIXTURES, name));
}

struct Seen {
  Offsets offsets;
  Offsets timestamps;
  Offsets packed_at;  // The first offset of each run that could be passed on.
  std::size_t longest_run = 0;
};

Seen read(LogSlice slice, const ReadLimits& limits = {.whole_bytes = 1 << 20}) {
  LogReader reader(limits);
  reader.open(std::move(slice));
  Seen seen;
  while (const auto* run = reader.next()) {
    for (const Record& record : run->records) {
      EXPECT_EQ(record.key, fmt::format("k{}", record.offset));
      EXPECT_EQ(record.value, fmt::format("v{}", record.offset));
      seen.offsets.push_back(record.offset);
      seen.timestamps.push_back(record.timestamp_ms);
    }
    if (run->compressed) seen.packed_at.push_back(run->records.front().offset);
    seen.longest_run = std::max(seen.longest_run, run->records.size());
  }
  return seen;
}

Offsets range(std::int64_t from, std::int64_t to) {
  Offsets offsets(to - from);
  std::iota(offsets.begin(), offsets.end(), from);
  return offsets;
}

std::string batch_of(const Buffer& records, std::int64_t offset, std::int32_t count,
                     std::int64_t producer, char flags) {
  std::string batch = batch_header({.count = count, .bytes = records.view()}, {producer});
  put_fixed(batch.data(), offset);
  batch[22] = flags;  // Which spoils the checksum.
  return batch += records.view();
}

std::string data(std::int64_t offset, std::int64_t producer, std::int32_t count = 1) {
  Buffer records;
  for (std::int32_t i = 0; i < count; ++i) {
    const std::string key = fmt::format("k{}", offset + i);
    const std::string value = fmt::format("v{}", offset + i);
    write_record({.key = key, .value = value}, i, 0, records);
  }
  return batch_of(records, offset, count, producer, producer < 0 ? '\0' : '\x10');
}

std::string marker(std::int64_t offset, std::int64_t producer, bool commits) {
  Buffer records;
  const std::string key = commits ? "\0\0\0\1"s : "\0\0\0\0"s;
  write_record({.key = key}, 0, 0, records);
  return batch_of(records, offset, 1, producer, '\x30');
}

TEST(LogReader, ReadsEveryFormatAndCodecOfJavaFromEveryOffset) {
  const std::string log = fixture("every-format");
  for (std::int64_t from = 0; from <= 39; ++from) {
    const Seen seen = read({.from = from, .bytes = log});
    ASSERT_EQ(seen.offsets, range(from, 39));
    for (const std::int64_t offset : seen.offsets) {
      EXPECT_EQ(seen.timestamps[offset - from], offset < 12 ? -1 : 1000 + offset);
    }
  }
  EXPECT_THAT(read({.bytes = log}).packed_at, ElementsAre(24, 27, 30, 33, 36));
  EXPECT_THAT(read({.from = 31, .bytes = log}).packed_at, ElementsAre(33, 36));
}

TEST(LogReader, KeepsGapsAndTheBrokersTimeAndPassesNeitherOn) {
  const std::string log = fixture("gaps");
  const Seen seen = read({.bytes = log});
  EXPECT_THAT(seen.offsets, ElementsAre(0, 2, 5, 6, 7, 10, 13, 14, 15));
  EXPECT_THAT(seen.timestamps, ElementsAre(1000, 1002, 1005, 5000, 5000, 1010, 1013, 5000, 5000));
  EXPECT_THAT(seen.packed_at, ElementsAre());
}

TEST(LogReader, LeavesOutALastBatchThatIsCutOff) {
  const std::string log = fixture("every-format");
  std::size_t before = 0;
  for (std::size_t size = 0; size < log.size(); ++size) {
    const Offsets offsets = read({.bytes = std::string_view(log).substr(0, size)}).offsets;
    ASSERT_EQ(offsets, range(0, std::ssize(offsets)));
    ASSERT_GE(offsets.size(), std::exchange(before, offsets.size()));
  }
  EXPECT_EQ(before, 36);
}

TEST(LogReader, LetsGoOfTheBytesAtTheirEnd) {
  std::string log = data(0, -1) + data(1, -1, 50);
  LogReader reader({.check_crcs = false});
  reader.open({.bytes = std::string_view(log).substr(0, log.size() - 1)});
  ASSERT_NE(reader.next(), nullptr);
  ASSERT_EQ(reader.next(), nullptr);
  std::ranges::fill(log, '\xff');
  EXPECT_EQ(reader.next(), nullptr);
}

TEST(LogReader, NoticesEveryChangedByteThatAChecksumCovers) {
  const std::string log = fixture("every-format");
  for (std::string_view rest = log; const auto batch = take_batch(rest);) {
    for (std::size_t at = 17; at < batch->bytes.size(); ++at) {
      std::string changed(batch->bytes);
      changed[at] ^= 4;
      ASSERT_THROW(read({.bytes = changed}), BadBatch) << batch->last_offset << " " << at;
    }
  }
  std::string changed = log;
  changed.back() ^= 1;
  EXPECT_THAT([&] { read({.bytes = changed}); },
              ThrowsMessage<BadBatch>(HasSubstr("ends at offset 38 is unreadable: its checksum")));
}

TEST(LogReader, GivesOnlyCommittedTransactions) {
  const std::string log = data(0, 7) + data(1, 8) + data(2, -1) + data(3, 7) + marker(4, 8, true) +
                          marker(5, 7, false) + data(6, 7) + data(7, 8) + marker(8, 7, true) +
                          data(9, 7) + marker(10, 8, false) + marker(11, 7, false) + data(12, 8);
  const struct {
    std::int64_t from;
    std::vector<AbortedTransaction> aborted;
    Offsets want;
  } cases[] = {
      {0, {{7, 0}, {8, 7}, {7, 9}}, {1, 2, 6, 12}}, {0, {{7, 9}, {7, 0}, {8, 7}}, {1, 2, 6, 12}},
      {3, {{7, 0}, {8, 7}, {7, 9}}, {6, 12}},       {6, {{7, 0}, {8, 7}, {7, 9}}, {6, 12}},
      {0, {}, {0, 1, 2, 3, 6, 7, 9, 12}},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(
        read({.from = c.from, .bytes = log, .aborted = c.aborted}, {.check_crcs = false}).offsets,
        c.want);
  }
}

TEST(LogReader, CutsABatchIntoRunsUnlessItMayStayWhole) {
  const std::string log = data(100, -1, 2000);
  EXPECT_EQ(read({.bytes = log}).longest_run, 2000);
  const Seen cut = read({.bytes = log}, {.whole_bytes = 10'000});
  EXPECT_EQ(cut.offsets, range(100, 2100));
  EXPECT_EQ(cut.longest_run, 512);
  EXPECT_THAT(cut.packed_at, ElementsAre());
}

TEST(LogReader, RefusesABatchWhoseCountIsWrong) {
  for (const std::int32_t count : {-1, 2, 4}) {
    std::string log = data(0, -1, 3);
    put_fixed(log.data() + kBatchHeaderBytes - 4, count);
    EXPECT_THROW(read({.bytes = log}, {.check_crcs = false}), BadBatch) << count;
  }
}

TEST(Compression, RoundTripsWithinItsLimitAndRefusesWhatIsCutOff) {
  std::string text;
  for (int i = 0; text.size() < 400'000; ++i) text += std::to_string(i % 1000 * i);
  for (const Codec codec : kCodecs) {
    SCOPED_TRACE(static_cast<int>(codec));
    Buffer compressed;
    Buffer out;
    compress(codec, std::nullopt, text, compressed);
    EXPECT_LT(compressed.size(), text.size() + 100);
    EXPECT_THROW(
        decompress(codec, compressed.view().substr(0, compressed.size() - 1), text.size(), out),
        BadBatch);
    EXPECT_THROW(decompress(codec, compressed.view(), text.size() - 1, out), BadBatch);
    compress(codec, 1, "a second frame", compressed);
    decompress(codec, compressed.view(), 1 << 20, out);
    EXPECT_TRUE(out.view() == text + "a second frame");
  }
}

TEST(Compression, StopsEarlyInABatchThatExpandsEnormously) {
  const std::string zeros(16 << 20, '\0');
  for (const Codec codec : kCodecs) {
    Buffer compressed;
    Buffer out;
    compress(codec, 1, zeros, compressed);
    EXPECT_THAT([&] { decompress(codec, compressed.view(), 1 << 20, out); },
                ThrowsMessage<BadBatch>(HasSubstr("receive.message.max.bytes")));
    EXPECT_LE(out.capacity(), 3 << 20);
  }
}

}  // namespace
}  // namespace weir::kafka
