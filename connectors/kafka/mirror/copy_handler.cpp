#include "connectors/kafka/mirror/copy_handler.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/mirror/stream_keys.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr Millis kRetryInterval = 1s;
constexpr Millis kRecheckInterval = 5s;  // For a topic that has a problem, but flows.
constexpr Millis kTrimInterval = 5s;

// The task asks about each of its topics every second, so one that it does not has left it.
constexpr Millis kForgetAfter = 3s;

}  // namespace

CopyHandler::CopyHandler(Context& context, const Datastream& stream, const CopyPlan& plan,
                         const CopyOptions& options, std::function<void()> wake)
    : clock_(context.clock()),
      plan_(plan),
      options_(options),
      wake_(std::move(wake)),
      provisioner_(stream.name, plan, options.source, options.spec,
                   context.transport(stream.transport_name).destination(stream), clock_,
                   options.loops),
      checks_job_(
          ClusterClient::shared(options.source), provisioner_.clusters(),
          [this](Instant due) { return check_topics(due); }, [this] { provisioner_.cancel(); }) {
  const Endpoint& from = stream.source;
  const Endpoint& to = stream.destination;
  for (Check each :
       {Check{"key", "source.keySerDe", &Record::key, from.key_serde},
        Check{"value", "source.payloadSerDe", &Record::value, from.payload_serde},
        Check{"key", "destination.keySerDe", &Record::key, to.key_serde},
        Check{"value", "destination.payloadSerDe", &Record::value, to.payload_serde}}) {
    if (each.name.empty()) continue;
    each.serde = &context.serde(each.name);
    checks_.push_back(std::move(each));
  }
}

Refusal CopyHandler::check(const Record& record) const {
  for (const Check& each : checks_) {
    const Bytes& bytes = record.*each.field;
    if (const Refusal refusal = bytes ? each.serde->validate(*bytes) : std::nullopt) {
      return fmt::format("the serde {} refuses its {}: {}. Change {}", each.name, each.part,
                         *refusal, each.setting);
    }
  }
  return std::nullopt;
}

void CopyHandler::handle(std::span<const Record> records, Outlet& outlet) {
  const std::string topic = plan_.destination_of(std::string(records.front().topic));
  outgoing_.clear();
  Refusal refusal;
  for (const Record& record : records) {
    if (!checks_.empty() && (refusal = check(record))) break;
    Record& copy = outgoing_.emplace_back(record);
    copy.topic = topic;
    if (!plan_.keeps_partitions()) copy.partition = kAnyPartition;
  }
  const std::size_t accepted = outgoing_.size();
  if (options_.loops.marks_origin) mark_origin();
  outlet.send(outgoing_);
  if (refusal) outlet.refuse(records[accepted].offset, *refusal);
}

// An idle task need not keep the room that its largest run took.
void CopyHandler::tick(Instant now, const SourceProgress& /*progress*/) {
  if (now - trimmed_at_ < kTrimInterval) return;
  trimmed_at_ = now;
  outgoing_ = std::vector<Record>();
  headers_ = std::vector<Header>();
}

void CopyHandler::mark_origin() {
  const MutexLock lock(mutex_);
  // Within one cluster a mark would stop the next datastream that passes the records on.
  if (source_cluster_id_ == destination_cluster_id_) return;
  const std::string_view destination = destination_cluster_id_;
  std::erase_if(outgoing_, [&](const Record& record) {
    return std::ranges::any_of(record.headers, [&](const Header& header) {
      return header.name == kOriginHeaderName && header.value == destination;
    });
  });
  std::size_t count = outgoing_.size();
  for (const Record& record : outgoing_) count += record.headers.size();
  headers_.clear();
  headers_.reserve(count);
  for (Record& record : outgoing_) {
    headers_.insert(headers_.end(), record.headers.begin(), record.headers.end());
    headers_.push_back({kOriginHeaderName, source_cluster_id_});
    record.headers = std::span(headers_).last(record.headers.size() + 1);
  }
}

Readiness CopyHandler::readiness(const SourceTopic& topic,
                                 const std::optional<std::string>& copied_to) {
  const MutexLock lock(mutex_);
  Topic& known = topics_[topic.name];
  const Instant now = clock_.now();
  const bool elsewhere =
      copied_to && copied_to != known.wanted.copied_to && copied_to != known.readiness.topic_id;
  if (known.wanted.source != topic || elsewhere || now - known.asked_at > kForgetAfter) {
    provisioner_.announce(topic.name);
    checks_job_.run_soon();
  }
  known.wanted.source = topic;
  if (copied_to) known.wanted.copied_to = copied_to;
  known.asked_at = now;
  return known.readiness;
}

Instant CopyHandler::check_topics(Instant due) {
  std::vector<WantedTopic> wanted;
  MutexLock lock(mutex_);
  for (const auto& [name, topic] : topics_) {
    if (clock_.now() - topic.asked_at <= kForgetAfter) wanted.push_back(topic.wanted);
  }
  lock.unlock();
  if (wanted.empty()) return wire::next_multiple(clock_.now(), options_.topic_interval);

  // Datastreams that start together learn of each other one step at a time, so it is soon at first.
  const auto age = std::chrono::ceil<Millis>(clock_.now() - began_);
  Millis wait = std::min(options_.topic_interval, std::max(age, kRetryInterval / 2));
  try {
    provisioner_.check(
        wanted, due, options_.topic_interval,
        [&](const WantedTopic& topic, const Readiness& readiness) {
          const MutexLock held(mutex_);
          if (!readiness.problem.empty()) wait = std::min(wait, kRecheckInterval);
          if (readiness.partitions < topic.source.partitions && readiness.left_out.empty())
            wait = std::min(wait, kRetryInterval);
          if (source_cluster_id_.empty()) source_cluster_id_ = provisioner_.source_cluster_id();
          if (!readiness.cluster_id.empty()) destination_cluster_id_ = readiness.cluster_id;
          Readiness& known = topics_[topic.source.name].readiness;
          const Readiness before = std::exchange(known, readiness);
          if (before.partitions != known.partitions || before.topic_id != known.topic_id) wake_();
        });
  } catch (const std::exception& error) {
    // What was ready stays so: the sender waits for the destination, and keeps the order.
    wait = std::min(wait, kRetryInterval);
    const MutexLock held(mutex_);
    for (auto& [name, topic] : topics_)
      topic.readiness.problem = fmt::format("destination: {}", error.what());
  }
  // At a multiple, so that datastreams fall due together and share their requests.
  const Millis step = wait == options_.topic_interval ? wait : std::min(wait, kRetryInterval / 2);
  return wire::next_multiple(clock_.now() + wait - step, step);
}

}  // namespace weir::kafka
