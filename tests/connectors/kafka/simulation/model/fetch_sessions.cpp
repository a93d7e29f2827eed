#include "tests/connectors/kafka/simulation/model/fetch_sessions.h"

#include <algorithm>

namespace weir::kafka::simulation {

FetchSessions::Turn FetchSessions::begin(std::int32_t broker, Step step,
                                         std::vector<FetchedItem>& items,
                                         const std::vector<std::int32_t>& forgotten) {
  if (step.epoch <= 0) {
    sessions_.erase(step.id);
    return {.broker = broker, .epoch = step.epoch};
  }
  if (world_.chance(2) && sessions_.erase(step.id) > 0) world_.count("fetch sessions evicted");
  const auto found = sessions_.find(step.id);
  const std::vector<FetchedItem> changed = std::exchange(items, {});
  if (found == sessions_.end()) return {.error = Error::kFetchSessionNotFound};
  Session& session = found->second;
  if (session.broker != broker) throw RuleBroken("a Fetch names another broker's session");
  if (session.next_epoch != step.epoch) {
    world_.count("fetch sessions out of step");
    return {.error = Error::kInvalidFetchSessionEpoch};
  }
  ++session.next_epoch;
  for (const FetchedItem& item : changed) {
    const auto known = std::ranges::find(session.items, item.index, &FetchedItem::index);
    (known == session.items.end() ? session.items.emplace_back() : *known) = item;
  }
  for (const std::int32_t index : forgotten) {
    world_.count("partitions that a fetch session forgets");
    std::erase_if(session.items, [&](const FetchedItem& item) { return item.index == index; });
    session.told.erase(index);
  }
  items = session.items;
  return {broker, step.id, step.epoch};
}

bool FetchSessions::tell(Session& session, const FetchedItem& item) {
  const std::int64_t end = item.error == Error::kNone ? item.end : -1;
  const std::pair bounds{item.start, end};
  auto& told = session.told.try_emplace(item.index, -1, -1).first->second;
  return std::exchange(told, bounds) != bounds || end < 0 || item.divergence || !item.bytes.empty();
}

void FetchSessions::end(Turn& turn, std::vector<FetchedItem>& items) {
  if (turn.epoch < 0) return;
  if (turn.epoch == 0) {
    if (world_.chance(20)) return world_.count("fetch sessions refused");
    Session& session = sessions_[turn.id = ++last_id_] = {.broker = turn.broker};
    for (const FetchedItem& item : items) {
      session.items.push_back(
          {item.index, item.leader_epoch, item.offset, item.last_epoch, item.max_bytes});
      tell(session, item);
    }
    return;
  }
  const auto found = sessions_.find(turn.id);
  if (found == sessions_.end()) return;
  Session& session = found->second;
  if (session.next_epoch != turn.epoch + 1) {
    turn.error = Error::kInvalidFetchSessionEpoch;
    return items.clear();
  }
  std::vector<FetchedItem> news;
  for (FetchedItem& item : items) {
    if (!item.bytes.empty()) {
      const auto served = std::ranges::find(session.items, item.index, &FetchedItem::index);
      std::rotate(served, served + 1, session.items.end());
    }
    if (tell(session, item)) {
      news.push_back(std::move(item));
    } else {
      world_.count("partitions left out of a fetch's reply");
    }
  }
  items = std::move(news);
}

}  // namespace weir::kafka::simulation
