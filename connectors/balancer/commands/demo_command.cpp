#include <fmt/format.h>

#include <cstdio>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "config/files.h"
#include "config/masking.h"
#include "config/text.h"
#include "connectors/balancer/cluster/metrics_topic.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/commands/commands.h"
#include "connectors/balancer/commands/demo_broker.h"
#include "connectors/balancer/commands/demo_cluster.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/metrics/series.h"
#include "connectors/balancer/planner/planner.h"
#include "connectors/balancer/publisher/policy.h"
#include "connectors/balancer/publisher/publish_threshold.h"
#include "connectors/balancer/reports/plan_report.h"
#include "connectors/kafka/consumer/partition_reader.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr const char* kStream = "demo";
constexpr const char* kMetricsTopic = "weir-metrics";
constexpr const char* kPlanTopic = "weir-plans";
constexpr Millis kMetadataTimeout = 2min;

// The built-in broker sleeps out a fetch's whole wait, even if records arrive.
constexpr const char* kFetchWaitMs = "20";

constexpr Key kOutput{
    .name = "output", .placeholder = "FILE", .letter = 'o', .help = "Save the plan to this file."};
constexpr Key kKeep{
    .name = "keep", .type = KeyType::kBoolean, .help = "Leave the host running until Ctrl-C."};
constexpr Key kPort{.name = "port",
                    .type = KeyType::kInteger,
                    .fallback = "32311",
                    .max = 65535,
                    .help = "The host's port with --keep; 0 takes a free one."};

void progress(const std::string& text) { fmt::print(stderr, "{}\n", text); }

struct RoundSize {
  std::int64_t samples = 0;
  std::int64_t bytes = 0;
};

// An upper estimate: a record holds its name and labels twice, in the key and in the value.
RoundSize measure_round(const Snapshot& cluster) {
  RoundSize size;
  write_round(cluster, 0, [&](const Sample& sample) {
    std::size_t text = sample.name.size() + cluster.cluster.size() + 32;
    for (const Label& label : sample.labels) text += label.name.size() + label.value.size() + 4;
    ++size.samples;
    size.bytes += 2 * static_cast<std::int64_t>(text);
  });
  return size;
}

Properties host_settings(const Settings& flags, const kafka::Cluster& broker) {
  const bool fixed_port = flags.boolean(kKeep) || flags.given(kPort);
  return {{"httpPort", fixed_port ? flags.text(kPort) : "0"},
          {"logLevel", "error"},
          {"persisted.data.backing.method", "memory"},
          {"cluster.default.bootstrap.servers", broker.address()},
          {"connector.balancer.consumer.fetch.wait.max.ms", kFetchWaitMs}};
}

// A host on the built-in broker, with one balancer.
class Demo {
 public:
  Demo(Invocation& invocation, std::int64_t round_bytes) : context_(invocation.context()) {
    broker_.create_topic(kMetricsTopic, 1 + 2 * round_bytes / DemoBroker::kPartitionBytes);
    broker_.create_topic(kPlanTopic, 1);
    reader_.emplace(broker_.cluster(), kPlanTopic, 0,
                    Properties{{"fetch.wait.max.ms", kFetchWaitMs}});
    host_ = invocation.start_host(host_settings(invocation.flags(), broker_.cluster()));
  }

  // It plans at the tolerance itself, as `weir plan` does, and its one round does not go stale.
  void deploy_balancer() {
    const std::string at = "kafka://" + broker_.cluster().address() + "/";
    const nlohmann::json stream{
        {"name", kStream},
        {"connectorName", "balancer"},
        {"source", {{"connectionString", at + kMetricsTopic}}},
        {"destination", {{"connectionString", at + kPlanTopic}}},
        {"metadata",
         {{"owner", "demo"},
          {"balancer.triggerTolerance", fmt::format("{}", PlanOptions{}.tolerance)},
          {"balancer.intervalMs", "1s"},
          {"balancer.maxAge", "365d"}}}};
    const Response reply = host_->call("POST", "/datastream", stream.dump());
    if (reply.status / 100 != 2) throw std::runtime_error("cannot deploy the demo: " + reply.body);

    // The built-in broker cannot look up a time, so the balancer cannot read back.
    wait_until([&] { return in(Phase::kNoMetrics); });
  }

  void publish_metrics(const Snapshot& cluster) {
    const auto& serde = dynamic_cast<const SampleSerde&>(context_.serde("prometheus"));
    publish_round(cluster, context_.clock().epoch_ms(), serde, broker_.cluster(), kMetricsTopic);
  }

  // Null if the balancer has no plan to publish.
  std::shared_ptr<const PublishedPlan> read_plan() {
    wait_until([&] {
      return plans_.latest() || in(Phase::kBalanced) || in(Phase::kNoUsefulPlan) ||
             in(Phase::kDegraded) || in(Phase::kFailed);
    });
    reader_.reset();
    return plans_.latest();
  }

  void throw_if_failed() const {
    if (in(Phase::kFailed)) throw std::runtime_error("the balancer failed: " + why_);
  }

  [[nodiscard]] std::string why_no_plan() const {
    return in(Phase::kDegraded)
               ? fmt::format("The balancer published no plan: {}.", weir::printable(why_))
               : "The balancer found nothing worth moving, so it published no plan.";
  }

  void keep(const Snapshot& cluster) {
    progress(
        fmt::format("\nThe console is running at {0} until Ctrl-C. Open it in a browser, or try:\n"
                    "  curl {0}/balancer/{1}/plan\n"
                    "  curl -X POST '{0}/balancer/{1}/brokers/1?action=remove'\n"
                    "  kcat -C -e -b {2} -t {3}",
                    host_->url(), kStream, broker_.cluster().address(), kPlanTopic));
    const std::jthread feeder([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        std::this_thread::sleep_for(250ms);
        feed_if_restarted(cluster);
      }
    });
    host_->wait_for_signal();
  }

 private:
  [[nodiscard]] bool in(Phase phase) const { return phase_ == name_of(phase); }

  // A balancer that is paused and resumed starts anew, and cannot read back here.
  void feed_if_restarted(const Snapshot& cluster) {
    try {
      read_state();
      if (std::exchange(unfed_, false)) publish_metrics(cluster);
    } catch (const std::exception& error) {
      progress(fmt::format("Cannot publish the metrics again: {}", error.what()));
    }
  }

  // Follows the plan topic and the balancer's state.
  void wait_until(const std::function<bool()>& done) {
    const Instant deadline = context_.clock().now() + kMetadataTimeout;
    while (!done()) {
      if (context_.clock().now() > deadline) {
        throw std::runtime_error(
            fmt::format("no plan came within {}: {}", format_duration(kMetadataTimeout), why_));
      }
      reader_->poll(10ms, [&](const Record& record) { plans_.add(record); });
      read_state();
    }
  }

  void read_state() {
    const Response reply =
        host_->call("GET",
                    fmt::format("/diag?q=status&type=connector&scope=balancer&format=json&content="
                                "balancer_state%3Fdatastream%3D{}",
                                kStream),
                    "");
    if (reply.status != 200) return;
    const nlohmann::json state =
        nlohmann::json::parse(reply.body).at("elements").at(0).at("status");
    if (!state.is_object()) return;
    phase_ = state.at("state");
    why_ = state.at("waitingFor");
    unfed_ = in(Phase::kNoMetrics) && state.at("samples") == 0;
  }

  Context& context_;
  DemoBroker broker_;
  std::optional<kafka::PartitionReader> reader_;
  std::unique_ptr<EmbeddedHost> host_;
  PlanAssembler plans_{kStream};
  std::string phase_;
  bool unfed_ = false;
  std::string why_ = "the balancer did not start";
};

Snapshot cluster_to_show(Invocation& invocation) {
  if (invocation.flags().given(kInputFlag)) return load_cluster(invocation);
  progress("The sample is a shop's cluster, whose brokers 7 to 9 came after most of its topics.");
  Snapshot cluster = demo_cluster();
  apply_cluster_facts(invocation.flags(), cluster, Basis::kWhatIf);
  return cluster;
}

void show(Invocation& invocation, const Plan& plan, const std::optional<Publication>& publication) {
  const Settings& flags = invocation.flags();
  const std::string file = flags.text(kOutput);
  const std::string document = std::string(trim(to_json(plan, publication))) + '\n';
  if (!file.empty()) write_file(file, document);
  if (file == "-") return;
  if (flags.boolean(kJsonFlag)) {
    write_file("-", document);
  } else {
    progress("");
    write_file("-", plan_report(plan, invocation.colour()));
  }
  if (!file.empty()) progress(fmt::format("\nSaved the plan to {}.", printable(file)));
}

ExitStatus run_demo(Invocation& invocation) {
  const Snapshot cluster = cluster_to_show(invocation);
  const RoundSize round = measure_round(cluster);
  Demo demo(invocation, round.bytes);
  demo.deploy_balancer();
  progress("1. Started a host on a built-in broker, and deployed the balancer datastream `demo`.");
  demo.publish_metrics(cluster);
  progress(fmt::format("2. Published {} of {} to the topic {}.", count_of(round.samples, "metric"),
                       count_of(std::ssize(cluster.brokers), "broker"), kMetricsTopic));

  if (const auto published = demo.read_plan()) {
    progress(fmt::format("3. Read plan {} back from the topic {}.", published->publication.sequence,
                         kPlanTopic));
    show(invocation, published->plan, published->publication);
  } else {
    // This also words a fault in the input as `weir plan` does.
    const Plan unchanged = without_changes(make_plan(cluster, {}));
    demo.throw_if_failed();
    progress("3. " + demo.why_no_plan());
    show(invocation, unchanged, std::nullopt);
  }

  if (invocation.flags().boolean(kKeep)) {
    demo.keep(cluster);
  } else if (!invocation.flags().given(kInputFlag)) {
    progress("\nFor your own cluster, read-only: weir plan --bootstrap-server HOST:PORT");
  }
  return ExitStatus::kDone;
}

}  // namespace

void add_demo_command(Registry& registry) {
  registry.add_command(
      {.name = "demo",
       .summary = "Run metrics through a balancer to a plan, with no Kafka needed.",
       .example = "weir demo --input cluster.json -o plan.json",
       .flags = Keys{kInputFlag, kOutput, kJsonFlag, kKeep, kPort} + cluster_fact_keys(),
       .run = run_demo});
}

}  // namespace weir::balancer
