#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/serde.h"

namespace weir::serde {

// What a record's key is made of, after the salt. The schemas are Matt Bostock's, from Timbala.
enum class KeySchema : char {
  kDay = 'A',
  kSeries = 'B',  // The day, the metric's name and its labels.
  kMetric = 'C',  // The day and the metric's name.
  kHour = 'D',
};

inline constexpr std::array kKeySchemas{KeySchema::kDay, KeySchema::kSeries, KeySchema::kMetric,
                                        KeySchema::kHour};

// Makes the keys of one tenant's samples. One thread at a time.
class KeyMaker {
 public:
  KeyMaker(KeySchema schema, std::string_view salt);

  // Valid until the next call.
  [[nodiscard]] std::string_view key(const Sample& sample);

 private:
  void start_with_time(std::int64_t time_ms);
  void append_labels(const Sample& sample);

  KeySchema schema_;
  std::string key_;
  std::size_t salt_end_ = 0;
  std::size_t time_end_ = 0;
  std::optional<std::int64_t> time_ms_;  // The time that `key_` starts with.
  std::vector<Label> labels_;
};

// The partition that Kafka's Java producer picks for a key.
[[nodiscard]] std::int32_t partition_for_key(std::string_view key, std::int32_t partitions);

}  // namespace weir::serde
