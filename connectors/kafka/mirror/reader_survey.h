#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/kafka/mirror/loops.h"
#include "connectors/kafka/net/session.h"
#include "connectors/kafka/rdkafka/group.h"

namespace weir::kafka {

// Finds the datastreams that read a cluster's topics. Its calls throw RetriableError. One thread at
// a time, except for cancel().
class ReaderSurvey {
 public:
  ReaderSurvey(const Cluster& cluster, Millis timeout) : session_(cluster, timeout) {}

  // The running readers of these topics at least. With no topics, all, stopped ones too.
  [[nodiscard]] Readers find(const std::optional<std::set<std::string>>& topics);

  // By topic, for those that the group has copied somewhere.
  [[nodiscard]] std::map<std::string, Stamp> stamps_of(const std::string& group_id);

  [[nodiscard]] bool denies(const std::string& group_id);  // By an ACL.

  void cancel() { session_.network().cancel(); }

 private:
  struct Candidate {
    bool running = false;
    std::set<std::string> topics;
  };

  [[nodiscard]] std::map<std::string, Candidate> list(const BrokerAddress& broker);
  [[nodiscard]] std::map<std::string, CommittedOffsets> offsets_of(
      const BrokerAddress& broker, const std::vector<std::string>& groups);
  void add(const std::string& group_id, const Candidate& candidate, const CommittedOffsets& offsets,
           Readers& readers);
  [[nodiscard]] bool is_answer(const wire::Status& status);

  wire::Session session_;
  std::set<std::string> applications_;  // Groups that are known not to be weir's.
};

}  // namespace weir::kafka
