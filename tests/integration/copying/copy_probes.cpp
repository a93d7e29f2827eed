// A plugin that gives the tests a task that hangs and a consumer factory that shows.

#include <atomic>
#include <thread>

#include "weir/entry_point.h"
#include "weir/kafka/kafka_connector.h"
#include "weir/registry.h"
#include "weir/serde.h"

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

void add_probes(Registry& registry) {
  registry.add_serde({.type = "hanging", .help = "Blocks for ever, once.", .make = [](auto&&...) {
                        return std::make_unique<HangingSerde>();
                      }});
  kafka::add_consumer_factory("Tagging",
                              [](Properties& client) { client["client.id"] = "tagged"; });
}

}  // namespace
}  // namespace weir

WEIR_PLUGIN("copy_probes", weir::add_probes)
