#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>

#include "weir/clock.h"

namespace weir::kafka::simulation {

using namespace std::chrono_literals;
using Duration = Instant::duration;
using Job = std::function<void()>;

// How often each kind of thing happened, which shows that the histories reach it.
using Tally = std::map<std::string, std::int64_t, std::less<>>;

// No runtime_error, so that the product cannot take it for a failure of Kafka's.
class RuleBroken : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

// The one clock, event queue and source of chance of a history.
class World final : public Clock {
 public:
  World(std::uint64_t seed, bool tracing, Tally& tally);

  [[nodiscard]] Instant now() const override { return now_; }
  [[nodiscard]] std::int64_t epoch_ms() const override;

  // Jobs of the same time run in the order in which they were added.
  void at(Instant time, Job job);
  void after(Duration delay, Job job) { at(now_ + delay, std::move(job)); }
  void run_for(Duration duration);

  // Both ends are included.
  [[nodiscard]] int number(int least, int most);
  [[nodiscard]] Duration time(Duration least, Duration most);
  [[nodiscard]] bool chance(int percent) { return number(0, 99) < percent; }
  template <typename Value>
  [[nodiscard]] Value one_of(std::initializer_list<Value> values) {
    return values.begin()[number(0, static_cast<int>(values.size()) - 1)];
  }

  void count(std::string_view what);

  // It differs between two runs unless their events had the same times.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

  template <typename... Values>
  void trace(fmt::format_string<Values...> format, Values&&... values) const {
    if (tracing_) print(fmt::format(format, std::forward<Values>(values)...));
  }

 private:
  static constexpr Instant kStart{1000h};

  void print(const std::string& line) const;

  const bool tracing_;
  Tally& tally_;
  std::mt19937_64 random_;
  Instant now_ = kStart;
  std::multimap<Instant, Job> events_;
  std::int64_t events_run_ = 0;
  std::uint64_t digest_ = 0;
};

}  // namespace weir::kafka::simulation
