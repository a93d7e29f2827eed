#include "connectors/kafka/exact/exact_sender.h"

#include <fmt/format.h>

#include <utility>

#include "connectors/kafka/producer/producer_settings.h"

namespace weir::kafka {
namespace {

constexpr Millis kClaimBackoff{250};
constexpr Millis kIdleCheckInterval{30'000};

}  // namespace

ExactSender::ExactSender(std::shared_ptr<ClusterClient> shared, const Cluster& cluster,
                         SizeLimits limits, std::shared_ptr<MapStore> maps,
                         std::function<void()> wake)
    : cluster_(cluster),
      maps_(std::move(maps)),
      wake_(std::move(wake)),
      timeout_(number_setting(cluster, {"socket.timeout.ms"}, 60'000)),
      retry_backoff_(number_setting(cluster, {"retry.backoff.ms"}, 100)),
      limits_(cluster, std::move(limits)),
      rules_(batch_rules(cluster)),
      client_(std::move(shared), cluster, {.interval = metadata_max_age(cluster, Millis{10'000})},
              wake_) {
  rules_.max_bytes = [this](const std::string& topic) { return limits_.batch_bytes(topic); };
}

void ExactSender::open(Lane lane, CopyOrigin origin) {
  const std::string key = origin.name.key();
  const auto rejected =
      rejected_.extract({origin.name.destination_topic, origin.name.source.index});
  PartitionWriter writer(std::move(origin), rules_, limits_, client_.clock(),
                         rejected ? std::optional(rejected.mapped()) : std::nullopt);
  Slot& slot = slots_.emplace(lane, Slot{lane, std::move(writer)}).first->second;
  slot.watch = maps_->watch(key, [this, lane, post = client_.inbox().poster()](Revision revision) {
    post([this, lane, revision] {
      const auto found = slots_.find(lane);
      if (found == slots_.end()) return;
      found->second.writer.map_changed(revision);
      active_.insert(lane);
    });
  });
  follow_leader(slot);
  activate(slot);
}

void ExactSender::close(Lane lane) {
  auto node = slots_.extract(lane);
  if (!node) return;
  Slot& slot = node.mapped();
  if (const auto number = slot.writer.rejected_at()) rejected_[slot.writer.to()] = *number;
  abandon(slot);
  active_.erase(lane);
}

PartitionWriter& ExactSender::writer_to_fill(Lane lane) {
  Slot& slot = slots_.at(lane);
  activate(slot);
  return slot.writer;
}

// It is served by the next progress(), together with all that comes before that.
void ExactSender::activate(Slot& slot) {
  active_.insert(slot.lane);
  if (!std::exchange(changed_, true)) wake_();
}

std::vector<CopyProgress> ExactSender::progress() {
  const bool any_event = client_.poll();
  if (!std::exchange(changed_, false) && !any_event) return {};
  follow_metadata();
  check_idle();
  advance();
  std::vector<CopyProgress> reports;
  for (auto lane = active_.begin(); lane != active_.end();) {
    PartitionWriter& writer = slots_.at(*lane).writer;
    if (std::optional<CopyProgress> report = writer.take_progress()) {
      report->lane = *lane;
      reports.push_back(std::move(*report));
    }
    const bool idle =
        writer.stage() > Stage::kWrite ||
        (writer.stage() == Stage::kWrite && writer.queue().empty() && !writer.save_at());
    lane = idle ? active_.erase(lane) : std::next(lane);
  }
  return reports;
}

void ExactSender::follow_metadata() {
  if (std::exchange(version_, client_.version()) == client_.version()) return;
  for (auto& [lane, slot] : slots_) follow_leader(slot);
  std::erase_if(abandoned_, [](const auto& entry) { return *entry.second.produces == 0; });
}

void ExactSender::check_idle() {
  const Instant now = client_.clock().now();
  if (slots_.empty() || !client_.reached(idle_check_at_, now)) return;
  for (auto& [lane, slot] : slots_) {
    slot.writer.check_idle();
    active_.insert(lane);
  }
  idle_check_at_ = wire::next_multiple(now, kIdleCheckInterval);
  (void)client_.reached(idle_check_at_, now);
}

// A new leader may lack what the last one acknowledged, so even an idle partition looks again.
void ExactSender::follow_leader(Slot& slot) {
  const PartitionWriter& writer = slot.writer;
  const TopicMetadata* topic = client_.topic(writer.to().topic);
  const bool made_anew =
      topic != nullptr && ids_differ(topic->id, writer.name().destination_topic_id);
  const std::optional<Leader> leader = made_anew ? std::nullopt : client_.leader(writer.to());
  if (made_anew) slot.last_error = fmt::format("topic {} was made anew", writer.to().topic);
  if (slot.leader == leader) return;
  if (writer.stage() != Stage::kClaim) doubt(slot, "");
  slot.leader = leader;
}

// With a cause, it waits before it asks again.
void ExactSender::doubt(Slot& slot, std::string cause) {
  slot.writer.doubt();
  abandon(slot);
  active_.insert(slot.lane);
  if (cause.empty()) return;
  slot.last_error = std::move(cause);
  slot.backoff_until = client_.clock().now() + retry_backoff_;
  client_.request_update();
}

void ExactSender::abandon(Slot& slot) {
  ++slot.round;
  slot.asking = false;
  if (*slot.produces == 0) return;
  abandoned_[slot.writer.to()] = {slot.leader->broker,
                                  std::exchange(slot.produces, std::make_shared<int>(0))};
}

void ExactSender::advance() {
  const Instant now = client_.clock().now();
  std::map<std::pair<std::int32_t, Stage>, Slots> shares;
  for (const Lane lane : active_) {
    Slot& slot = slots_.at(lane);
    PartitionWriter& writer = slot.writer;
    if (const auto time = writer.save_at(); time && client_.reached(*time, now)) save(slot);
    if (writer.stage() == Stage::kWrite) writer.check_silence(now);
    if (writer.stage() > Stage::kWrite || writer.stage() == Stage::kFirstSave || slot.asking ||
        !client_.reached(slot.backoff_until, now)) {
      continue;
    }
    if (writer.stage() == Stage::kClaim) {
      claim(slot);
      if (!slot.leader) client_.request_update(writer.to().topic);
    } else if (may_ask_leader(slot, now)) {
      shares[{slot.leader->broker, writer.stage()}].push_back(&slot);
    }
  }
  for (auto& [share, slots] : shares) {
    const auto [broker, stage] = share;
    if (stage == Stage::kFindEnd)
      find_ends(broker, std::move(slots));
    else if (stage == Stage::kScan)
      scan(broker, std::move(slots));
    else if (stage == Stage::kProducerId)
      give_producer_ids(broker, slots);
    else
      serve(broker, std::move(slots), now);
  }
}

bool ExactSender::may_ask_leader(Slot& slot, Instant now) {
  PartitionWriter& writer = slot.writer;
  const TopicPartition& to = writer.to();
  if (!slot.leader || slot.leader->epoch < writer.least_leader_epoch()) {
    client_.request_update(to.topic);
    if (const wire::Status refusal = client_.topic_error(to.topic); refusal.permanent()) {
      writer.end(PartitionWriter::Ending::Kind::kRefused, limits_.describe({to.topic}, refusal));
    }
    return false;
  }
  if (writer.stage() == Stage::kFindEnd) {
    const auto earlier = abandoned_.find(to);
    const bool unsettled = earlier != abandoned_.end() && *earlier->second.produces > 0 &&
                           earlier->second.broker == slot.leader->broker;
    if (unsettled || writer.saving()) return false;
  }
  return client_.reached(client_.load(slot.leader->broker).backoff_until, now);
}

ExactSender::Slot* ExactSender::holder(const Ticket& ticket) {
  const auto found = slots_.find(ticket.lane);
  if (found == slots_.end() || found->second.round != ticket.round ||
      found->second.writer.stage() == Stage::kEnded) {
    return nullptr;
  }
  return &found->second;
}

MapStore::Done ExactSender::on_store(const Slot& slot,
                                     std::function<void(Slot&, MapStore::Outcome)> take) {
  return [this, lane = slot.lane, take = std::move(take),
          post = client_.inbox().poster()](MapStore::Outcome outcome) {
    post([this, lane, take, outcome = std::move(outcome)]() mutable {
      const auto found = slots_.find(lane);
      if (found == slots_.end() || found->second.writer.stage() == Stage::kEnded) return;
      active_.insert(lane);
      found->second.last_error = outcome.cause;
      take(found->second, std::move(outcome));
    });
  };
}

void ExactSender::claim(Slot& slot) {
  slot.asking = true;
  maps_->claim(slot.writer.name(), slot.writer.chunks_to_claim(),
               on_store(slot, [this](Slot& own, MapStore::Outcome outcome) {
                 own.asking = false;
                 own.writer.take_claim(std::move(outcome));
                 if (own.writer.stage() != Stage::kClaim) return;
                 own.backoff_until = client_.clock().now() + kClaimBackoff;
               }));
}

void ExactSender::save(Slot& slot) {
  maps_->save(slot.writer.begin_save(), on_store(slot, [](Slot& own, const auto& outcome) {
                own.writer.take_save(outcome);
              }));
}

std::string ExactSender::trouble(std::optional<Lane> lane) const {
  for (const Lane each : lane ? std::set{*lane} : active_) {
    const Slot& slot = slots_.at(each);
    if (!slot.last_error.empty() && slot.writer.stage() == Stage::kClaim) return slot.last_error;
    if (!slot.last_error.empty()) return describe_trouble(cluster_, slot.last_error, "");
    if (slot.writer.saving() || slot.writer.stage() == Stage::kClaim) {
      return fmt::format("topic {} at {} has not answered", kMapTopic, cluster_.address());
    }
  }
  return describe_trouble(cluster_, "", client_.metadata_error());
}

}  // namespace weir::kafka
