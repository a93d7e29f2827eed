#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "weir/units.h"

namespace weir::kafka {

// Tells how long one partition's oldest undelivered record has waited. It goes by when the source's
// end was seen where, since producers may give records any timestamp. Only for a backlog from
// before it began to look does it go by those. It reads no clock; times are epoch milliseconds.
class LagClock {
 public:
  void note_end(std::int64_t end, std::int64_t time_ms);
  void note_record(std::int64_t offset, std::int64_t timestamp_ms);  // The first from there on.

  // `delivered` is the offset before which all is. An end that is older than `trusted` no longer
  // shows that nothing has come since.
  [[nodiscard]] std::optional<Millis> lag(std::int64_t delivered, std::int64_t now_ms,
                                          Millis trusted) const;

  void forget_before(std::int64_t delivered);

 private:
  struct Sample {
    std::int64_t offset = 0;
    std::int64_t time_ms = 0;
  };
  using Samples = std::vector<Sample>;  // By offset.

  static void add(Samples& samples, Sample sample);

  Samples ends_;
  Samples records_;
  std::int64_t first_seen_ms_ = 0;  // The backlog was there by then, whatever its timestamps say.
};

}  // namespace weir::kafka
