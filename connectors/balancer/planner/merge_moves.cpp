#include "connectors/balancer/planner/merge_moves.h"

#include <algorithm>

namespace weir::balancer::planning {
namespace {

// How many others each move is compared with.
constexpr std::size_t kMergeSample = 32;
constexpr int kMergeRounds = 2;

struct HeldReplica {
  Replica replica;
  BrokerIndex broker;
};

constexpr auto kSizeOf = [](const HeldReplica& held) { return held.replica.size; };

class MoveMerger {
 public:
  explicit MoveMerger(SearchState& state) : state_(state), problem_(state.problem()) {}

  // What a broker gets goes on to where it sent one of its own, which it then keeps.
  void bypass_brokers() {
    ByBroker<std::vector<HeldReplica>> sent(problem_.brokers.size());
    for (const BrokerIndex broker : problem_.members) {
      for (const Replica& replica : arrived(broker)) {
        if (replica.origin != kNone && !arrived(replica.origin).empty())
          sent[replica.origin].push_back({replica, broker});
      }
    }
    for (const BrokerIndex broker : problem_.members) {
      if (!sent[broker].empty()) bypass(broker, sent[broker]);
    }
  }

  // A broker that gets more bytes than it needs gets smaller replicas instead.
  void shrink_arrivals(BrokerIndex broker) {
    const std::vector<BrokerIndex>& pool = problem_.pools[problem_.brokers[broker].pool];
    for (const Replica& replica : std::vector(arrived(broker))) {
      if (replica.origin == kNone || state_.score().gain(broker, kDisk, -replica.size) < 0)
        continue;
      HeldReplica best{replica, broker};
      find_smaller({replica, broker}, replica.origin, best);
      if (stays_in_band(replica.origin, replica, {}, +1))
        find_smaller({replica, broker}, pool[state_.random_below(pool.size())], best);
      if (best.broker != broker) replace({replica, broker}, best);
    }
  }

 private:
  [[nodiscard]] const std::vector<Replica>& arrived(BrokerIndex broker) const {
    return state_.placement().group(broker, kArrived);
  }

  // An estimate, from the data measures alone.
  [[nodiscard]] bool stays_in_band(BrokerIndex broker, const Replica& comes, const Replica& goes,
                                   int replicas = 0) const {
    const Score& score = state_.score();
    bool stays = score.gain(broker, kDisk, comes.size - goes.size) >= 0 &&
                 score.gain(broker, kReplicas, replicas) >= 0;
    for (std::size_t at = 0; stays && at < kDataResources.size(); ++at)
      stays = score.gain(broker, kDataResources[at], comes.loads[at] - goes.loads[at]) >= 0;
    return stays;
  }

  void bypass(BrokerIndex broker, std::vector<HeldReplica>& sent) {
    std::ranges::stable_sort(sent, std::greater{}, kSizeOf);
    for (const Replica& got : std::vector(arrived(broker))) {
      auto own = std::ranges::lower_bound(sent, got.size, std::greater{}, kSizeOf);
      own -= std::min<std::ptrdiff_t>(own - sent.begin(), kMergeSample / 4);
      for (std::size_t tried = 0; tried < kMergeSample && own != sent.end(); ++tried, ++own) {
        if (!stays_in_band(own->broker, got, own->replica) ||
            !stays_in_band(broker, own->replica, got) || !replace(*own, {got, broker}))
          continue;
        sent.erase(own);
        break;
      }
    }
  }

  void find_smaller(const HeldReplica& arrival, BrokerIndex source, HeldReplica& best) {
    const Replica& large = arrival.replica;
    state_.sample(
        state_.placement().group(source, kOriginal), kMergeSample, [&](const Replica& small) {
          if (small.size < best.replica.size && stays_in_band(arrival.broker, small, large) &&
              (source == large.origin ? stays_in_band(source, large, small)
                                      : stays_in_band(source, {}, small, -1)))
            best = {small, source};
        });
  }

  // Takes one back and puts the other in its place, if that saves anything.
  bool replace(const HeldReplica& arrival, const HeldReplica& other) {
    const SearchState::Mark mark = state_.mark();
    double net = 0;
    const auto move = [&](const HeldReplica& held, BrokerIndex to) {
      const PartitionIndex partition = held.replica.partition;
      if (!holds(state_.layout().brokers_of(problem_.partitions[partition]), held.broker) ||
          !state_.can_move(partition, held.broker, to))
        return false;
      const Step step = state_.move(partition, held.broker, to);
      net += state_.score().gain(step) - kMinGainPerCost * state_.placement().cost_of(step);
      state_.apply(step);
      return true;
    };
    const bool saves =
        move(arrival, arrival.replica.origin) && move(other, arrival.broker) && net > 0;
    if (!saves) state_.roll_back(mark);
    return saves;
  }

  SearchState& state_;
  const Problem& problem_;
};

}  // namespace

void merge_moves(SearchState& state) {
  MoveMerger merger(state);
  for (int round = 0; round < kMergeRounds; ++round) {
    merger.bypass_brokers();
    for (const BrokerIndex broker : state.problem().members) merger.shrink_arrivals(broker);
  }
}

}  // namespace weir::balancer::planning
