#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/kafka/admin/session.h"
#include "connectors/kafka/mirror/loops.h"

namespace weir::kafka {

// Groups that are known not to be weir's, and need not be asked again. Safe from any thread.
class ApplicationGroups {
 public:
  void add(const std::string& group_id) {
    const MutexLock lock(mutex_);
    ids_.insert(group_id);
  }

  [[nodiscard]] bool contains(const std::string& group_id) const {
    const MutexLock lock(mutex_);
    return ids_.contains(group_id);
  }

 private:
  mutable Mutex mutex_;
  std::set<std::string> ids_ GUARDED_BY(mutex_);
};

// Finds the datastreams that read a cluster's topics. Its calls throw RetriableError. One thread at
// a time, except for cancel().
class ReaderSurvey {
 public:
  ReaderSurvey(const Cluster& cluster, Millis timeout) : session_(cluster, timeout) {}

  // The running readers of these topics at least. With no topics, all, stopped ones too.
  [[nodiscard]] TopicReaders find(const std::optional<std::set<std::string>>& topics,
                                  ApplicationGroups& applications);

  // By topic, for those that the group has copied somewhere.
  [[nodiscard]] std::map<std::string, CommitMetadata> commits_of(const std::string& group_id);

  [[nodiscard]] bool denies(const std::string& group_id);  // By an ACL.

  void cancel() { session_.network().cancel(); }

 private:
  struct Candidate {
    bool running = false;
    std::set<std::string> topics;
  };

  [[nodiscard]] std::map<std::string, Candidate> list(const BrokerAddress& broker,
                                                      ApplicationGroups& applications);
  [[nodiscard]] std::map<std::string, CommittedOffsets> offsets_of(
      const BrokerAddress& broker, const std::vector<std::string>& groups);
  static void add(const std::string& group_id, const Candidate& candidate,
                  const CommittedOffsets& offsets, TopicReaders& readers);
  [[nodiscard]] bool is_answer(const wire::Status& status);

  wire::Session session_;
};

}  // namespace weir::kafka
