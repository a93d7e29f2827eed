#include "config/files.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/reports/capacity_report.h"

namespace weir::balancer {
namespace {

constexpr Key kGrowth{
    .name = "growth",
    .type = KeyType::kFraction,
    .fallback = "0%",
    .max = 100,
    .help = "How much more data and traffic to allow for; 100% is twice as much."};
constexpr Key kSizedBrokers{
    .name = "brokers",
    .type = KeyType::kInteger,
    .min = 1,
    .max = 10'000,
    .help = "How many brokers to find the size for; by default as many as are up."};
constexpr Key kMaxFill = [] {
  Key key = kMaxDisk;
  key.help = "How full a broker's disk may be.";
  return key;
}();
constexpr Key kMaxUse{.name = "maxUse",
                      .type = KeyType::kFraction,
                      .fallback = "70%",
                      .min = 0.01,
                      .max = 1,
                      .help = "How much of a broker's network and CPU may be in use."};
constexpr Key kMaxReplicas{.name = "maxReplicas",
                           .type = KeyType::kInteger,
                           .min = 1,
                           .help = "How many replicas a broker may hold."};

ExitStatus run_capacity(Invocation& invocation) {
  const Settings& flags = invocation.flags();
  CapacityRequest request{.growth = flags.number(kGrowth),
                          .max_disk = flags.number(kMaxFill),
                          .max_use = flags.number(kMaxUse)};
  if (flags.given(kMaxReplicas)) request.max_replicas = flags.integer(kMaxReplicas);
  if (flags.given(kSizedBrokers))
    request.brokers = static_cast<std::int32_t>(flags.integer(kSizedBrokers));
  const Input input = load_cluster_with_trends(invocation);
  PlanOptions stored;
  for (const std::string& mark : load_marks(invocation, input.snapshot, stored)) warn(mark);
  for (const std::string& doubt : doubts_about(stored.pins, input.snapshot)) warn(doubt);
  const Capacity capacity = assess_capacity(input.snapshot, input.disks.get(), request, stored);
  write_file("-", flags.boolean(kJsonFlag) ? to_json(capacity)
                                           : capacity_report(capacity, invocation.colour()));
  bool is_no = request.brokers && !capacity.sizings.front().size;
  const auto judge = [&](const PoolCapacity& pool) {
    if (pool.no_count == NoCount::kNotFound) throw std::runtime_error(pool.why_no_count);
    is_no |= pool.no_count == NoCount::kImpossible;
  };
  judge(capacity);
  for (const PoolCapacity& pool : capacity.other_pools) judge(pool);
  return is_no ? ExitStatus::kAnswerIsNo : ExitStatus::kDone;
}

}  // namespace

void add_capacity_command(Registry& registry) {
  registry.add_command(
      {.name = "capacity",
       .summary = "Say how many brokers of what size a load needs, and when disks will be full.",
       .example = "weir capacity --bootstrap-server k1:9092 --growth 50%",
       .flags = cluster_input_flags() + Keys{kGrowth, kSizedBrokers, kMaxFill, kMaxUse,
                                             kMaxReplicas, kPinsFlag, kIgnoreMarks, kJsonFlag},
       .run = run_capacity});
}

}  // namespace weir::balancer
