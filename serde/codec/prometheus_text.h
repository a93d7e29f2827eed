#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "weir/serde.h"

// Prometheus's text exposition format. The reader also takes what exporters print beside it: CRLF,
// a comma after the last label, quoted names, and OpenMetrics' exemplars and times in seconds.
// An ordinary sample costs no allocation.
namespace weir::serde {

struct TextError {
  std::size_t line = 0;  // From 1.
  std::string cause;

  [[nodiscard]] std::string message() const;  // "line 3: ..."
};

// Passes on the sample of one line, unless it is blank, a comment or refused. A sample without a
// time gets `default_time_ms`.
[[nodiscard]] Refusal parse_prometheus_line(std::string_view line, std::int64_t default_time_ms,
                                            const SampleSink& sink);

// Passes on every sample up to the first bad line.
[[nodiscard]] std::optional<TextError> parse_prometheus_text(std::string_view text,
                                                             std::int64_t default_time_ms,
                                                             const SampleSink& sink);

// Appends `name{label="value",...} value time` and a line feed.
void write_prometheus_line(const Sample& sample, std::string& out);

// A sample's value in the shortest form that reads back exactly; NaN, +Inf and -Inf included.
void write_value(double value, std::string& out);
[[nodiscard]] std::optional<double> parse_value(std::string_view text);

}  // namespace weir::serde
