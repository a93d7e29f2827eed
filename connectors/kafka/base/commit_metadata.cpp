#include "connectors/kafka/base/commit_metadata.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <span>
#include <stdexcept>

#include "config/text.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kMark = "weir/";
constexpr std::int64_t kMetadataVersion = 1;

// With these, a commit metadata stays within Kafka's default offset.text.max.bytes of 4,096.
constexpr std::size_t kMaxEnds = 48;
constexpr std::size_t kMaxWritten = 20;
constexpr std::size_t kMaxOnward = 16;

// As " name=1:2,3:4". With no items it writes nothing.
template <typename Items, typename Fields>
void write_list(std::string& text, std::string_view name, const Items& items, Fields fields,
                std::size_t most = std::string::npos) {
  std::size_t count = 0;
  for (const auto& item : items) {
    if (count == most) break;
    text += count++ == 0 ? fmt::format(" {}=", name) : ",";
    text += fields(item);
  }
}

template <std::size_t N>
std::vector<std::array<std::int64_t, N>> read_list(std::string_view text) {
  std::vector<std::array<std::int64_t, N>> rows;
  for (const std::string& item : split_list(text)) {
    const std::vector<std::string> fields = split_list(item, ':');
    if (fields.size() < N) return {};
    auto& row = rows.emplace_back();
    for (std::size_t i = 0; i < N; ++i) {
      const auto number = to_integer(fields[i]);
      if (!number) return {};
      row[i] = *number;
    }
  }
  return rows;
}

// The newest of each partition come first, since those are the first to be needed.
std::vector<std::string> earlier_epochs(const OffsetMap& offset_map) {
  std::vector<std::string> items;
  for (std::size_t age = 1; age <= kMaxWritten; ++age) {
    for (const auto& [partition, known] : offset_map.ends | std::views::take(kMaxEnds)) {
      if (age > known.earlier.size()) continue;
      if (items.size() == kMaxWritten) return items;
      const auto& [epoch, end] = known.earlier[known.earlier.size() - age];
      if (end > 0) items.push_back(fmt::format("{}:{}:{}", partition, epoch, end));
    }
  }
  return items;
}

std::int32_t narrow(std::int64_t value) { return static_cast<std::int32_t>(value); }

std::optional<std::int64_t> version_of(std::string_view text) {
  if (!text.starts_with(kMark)) return std::nullopt;
  return to_integer(text.substr(0, text.find(' ')).substr(kMark.size()));
}

}  // namespace

bool is_weir_commit(std::string_view text) { return version_of(text).has_value(); }

std::string encode(const CommitMetadata& metadata, std::int64_t offset) {
  std::string text =
      fmt::format("{}{} source={} cluster={} topic={} reset={}", kMark, kMetadataVersion,
                  metadata.source_topic_id, metadata.destination_cluster_id,
                  metadata.destination_topic_id, metadata.reset_ms);
  if (const auto epochs = metadata.epochs.before(offset).list; !epochs.empty()) {
    text += fmt::format(" epoch={} from={}", epochs.back().epoch, epochs.back().from);
    write_list(text, "epochs", std::span(epochs).first(epochs.size() - 1),
               [](const LeaderEpochs::Start& start) {
                 return fmt::format("{}:{}", start.epoch, start.from);
               });
  }
  if (metadata.first) text += fmt::format(" first={}", *metadata.first);
  if (metadata.current_ms > 0) text += fmt::format(" current={}", metadata.current_ms);
  const auto end_fields = [](const auto& entry) {
    const auto& [partition, known] = entry;
    return fmt::format("{}:{}:{}:{}", partition, known.end, known.epoch, known.confirmed);
  };
  write_list(text, "ends", metadata.offset_map.ends, end_fields, kMaxEnds);
  write_list(text, "written", earlier_epochs(metadata.offset_map), std::identity{});
  write_list(text, "runs", metadata.offset_map.runs, [](const OffsetMap::Run& run) {
    return fmt::format("{}:{}:{}", run.source, run.destination, run.length);
  });
  if (const auto& [number, end, epoch] = metadata.position; metadata.moved_ms != 0) {
    text += fmt::format(" copied={}:{}:{}:{}", metadata.moved_ms, number, end, epoch);
  }
  if (!metadata.former_topic_id.empty()) {
    text += fmt::format(" former={} left={}", metadata.former_topic_id, metadata.former_offset);
  }
  if (metadata.returned_end > 0) text += fmt::format(" returned={}", metadata.returned_end);
  if (const auto& loss = metadata.loss) {
    text += fmt::format(" loss={}:{}:{}:{}:{}", static_cast<int>(loss->kind), loss->from, loss->to,
                        loss->time_ms, loss->earlier);
  }
  if (metadata.marks_origin) text += fmt::format(" origin={:d}", *metadata.marks_origin);
  if (metadata.has_unmarked) text += " unmarked=1";
  if (metadata.in_loop) text += " held=1";
  write_list(text, "onward", metadata.onward_topic_ids, std::identity{}, kMaxOnward);
  return text;
}

std::optional<CommitMetadata> decode_commit_metadata(std::string_view text, std::int64_t offset) {
  const auto version = version_of(text);
  if (!version) return std::nullopt;
  if (*version > kMetadataVersion) {
    throw std::runtime_error(fmt::format(
        "a newer weir committed its offset, in format {}. Upgrade this host", *version));
  }
  const std::vector<std::string> words = split_list(text, ' ');
  const auto field = [&](std::string_view name) {
    for (const std::string& word : words) {
      if (word.starts_with(name)) return word.substr(name.size());
    }
    return std::string();
  };
  CommitMetadata metadata{.source_topic_id = field("source="),
                          .destination_cluster_id = field("cluster="),
                          .destination_topic_id = field("topic="),
                          .reset_ms = to_integer(field("reset=")).value_or(0),
                          .first = to_integer(field("first=")),
                          .current_ms = to_integer(field("current=")).value_or(0),
                          .former_topic_id = field("former="),
                          .former_offset = to_integer(field("left=")).value_or(0),
                          .returned_end = to_integer(field("returned=")).value_or(0),
                          .has_unmarked = field("unmarked=") == "1",
                          .in_loop = field("held=") == "1",
                          .onward_topic_ids = split_list(field("onward="))};
  const std::string epochs =
      fmt::format("{},{}:{}", field("epochs="), field("epoch="), field("from="));
  for (const auto& [epoch, from] : read_list<2>(epochs))
    metadata.epochs.add(narrow(epoch), from, offset);
  metadata.epochs = metadata.epochs.before(offset);
  for (const auto& [partition, end, epoch, confirmed] : read_list<4>(field("ends="))) {
    metadata.offset_map.ends[narrow(partition)] = {end, narrow(epoch), confirmed};
  }
  for (const auto& [partition, epoch, end] : read_list<3>(field("written="))) {
    auto& earlier = metadata.offset_map.ends[narrow(partition)].earlier;
    earlier.insert(earlier.begin(), {narrow(epoch), end});
  }
  for (const auto& [source, destination, length] : read_list<3>(field("runs="))) {
    metadata.offset_map.runs.push_back({source, destination, length});
  }
  for (const auto& [moved_ms, number, end, epoch] : read_list<4>(field("copied="))) {
    metadata.moved_ms = moved_ms;
    metadata.position = {number, end, narrow(epoch)};
  }
  for (const auto& [kind, from, to, time_ms, earlier] : read_list<5>(field("loss="))) {
    metadata.loss = {static_cast<Loss::Kind>(narrow(kind)), from, to, time_ms, earlier};
  }
  if (const auto origin = to_integer(field("origin="))) metadata.marks_origin = *origin != 0;
  return metadata;
}

}  // namespace weir::kafka
