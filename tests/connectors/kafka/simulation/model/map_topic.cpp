#include "tests/connectors/kafka/simulation/model/map_topic.h"

#include "connectors/kafka/exact/map_format.h"

namespace weir::kafka::simulation {
namespace {

class MapTopicView final : public PersistedMap {
 public:
  MapTopicView(std::shared_ptr<Process> process, PersistedMap& content,
               const NetworkConditions& conditions)
      : process_(std::move(process)), content_(content), conditions_(conditions) {}

  [[nodiscard]] std::optional<Stored> get(std::string_view key) const override {
    return content_.get(key);
  }
  [[nodiscard]] std::map<std::string, Stored> scan(std::string_view prefix) const override {
    return content_.scan(prefix);
  }
  void sync() override {}

  WriteResult put(std::string_view key, std::optional<std::string_view> value,
                  Revision expected) override {
    World& world = process_->world;
    auto write = [&world, &content = content_,
                  kept = Write{std::string(key), std::optional<std::string>(value), expected}] {
      WriteResult result = content.put(kept.key, kept.value, kept.expected);
      const bool won = result.outcome == WriteOutcome::kWon;
      world.count(won ? "maps stored" : "maps beaten by another");
      if (won && kept.key.starts_with("runs/")) world.count("chunks of runs");
      if (won && kept.key.starts_with("copy/")) trace(world, kept.key, *kept.value);
      return result;
    };
    if (!world.chance(conditions_.broken_percent)) return write();
    world.count("maps stored in doubt");
    if (world.chance(70)) world.after(delay(), write);
    return {.cause = "no answer in time"};
  }

  std::unique_ptr<Watch> watch(std::string /*prefix*/, Job /*changed*/) override {
    throw RuleBroken("only a watch of keys is expected");
  }

  std::unique_ptr<Watch> watch_keys(std::string prefix, KeyChanged changed) override {
    const auto kept = std::make_shared<KeyChanged>(std::move(changed));
    return content_.watch_keys(std::move(prefix), [this, kept](auto key) {
      process_->at(process_->world.now() + delay(),
                   [weak = std::weak_ptr(kept), name = std::string(*key)] {
                     if (const auto call = weak.lock()) (*call)(name);
                   });
    });
  }

 private:
  static void trace(const World& world, const std::string& key, const std::string& value) {
    const CopyMap map = decode_copy_map(value);
    const CopyMap::ProducerEpoch& producer = map.producer_epochs.back();
    world.trace("map {}: producer {}/{} from number {}, {} runs, the last from {} to {}", key,
                producer.producer_id, producer.epoch, producer.first, map.runs.size(),
                map.runs.back().source, map.runs.back().destination);
  }

  [[nodiscard]] Duration delay() const {
    World& world = process_->world;
    return world.time(0ms, world.chance(20) ? conditions_.longest_delay : conditions_.latency);
  }

  const std::shared_ptr<Process> process_;
  PersistedMap& content_;
  const NetworkConditions& conditions_;
};

}  // namespace

std::shared_ptr<PersistedMap> open_map_topic(std::shared_ptr<Process> process,
                                             PersistedMap& content,
                                             const NetworkConditions& conditions) {
  return std::make_shared<MapTopicView>(std::move(process), content, conditions);
}

}  // namespace weir::kafka::simulation
