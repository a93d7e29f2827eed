#pragma once

#include <memory>

#include "weir/serde.h"

// The bundled record formats.
namespace weir::serde {

[[nodiscard]] std::unique_ptr<Serde> make_bytes_serde();
[[nodiscard]] std::unique_ptr<Serde> make_string_serde();
[[nodiscard]] std::unique_ptr<Serde> make_json_serde();

[[nodiscard]] std::unique_ptr<SampleSerde> make_prometheus_serde();
[[nodiscard]] std::unique_ptr<SampleSerde> make_prometheus_json_serde();

// A sample has the name of Cruise Control's raw metric type, such as PARTITION_SIZE, and the labels
// `broker`, `topic` and `partition` as far as that type has them.
[[nodiscard]] std::unique_ptr<SampleSerde> make_cruise_control_serde();

// A sample format whose valid records are those that decode.
class DecodingSerde : public SampleSerde {
 public:
  [[nodiscard]] Refusal validate(std::string_view bytes) const final {
    return decode(bytes, 0, [](const Sample&) {});
  }
};

}  // namespace weir::serde
