#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "connectors/kafka/producer/acknowledged.h"
#include "connectors/kafka/records/leader_epochs.h"

namespace weir::kafka {

// What one destination partition has acknowledged, and whether it still has that. Kafka loses such
// records only under a new leader epoch, so nothing is sent under one until its leader has said
// where the earlier epochs end in its log (KIP-320). It reads no clock and calls nothing.
class DestinationLog {
 public:
  using EpochEnd = Acknowledged::EpochEnd;

  // What an earlier sender knew.
  void expect(const Acknowledged& earlier);

  // A batch is on its way. One at a time.
  void sent(std::int32_t broker, std::int32_t leader_epoch, std::int32_t sequence);

  // Returns false if the batch lies where acknowledged records should.
  [[nodiscard]] bool acknowledge(std::int64_t offset, std::int64_t count);

  // The leader lacks this producer's last batch.
  void suspect();

  [[nodiscard]] bool may_send(std::int32_t leader_epoch) const;
  [[nodiscard]] bool is_checked() const { return checked_.has_value(); }  // By any leader.
  [[nodiscard]] bool is_confirmed() const { return known_.confirmed == known_.end; }
  [[nodiscard]] const Acknowledged& known() const { return known_; }

  // That leader may lack records that were never confirmed. It is to be asked again after a while:
  // by then a deposed leader knows that it is one, and the next batch may have settled the matter.
  [[nodiscard]] bool is_in_doubt(std::int32_t leader_epoch) const {
    return doubts_ > 0 && leader_epoch == asked_epoch_;
  }

  // After an overwrite: what makes a later sender find the loss, should this one end first.
  [[nodiscard]] Acknowledged before_loss() const;

  struct Query {
    std::int32_t broker = -1;
    std::int32_t leader_epoch = -1;
    std::int32_t epoch = -1;    // The one whose end is asked for.
    std::int64_t end = 0;       // What was acknowledged by then.
    std::size_t inherited = 0;  // How often expect() had been called.
  };
  [[nodiscard]] Query query(std::int32_t broker, std::int32_t leader_epoch);

  // Its end is negative if the broker cannot tell. Returns from where records are lost, if any are.
  [[nodiscard]] std::optional<std::int64_t> answer(const Query& asked, EpochEnd found);

 private:
  struct Leader {
    std::int32_t broker = -1;
    std::int32_t epoch = -1;
    EpochEnd previous;  // The last epoch with records before its own.
  };

  // How much of some acknowledged records the asked leader's log is proved to have.
  struct Comparison {
    std::int64_t shared_end = 0;
    std::optional<std::int32_t> missing;  // The epoch to ask for before that can be said.
  };

  [[nodiscard]] std::vector<const Acknowledged*> all_records() const;
  [[nodiscard]] std::optional<EpochEnd> end_of(std::int32_t epoch) const;
  [[nodiscard]] Comparison compare(const Acknowledged& records) const;
  [[nodiscard]] std::optional<std::int32_t> missing_epoch() const;
  [[nodiscard]] bool confirm(const Query& asked, std::int64_t log_end);
  [[nodiscard]] std::optional<std::int64_t> judge(const Leader& leader);
  [[nodiscard]] bool has_kept_leader(const Leader& leader) const;
  [[nodiscard]] bool may_be_in_later_epoch(const Acknowledged& records, const Leader& leader) const;
  void merge_inherited();
  void accept(const Leader& leader);
  [[nodiscard]] std::int64_t lose_from(std::int64_t end);

  Acknowledged known_;
  std::vector<Acknowledged> inherited_;  // Until a leader has been asked about them.
  std::size_t inherited_count_ = 0;
  bool is_new_ = true;
  std::optional<Leader> checked_;  // Batches may go to it.

  Leader sent_to_;
  std::int32_t sent_sequence_ = 0;
  bool awaits_reply_ = false;
  std::optional<Leader> written_by_;  // Who acknowledged the last batch, as far as was known.
  LeaderEpochs::Start epoch_start_;   // This sender's first record of the last epoch.
  std::optional<std::int64_t>
      unproved_from_;                 // Taken for present, unless the next batch is refused.
  bool has_confirmed_batch_ = false;  // Of this sender's, so the brokers know its sequence.
  bool has_other_writer_ = false;     // Records of another lie between its own.

  std::int32_t asked_epoch_ = -1;
  std::map<std::int32_t, EpochEnd> answers_;  // Of that epoch's leader, by the epoch asked for.
  int doubts_ = 0;
  bool suspect_ = false;
  std::optional<std::int64_t> overwritten_at_;
};

}  // namespace weir::kafka
