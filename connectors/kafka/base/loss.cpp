#include "connectors/kafka/base/loss.h"

#include <fmt/format.h>

#include "config/shell.h"

namespace weir::kafka {
namespace {

std::string cause_of(const Loss& loss, const std::string& topic) {
  switch (loss.kind) {
    case Loss::Kind::kOutOfRange:
      if (loss.from < loss.to) {
        return fmt::format(
            "offset {0} is out of range, so offsets {0} to {1} are lost; it goes on from {2}",
            loss.from, loss.to - 1, loss.to);
      }
      return fmt::format(
          "offset {} is out of range, past the end of a log that was cut or made anew; it goes on "
          "from {}",
          loss.from, loss.to);
    case Loss::Kind::kMadeAnew:
      return fmt::format("topic {} was made anew, so what was unread in the old one is lost",
                         topic);
    case Loss::Kind::kTombstones:
      return fmt::format(
          "it may have been behind for longer than delete.retention.ms, and compaction removed "
          "unread "
          "records from offset {} on. If tombstones were among them, the copy keeps keys that the "
          "source has deleted; delete the destination topic to have it copied again",
          loss.from);
    case Loss::Kind::kDiverged:
      return fmt::format(
          "a new leader has cut its log back further than weir remembers, so records before offset "
          "{} may differ from those that were read",
          loss.to);
    case Loss::Kind::kDestination:
      return fmt::format(
          "the destination has lost records that it had acknowledged, from before offset {}; reset "
          "the offset to send them again",
          loss.to);
    case Loss::Kind::kDeleted:
      return fmt::format("topic {} was deleted or hidden while offsets {} to {} were unread", topic,
                         loss.from, loss.to - 1);
    case Loss::Kind::kRepeated:
      return fmt::format(
          "its destination has taken a batch out of turn at offset {}, so it may have those "
          "records "
          "twice",
          loss.from);
  }
  return "a newer weir found that records are lost";
}

}  // namespace

std::string describe(const Loss& loss, const TopicPartition& partition) {
  std::string text = fmt::format("{}: {}", partition.name(), cause_of(loss, partition.topic));
  if (loss.earlier > 0) text += fmt::format(" (the log has {} more of its losses)", loss.earlier);
  return text;
}

std::string reset_command(const std::string& stream, const TopicPartition& partition,
                          const std::string& offset) {
  const std::string flags =
      fmt::format("--partition{}{} --to {}", partition.topic.starts_with('-') ? '=' : ' ',
                  shell_quote(partition.name()), offset);
  // After "--" there can be no more flags.
  if (stream.starts_with('-')) {
    return fmt::format("weir stream reset-offsets {} {}", flags, shell_operand(stream));
  }
  return fmt::format("weir stream reset-offsets {} {}", shell_quote(stream), flags);
}

}  // namespace weir::kafka
