#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/kafka/admin/session.h"
#include "connectors/kafka/base/stamp.h"

namespace weir::kafka {

// A datastream, of any host anywhere, that reads a topic. Its consumer group tells of it.
struct Reader {
  std::string group_id;
  bool running = false;
  std::optional<Stamp> stamp;  // Once it has a destination for the topic.
};

// One topic's copy, by the ids of its ends.
struct Copy {
  std::string source_id;
  std::string destination_id;
  bool marks_origin = false;
  bool starts_unasked = false;  // It is about to start at the beginning, by default.
};

struct LoopVerdict {
  std::optional<Reader> returns;  // The one through which records would come back.
  bool endless = false;           // Not only those that it has copied so far.
  bool undecided = false;         // One is running that may be about to.
  std::vector<std::string> onward_ids;
};

[[nodiscard]] LoopVerdict judge_loop(const Copy& copy, const std::vector<Reader>& readers);

// Finds the datastreams that read a cluster's topics. One thread at a time, except for cancel().
class ReaderSurvey {
 public:
  explicit ReaderSurvey(const Cluster& cluster) : session_(cluster, Millis{10'000}) {}

  // By topic. Those that are stopped are looked for only if asked. Throws RetriableError.
  [[nodiscard]] std::map<std::string, std::vector<Reader>> find(const std::set<std::string>& topics,
                                                                bool with_stopped);
  void cancel() { session_.network().cancel(); }

 private:
  struct Candidate {
    BrokerAddress coordinator;
    std::string group_id;
    bool running = false;
    std::set<std::string> topics;
  };

  void list(const BrokerAddress& broker, std::vector<Candidate>& found);
  [[nodiscard]] std::map<std::string, Stamp> stamps_of(const Candidate& candidate);
  [[nodiscard]] bool is_answer(const wire::Status& status);

  wire::Session session_;
  std::set<std::string> applications_;  // Groups that are known not to be weir's.
};

}  // namespace weir::kafka
