#include "connectors/balancer/state/marks.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "config/text.h"
#include "connectors/balancer/state/stored_json.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr int kMarksVersion = 1;
constexpr double kCenturyMs = 100 * 365.25 * 86'400'000;

constexpr Key kFor{.name = "for",
                   .type = KeyType::kDuration,
                   .fallback = "14d",
                   .min = 1,
                   .max = kCenturyMs,
                   .help = "How long the mark lasts."};
constexpr Key kForever{.name = "forever",
                       .type = KeyType::kBoolean,
                       .help = "Keep the mark until the broker is restored."};

std::string_view name_of(MarkKind kind) {
  return kind == MarkKind::kDemoted ? "demoted" : "removed";
}

std::string key_of(std::string_view cluster_id) { return fmt::format("marks/{}", cluster_id); }

Mark mark_from(const nlohmann::json& json, std::string_view what) {
  Mark mark{.broker = BrokerId{json.at("id").get<std::int32_t>()},
            .since_ms = json.at("sinceMs").get<std::int64_t>()};
  const auto kind = json.at("mark").get<std::string>();
  mark.kind = kind == name_of(MarkKind::kDemoted) ? MarkKind::kDemoted : MarkKind::kRemoved;
  if (kind != name_of(mark.kind)) {
    throw std::runtime_error(
        fmt::format("cannot read {}: {:?} is no mark. Upgrade weir.", what, kind));
  }
  if (const auto& until = json.at("untilMs"); !until.is_null()) {
    mark.until_ms = until.get<std::int64_t>();
  }
  return mark;
}

std::vector<Mark> unexpired(const std::string& value, std::string_view cluster_id,
                            std::int64_t now_ms) {
  const std::string what = fmt::format("the broker marks of cluster {}", cluster_id);
  return read_stored(value, what, kMarksVersion, [&](const nlohmann::json& json) {
    std::vector<Mark> marks;
    for (const auto& item : json.at("marks")) {
      const Mark mark = mark_from(item, what);
      if (!mark.until_ms || *mark.until_ms > now_ms) marks.push_back(mark);
    }
    return marks;
  });
}

// Every write also drops the marks that have expired.
void edit_marks(PersistedMap& map, std::string_view cluster_id, std::int64_t now_ms,
                const std::function<void(std::vector<Mark>&)>& edit) {
  update(
      map, key_of(cluster_id),
      [&](const std::optional<std::string>& value) -> std::optional<std::string> {
        auto marks = value ? unexpired(*value, cluster_id, now_ms) : std::vector<Mark>{};
        edit(marks);
        if (marks.empty()) return std::nullopt;
        std::ranges::sort(marks, {}, [](const Mark& m) { return std::pair(m.broker, m.kind); });
        return json_text(OrderedJson{{"version", kMarksVersion}, {"marks", mark_list_json(marks)}});
      });
}

}  // namespace

std::vector<Mark> read_marks(const PersistedMap& map, std::string_view cluster_id,
                             std::int64_t now_ms) {
  const auto stored = map.get(key_of(cluster_id));
  return stored ? unexpired(stored->value, cluster_id, now_ms) : std::vector<Mark>{};
}

void mark_brokers(PersistedMap& map, std::string_view cluster_id, const BrokerSet& brokers,
                  MarkKind kind, std::optional<Millis> lifetime, std::int64_t now_ms) {
  Mark mark{.kind = kind, .since_ms = now_ms};
  if (lifetime) mark.until_ms = now_ms + lifetime->count();
  edit_marks(map, cluster_id, now_ms, [&](std::vector<Mark>& marks) {
    std::erase_if(marks,
                  [&](const Mark& m) { return m.kind == kind && brokers.contains(m.broker); });
    for (const BrokerId broker : brokers) {
      mark.broker = broker;
      marks.push_back(mark);
    }
  });
}

std::vector<Mark> restore_brokers(PersistedMap& map, std::string_view cluster_id,
                                  const BrokerSet& brokers, std::int64_t now_ms) {
  const auto named = [&](const Mark& mark) { return brokers.contains(mark.broker); };
  std::vector<Mark> cleared;
  edit_marks(map, cluster_id, now_ms, [&](std::vector<Mark>& marks) {
    cleared.clear();
    std::ranges::copy_if(marks, std::back_inserter(cleared), named);
    std::erase_if(marks, named);
  });
  return cleared;
}

void clear_marks(PersistedMap& map, std::string_view cluster_id, const std::vector<Mark>& marks,
                 std::int64_t now_ms) {
  edit_marks(map, cluster_id, now_ms, [&](std::vector<Mark>& stored) {
    std::erase_if(stored, [&](const Mark& mark) { return std::ranges::count(marks, mark) > 0; });
  });
}

void honour_marks(const std::vector<Mark>& marks, const Snapshot& snapshot, PlanOptions& options) {
  for (const Mark& mark : marks) {
    if (snapshot.find_broker(mark.broker) == nullptr) continue;
    auto& set = mark.kind == MarkKind::kDemoted ? options.demote_brokers : options.remove_brokers;
    set.insert(mark.broker);
  }
}

std::string describe(const Mark& mark, std::int64_t now_ms) {
  const auto span = [](std::int64_t ms) {
    return format_duration(Millis{std::max<std::int64_t>(ms, 0)});
  };
  return fmt::format(
      "Broker {0} was marked {1} {2} ago, {3}. Clear it with `weir broker restore {0}`.",
      format_as(mark.broker), name_of(mark.kind), span(now_ms - mark.since_ms),
      mark.until_ms ? fmt::format("for {} more", span(*mark.until_ms - now_ms)) : "for ever");
}

OrderedJson mark_list_json(const std::vector<Mark>& marks) {
  OrderedJson list = OrderedJson::array();
  for (const Mark& mark : marks) {
    list.push_back({{"id", mark.broker},
                    {"mark", name_of(mark.kind)},
                    {"sinceMs", mark.since_ms},
                    {"untilMs", or_null(mark.until_ms)}});
  }
  return list;
}

std::string to_json(const std::vector<Mark>& marks) { return json_text(mark_list_json(marks)); }

Keys mark_lifetime_keys() { return {kFor, kForever}; }

std::optional<Millis> read_mark_lifetime(const Settings& settings) {
  if (!settings.boolean(kForever)) return settings.duration(kFor);
  if (settings.given(kFor)) {
    throw InputError(fmt::format("{} and {} contradict each other. Give one of them.",
                                 settings.spelling(kFor), settings.spelling(kForever)));
  }
  return std::nullopt;
}

BrokerId parse_marked_broker(std::string_view text) {
  const auto id = to_integer(text);
  if (!id || *id < 0 || *id > std::numeric_limits<std::int32_t>::max()) {
    throw InputError(
        fmt::format("{:?} is not a broker id. Give a whole number from 0, such as 4.", text));
  }
  return BrokerId{static_cast<std::int32_t>(*id)};
}

}  // namespace weir::balancer
