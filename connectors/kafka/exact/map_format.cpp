#include "connectors/kafka/exact/map_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "config/text.h"

namespace weir::kafka {
namespace {

using nlohmann::json;

constexpr int kMapVersion = 1;
constexpr std::size_t kMostPlainRuns = 64;
constexpr std::size_t kMostRunBytes = 64 << 20;
constexpr std::int64_t kLargestOffset = std::int64_t{1} << 60;

std::string key_of(std::string_view kind, const CopyName& name) {
  return fmt::format("{}{}/{}/{}/{}/{}", group_prefix(kind, name.group_id), name.source.topic,
                     name.source.index, name.destination_topic, name.destination_topic_id,
                     name.source_cluster_id);
}

// Each offset is counted from the end of the run before, so most numbers take one byte.
json run_numbers(const std::vector<CopyMap::Run>& runs) {
  json numbers = json::array();
  CopyMap::Run last;
  for (const CopyMap::Run& run : runs) {
    numbers.push_back(run.source - last.source - last.length);
    numbers.push_back(run.destination - last.destination - last.length);
    numbers.push_back(run.length);
    last = run;
  }
  return numbers;
}

json write_runs(const std::vector<CopyMap::Run>& runs) {
  if (runs.size() <= kMostPlainRuns) return run_numbers(runs);
  std::string plain;
  json::to_msgpack(run_numbers(runs), plain);
  Buffer packed;
  compress(Codec::kZstd, std::nullopt, plain, packed);
  return json::binary({packed.view().begin(), packed.view().end()});
}

std::vector<CopyMap::Run> read_runs(const json& stored) {
  Buffer plain;
  if (stored.is_binary()) {
    const std::string packed(stored.get_binary().begin(), stored.get_binary().end());
    decompress(Codec::kZstd, packed, kMostRunBytes, plain);
  }
  const std::vector<std::int64_t> numbers =
      stored.is_binary() ? json::from_msgpack(plain.view()) : stored;
  const auto checked = [](std::int64_t base, std::int64_t step) {
    if (step > kLargestOffset || step < -base || base + step > kLargestOffset) {
      throw std::runtime_error("a stored map of offsets has an impossible run");
    }
    return base + step;
  };
  if (numbers.empty() || numbers.size() % 3 != 0) {
    throw std::runtime_error("a stored map of offsets has a broken list of runs");
  }
  std::vector<CopyMap::Run> runs;
  CopyMap::Run last;
  for (std::size_t at = 0; at < numbers.size(); at += 3) {
    last = {checked(last.source + last.length, numbers[at]),
            checked(last.destination + last.length, numbers[at + 1]), checked(0, numbers[at + 2])};
    runs.push_back(last);
  }
  return runs;
}

CopyMap read_map(const json& object) {
  CopyMap map{.first = object.at("first"), .runs = read_runs(object.at("runs"))};
  if (object.contains("older")) map.older = object["older"].get<std::int64_t>();
  map.thinned = object.contains("thinned");
  if (map.first < 0 || map.first > kLargestOffset) {
    throw std::runtime_error("a stored map of offsets has an impossible first record");
  }
  if (!object.contains("producers")) return map;
  for (const json& each : object["producers"]) {
    map.producer_epochs.push_back({each.at(0), each.at(1), each.at(2)});
  }
  if (map.producer_epochs.empty() ||
      !std::ranges::is_sorted(map.producer_epochs, {}, &CopyMap::ProducerEpoch::first)) {
    throw std::runtime_error("a stored map of offsets has a broken list of producers");
  }
  for (const json& each : object.at("sourceEpochs")) {
    map.source_epochs.list.push_back({each.at(0), each.at(1)});
  }
  map.source_topic_id = object.at("sourceTopicId");
  map.moved_ms = object.at("movedMs");
  map.leader_epoch = object.at("leaderEpoch");
  if (object.contains("stray")) {
    map.stray = {object["stray"].at(0), object["stray"].at(1), object["stray"].at(2)};
  }
  map.began_empty = object.at("beganEmpty");
  map.shared = object.at("shared");
  map.promoted = object.at("promoted");
  return map;
}

std::vector<CopyName> copies_under(const PersistedMap& store, const std::string& prefix) {
  std::vector<CopyName> names;
  for (const auto& [key, stored] : store.scan(prefix)) {
    std::string_view rest = key;
    const auto next = [&] {
      const std::string_view part = rest.substr(0, rest.find('/'));
      rest.remove_prefix(std::min(rest.size(), part.size() + 1));
      return std::string(part);
    };
    next();
    CopyName& name = names.emplace_back(CopyName{.group_id = next(), .source = {next()}});
    boost::replace_all(name.group_id, "%2F", "/");
    boost::replace_all(name.group_id, "%25", "%");
    name.source.index = static_cast<std::int32_t>(to_integer(next()).value_or(-1));
    name.destination_topic = next();
    name.destination_topic_id = next();
    name.source_cluster_id = rest;
  }
  return names;
}

}  // namespace

std::string group_prefix(std::string_view kind, std::string_view group_id) {
  std::string group(group_id);
  boost::replace_all(group, "%", "%25");
  boost::replace_all(group, "/", "%2F");
  return fmt::format("{}/{}/", kind, group);
}

std::string CopyName::key() const { return key_of("copy", *this); }
std::string CopyName::chunk_prefix() const { return key_of("runs", *this) + '/'; }
std::string CopyName::chunk_key(std::int64_t slot) const {
  return chunk_prefix() + std::to_string(slot);
}

std::vector<CopyName> copies_of(const PersistedMap& store, const std::string& group_id) {
  return copies_under(store, group_prefix("copy", group_id));
}

std::vector<CopyName> all_copies(const PersistedMap& store) { return copies_under(store, "copy/"); }

std::string encode(const CopyMap& map) {
  json object{{"version", kMapVersion}, {"first", map.first}, {"runs", write_runs(map.runs)}};
  if (map.older) object["older"] = *map.older;
  if (map.thinned) object["thinned"] = true;
  if (map.stray)
    object["stray"] = {map.stray->offset, map.stray->leader_epoch, map.stray->found_ms};
  if (!map.producer_epochs.empty()) {
    for (const auto& [producer_id, epoch, first] : map.producer_epochs) {
      object["producers"].push_back({producer_id, epoch, first});
    }
    object["sourceEpochs"] = json::array();
    for (const auto& [epoch, from] : map.source_epochs.list) {
      object["sourceEpochs"].push_back({epoch, from});
    }
    object.update({{"sourceTopicId", map.source_topic_id},
                   {"movedMs", map.moved_ms},
                   {"leaderEpoch", map.leader_epoch},
                   {"beganEmpty", map.began_empty},
                   {"shared", map.shared},
                   {"promoted", map.promoted}});
  }
  std::string bytes;
  json::to_msgpack(object, bytes);
  return bytes;
}

CopyMap decode_copy_map(std::string_view bytes) {
  try {
    const json object = json::from_msgpack(bytes);
    if (const int version = object.at("version"); version > kMapVersion) {
      throw std::runtime_error(fmt::format(
          "a newer weir stored its map of offsets, in format {}. Upgrade this host", version));
    }
    return read_map(object);
  } catch (const json::exception& error) {
    throw std::runtime_error(fmt::format("a stored map of offsets is damaged: {}", error.what()));
  }
}

}  // namespace weir::kafka
