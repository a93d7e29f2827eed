#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/base/commit_metadata.h"

// Whether other datastreams would bring a copy's records back. It reads no clock and calls nothing.
namespace weir::kafka {

// A datastream, of any host anywhere, that reads a topic. Its consumer group tells of it.
struct TopicReader {
  std::string group_id;
  bool running = false;
  std::optional<CommitMetadata>
      metadata;  // With all its partitions' ends. None until it has a destination.
};
using TopicReaders = std::map<std::string, std::vector<TopicReader>>;  // By topic.

// One topic's copy, by the ids of its ends.
struct Copy {
  std::string source_id;
  std::string destination_id;
  bool marks_origin = false;
  bool starts_unasked = false;  // It is about to start at the beginning, by default.
  bool flowing = false;
};

struct LoopVerdict {
  std::optional<TopicReader> returns;  // The one through which records would come back.
  bool endless = false;                // Not only those that it has copied so far.
  bool undecided = false;              // One is running that may be about to.
  std::vector<std::string> onward_ids;
  std::map<std::int32_t, std::int64_t> returned_ends;  // Of what came from the destination.
  bool both_ways = false;  // Running datastreams lead back to the source, with marks or without.
};

// `readers` are those of the copy's destination.
[[nodiscard]] LoopVerdict judge_loop(const Copy& copy, const std::vector<TopicReader>& readers);

struct Origin {
  std::string topic;  // Empty if there is none.
  bool undecided = false;
};

// The topic of which this one is a copy under a prefix. With a `group_id`, only that group's count.
[[nodiscard]] Origin find_origin(const std::string& topic, const std::string& topic_id,
                                 const TopicReaders& readers,
                                 const std::optional<std::string>& group_id);

}  // namespace weir::kafka
