#include "tests/connectors/kafka/simulation/model/world.h"

#include <algorithm>

namespace weir::kafka::simulation {

World::World(std::uint64_t seed, bool tracing, Tally& tally)
    : tracing_(tracing), tally_(tally), random_(seed) {}

std::int64_t World::epoch_ms() const { return 1'800'000'000'000 + (now_ - kStart) / 1ms; }

void World::at(Instant time, Job job) { events_.emplace(std::max(time, now_), std::move(job)); }

void World::run_for(Duration duration) {
  constexpr std::int64_t kMostEvents = 300'000;
  const Instant end = now_ + duration;
  while (!events_.empty() && events_.begin()->first <= end) {
    if (++events_run_ > kMostEvents) throw RuleBroken("something spins: there are too many events");
    const auto event = events_.extract(events_.begin());
    now_ = event.key();
    digest_ = digest_ * 1'000'003 + static_cast<std::uint64_t>(now_.time_since_epoch().count());
    event.mapped()();
  }
  now_ = end;
}

// The standard's distributions differ between libraries, and a seed must mean the same everywhere.
int World::number(int least, int most) {
  return least + static_cast<int>(random_() % static_cast<std::uint64_t>(most - least + 1));
}

Duration World::time(Duration least, Duration most) {
  return least + Duration(random_() % static_cast<std::uint64_t>((most - least).count() + 1));
}

void World::count(std::string_view what) {
  const auto found = tally_.find(what);
  ++(found == tally_.end() ? tally_[std::string(what)] : found->second);
}

// Where the product's log goes, so that the two are in order.
void World::print(const std::string& line) const {
  fmt::print(stderr, "{:9.4f} {}\n", std::chrono::duration<double>(now_ - kStart).count(), line);
}

}  // namespace weir::kafka::simulation
