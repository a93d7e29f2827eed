#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "connectors/balancer/model/snapshot.h"
#include "weir/units.h"

namespace weir::balancer {

inline constexpr Millis kCpuWindow = std::chrono::minutes(5);
inline constexpr Millis kCpuHistory = std::chrono::hours(24);

// Which traffic is measured besides bytes in. Costs hold only for traffic that is measured as it
// was when they were fitted.
struct CpuBasis {
  bool bytes_out = false;
  bool requests = false;
  bool operator==(const CpuBasis&) const = default;
};

// None without bytes in.
[[nodiscard]] std::optional<CpuBasis> cpu_basis_of(const Snapshot& snapshot);

// One broker at one time.
struct CpuSample {
  std::optional<double> used;
  std::optional<double> capacity_cores;
  CpuTerms work{};
  CpuBasis basis;
  double leaders = 0;
  bool disturbed = false;  // By a move or a restart.
};

// What the partitions give each broker to do, in the order of the brokers.
[[nodiscard]] std::vector<CpuSample> cpu_samples_of(const Snapshot& round);

// Each broker's CPU use and work over the last day, as means of five minutes.
class CpuHistory {
 public:
  enum class Unit { kCores, kFractionOfBroker };
  struct Mean {
    CpuTerms work{};
    double used = 0;
  };
  struct Latest {
    std::optional<double> used;  // None if it has not been measured for an hour.
    std::optional<double> capacity_cores;
  };

  explicit CpuHistory(Unit unit) : unit_(unit) {}

  // In any order.
  void add(BrokerId broker, std::int64_t time_ms, const CpuSample& sample);

  // A round with its own rates, and not their means. `restarted` did so since the one before.
  void add(const Snapshot& round, const BrokerList& restarted);

  // Forgets what is a day older than this.
  void advance_to(std::int64_t time_ms);

  // Takes the windows of which `other` has seen at least as much.
  void fill_from(const CpuHistory& other);

  [[nodiscard]] Unit unit() const { return unit_; }
  [[nodiscard]] bool empty() const { return brokers_.empty(); }
  [[nodiscard]] Latest latest(BrokerId broker) const;

  // Without the windows that have or follow a move, a restart, or a change in what the broker
  // holds or leads. With a `basis`, only those that have it.
  [[nodiscard]] std::vector<Mean> steady_windows(BrokerId broker,
                                                 std::optional<CpuBasis> basis) const;

 private:
  struct Range {
    float low = 0;
    float high = -1;
    void add(double count);
  };
  struct Window {
    Mean sum;
    Range replicas;
    Range leaders;
    std::int32_t samples = 0;
    CpuBasis basis;
    bool disturbed = false;
  };
  struct Measured {
    std::map<std::int64_t, Window> windows;
    std::optional<double> capacity_cores;
  };

  [[nodiscard]] static bool is_steady(const Window& window, const Window& before);

  Unit unit_;
  std::int64_t newest_window_ = 0;
  std::map<BrokerId, Measured> brokers_;
};

}  // namespace weir::balancer
