#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

namespace weir::balancer {

// Of two in the middle, the lower.
template <class Number>
[[nodiscard]] std::optional<Number> median_of(std::vector<Number> numbers) {
  if (numbers.empty()) return std::nullopt;
  const auto middle = numbers.begin() + (std::ssize(numbers) - 1) / 2;
  std::ranges::nth_element(numbers, middle);
  return *middle;
}

// Over the live brokers that have the figure.
template <class Brokers, class Figure>
[[nodiscard]] auto median_of_live(const Brokers& brokers, Figure figure) {
  std::vector<std::remove_cvref_t<decltype(*std::invoke(figure, brokers[0]))>> figures;
  for (const auto& broker : brokers) {
    if (const auto known = std::invoke(figure, broker); known && broker.alive)
      figures.push_back(*known);
  }
  return median_of(std::move(figures));
}

}  // namespace weir::balancer
