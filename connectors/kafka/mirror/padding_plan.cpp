#include "connectors/kafka/mirror/padding_plan.h"

#include <algorithm>

#include "connectors/kafka/base/commit_metadata.h"
#include "connectors/kafka/mirror/stored_entry.h"

namespace weir::kafka {
namespace {

constexpr StoredFormat kPaddingFormat{"padding of a topic", 1};

}  // namespace

std::string encode(const Padding& padding) {
  nlohmann::json ranges = nlohmann::json::array();
  for (const auto& [from, to] : padding.ranges) ranges.push_back({from, to});
  return kPaddingFormat.write({{"ready", padding.ready},
                               {"ranges", ranges},
                               {"producerId", padding.producer_id},
                               {"onlyCompacts", padding.only_compacts}});
}

Padding decode_padding(std::string_view text) {
  return kPaddingFormat.read(text, [](const nlohmann::json& object) {
    Padding padding{object.at("ready"), {}, object.at("producerId"), object.at("onlyCompacts")};
    for (const nlohmann::json& range : object.at("ranges")) {
      padding.ranges.push_back({range.at(0), range.at(1)});
    }
    return padding;
  });
}

std::int64_t first_to_copy(const StartFacts& source, const std::string& topic_id) {
  std::int64_t start = source.asked.value_or(0);
  if (const auto& committed = source.committed) {
    const auto metadata = decode_commit_metadata(committed->metadata, committed->offset);
    const bool begins_again = metadata && ids_differ(metadata->destination_topic_id, topic_id);
    start = begins_again ? metadata->first.value_or(start) : committed->offset;
  }
  return std::max(start, source.log_start);
}

}  // namespace weir::kafka
