#include "connectors/balancer/publisher/cpu_recall.h"

#include "connectors/balancer/cluster/metrics_reader.h"

namespace weir::balancer {
namespace {

constexpr Millis kLongestRecallWait = std::chrono::seconds(30);  // Healing waits too.
constexpr Millis kRecallRetry = std::chrono::minutes(1);

}  // namespace

void CpuRecall::start(const ClusterIds& clusters) {
  std::packaged_task read([&parts = deployment_, clusters](const std::stop_token& stop) {
    const std::int64_t now_ms = parts.context.clock().epoch_ms();
    LoadModel model(parts.serde,
                    {.cluster = parts.settings.cluster, .window = parts.settings.window});
    model.set_now(now_ms);
    model.keep_to(clusters);
    read_metrics({parts.source, parts.source_topic}, now_ms - kCpuHistory.count(), model, stop);
    return model.cpu_history();
  });
  answer_ = read.get_future();
  reader_ = std::jthread(std::move(read));
}

bool CpuRecall::feed(LoadModel& model, const ClusterIds& clusters, Instant now) {
  if (done_) return false;
  if (!answer_.valid()) {
    const std::shared_ptr<const Snapshot> round = model.snapshot();
    if (!round || !round->cpu || now < due_) return false;
    start(clusters);
    if (!wait_until_) wait_until_ = now + kLongestRecallWait;
  }
  if (answer_.wait_for(Millis{0}) != std::future_status::ready) return now < wait_until_;
  try {
    if (const std::optional<CpuHistory> history = answer_.get()) model.add_cpu_history(*history);
    error_.clear();
    done_ = true;
  } catch (const std::exception& error) {
    error_ = std::string("cannot read the history of CPU use: ") + error.what();
    due_ = now + kRecallRetry;
  }
  return false;
}

}  // namespace weir::balancer
