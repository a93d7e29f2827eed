#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "connectors/kafka/base/copying_handler.h"
#include "connectors/kafka/base/flow_control.h"
#include "connectors/kafka/base/partition.h"
#include "connectors/kafka/base/task_parts.h"
#include "connectors/kafka/exact/exact_sender.h"
#include "connectors/kafka/producer/batch_sender.h"
#include "connectors/kafka/records/log_reader.h"

namespace weir::kafka {

// Takes a task's records through its handler to the transport, and enters what becomes of them in
// their trackers. The transport is opened by the first send.
class Delivery final : private Outlet {
 public:
  Delivery(TaskParts& parts, RecordHandler& handler, std::function<void()> wake);

  // Returns how many records it took. If that is not all, the rest must be fetched again.
  std::size_t dispatch(Partitions::value_type& entry, const Run& run, Instant now);

  [[nodiscard]] bool can_be_exact() const { return exact_transport_ != nullptr; }
  void open_exact(Partitions::value_type& entry, CopyOrigin origin);

  // Whether dispatch() can take that batch as the partition's next run, without its records.
  [[nodiscard]] bool takes_packed(const Partition& partition, const CompressedRecords& compressed,
                                  Instant now) const;

  struct Reports {
    std::vector<Partitions::value_type*> rewound;
    std::vector<Truncation> truncations;
    std::vector<std::pair<Partitions::value_type*, CopyProgress>>
        exact;  // For the caller to enter.
  };
  [[nodiscard]] Reports collect(Instant now);

  // Has the transport watch over what the partition's commit metadata says that its destination
  // has.
  void expect(Partition& partition);
  void forget_acknowledged();

  void confirm_now() {
    if (!is_confirmed()) batch_sender_->confirm_now();
  }
  [[nodiscard]] bool is_confirmed() const {
    return batch_sender_ == nullptr || batch_sender_->is_confirmed();
  }

  void review(Partitions& partitions, Instant now);
  [[nodiscard]] bool busy() const { return busy_; }  // Whether the last collect() had reports.
  [[nodiscard]] bool full() const { return flow_.full(); }

  // Stops following what the partition has in flight.
  void forget(Partition& partition);

  // Drops all that is unsent, once every partition is forgotten.
  void close_transport() {
    batch_sender_ = nullptr;
    sender_.reset();
  }

  void fail(Partitions::value_type& entry, const SendFailure& failure, Instant now);

  [[nodiscard]] std::string trouble() const;
  [[nodiscard]] std::string trouble(const Partition& opening) const {
    return exact_->trouble(opening.lane);
  }

 private:
  void send(std::span<const Record> records) override;
  void refuse(std::int64_t offset, std::string cause) override;
  void open();
  void note_confirmed(Partitions& partitions);
  void open_lane(Partitions::value_type& entry);
  void collect_exact(Reports& reports);

  TaskParts& parts_;
  RecordHandler& handler_;
  std::function<void()> wake_;
  FlowControl flow_;
  std::vector<OffsetTracker*> trackers_;
  std::unique_ptr<Sender> sender_;
  BatchSender* batch_sender_ = nullptr;  // The same, if the transport is Kafka's.
  CopyingHandler::Rules rules_;
  ExactTransport* exact_transport_ = nullptr;
  std::unique_ptr<ExactSender> exact_;
  std::unordered_map<Lane, Partitions::value_type*> lanes_;
  std::map<TopicPartition, Acknowledged> confirmed_;  // Since the last review.
  std::uint64_t lanes_opened_ = 0;
  bool busy_ = false;

  // The dispatch that is under way.
  Partitions::value_type* current_ = nullptr;
  const Run* run_ = nullptr;
  Instant now_;
  InFlight sent_;
  std::optional<std::pair<std::int64_t, std::string>> refusal_;
};

}  // namespace weir::kafka
