#include "connectors/kafka/failover/failback.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "config/shell.h"
#include "connectors/kafka/base/commit_metadata.h"
#include "connectors/kafka/base/member_tag.h"
#include "connectors/kafka/failover/log_ends.h"
#include "connectors/kafka/failover/reverse_stream.h"
#include "connectors/kafka/mirror/acl_follower.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

std::optional<std::size_t> fingerprint_at(LogFetcher& log, const TopicPartition& partition,
                                          std::int64_t offset, bool with_time) {
  std::optional<std::size_t> found;
  log.read(partition, offset, offset + 1, [&](Record record) {
    if (!with_time) record.timestamp_ms = 0;
    found = fingerprint_of(record);
    return false;
  });
  return found;
}

// The forward datastream's source is the old side, and its destination the new side. Partitions
// are named as on the old side.
class Failback {
 public:
  Failback(const CopiedStream& forward, const CopiedStream& reverse, PersistedMap& store,
           const FailbackRequest& request, FailbackReport& report)
      : forward_(forward), reverse_(reverse), store_(store), request_(request), report_(report) {}

  void run(const HostView& host) {
    copies_ = load_copies(forward_, store_, new_admin_, {&new_log_});
    const std::optional<Datastream> namesake = host.datastream(reverse_.stream.name);
    const bool created = namesake && Settings(namesake->metadata).text(kGroupId) ==
                                         Settings(reverse_.stream.metadata).text(kGroupId);
    if (namesake && !created) check_namesake(*namesake);
    check_clusters();
    if (!report_.problems.empty() || has_begun(created ? namesake : std::nullopt)) return;

    check_clients();
    if (report_.is_clear() && !request_.dry_run) {
      copies_ = promote_remaining(forward_, store_, new_admin_, new_log_);
      if (!copies_.all_recorded()) report_.waiting.emplace_back("a host is still copying");
    }
    promotion_ = copies_.promotion.value();
    old_logs_ = read_old_logs();
    old_logs_.note_writers(old_logs_, report_);
    survey();
    if (request_.dry_run || !report_.is_clear() || !report_.stranded.empty()) return;
    store_value(store_, forward_.keys.promotion, encode(promotion_));
    rewrite_stranded_keys();
    if (!report_.is_clear()) return;
    std::this_thread::sleep_for(kQuietTime);
    read_old_logs().note_writers(old_logs_, report_);
    if (report_.is_clear()) anchor();
  }

 private:
  [[nodiscard]] TopicPartition new_name(const TopicPartition& old_name) const {
    return {forward_.plan.destination_of(old_name.topic), old_name.index};
  }

  LogEnds read_old_logs() {
    return LogEnds::read(old_admin_, forward_.topics.look_up(old_admin_), reverse_.destination);
  }

  // One that an earlier failback has stopped is replaced.
  void check_namesake(const Datastream& other) {
    const auto topic = [](const Endpoint& end) {
      return parse_connection_string(end.connection_string, "its end").topic;
    };
    const std::vector<CopyName> names = copies_of(*existing_map_topic(*reverse_.maps, old_admin_),
                                                  Settings(other.metadata).text(kGroupId));
    const bool stopped =
        other.status == DatastreamStatus::kStopped || other.status == DatastreamStatus::kDeleting;
    if (stopped && !names.empty() &&
        topic(other.destination) == topic(reverse_.stream.destination)) {
      replaced_ = other;
      return;
    }
    report_.problems.push_back(
        fmt::format("the copy back would be named {}, and there is another datastream of that "
                    "name. Delete that one",
                    other.name));
  }

  // A host's settings may outrank the brokers that a datastream names.
  void check_clusters() {
    const auto id_of = [](const Cluster& cluster) {
      return Admin(cluster).metadata(std::vector<std::string>{}).cluster_id;
    };
    if (id_of(reverse_.source) == id_of(forward_.destination) &&
        id_of(reverse_.destination) == id_of(forward_.source)) {
      return;
    }
    report_.problems.push_back(
        fmt::format("this host's settings would have the copy back go from {} to {}. Give each "
                    "cluster a cluster.<name> block, in place of a connector's or the transport's "
                    "bootstrap.servers",
                    reverse_.source.address(), reverse_.destination.address()));
  }

  // Once it has, the old side's new records are its own.
  bool has_begun(const std::optional<Datastream>& created) {
    const auto old_store = existing_map_topic(*reverse_.maps, old_admin_);
    const Copies back = load_copies(reverse_, *old_store, old_admin_);
    if (!created && back.partitions.empty() && back.unknown.empty()) return false;
    if (back.any_promoted()) {
      report_.problems.push_back(fmt::format(
          "{} has taken over again already. To copy from there: weir stream failback {}",
          reverse_.destination.address(), shell_operand(reverse_.stream.name)));
      return true;
    }
    if (created && created->status != DatastreamStatus::kReady &&
        created->status != DatastreamStatus::kInitializing &&
        created->status != DatastreamStatus::kDeleting) {
      report_.problems.push_back(
          fmt::format("{} is paused or stopped. To go on: weir stream resume {}", created->name,
                      shell_operand(created->name)));
      return true;
    }
    report_.anchored = true;
    for (const auto& [source, copy] : copies_.partitions) {
      if (created && back.partitions.contains(copy.destination())) continue;
      report_.waiting.push_back(fmt::format("{} has not begun to copy {}; see weir stream list",
                                            reverse_.stream.name, copy.destination().name()));
    }
    report_.done = report_.waiting.empty() && !request_.dry_run;
    return true;
  }

  void check_clients() {
    const std::string own = MemberTag::of(forward_.stream).name_hash;
    const auto is_own = [&](const MemberDescription& member) {
      return MemberTag::in(member.client_id).name_hash == own;
    };
    if (std::ranges::any_of(Admin(forward_.source).group_members(forward_.group_id), is_own)) {
      report_.waiting.push_back(
          fmt::format("{} has yet to stop, on these hosts or others", forward_.stream.name));
    }
    GroupClient groups(reverse_.destination);
    old_groups_ = read_source_groups(forward_, store_, groups, false);
    note_members(old_groups_, reverse_.destination, report_);
    for (const auto& [id, view] : old_groups_) {
      if (!view.error.empty()) report_.problems.push_back(view.error);
    }
  }

  void survey() {
    const Metadata present = reverse_.topics.look_up(new_admin_);
    new_logs_ = LogEnds::read(new_admin_, present, reverse_.source);
    for (const auto& [name, log] : old_logs_.partitions) {
      const auto copy = copies_.partitions.find(name);
      if (copy == copies_.partitions.end()) {
        if (new_logs_.partitions.contains(new_name(name))) {
          find_stranded(name, log.start);
        } else if (log.start < log.end) {
          report_.notes.push_back(
              fmt::format("{} was never copied, and stays as it is", name.name()));
        }
      } else if (copy->second.name().source_cluster_id == old_logs_.cluster_id &&
                 !ids_differ(copy->second.map().source_topic_id, log.topic_id)) {
        survey_copy(name, copy->second);
      } else if (log.start < log.end) {
        report_.problems.push_back(fmt::format(
            "{} at {} was made anew and has records. Delete that topic, and weir copies it whole",
            name.name(), reverse_.destination.address()));
      }
    }
    if (forward_.plan.identical_offsets) {
      report_.notes.emplace_back(
          "offsets stay identical only where the old side ends as it was copied. Elsewhere, "
          "translate those that applications store themselves");
    }
    for (const TopicMetadata& topic : present.topics) {
      if (report_.starts.contains({topic.name, 0})) continue;
      report_.notes.push_back(fmt::format("topic {} is copied from its beginning", topic.name));
    }
  }

  void survey_copy(const TopicPartition& name, const PartitionCopy& copy) {
    const LogEnds::Partition& log = old_logs_.partitions.at(name);
    const std::int64_t shared_end = std::min(copy.resume_offset(), log.end);
    std::optional<Translation> start = Translation{copy.end()};
    if (shared_end < copy.resume_offset()) {
      start = copy.to_destination(log.end);
      report_.notes.push_back(fmt::format(
          "{} has lost its records from offset {}, and gets them back", name.name(), log.end));
    }
    const SharedHistory history = inverted(copy.history(), log.start, shared_end);
    if (!start || !logs_agree(name, history)) {
      report_.problems.push_back(fmt::format(
          "{} at {} no longer has the records that were copied from it, as after an unclean "
          "election. Save what you need of that topic and delete it, and weir copies it whole",
          name.name(), reverse_.destination.address()));
      return;
    }
    if (copy.map().shared && start->offset > 0) {
      report_.notes.push_back(
          fmt::format("what other clients wrote to {} before offset {} is not copied back",
                      copy.destination().name(), start->offset));
    }
    const CommitMetadata metadata{.source_topic_id = copy.name().destination_topic_id,
                                  .destination_cluster_id = old_logs_.cluster_id,
                                  .destination_topic_id = log.topic_id,
                                  .current_ms = promotion_.time_ms,
                                  .returned_end = copy.end()};
    commits_[copy.destination()] = {start->offset, encode(metadata, start->offset)};
    histories_[name] = history;
    report_.starts[copy.destination()] = start->offset;
    find_stranded(name, std::max(shared_end, log.start));
  }

  // By the last record that both should have. Either side may have dropped it since.
  bool logs_agree(const TopicPartition& name, const SharedHistory& history) {
    if (history.runs.empty()) return true;
    const auto& [there, here, length] = history.runs.back();
    const auto new_log = new_logs_.partitions.find(new_name(name));
    if (new_log == new_logs_.partitions.end() || there + length <= new_log->second.start ||
        here + length <= old_logs_.partitions.at(name).start) {
      return true;
    }
    const auto agree = [&, old_offset = here + length - 1,
                        new_offset = there + length - 1](bool with_time) {
      const auto old_record = fingerprint_at(old_log_, name, old_offset, with_time);
      const auto new_record = fingerprint_at(new_log_, new_log->first, new_offset, with_time);
      return !old_record || !new_record || old_record == new_record;
    };
    return agree(true) || (stamps_anew(new_log->first.topic) && agree(false));
  }

  bool stamps_anew(const std::string& new_topic) {
    const std::string key = "message.timestamp.type";
    return new_admin_.topic_configs({new_topic}, {key})[new_topic][key].value == "LogAppendTime";
  }

  void find_stranded(const TopicPartition& name, std::int64_t from) {
    const std::int64_t end = old_logs_.partitions.at(name).end;
    unshared_from_[name] = from;
    if (const auto tail = promotion_.tails.find(name); tail != promotion_.tails.end()) {
      from = std::max(from, tail->second.saved_end);
    }
    const std::optional<std::int64_t> first = old_log_.first_record(name, from, end);
    if (!first) return;
    const auto saved = request_.saved.find(name);
    if (saved == request_.saved.end() || saved->second < end) {
      return report_.stranded.push_back({name, *first, end});
    }
    Promotion::Tail& tail = promotion_.tails[name];
    tail.saved_end = end;
    if (!is_compacted(name.topic)) return;
    tail.rewrite_from = tail.rewrite_from.value_or(*first);
    tail.rewrite_cursor.reset();
  }

  bool is_compacted(const std::string& topic) {
    const std::string key = "cleanup.policy";
    const auto configs = old_admin_.topic_configs({topic}, {key});
    if (configs.empty() || !configs.at(topic).contains(key)) {
      throw std::runtime_error(
          missing_acl(reverse_.destination, "DescribeConfigs", AclResource::kTopic, topic));
    }
    return configs.at(topic).at(key).value.find("compact") != std::string::npos;
  }

  // A reader of a whole compacted topic would otherwise end with values that the new side lacks.
  void rewrite_stranded_keys() {
    constexpr Millis kLongestCall{20'000};
    const Instant deadline = system_clock().now() + kLongestCall;
    for (auto& [name, tail] : promotion_.tails) {
      const auto log = old_logs_.partitions.find(name);
      const auto new_log = new_logs_.partitions.find(new_name(name));
      if (!tail.rewrite_from || log == old_logs_.partitions.end() ||
          new_log == new_logs_.partitions.end() || tail.saved_end > log->second.end) {
        continue;
      }
      if (system_clock().now() < deadline) {
        const auto start = report_.starts.find(new_log->first);
        const OffsetRange current{new_log->first,
                                  std::max(tail.rewrite_cursor.value_or(0), new_log->second.start),
                                  start == report_.starts.end() ? 0 : start->second};
        const Rewritten done =
            rewrite_keys(reverse_.destination,
                         {name, std::max(*tail.rewrite_from, log->second.start), tail.saved_end},
                         new_log_, current, !tail.rewrite_cursor);
        tail.saved_end = log->second.end += done.records;
        tail.rewrite_cursor = done.next;
        if (done.next >= current.to) tail = {tail.saved_end};
        store_value(store_, forward_.keys.promotion, encode(promotion_));
      }
      if (!tail.rewrite_from) continue;
      report_.waiting.push_back(
          fmt::format("the stranded keys of {} are being rewritten", name.name()));
    }
  }

  void anchor() {
    const std::shared_ptr<PersistedMap> old_store = reverse_.maps->content();
    for (const auto& [name, from] : unshared_from_) {
      const auto tail = promotion_.tails.find(name);
      if (tail == promotion_.tails.end()) continue;
      const std::int64_t to = std::min(tail->second.saved_end, old_logs_.partitions.at(name).end);
      if (from < to) histories_[name].stranded_at_destination.push_back({from, to});
    }
    for (const auto& [name, history] : histories_) {
      const CopyName back{reverse_.group_id, new_logs_.cluster_id, new_name(name), name.topic,
                          old_logs_.partitions.at(name).topic_id};
      store_value(*old_store, history_key(back), encode(history));
    }
    for (const auto& [id, view] : old_groups_) {
      Offsets offsets;
      for (const auto& [name, committed] : view.offsets) offsets[new_name(name)] = committed.offset;
      adopt_offsets(reverse_, *old_store, id, offsets);
    }
    if (!commits_.empty()) {
      const auto failed = GroupClient(reverse_.source).commit({{reverse_.group_id, commits_}});
      if (!failed.empty()) throw std::runtime_error(failed.begin()->second.cause);
    }
    // The old side is a standby again, so the writers that weir once let in there are shut out.
    if (replaced_) {
      const std::unique_ptr<Destination> session = reverse_.transport->destination(*replaced_);
      (void)demote_acls(dynamic_cast<KafkaDestination&>(*session), *replaced_,
                        Settings(replaced_->metadata).text(kGroupId), false);
    }
    report_.anchored = true;
  }

  const CopiedStream& forward_;
  const CopiedStream& reverse_;
  PersistedMap& store_;  // The new side's.
  const FailbackRequest& request_;
  FailbackReport& report_;

  Admin old_admin_{reverse_.destination};
  Admin new_admin_{forward_.destination};
  LogFetcher old_log_{forward_.source};
  LogFetcher new_log_{reverse_.source};

  std::optional<Datastream> replaced_;
  Copies copies_;
  Promotion promotion_;
  LogEnds old_logs_;
  LogEnds new_logs_;
  GroupViews old_groups_;
  CommittedOffsets commits_;  // By the new side's partition.
  std::map<TopicPartition, SharedHistory> histories_;
  Offsets unshared_from_;  // Where any stranded records begin.
};

}  // namespace

FailbackReport fail_back(const FailoverConnector& connector, const CopiedStream& forward,
                         const HostView& host, const FailbackRequest& request) {
  Admin admin(forward.destination);
  const std::shared_ptr<PersistedMap> store = existing_map_topic(*forward.maps, admin);
  const std::optional<Promotion> promotion = load_copies(forward, *store, admin).promotion;
  FailbackReport report;
  if (!promotion) {
    report.problems.push_back(
        fmt::format("{} has not taken over. A failback follows a cut-over or a failover",
                    forward.destination.address()));
    return report;
  }
  report.reverse = reverse_of({forward.stream, forward.group_id}, forward.destination.brokers,
                              forward.source.brokers, promotion->time_ms);
  const CopiedStream reverse = connector.open(*report.reverse);
  Failback(forward, reverse, *store, request, report).run(host);
  return report;
}

}  // namespace weir::kafka
