#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace weir {

struct Label {
  std::string_view name;
  std::string_view value;
};

// A view of one measurement, valid during the call that it is passed to.
struct Sample {
  std::string_view name;
  std::span<const Label> labels;  // In any order.
  std::int64_t time_ms = 0;
  double value = 0;
};

using SampleSink = std::function<void(const Sample&)>;

// Why bytes were refused; nothing if they are good. Bad records are routine, so no exception.
using Refusal = std::optional<std::string>;

// A record format. One instance serves all threads.
class Serde {
 public:
  virtual ~Serde() = default;
  [[nodiscard]] virtual Refusal validate(std::string_view bytes) const = 0;

  // Whether it only computes, and never waits. Tasks that use it may then share their threads.
  [[nodiscard]] virtual bool cooperative() const { return false; }
};

// A format whose records hold samples.
class SampleSerde : public Serde {
 public:
  // A sample without a time of its own gets `record_time_ms`. A refused record yields no sample.
  [[nodiscard]] virtual Refusal decode(std::string_view bytes, std::int64_t record_time_ms,
                                       const SampleSink& sink) const = 0;

  // Appends the record for one sample to `out`.
  [[nodiscard]] virtual Refusal encode(const Sample& sample, std::string& out) const = 0;
};

}  // namespace weir
