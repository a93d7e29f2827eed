#include "connectors/balancer/history/cpu_regression.h"

#include <algorithm>
#include <bitset>
#include <cmath>

#include <boost/numeric/ublas/lu.hpp>
#include <boost/numeric/ublas/matrix.hpp>

#include "connectors/balancer/model/median.h"

// All figures here are divided by their means, so that a coefficient is its term's part of the mean
// use. The base is the last.
namespace weir::balancer {
namespace {

namespace ublas = boost::numeric::ublas;

constexpr std::size_t kBase = std::tuple_size_v<CpuTerms>;
constexpr std::size_t kUnknowns = kBase + 1;

using Vector = ublas::c_vector<double, kUnknowns>;
using Matrix = ublas::c_matrix<double, kUnknowns, kUnknowns>;

// Cruise Control's weights, for which requests and replicas cost nothing.
constexpr CpuTerms kUsualRatios{0.7, 0.15, 0.15, 0, 0};

// Terms that vary apart by less than this fraction keep those ratios.
constexpr double kRatioPull = 0.02;

// Where all traffic varies by less than this, nothing shows what it costs, and the base takes the
// use.
constexpr double kScalePull = 0.01;

// A broker's level counts less the further it is off, so that a neighbour on its machine does not
// become a cost. Within this fraction of the mean use, it is not off.
constexpr double kUsualOffset = 0.03;
constexpr double kFirstLevelWeight = 0.05;
constexpr double kLeastWeight = 1e-4;
constexpr int kReweightings = 12;

Vector zeros() { return ublas::zero_vector<double>(kUnknowns); }

// A sum of squares of `row · x - target`, as its normal equations.
struct Squares {
  Matrix gram = ublas::zero_matrix<double>(kUnknowns);
  Vector moment = zeros();

  void add(const Vector& row, double target, double weight) {
    gram += weight * outer_prod(row, row);
    moment += weight * target * row;
  }
  void add(const Squares& other, double weight) {
    gram += weight * other.gram;
    moment += weight * other.moment;
  }
};

Vector solve_with(const Squares& squares, std::bitset<kUnknowns> zeroed) {
  Matrix gram = squares.gram;
  Vector solution = squares.moment;
  for (std::size_t at = 0; at < kUnknowns; ++at) {
    if (!zeroed[at]) continue;
    row(gram, at) = column(gram, at) = zeros();
    gram(at, at) = 1;
    solution[at] = 0;
  }
  if (lu_factorize(gram) != 0) return zeros();
  inplace_solve(gram, solution, ublas::unit_lower_tag());
  inplace_solve(gram, solution, ublas::upper_tag());
  return solution;
}

// With so few unknowns, every choice of those that are zero can be tried.
Vector least_non_negative(const Squares& squares) {
  Vector best = zeros();
  for (unsigned zeroed = 0; zeroed + 1 < 1U << kUnknowns; ++zeroed) {
    const Vector solution = solve_with(squares, zeroed);
    if (!std::ranges::all_of(solution, [](double each) { return each >= 0; })) continue;
    if (zeroed == 0) return solution;
    if (inner_prod(solution, squares.moment) > inner_prod(best, squares.moment)) best = solution;
  }
  return best;
}

// One broker's windows. Their squares are those of its level, and those of the changes about it.
struct Observed {
  std::vector<std::pair<Vector, double>> windows;
  Vector work = zeros();
  double used = 0;
  Squares changes;
  double level_weight = kFirstLevelWeight;
  double changes_weight = 1;

  Observed(const std::vector<CpuHistory::Mean>& means, const CpuHistory::Mean& unit) {
    for (const CpuHistory::Mean& mean : means) {
      auto& [terms, cores] = windows.emplace_back(zeros(), mean.used / unit.used);
      for (std::size_t at = 0; at < kBase; ++at)
        terms[at] = unit.work[at] > 0 ? mean.work[at] / unit.work[at] : 0;
      terms[kBase] = 1;
      work += terms / static_cast<double>(means.size());
      used += cores / static_cast<double>(means.size());
    }
    for (const auto& [terms, cores] : windows) changes.add(terms - work, cores - used, 1);
  }

  [[nodiscard]] double count() const { return static_cast<double>(windows.size()); }
  [[nodiscard]] double offset(const Vector& fit) const { return used - inner_prod(work, fit); }

  [[nodiscard]] double mean_miss(const Vector& fit, double allowed_for) const {
    double sum = 0;
    for (const auto& [terms, cores] : windows)
      sum += std::abs(cores - std::inner_product(terms.data(), terms.data() + kUnknowns, fit.data(),
                                                 allowed_for));
    return sum / count();
  }

  void add_to(Squares& all, double sign) const {
    all.add(changes, sign * changes_weight);
    all.add(work, used, sign * level_weight * count());
  }
};

CpuHistory::Mean mean_of(const std::vector<std::vector<CpuHistory::Mean>>& brokers) {
  CpuHistory::Mean mean;
  for (const auto& windows : brokers) {
    const auto count = static_cast<double>(brokers.size() * windows.size());
    for (const CpuHistory::Mean& window : windows) {
      mean.used += window.used / count;
      for (std::size_t at = 0; at < kBase; ++at) mean.work[at] += window.work[at] / count;
    }
  }
  return mean;
}

Squares pulls(const CpuTerms& mean_work) {
  Vector bytes = zeros();
  Vector all = zeros();
  for (std::size_t at = 0; at < kBase; ++at) {
    all[at] = 1;
    bytes[at] = kUsualRatios[at] > 0 ? 1 : 0;
  }
  const double usual_cores = cores_for(mean_work, kUsualRatios);
  Squares squares;
  squares.add(all, 0, kScalePull * kScalePull);
  for (std::size_t at = 0; at < kBase; ++at) {
    const double part = usual_cores > 0 ? kUsualRatios[at] * mean_work[at] / usual_cores : 0;
    Vector departure = -part * bytes;
    departure[at] += 1;
    squares.add(departure, 0, kRatioPull * kRatioPull);
  }
  return squares;
}

Squares squares_of(const std::vector<Observed>& brokers, const Squares& pull) {
  Squares all;
  for (const Observed& broker : brokers) {
    broker.add_to(all, +1);
    all.add(pull, broker.count());
  }
  return all;
}

void reweigh(std::vector<Observed>& brokers, const Vector& fit) {
  std::vector<double> offsets;
  std::vector<double> noises;
  for (const Observed& broker : brokers) {
    offsets.push_back(std::abs(broker.offset(fit)));
    noises.push_back(broker.mean_miss(fit, broker.offset(fit)));
  }
  const double usual_offset = std::max(kUsualOffset, 2 * median_of(offsets).value_or(0));
  const double usual_noise = std::max(kUsualOffset, 1.5 * median_of(noises).value_or(0));
  for (std::size_t at = 0; at < brokers.size(); ++at) {
    brokers[at].level_weight =
        std::max(kLeastWeight, std::pow(1 + std::pow(offsets[at] / usual_offset, 2), -2));
    brokers[at].changes_weight = std::pow(std::max(1.0, noises[at] / usual_noise), -2);
  }
}

}  // namespace

CpuRegression regress_cpu(const std::vector<std::vector<CpuHistory::Mean>>& brokers) {
  const CpuHistory::Mean unit = mean_of(brokers);
  const Squares pull = pulls(unit.work);
  std::vector<Observed> observed;
  observed.reserve(brokers.size());
  for (const auto& windows : brokers) observed.emplace_back(windows, unit);
  for (int turn = 0; turn < kReweightings; ++turn)
    reweigh(observed, least_non_negative(squares_of(observed, pull)));

  const Squares all = squares_of(observed, pull);
  const Vector fit = least_non_negative(all);
  CpuRegression result{.base_cores = fit[kBase] * unit.used};
  for (std::size_t at = 0; at < kBase; ++at) {
    if (unit.work[at] == 0) continue;
    result.costs[at] = fit[at] * unit.used / unit.work[at];
    result.explained += fit[at];
  }

  std::vector<double> errors;
  for (const Observed& broker : observed) {
    Squares others = all;
    broker.add_to(others, -1);
    errors.push_back(broker.mean_miss(least_non_negative(others), 0));
  }
  std::ranges::sort(errors);
  result.error = errors[errors.size() / 2];  // So that most brokers are predicted this well.
  return result;
}

}  // namespace weir::balancer
