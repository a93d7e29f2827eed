// A plugin that gives the tests a task that hangs and a consumer factory that shows, and a command
// that uses the admin client. It sees only the SDK.

#include <atomic>
#include <iostream>
#include <thread>

#include "weir/kafka.h"

namespace weir {
namespace {

// Never returns from the first record that says "hang".
class HangingSerde final : public Serde {
 public:
  [[nodiscard]] Refusal validate(std::string_view bytes) const override {
    if (bytes != "hang" || hung_.exchange(true)) return std::nullopt;
    for (;;) std::this_thread::sleep_for(std::chrono::hours{1});
  }

 private:
  mutable std::atomic<bool> hung_ = false;
};

// Makes a topic, grows it and changes a setting. Prints that setting and each partition's end.
ExitStatus probe_topic(Invocation& call) {
  const std::string& topic = call.arguments()[1];
  const auto admin = kafka::open_admin_client(call.context(), call.arguments()[0]);
  admin->create_topic({.name = topic, .partitions = 2});
  admin->grow_topic(topic, 3);
  admin->set_topic_configs(topic, {{"retention.ms", "1234567"}});
  std::cout << admin->topic_configs({topic}).at(topic).at("retention.ms").value << '\n';
  for (const auto& [partition, end] :
       admin->offsets(admin->metadata({topic}), kafka::OffsetKind::kLatest, Millis{10'000})) {
    std::cout << end << '\n';
  }
  return ExitStatus::kDone;
}

void add_probes(Registry& registry) {
  registry.add_command({.name = "probe-topic",
                        .arguments = "CLUSTER TOPIC",
                        .min_arguments = 2,
                        .max_arguments = 2,
                        .summary = "Uses the admin client.",
                        .run = probe_topic});
  registry.add_serde({.type = "hanging", .help = "Blocks for ever, once.", .make = [](auto&&...) {
                        return std::make_unique<HangingSerde>();
                      }});
  kafka::add_consumer_factory("Tagging",
                              [](Properties& client) { client["client.id"] = "tagged"; });
}

}  // namespace
}  // namespace weir

WEIR_PLUGIN("copy_probes", weir::add_probes)
