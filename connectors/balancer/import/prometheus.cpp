// A scrape of the JMX exporter, Strimzi, Redpanda, the node exporter, a kubelet or kminion.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "config/text.h"
#include "connectors/balancer/import/readers.h"
#include "serde/codec/prometheus_text.h"

namespace weir::balancer::input {
namespace {

enum class Role { kLogSize, kLogValue, kRedpandaSize, kFree, kCapacity, kBrokerInfo };

struct Series {
  std::string_view name;  // In lower case.
  Role role;
  std::string_view volume_label = {};
};

constexpr std::string_view kMount = "mountpoint";
constexpr std::string_view kClaim = "persistentvolumeclaim";
constexpr std::array kSeries{
    Series{"kafka_log_log_size", Role::kLogSize},
    Series{"kafka_log_size", Role::kLogSize},
    Series{"kafka_log_log_value", Role::kLogValue},
    Series{"vectorized_storage_log_partition_size", Role::kRedpandaSize},
    Series{"redpanda_storage_disk_free_bytes", Role::kFree},
    Series{"redpanda_storage_disk_total_bytes", Role::kCapacity},
    Series{"node_filesystem_avail_bytes", Role::kFree, kMount},  // `free` counts root's reserve.
    Series{"node_filesystem_avail", Role::kFree, kMount},
    Series{"node_filesystem_size_bytes", Role::kCapacity, kMount},
    Series{"node_filesystem_size", Role::kCapacity, kMount},
    Series{"kubelet_volume_stats_available_bytes", Role::kFree, kClaim},
    Series{"kubelet_volume_stats_capacity_bytes", Role::kCapacity, kClaim},
    Series{"kminion_kafka_broker_info", Role::kBrokerInfo},
    Series{"kafka_broker_info", Role::kBrokerInfo},
};

std::string_view first_word(std::string_view line) {
  const auto ends = [](char c) { return c == '{' || c == ' ' || c == '\t'; };
  return {line.begin(), std::ranges::find_if(line, ends)};
}

const Series* series_of(std::string_view line) {
  const std::string_view name = first_word(line);
  const auto same = [](char a, char lower) { return a == lower || (a >= 'A' && a + 32 == lower); };
  const auto* found = std::ranges::find_if(
      kSeries, [&](const Series& series) { return std::ranges::equal(name, series.name, same); });
  return found == kSeries.end() ? nullptr : found;
}

// The first of these labels that the sample has.
std::string_view label(const Sample& sample, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(sample.labels, name, &Label::name);
    if (found != sample.labels.end() && !found->value.empty()) return found->value;
  }
  return {};
}

bool holds_no_logs(const Sample& sample, std::string_view mount) {
  constexpr std::array<std::string_view, 8> kTypes{"tmpfs",    "devtmpfs", "ramfs",  "overlay",
                                                   "squashfs", "vfat",     "rootfs", "nsfs"};
  return std::ranges::count(kTypes, label(sample, {"fstype"})) > 0 || mount == "/boot" ||
         mount.starts_with("/boot/");
}

// Of a series that a file has at several times, as appended scrapes do, only the latest counts.
class LatestTimes {
 public:
  void note(std::string_view line, std::int64_t time_ms) {
    std::int64_t& latest = times_[key(line)];
    latest = std::max(latest, time_ms);
  }
  [[nodiscard]] bool superseded(std::string_view line, std::int64_t time_ms) const {
    return time_ms > 0 && times_.at(key(line)) > time_ms;
  }

 private:
  static std::string_view key(std::string_view line) {
    const std::size_t end = line.rfind('}');
    return end == kNotFound ? first_word(line) : line.substr(0, end);
  }
  std::unordered_map<std::string_view, std::int64_t> times_;
};

class PrometheusReader {
 public:
  PrometheusReader(const std::optional<Owner>& owner, Facts& facts)
      : owner_(owner), facts_(facts) {}

  void read(const Series& series, const Sample& sample, const Line& line) {
    line_ = &line;
    if (!std::isfinite(sample.value)) return;  // The exporter could not measure it.
    if (sample.time_ms > 0) {
      if (line.ends_file && sample.time_ms <= facts_.taken_at_ms.value_or(0) / 10) {
        wrong("the last time stamp is cut off. Fetch the metrics again.");
      }
      facts_.taken_at_ms = std::min(facts_.taken_at_ms.value_or(sample.time_ms), sample.time_ms);
    }
    switch (series.role) {
      case Role::kLogValue:
        if (to_lower(label(sample, {"name"})) == "size") read_size(sample);
        break;
      case Role::kRedpandaSize:
        if (label(sample, {"namespace"}) == "kafka") read_size(sample);
        break;
      case Role::kLogSize:
        read_size(sample);
        break;
      case Role::kFree:
      case Role::kCapacity:
        read_disk(series, sample);
        break;
      case Role::kBrokerInfo:
        read_broker(sample);
        break;
    }
  }

  void finish() {
    for (const auto& [whose, location] : holders_) {
      if (!whose.broker || !whose.pod.empty()) continue;
      facts_.brokers.push_back(
          {.broker = {.id = *whose.broker}, .liveness = LivenessEvidence::kMeasured});
    }
    for (auto& [key, machine] : machines_) {
      const auto& [whose, host] = key;
      Volumes volumes{.broker = whose.broker, .host = host, .pod = whose.pod, .line = machine.line};
      for (auto& [path, mount] : machine.mounts) volumes.mounts.push_back(std::move(mount));
      if (owner_) volumes.chosen = owner_->mounts;
      facts_.volumes.push_back(std::move(volumes));
    }
    for (auto& [name, claim] : claims_) facts_.claims.push_back(std::move(claim));
    if (owner_ && !claims_.empty()) facts_.claims_of = owner_->broker;
  }

 private:
  struct SampleOwner {
    std::optional<BrokerId> broker;
    std::string pod;  // Set if `broker` is only the number in this name.
    auto operator<=>(const SampleOwner&) const = default;
  };

  struct Machine {
    std::map<std::string, Mount> mounts;
    std::size_t line = 0;
  };

  [[noreturn]] void wrong(std::string_view cause) const {
    refuse(facts_.source, line_->number, cause);
  }

  // Two values here would mean that the file mixes what must be kept apart.
  void require_one(std::string& seen, std::string_view value, std::string_view what) const {
    if (seen.empty()) seen = value;
    if (value.empty() || seen == value) return;
    wrong(fmt::format("the file has the metrics of more than one {} ({} and {}). Filter it.", what,
                      excerpt(seen), excerpt(value)));
  }

  [[nodiscard]] std::int64_t bytes(const Sample& sample, std::int64_t max) const {
    if (sample.value < 0 || (max < kUnlimitedBytes && sample.value > static_cast<double>(max))) {
      wrong(fmt::format("{} is not a size in bytes. Fetch the metrics again.", sample.value));
    }
    // 7.34 may be the start of 7.34E10.
    if (line_->ends_file && sample.time_ms == 0 && sample.value != std::floor(sample.value)) {
      wrong("the last number is cut off. Fetch the metrics again.");
    }
    return std::llround(std::min(sample.value, static_cast<double>(max)));
  }

  [[nodiscard]] BrokerId id_of(std::string_view text) const {
    const auto id = to_index(text);
    if (!id) wrong(fmt::format("{} is not a broker id. Put the id in that label.", excerpt(text)));
    return BrokerId{*id};
  }

  SampleOwner whose(const Sample& sample) {
    std::optional<BrokerId> labelled;
    const std::string_view pod = label(sample, {"kubernetes_pod_name"});
    if (const std::string_view id = label(sample, {"broker", "broker_id"}); !id.empty()) {
      labelled = id_of(id);
    } else if (const auto name = to_partition_name(pod); name && !owner_) {
      labelled = BrokerId{name->index};
      require_one(cluster_, label(sample, {"strimzi_io_cluster"}), "cluster");
      require_one(pods_[*labelled], pod, "cluster");
      return {labelled, std::string(pod)};
    }
    if (!owner_) return {labelled};
    if (labelled && labelled != owner_->broker) {
      wrong(
          fmt::format("the sample is broker {}'s, but the file is given as broker {}'s. Drop the "
                      "\"{}=\".",
                      *labelled, owner_->broker, owner_->broker));
    }
    const std::string_view instance = label(sample, {"instance"});
    require_one(machine_, instance.empty() ? std::string(pod) : host_of(instance), "machine");
    return {owner_->broker};
  }

  void read_size(const Sample& sample) {
    const std::string_view topic = label(sample, {"topic"});
    const auto index = to_index(label(sample, {"partition"}));
    if (topic.empty() || !index) {
      wrong("the size has no topic and partition labels. Fetch metrics that are not aggregated.");
    }
    const bool future = label(sample, {"is_future", "isfuture"}) == "true";
    const auto [location, first] = holders_.try_emplace(whose(sample));
    if (first)
      location->second =
          facts_.add_log_location({.broker = location->first.broker, .pod = location->first.pod});
    facts_.logs[std::string(topic)].push_back(
        {*index, location->second, bytes(sample, kMaxReplicaBytes), future});
  }

  Mount& mount_for(const Series& series, const Sample& sample, const std::string& volume) {
    const bool is_claim = series.volume_label == kClaim;
    if (is_claim && (!owner_ || owner_->mounts.empty())) {
      const std::string name_space(label(sample, {"namespace"}));
      const Claim first{.name_space = name_space, .line = line_->number};
      return claims_.try_emplace({name_space, volume}, first).first->second.mount;
    }
    const SampleOwner owner = is_claim ? SampleOwner{owner_->broker} : whose(sample);
    Machine& machine = machines_[{owner, owner.broker ? "" : host_of(label(sample, {"instance"}))}];
    if (machine.line == 0) machine.line = line_->number;
    return machine.mounts[volume];
  }

  void read_disk(const Series& series, const Sample& sample) {
    const std::string volume(label(sample, {series.volume_label}));
    const bool named = owner_ && std::ranges::count(owner_->mounts, volume) > 0;
    if ((!named && holds_no_logs(sample, volume)) || !label(sample, {"device_error"}).empty()) {
      return;
    }
    Mount& mount = mount_for(series, sample, volume);
    mount.path = volume;
    mount.device = label(sample, {"device"});
    auto& figure = series.role == Role::kFree ? mount.free_bytes : mount.capacity_bytes;
    const std::int64_t value = bytes(sample, kUnlimitedBytes);
    figure = std::min(figure.value_or(value), value);
  }

  void read_broker(const Sample& sample) {
    facts_.lists_all_brokers = true;
    facts_.brokers.push_back({.broker = {.id = id_of(label(sample, {"broker_id", "id"})),
                                         .rack = std::string(label(sample, {"rack_id"}))},
                              .liveness = LivenessEvidence::kAlive,
                              .host = host_of(label(sample, {"address"})),
                              .line = line_->number});
  }

  const std::optional<Owner>& owner_;
  Facts& facts_;
  const Line* line_ = nullptr;
  std::map<SampleOwner, std::uint32_t> holders_;
  std::map<std::pair<SampleOwner, std::string>, Machine> machines_;
  std::map<BrokerId, std::string> pods_;
  std::map<std::pair<std::string, std::string>, Claim> claims_;
  std::string cluster_;
  std::string machine_;
};

// The series that a cut leaves half of may be any, and those after it are lost.
void check_last_line(const Line& line, Facts& facts) {
  const std::string_view name = first_word(line.text);
  const bool looks_like_series =
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyzLSV0123456789_") == kNotFound &&
      (name == line.text || name.find('_') != kNotFound);
  if (!line.ends_file || !looks_like_series) return;
  if (serde::parse_prometheus_line(line.text, 0, [](const Sample&) {})) {
    refuse(facts.source, line.number, "the last line is cut off. Fetch the metrics again.");
  }
  facts.warnings.push_back(fmt::format(
      "{}: the file has no last line end, so it may be cut off, even within the last number.",
      place(facts.source, line.number)));
}

}  // namespace

bool read_prometheus(std::span<const Line> lines, const std::optional<Owner>& owner, Facts& facts) {
  std::vector<std::pair<const Line*, const Series*>> wanted;
  for (const Line& line : lines) {
    if (const Series* series = series_of(line.text)) wanted.emplace_back(&line, series);
  }
  if (wanted.empty()) return false;
  check_last_line(lines.back(), facts);

  const Line* line = nullptr;
  const Series* series = nullptr;
  const auto parse_all = [&](const SampleSink& sink) {
    for (const auto& entry : wanted) {
      std::tie(line, series) = entry;
      if (const Refusal refusal = serde::parse_prometheus_line(line->text, 0, sink)) {
        refuse(facts.source, line->number, fmt::format("{}. Fetch the metrics again.", *refusal));
      }
    }
  };
  LatestTimes latest;
  parse_all([&](const Sample& sample) {
    if (sample.time_ms > 0) latest.note(line->text, sample.time_ms);
  });
  PrometheusReader reader(owner, facts);
  parse_all([&](const Sample& sample) {
    if (!latest.superseded(line->text, sample.time_ms)) reader.read(*series, sample, *line);
  });
  reader.finish();
  return !facts.brokers.empty() || !facts.logs.empty() || !facts.volumes.empty() ||
         !facts.claims.empty();
}

}  // namespace weir::balancer::input
