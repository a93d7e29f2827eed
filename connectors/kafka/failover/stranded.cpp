#include "connectors/kafka/failover/stranded.h"

#include <boost/container_hash/hash.hpp>
#include <nlohmann/json.hpp>

#include "config/text.h"
#include "connectors/kafka/producer/blocking_producer.h"

namespace weir::kafka {
namespace {

constexpr std::size_t kPageBytes = 4 << 20;
constexpr Millis kRewriteScanTime{20'000};
constexpr Millis kRewriteTimeout{30'000};

nlohmann::ordered_json bytes_to_json(const Bytes& bytes) {
  if (!bytes) return nullptr;
  if (is_utf8(*bytes)) return *bytes;
  return {{"base64", wire::to_base64(*bytes)}};
}

std::optional<std::string> owned(const Bytes& bytes) {
  return bytes ? std::optional<std::string>(*bytes) : std::nullopt;
}

struct KeptValue {
  std::int64_t timestamp_ms = 0;
  std::optional<std::string> value;
  std::vector<std::pair<std::string, std::optional<std::string>>> headers;
};

}  // namespace

RecordPage read_page(LogFetcher& log, const OffsetRange& range) {
  RecordPage page;
  std::size_t bytes = 0;
  page.next = log.read(range.partition, range.from, range.to, [&](const Record& record) {
    auto headers = nlohmann::ordered_json::array();
    for (const Header& header : record.headers) {
      headers.push_back(
          {{"key", bytes_to_json(header.name)}, {"value", bytes_to_json(header.value)}});
    }
    const nlohmann::ordered_json line{{"topic", record.topic},
                                      {"partition", record.partition},
                                      {"offset", record.offset},
                                      {"timestamp", record.timestamp_ms},
                                      {"key", bytes_to_json(record.key)},
                                      {"value", bytes_to_json(record.value)},
                                      {"headers", headers}};
    bytes += page.lines.emplace_back(line.dump()).size();
    return bytes < kPageBytes;
  });
  return page;
}

Rewritten rewrite_keys(const Cluster& old_side, const OffsetRange& stranded, LogFetcher& new_side,
                       const OffsetRange& current, bool first) {
  std::map<std::string, std::optional<KeptValue>, std::less<>> values;
  LogFetcher(old_side).read(stranded.partition, stranded.from, stranded.to,
                            [&](const Record& each) {
                              if (each.key) values.emplace(*each.key, std::nullopt);
                              return true;
                            });
  const Instant deadline = system_clock().now() + kRewriteScanTime;
  Rewritten done;
  done.next = new_side.read(current.partition, current.from, current.to, [&](const Record& each) {
    if (const auto found = each.key ? values.find(*each.key) : values.end();
        found != values.end()) {
      KeptValue& kept = found->second.emplace(KeptValue{each.timestamp_ms, owned(each.value)});
      for (const Header& header : each.headers) {
        kept.headers.emplace_back(header.name, owned(header.value));
      }
    }
    return system_clock().now() < deadline;
  });

  BlockingProducer producer(old_side, {});
  for (const auto& [key, kept] : values) {
    if (!kept && !first) continue;
    Record record{
        .topic = stranded.partition.topic, .partition = stranded.partition.index, .key = key};
    std::vector<Header> headers;
    if (kept) {
      for (const auto& [name, value] : kept->headers) headers.push_back({name, value});
      record.timestamp_ms = kept->timestamp_ms;
      record.value = kept->value;
      record.headers = headers;
    }
    producer.send(record);
    ++done.records;
  }
  producer.flush(kRewriteTimeout);
  return done;
}

std::size_t fingerprint_of(const Record& record) {
  std::size_t hash = 0;
  boost::hash_combine(hash, record.timestamp_ms);
  boost::hash_combine(hash, std::hash<Bytes>{}(record.key));
  boost::hash_combine(hash, std::hash<Bytes>{}(record.value));
  return hash;
}

}  // namespace weir::kafka
