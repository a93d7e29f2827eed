#include "connectors/balancer/state/marks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <limits>
#include <tuple>
#include <utility>

#include "config/masking.h"
#include "config/shell.h"
#include "config/text.h"
#include "connectors/balancer/state/stored_json.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

// Version 2 is written only while a directory is marked. An older weir then stops and asks for an
// upgrade, where it would otherwise fill the directory again.
constexpr int kBrokersOnlyVersion = 1;
constexpr int kMarksVersion = 2;
constexpr std::array<std::string_view, 3> kKindNames{"demoted", "removed", "dir-removed"};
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

std::string_view name_of(MarkKind kind) { return kKindNames.at(static_cast<std::size_t>(kind)); }

std::string key_of(std::string_view cluster_id) { return fmt::format("marks/{}", cluster_id); }

Mark mark_from(const nlohmann::json& json, std::string_view what) {
  Mark mark{.broker = BrokerId{json.at("id").get<std::int32_t>()},
            .since_ms = json.at("sinceMs").get<std::int64_t>()};
  const auto kind = json.at("mark").get<std::string>();
  const auto* const known = std::ranges::find(kKindNames, kind);
  if (known == kKindNames.end()) {
    throw std::runtime_error(
        fmt::format("cannot read {}: {:?} is no mark. Upgrade weir.", what, kind));
  }
  mark.kind = static_cast<MarkKind>(known - kKindNames.begin());
  if (mark.kind == MarkKind::kDirRemoved) mark.dir = json.at("dir").get<std::string>();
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
  update(map, key_of(cluster_id),
         [&](const std::optional<std::string>& value) -> std::optional<std::string> {
           auto marks = value ? unexpired(*value, cluster_id, now_ms) : std::vector<Mark>{};
           edit(marks);
           if (marks.empty()) return std::nullopt;
           std::ranges::sort(marks, {},
                             [](const Mark& m) { return std::tie(m.broker, m.kind, m.dir); });
           const bool has_dirs = std::ranges::count(marks, MarkKind::kDirRemoved, &Mark::kind) > 0;
           return json_text(OrderedJson{{"version", has_dirs ? kMarksVersion : kBrokersOnlyVersion},
                                        {"marks", mark_list_json(marks)}});
         });
}

void set_marks(PersistedMap& map, std::string_view cluster_id, const std::vector<Mark>& wanted,
               std::optional<Millis> lifetime, std::int64_t now_ms) {
  edit_marks(map, cluster_id, now_ms, [&](std::vector<Mark>& marks) {
    for (Mark mark : wanted) {
      std::erase_if(marks, [&](const Mark& m) {
        return m.broker == mark.broker && m.kind == mark.kind && m.dir == mark.dir;
      });
      mark.since_ms = now_ms;
      if (lifetime) mark.until_ms = now_ms + lifetime->count();
      marks.push_back(std::move(mark));
    }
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
  std::vector<Mark> wanted;
  for (const BrokerId broker : brokers) wanted.push_back({broker, kind});
  set_marks(map, cluster_id, wanted, lifetime, now_ms);
}

void mark_removed(PersistedMap& map, std::string_view cluster_id, const BrokerSet& brokers,
                  const DirSet& dirs, std::optional<Millis> lifetime, std::int64_t now_ms) {
  std::vector<Mark> wanted;
  for (const BrokerId broker : brokers) wanted.push_back({broker, MarkKind::kRemoved});
  for (const auto& [broker, path] : dirs) {
    wanted.push_back({.broker = broker, .kind = MarkKind::kDirRemoved, .dir = path});
  }
  set_marks(map, cluster_id, wanted, lifetime, now_ms);
}

bool demote_one_broker(PersistedMap& map, std::string_view cluster_id, BrokerId broker,
                       Millis lifetime, std::int64_t now_ms) {
  const auto forbids = [&](const Mark& mark) {
    return mark.kind == MarkKind::kDemoted ||
           (mark.kind == MarkKind::kRemoved && mark.broker == broker);
  };
  if (std::ranges::any_of(read_marks(map, cluster_id, now_ms), forbids)) return false;
  bool demoted = false;
  edit_marks(map, cluster_id, now_ms, [&](std::vector<Mark>& marks) {
    demoted = std::ranges::none_of(marks, forbids);  // Again, since a race may have been lost.
    if (demoted) marks.push_back({broker, MarkKind::kDemoted, now_ms, now_ms + lifetime.count()});
  });
  return demoted;
}

std::vector<Mark> restore_brokers(PersistedMap& map, std::string_view cluster_id,
                                  const BrokerSet& brokers, std::int64_t now_ms,
                                  const DirSet& dirs) {
  const auto named = [&](const Mark& mark) {
    return brokers.contains(mark.broker) || has_dir(dirs, mark.broker, mark.dir);
  };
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
    if (mark.kind == MarkKind::kDirRemoved) {
      options.remove_dirs.insert({mark.broker, mark.dir});
    } else if (snapshot.find_broker(mark.broker) != nullptr) {
      auto& set = mark.kind == MarkKind::kDemoted ? options.demote_brokers : options.remove_brokers;
      set.insert(mark.broker);
    }
  }
}

std::string subject_of(const Mark& mark) {
  if (mark.dir.empty()) return fmt::format("Broker {}", mark.broker);
  return fmt::format("Directory {} of broker {}", printable(mark.dir), mark.broker);
}

std::string_view state_of(const Mark& mark) {
  return name_of(mark.kind == MarkKind::kDemoted ? mark.kind : MarkKind::kRemoved);
}

std::string describe(const Mark& mark, std::int64_t now_ms) {
  const auto span = [](std::int64_t ms) {
    return format_duration(Millis{std::max<std::int64_t>(ms, 0)});
  };
  const std::string name =
      mark.dir.empty() ? fmt::to_string(mark.broker)
                       : printable(shell_quote(spelling_of(BrokerDir{mark.broker, mark.dir})));
  return fmt::format(
      "{} was marked {} {} ago, {}. Clear it with `weir broker restore {}`.", subject_of(mark),
      state_of(mark), span(now_ms - mark.since_ms),
      mark.until_ms ? fmt::format("for {} more", span(*mark.until_ms - now_ms)) : "for ever", name);
}

OrderedJson mark_list_json(const std::vector<Mark>& marks) {
  OrderedJson list = OrderedJson::array();
  for (const Mark& mark : marks) {
    list.push_back({{"id", mark.broker},
                    {"mark", name_of(mark.kind)},
                    {"sinceMs", mark.since_ms},
                    {"untilMs", or_null(mark.until_ms)}});
    if (!mark.dir.empty()) list.back()["dir"] = mark.dir;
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
