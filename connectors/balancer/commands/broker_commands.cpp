#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "config/text.h"
#include "connectors/balancer/cluster/live_snapshot.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/commands/stored_intent.h"
#include "connectors/balancer/state/marks.h"
#include "connectors/kafka/admin/admin.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kAnyNumber = std::numeric_limits<std::size_t>::max();

kafka::Admin connect(Invocation& invocation) {
  return connect_to_keep(invocation, "marks", "/balancer/<datastream>/brokers");
}

struct Named {
  BrokerSet brokers;
  DirSet dirs;
};

Named named_in(const Invocation& invocation) {
  Named named;
  for (const std::string& argument : invocation.arguments()) {
    const std::vector<std::string> items = split_broker_dirs(argument);
    for (const std::string& item : items.empty() ? std::vector{argument} : items) {
      if (item.find(':') == std::string::npos) {
        named.brokers.insert(parse_marked_broker(trim(item)));
      } else {
        named.dirs.insert(parse_broker_dir(item));
      }
    }
  }
  return named;
}

// Only a warning: a broker that is down and holds nothing is unknown too, and may come back.
void warn_of_unknown_brokers(BrokerSet brokers, const kafka::Metadata& metadata) {
  for (const kafka::BrokerMetadata& broker : metadata.brokers) brokers.erase(BrokerId{broker.id});
  for (const kafka::TopicMetadata& topic : metadata.topics) {
    for (const kafka::PartitionMetadata& partition : topic.partitions) {
      for (const std::int32_t id : partition.replicas) brokers.erase(BrokerId{id});
    }
  }
  for (const BrokerId id : brokers) {
    warn(
        fmt::format("broker {0} is not running and holds no replica. If the id is a typo, run "
                    "`weir broker restore {0}`.",
                    id));
  }
}

void print_marks(const Invocation& invocation, const std::vector<Mark>& marks,
                 std::int64_t now_ms) {
  if (invocation.flags().boolean(kJsonFlag)) return fmt::print("{}\n", to_json(marks));
  if (marks.empty()) fmt::print("No broker is marked.\n");
  for (const Mark& mark : marks) fmt::print("{}\n", describe(mark, now_ms));
}

ExitStatus mark(Invocation& invocation, MarkKind kind) {
  const auto [brokers, dirs] = named_in(invocation);
  if (kind == MarkKind::kDemoted && !dirs.empty()) {
    throw InputError("a log directory cannot be demoted. Name its broker, or remove it.");
  }
  const std::optional<Millis> lifetime = read_mark_lifetime(invocation.flags());
  kafka::Admin admin = connect(invocation);
  const kafka::Metadata metadata = admin.metadata();
  if (!dirs.empty())
    require_known(dirs, take_live_snapshot(admin, 0).snapshot, "nothing was marked");
  const auto store = invocation.context().store("", StoreAccess::kReadWrite);
  const std::int64_t now_ms = invocation.context().clock().epoch_ms();
  if (kind == MarkKind::kRemoved) {
    mark_removed(*store, metadata.cluster_id, brokers, dirs, lifetime, now_ms);
  } else {
    mark_brokers(*store, metadata.cluster_id, brokers, kind, lifetime, now_ms);
  }
  warn_of_unknown_brokers(brokers, metadata);
  print_marks(invocation, read_marks(*store, metadata.cluster_id, now_ms), now_ms);
  if (!invocation.flags().boolean(kJsonFlag)) {
    fmt::print("Nothing has moved yet: `weir plan` and balancers now plan by these marks.\n");
  }
  return ExitStatus::kDone;
}

ExitStatus restore(Invocation& invocation) {
  const auto [brokers, dirs] = named_in(invocation);
  const std::string cluster = cluster_id_of(connect(invocation));
  const auto store = invocation.context().store("", StoreAccess::kReadWrite);
  const std::int64_t now_ms = invocation.context().clock().epoch_ms();
  const std::vector<Mark> cleared = restore_brokers(*store, cluster, brokers, now_ms, dirs);
  if (!invocation.flags().boolean(kJsonFlag)) {
    for (const BrokerId id : brokers) {
      const bool had = std::ranges::count(cleared, id, &Mark::broker) > 0;
      fmt::print("Broker {} {}.\n", id, had ? "is restored" : "had no mark");
    }
    for (const BrokerDir& dir : dirs) {
      const bool had = std::ranges::any_of(
          cleared, [&](const Mark& mark) { return BrokerDir{mark.broker, mark.dir} == dir; });
      fmt::print("{} {}.\n", subject_of({.broker = dir.broker, .dir = dir.path}),
                 had ? "is restored" : "had no mark");
    }
  }
  print_marks(invocation, read_marks(*store, cluster, now_ms), now_ms);
  return ExitStatus::kDone;
}

ExitStatus list(Invocation& invocation) {
  const std::string cluster = cluster_id_of(connect(invocation));
  const auto store = invocation.context().store("", StoreAccess::kReadOnly);
  const std::int64_t now_ms = invocation.context().clock().epoch_ms();
  print_marks(invocation, read_marks(*store, cluster, now_ms), now_ms);
  return ExitStatus::kDone;
}

}  // namespace

void add_broker_commands(Registry& registry) {
  registry.add_command(
      {.name = "broker demote",
       .arguments = "ID...",
       .min_arguments = 1,
       .max_arguments = kAnyNumber,
       .summary = "Mark brokers so that every plan takes leadership off them.",
       .example = "weir broker demote 4 --for 2h --bootstrap-server k1:9092",
       .flags = mark_lifetime_keys() + stored_intent_flags(),
       .run = [](Invocation& invocation) { return mark(invocation, MarkKind::kDemoted); }});
  registry.add_command(
      {.name = "broker remove",
       .arguments = "ID[:PATH]...",
       .min_arguments = 1,
       .max_arguments = kAnyNumber,
       .summary = "Mark brokers or log directories so that every plan empties them.",
       .example = "weir broker remove 4 5 --forever --bootstrap-server k1:9092",
       .flags = mark_lifetime_keys() + stored_intent_flags(),
       .run = [](Invocation& invocation) { return mark(invocation, MarkKind::kRemoved); }});
  registry.add_command({.name = "broker restore",
                        .arguments = "ID[:PATH]...",
                        .min_arguments = 1,
                        .max_arguments = kAnyNumber,
                        .summary = "Clear the marks of brokers or log directories.",
                        .example = "weir broker restore 4 --bootstrap-server k1:9092",
                        .flags = stored_intent_flags(),
                        .run = restore});
  registry.add_command({.name = "broker list",
                        .summary = "Show the marked brokers and log directories.",
                        .example = "weir broker list --bootstrap-server k1:9092",
                        .flags = stored_intent_flags(),
                        .run = list});
}

}  // namespace weir::balancer
