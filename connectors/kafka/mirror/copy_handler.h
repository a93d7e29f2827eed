#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/kafka/base/copying_handler.h"
#include "connectors/kafka/mirror/topic_provisioner.h"
#include "connectors/kafka/mirror/worker_job.h"
#include "weir/context.h"
#include "weir/serde.h"

namespace weir::kafka {

struct CopyOptions {
  Cluster source;
  Millis topic_interval{};
  LoopRules loops;
  SourceSpec spec;
};

// Sends each record on as it is, and has the destination's topics checked by a worker.
class CopyHandler final : public CopyingHandler {
 public:
  CopyHandler(Context& context, const Datastream& stream, const CopyPlan& plan,
              const CopyOptions& options, std::function<void()> wake);

  [[nodiscard]] Rules copy_rules() const override {
    return {.one_to_one = plan_.keeps_partitions(),
            .verbatim = checks_.empty() && !options_.loops.marks_origin,
            .identical_offsets = plan_.identical_offsets};
  }
  void handle(std::span<const Record> records, Outlet& outlet) override;
  [[nodiscard]] Readiness readiness(const SourceTopic& topic,
                                    const std::optional<std::string>& copied_to) override;
  void tick(Instant now, const SourceProgress& progress) override;

 private:
  struct Check {
    const char* part;
    const char* setting;
    Bytes Record::* field;
    std::string name;
    const Serde* serde;
  };
  struct Topic {
    WantedTopic wanted;
    Readiness readiness{.partitions = 0};
    Instant asked_at;
  };

  [[nodiscard]] Refusal check(const Record& record) const;
  void mark_origin();
  [[nodiscard]] Instant check_topics(Instant due);

  const Clock& clock_;
  const CopyPlan plan_;
  const CopyOptions options_;
  const std::function<void()> wake_;
  std::vector<Check> checks_;
  std::vector<Record> outgoing_;
  std::vector<Header> headers_;
  const Instant began_ = clock_.now();
  Instant trimmed_at_;

  Mutex mutex_;  // Between the task and the worker.
  std::map<std::string, Topic> topics_ GUARDED_BY(mutex_);
  std::string source_cluster_id_ GUARDED_BY(mutex_);
  std::string destination_cluster_id_ GUARDED_BY(mutex_);

  TopicProvisioner provisioner_;
  WorkerJob checks_job_;
};

}  // namespace weir::kafka
