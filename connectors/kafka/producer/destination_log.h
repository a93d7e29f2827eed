#pragma once

#include <cstdint>
#include <optional>

#include "connectors/kafka/producer/batch_sender.h"

namespace weir::kafka {

// What one destination partition has acknowledged, and whether it still has that. Kafka loses such
// records only under a new leader epoch, so nothing is sent under one until its leader has said
// where its log ends. It reads no clock and calls nothing.
class DestinationLog {
 public:
  // What an earlier sender knew.
  void expect(const Acknowledged& earlier);

  // Returns false if the records lie where acknowledged ones should.
  [[nodiscard]] bool acknowledge(std::int64_t offset, std::int64_t count, std::int32_t epoch);

  // The leader lacks this producer's last batch.
  void suspect() { suspect_ = true; }

  [[nodiscard]] bool is_open(std::int32_t leader_epoch) const;
  [[nodiscard]] bool is_confirmed() const { return known_.confirmed == known_.end; }
  [[nodiscard]] const Acknowledged& known() const { return known_; }

  // After an overwrite: what makes a later sender find the loss, should this one end first.
  [[nodiscard]] Acknowledged before_loss() const;

  struct Query {
    std::int32_t leader_epoch = -1;
    std::int32_t epoch = -1;  // The one whose end is asked for.
    std::int64_t end = 0;     // What was acknowledged by then.
  };
  [[nodiscard]] Query query(std::int32_t leader_epoch) const;

  // `end` is negative if the broker cannot tell. Returns from where records are lost, if any are.
  [[nodiscard]] std::optional<std::int64_t> answer(const Query& asked, std::int64_t end);

 private:
  [[nodiscard]] std::int64_t lose_from(std::int64_t end);

  Acknowledged known_;
  bool is_new_ = true;
  std::optional<std::int32_t> open_epoch_;
  bool suspect_ = false;
  std::optional<std::int64_t> overwritten_at_;
};

}  // namespace weir::kafka
