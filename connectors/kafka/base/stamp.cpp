#include "connectors/kafka/base/stamp.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <stdexcept>

#include "config/text.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kMark = "weir/";
constexpr std::int64_t kMetadataVersion = 1;

// With these, a stamp stays within Kafka's default offset.metadata.max.bytes of 4,096.
constexpr std::size_t kMaxEnds = 48;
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

std::int32_t narrow(std::int64_t value) { return static_cast<std::int32_t>(value); }

std::optional<std::int64_t> version_of(std::string_view metadata) {
  if (!metadata.starts_with(kMark)) return std::nullopt;
  return to_integer(metadata.substr(0, metadata.find(' ')).substr(kMark.size()));
}

}  // namespace

bool is_stamp(std::string_view metadata) { return version_of(metadata).has_value(); }

std::string encode(const Stamp& stamp, std::int64_t offset) {
  std::string text = fmt::format(
      "{}{} source={} cluster={} topic={} reset={}", kMark, kMetadataVersion, stamp.source_topic_id,
      stamp.destination_cluster_id, stamp.destination_topic_id, stamp.reset_ms);
  if (const auto epochs = stamp.epochs.before(offset).list; !epochs.empty()) {
    text += fmt::format(" epoch={} from={}", epochs.back().epoch, epochs.back().from);
    write_list(text, "epochs", std::span(epochs).first(epochs.size() - 1),
               [](const LeaderEpochs::Start& start) {
                 return fmt::format("{}:{}", start.epoch, start.from);
               });
  }
  if (stamp.first) text += fmt::format(" first={}", *stamp.first);
  if (stamp.current_ms > 0) text += fmt::format(" current={}", stamp.current_ms);
  const auto end_fields = [](const auto& entry) {
    const auto& [partition, known] = entry;
    return fmt::format("{}:{}:{}:{}", partition, known.end, known.epoch, known.confirmed);
  };
  write_list(text, "ends", stamp.placements.ends, end_fields, kMaxEnds);
  write_list(text, "runs", stamp.placements.runs, [](const Placements::Run& run) {
    return fmt::format("{}:{}:{}", run.source, run.destination, run.length);
  });
  if (!stamp.former_topic_id.empty()) {
    text += fmt::format(" former={} left={}", stamp.former_topic_id, stamp.former_offset);
  }
  if (stamp.returned_end > 0) text += fmt::format(" returned={}", stamp.returned_end);
  if (const auto& loss = stamp.loss) {
    text += fmt::format(" loss={}:{}:{}:{}:{}", static_cast<int>(loss->kind), loss->from, loss->to,
                        loss->time_ms, loss->earlier);
  }
  if (stamp.marks_origin) text += fmt::format(" origin={:d}", *stamp.marks_origin);
  if (stamp.has_unmarked) text += " unmarked=1";
  if (stamp.in_loop) text += " held=1";
  write_list(text, "onward", stamp.onward_topic_ids, std::identity{}, kMaxOnward);
  return text;
}

std::optional<Stamp> decode_stamp(std::string_view metadata, std::int64_t offset) {
  const auto version = version_of(metadata);
  if (!version) return std::nullopt;
  if (*version > kMetadataVersion) {
    throw std::runtime_error(fmt::format(
        "a newer weir committed its offset, in format {}. Upgrade this host", *version));
  }
  const std::vector<std::string> words = split_list(metadata, ' ');
  const auto field = [&](std::string_view name) {
    for (const std::string& word : words) {
      if (word.starts_with(name)) return word.substr(name.size());
    }
    return std::string();
  };
  Stamp stamp{.source_topic_id = field("source="),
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
    stamp.epochs.add(narrow(epoch), from, offset);
  stamp.epochs = stamp.epochs.before(offset);
  for (const auto& [partition, end, epoch, confirmed] : read_list<4>(field("ends="))) {
    stamp.placements.ends[narrow(partition)] = {end, narrow(epoch), confirmed};
  }
  for (const auto& [source, destination, length] : read_list<3>(field("runs="))) {
    stamp.placements.runs.push_back({source, destination, length});
  }
  for (const auto& [kind, from, to, time_ms, earlier] : read_list<5>(field("loss="))) {
    stamp.loss = {static_cast<Loss::Kind>(narrow(kind)), from, to, time_ms, earlier};
  }
  if (const auto origin = to_integer(field("origin="))) stamp.marks_origin = *origin != 0;
  return stamp;
}

}  // namespace weir::kafka
