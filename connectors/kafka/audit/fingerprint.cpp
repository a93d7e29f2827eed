#include "connectors/kafka/audit/fingerprint.h"

#include <array>
#include <functional>

#include "connectors/kafka/mirror/stream_keys.h"

namespace weir::kafka {
namespace {

static_assert(sizeof(std::size_t) == sizeof(std::uint64_t));

std::uint64_t hash_of(const Bytes& bytes) {
  return bytes ? std::hash<std::string_view>{}(*bytes) : 0;
}

template <typename... Hashes>
std::uint64_t joined(Hashes... hashes) {
  const std::array<std::uint64_t, sizeof...(Hashes)> all{hashes...};
  return hash_of(std::string_view(reinterpret_cast<const char*>(all.data()), sizeof(all)));
}

}  // namespace

Fingerprint fingerprint_of(const Record& record, const FingerprintRules& rules) {
  Fingerprint print{.offset = record.offset,
                    .timestamp_ms = record.timestamp_ms,
                    .key = hash_of(record.key),
                    .value = hash_of(record.value),
                    .tombstone = !record.value};
  if (!rules.ignores_timestamp) print.timestamp = static_cast<std::uint64_t>(record.timestamp_ms);
  auto headers = rules.ignores_headers ? std::span<const Header>{} : record.headers;
  while (!headers.empty() && headers.back().name == kOriginHeaderName &&
         headers.back().value == rules.source_cluster_id) {
    headers = headers.first(headers.size() - 1);
  }
  for (const Header& header : headers) {
    print.headers = joined(print.headers, hash_of(header.name), hash_of(header.value));
  }
  print.whole = joined(print.key, print.value, print.headers, print.timestamp);
  return print;
}

std::vector<std::string> differing_fields(const Fingerprint& one, const Fingerprint& other) {
  std::vector<std::string> fields;
  if (one.key != other.key) fields.emplace_back("key");
  if (one.value != other.value) fields.emplace_back("value");
  if (one.headers != other.headers) fields.emplace_back("headers");
  if (one.timestamp != other.timestamp) fields.emplace_back("timestamp");
  return fields;
}

}  // namespace weir::kafka
