#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/mark.h"
#include "connectors/balancer/model/plan_options.h"
#include "weir/persisted_map.h"
#include "weir/settings.h"

// Brokers that stay demoted or removed, and log directories that stay empty. A cluster's marks are
// one stored value, so that marking several brokers is all or nothing.
namespace weir::balancer {

// The unexpired marks of a Kafka cluster, by broker. Throws if they cannot be read.
[[nodiscard]] std::vector<Mark> read_marks(const PersistedMap& map, std::string_view cluster_id,
                                           std::int64_t now_ms);

// Marks the brokers from now on, in place of any mark of that kind. No `lifetime` is for ever.
void mark_brokers(PersistedMap& map, std::string_view cluster_id, const BrokerSet& brokers,
                  MarkKind kind, std::optional<Millis> lifetime, std::int64_t now_ms);

// The same for brokers and log directories that are to be emptied, in one write.
void mark_removed(PersistedMap& map, std::string_view cluster_id, const BrokerSet& brokers,
                  const DirSet& dirs, std::optional<Millis> lifetime, std::int64_t now_ms);

// Demotes the broker, unless it is marked as removed or any broker is demoted. Says whether it did.
bool demote_one_broker(PersistedMap& map, std::string_view cluster_id, BrokerId broker,
                       Millis lifetime, std::int64_t now_ms);

// Clears all marks of the brokers, and those of `dirs`. Returns the marks that there were.
std::vector<Mark> restore_brokers(PersistedMap& map, std::string_view cluster_id,
                                  const BrokerSet& brokers, std::int64_t now_ms,
                                  const DirSet& dirs = {});

// Clears those of these marks that have not been set anew since.
void clear_marks(PersistedMap& map, std::string_view cluster_id, const std::vector<Mark>& marks,
                 std::int64_t now_ms);

// Adds the marks on brokers that the snapshot has, and those on directories, to the options.
void honour_marks(const std::vector<Mark>& marks, const Snapshot& snapshot, PlanOptions& options);

// "Broker 4", or "Directory /data/b of broker 4"; and "demoted" or "removed".
[[nodiscard]] std::string subject_of(const Mark& mark);
[[nodiscard]] std::string_view state_of(const Mark& mark);

// One line for a report: the mark, its age and the command that clears it.
[[nodiscard]] std::string describe(const Mark& mark, std::int64_t now_ms);

// [{"id","mark","sinceMs","untilMs"}], and "dir" for a directory's.
[[nodiscard]] nlohmann::ordered_json mark_list_json(const std::vector<Mark>& marks);
[[nodiscard]] std::string to_json(const std::vector<Mark>& marks);

// `for` and `forever`, as flags or as a request's parameters, and the lifetime that they give.
[[nodiscard]] Keys mark_lifetime_keys();
[[nodiscard]] std::optional<Millis> read_mark_lifetime(const Settings& settings);

// Throws InputError unless the text is a broker's id.
[[nodiscard]] BrokerId parse_marked_broker(std::string_view text);

}  // namespace weir::balancer
