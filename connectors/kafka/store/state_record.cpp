#include "connectors/kafka/store/state_record.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>

#include "config/text.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kVersion = "v1";
constexpr std::array<std::string_view, 4> kKindNames{"value", "deleted", "chunk", "manifest"};

// Takes the text up to the next slash; empty if there is none.
std::string_view take_field(std::string_view& key) {
  const std::size_t slash = key.find('/');
  if (slash == std::string_view::npos) return {};
  const std::string_view field = key.substr(0, slash);
  key.remove_prefix(slash + 1);
  return field;
}

}  // namespace

std::optional<StateKey> parse_state_key(std::string_view key) {
  if (take_field(key) != kVersion) return std::nullopt;
  const auto* const kind = std::ranges::find(kKindNames, take_field(key));
  const auto number = to_integer(take_field(key));
  const std::string_view nonce = take_field(key);
  if (kind == kKindNames.end() || !number || *number < 0 || nonce.empty()) return std::nullopt;
  return StateKey{.kind = static_cast<StateKind>(kind - kKindNames.begin()),
                  .number = *number,
                  .nonce = std::string(nonce),
                  .name = std::string(key)};
}

bool is_versioned_key(std::string_view key) {
  const std::string_view version = take_field(key);
  return version.starts_with('v') && to_integer(version.substr(1));
}

std::string checksum(std::string_view value) {
  const auto crc = crc32_z(0, reinterpret_cast<const Bytef*>(value.data()), value.size());
  return fmt::format("bytes={} crc32={:08x}", value.size(), crc);
}

std::vector<StateRecord> encode_write(std::string_view name, std::optional<std::string_view> value,
                                      Revision revision, std::string_view nonce,
                                      std::size_t chunk_bytes) {
  std::vector<StateRecord> records;
  const auto add = [&](StateKind kind, std::int64_t number, std::string_view content) {
    records.push_back({fmt::format("{}/{}/{}/{}/{}", kVersion,
                                   kKindNames[static_cast<std::size_t>(kind)], number, nonce, name),
                       std::string(content)});
  };
  if (!value) {
    add(StateKind::kDeleted, revision, "");
  } else if (value->size() <= chunk_bytes) {
    add(StateKind::kValue, revision, *value);
  } else {
    for (std::size_t at = 0; at < value->size(); at += chunk_bytes) {
      add(StateKind::kChunk, std::ssize(records), value->substr(at, chunk_bytes));
    }
    add(StateKind::kManifest, revision, checksum(*value));
  }
  return records;
}

}  // namespace weir::kafka
