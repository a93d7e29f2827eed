#include "connectors/balancer/planner/merge_moves.h"

#include <algorithm>

namespace weir::balancer::planning {
namespace {

// How many moves of about its size each move is tried with.
constexpr std::size_t kMergeSample = 64;

struct Arrival {
  Replica replica;
  BrokerIndex broker;  // kNone once it has been taken back.
};

constexpr auto kSizeOf = [](const Arrival& arrival) { return arrival.replica.size; };

class MoveMerger {
 public:
  explicit MoveMerger(SearchState& state) : state_(state) {}

  // A broker that both gives and gets: what it gets goes where it sent one of its own.
  void bypass_brokers() {
    const Problem& problem = state_.problem();
    ByBroker<std::vector<Arrival>> sent(problem.brokers.size());
    for (const BrokerIndex broker : problem.members) {
      for (const Replica& replica : arrived(broker)) {
        if (replica.origin != kNone && !arrived(replica.origin).empty())
          sent[replica.origin].push_back({replica, broker});
      }
    }
    for (const BrokerIndex broker : problem.members) {
      if (sent[broker].empty()) continue;
      std::vector<Arrival> got;
      for (const Replica& replica : arrived(broker)) got.push_back({replica, broker});
      merge(got, sent[broker]);
    }
  }

  // A move whose destination can do without it, and one whose source can.
  void join_needs(const std::vector<BrokerIndex>& pool) {
    std::vector<Arrival> unwanted;
    std::vector<Arrival> returnable;
    for (const BrokerIndex broker : pool) {
      for (const Replica& replica : arrived(broker)) {
        if (stays_in_band(broker, {}, replica, -1)) unwanted.push_back({replica, broker});
      }
    }
    for (const BrokerIndex broker : pool) {
      for (const Replica& replica : arrived(broker)) {
        if (returnable.size() < kMergeSample * unwanted.size() && replica.origin != kNone &&
            state_.problem().brokers[replica.origin].member &&
            stays_in_band(replica.origin, replica, {}, +1))
          returnable.push_back({replica, broker});
      }
    }
    merge(unwanted, returnable);
  }

  // A broker that gets more bytes than it needs gets smaller replicas from the same sources.
  void shrink_arrivals(BrokerIndex broker) {
    const std::vector<Replica> arrivals = arrived(broker);
    for (const Replica& replica : arrivals) {
      if (replica.origin == kNone || state_.score().gain(broker, kDisk, -replica.size) < 0)
        continue;
      const Replica* best = &replica;
      state_.sample(state_.placement().group(replica.origin, kOriginal), kMergeSample,
                    [&](const Replica& other) {
                      if (other.size < best->size && stays_in_band(broker, other, replica, 0) &&
                          stays_in_band(replica.origin, replica, other, 0))
                        best = &other;
                    });
      if (best != &replica) replace({replica, broker}, {*best, replica.origin});
    }
  }

 private:
  [[nodiscard]] const std::vector<Replica>& arrived(BrokerIndex broker) const {
    return state_.placement().group(broker, kArrived);
  }

  // An estimate, from the data measures alone.
  [[nodiscard]] bool stays_in_band(BrokerIndex broker, const Replica& comes, const Replica& goes,
                                   int replicas) const {
    const Score& score = state_.score();
    bool stays = score.gain(broker, kDisk, comes.size - goes.size) >= 0 &&
                 score.gain(broker, kReplicas, replicas) >= 0;
    for (std::size_t at = 0; stays && at < kDataResources.size(); ++at)
      stays = score.gain(broker, kDataResources[at], comes.loads[at] - goes.loads[at]) >= 0;
    return stays;
  }

  [[nodiscard]] bool suits(const Arrival& returned, const Arrival& sent_on) const {
    if (returned.broker == kNone ||
        !stays_in_band(returned.broker, sent_on.replica, returned.replica, 0))
      return false;
    const BrokerIndex origin = returned.replica.origin;
    return origin == sent_on.broker ? stays_in_band(origin, returned.replica, sent_on.replica, 0)
                                    : stays_in_band(origin, returned.replica, {}, +1) &&
                                          stays_in_band(sent_on.broker, {}, sent_on.replica, -1);
  }

  void merge(std::vector<Arrival>& to_send_on, std::vector<Arrival>& to_return) {
    std::ranges::stable_sort(to_send_on, std::greater{}, kSizeOf);
    std::ranges::stable_sort(to_return, std::greater{}, kSizeOf);
    for (const Arrival& sent_on : to_send_on) {
      auto other = std::ranges::lower_bound(to_return, kSizeOf(sent_on), std::greater{}, kSizeOf);
      other -= std::min<std::ptrdiff_t>(other - to_return.begin(), kMergeSample / 8);
      for (std::size_t tried = 0; tried < kMergeSample && other != to_return.end();
           ++tried, ++other) {
        if (!suits(*other, sent_on) || !replace(*other, sent_on)) continue;
        other->broker = kNone;
        break;
      }
    }
  }

  bool replace(const Arrival& returned, const Arrival& sent_on) {
    const SearchState::Mark mark = state_.mark();
    double net = 0;
    const auto move = [&](const Arrival& arrival, BrokerIndex to) {
      const PartitionIndex partition = arrival.replica.partition;
      if (!holds(state_.layout().brokers_of(state_.problem().partitions[partition]),
                 arrival.broker) ||
          !state_.can_move(partition, arrival.broker, to))
        return false;
      const Step step = state_.move(partition, arrival.broker, to);
      net += state_.score().gain(step) - kMinGainPerCost * state_.placement().cost_of(step);
      state_.apply(step);
      return true;
    };
    const bool saves =
        move(returned, returned.replica.origin) && move(sent_on, returned.broker) && net > 0;
    if (!saves) state_.roll_back(mark);
    return saves;
  }

  SearchState& state_;
};

}  // namespace

void merge_moves(SearchState& state) {
  MoveMerger merger(state);
  merger.bypass_brokers();
  for (const std::vector<BrokerIndex>& pool : state.problem().pools) merger.join_needs(pool);
  for (const BrokerIndex broker : state.problem().members) merger.shrink_arrivals(broker);
}

}  // namespace weir::balancer::planning
