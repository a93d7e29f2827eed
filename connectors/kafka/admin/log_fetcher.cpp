#include "connectors/kafka/admin/log_fetcher.h"

#include <fmt/format.h>

#include <algorithm>

#include "weir/errors.h"

namespace weir::kafka {
namespace {

constexpr std::int32_t kFetchBytes = 1 << 20;

}  // namespace

wire::FetchedPartition LogFetcher::fetch(const TopicPartition& partition, std::int64_t offset,
                                         const wire::FetchLimits& limits) {
  const wire::Purpose purpose{fmt::format("read {} at offset {}", partition.name(), offset), "Read",
                              AclResource::kTopic, partition.topic};
  wire::FetchReply found;
  session_.retry_at_leader(partition, [&](const BrokerAddress& leader) {
    reply_ =
        session_.ask(leader, wire::fetch({{.partition = partition, .offset = offset}}, limits));
    found = reply_.read(wire::read_fetch);
    wire::throw_if_failed(session_.cluster(), found.status, purpose);
    for (const wire::FetchedPartition& each : found.partitions) {
      if (each.status.code == wire::Code::kOffsetOutOfRange) {
        throw OffsetOutOfRange(fmt::format("{} on {} does not have offset {}.", partition.name(),
                                           session_.cluster().address(), offset));
      }
      wire::throw_if_failed(session_.cluster(), each.status, purpose);
    }
    // A quota, or slow tiered storage, must not make it look as if there were no records.
    if (found.partitions.empty() ||
        (found.partitions.front().log.empty() && found.partitions.front().last_stable > offset)) {
      throw RetriableError(fmt::format("cannot {}: Kafka at {} sends nothing.", purpose.action,
                                       session_.cluster().address()));
    }
  });
  return std::move(found.partitions.front());
}

std::optional<LogFetcher::BatchHeader> LogFetcher::header_at(const TopicPartition& partition,
                                                             std::int64_t offset) {
  // A broker sends the first batch whole, whatever the limit.
  std::string_view log =
      fetch(partition, offset, {.max_bytes = 1, .partition_bytes = 1, .committed_only = false}).log;
  const std::optional<Batch> batch = take_batch(log);
  if (!batch) return std::nullopt;
  return BatchHeader{batch->producer, batch->base_offset, batch->last_offset};
}

std::int64_t LogFetcher::read(const TopicPartition& partition, std::int64_t from, std::int64_t to,
                              const Sink& sink) {
  LogReader reader({});
  while (from < to) {
    const wire::FetchedPartition found =
        fetch(partition, from, {.max_bytes = kFetchBytes, .partition_bytes = kFetchBytes});
    reader.open({partition.topic, partition.index, from, found.log, found.aborted});
    while (const Run* run = reader.next()) {
      for (const Record& record : run->records) {
        if (record.offset >= to) return to;
        if (!sink(record)) return record.offset + 1;
      }
    }
    std::int64_t next = from;
    for (std::string_view log = found.log; const std::optional<Batch> batch = take_batch(log);) {
      next = std::max(next, batch->last_offset + 1);
    }
    if (next == from) return from;
    from = next;
  }
  return to;
}

std::optional<std::int64_t> LogFetcher::first_record(const TopicPartition& partition,
                                                     std::int64_t from, std::int64_t to) {
  std::optional<std::int64_t> first;
  read(partition, from, to, [&](const Record& record) {
    first = record.offset;
    return false;
  });
  return first;
}

}  // namespace weir::kafka
