#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace weir::kafka {

struct TopicPartition {
  std::string topic;
  std::int32_t index = 0;

  auto operator<=>(const TopicPartition&) const = default;
  [[nodiscard]] std::string name() const { return topic + '-' + std::to_string(index); }
};

}  // namespace weir::kafka
