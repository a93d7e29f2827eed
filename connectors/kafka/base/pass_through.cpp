#include "connectors/kafka/base/pass_through.h"

#include <algorithm>

namespace weir::kafka {
namespace {

// It has the very same views, so its bytes need no comparing.
bool is_same_record(const Record& sent, const Record& read) {
  const auto same = [](const auto& one, const auto& other) {
    return one.data() == other.data() && one.size() == other.size();
  };
  const auto same_bytes = [&](const Bytes& one, const Bytes& other) {
    return one && other ? same(*one, *other) : !one && !other;
  };
  return sent.timestamp_ms == read.timestamp_ms && same_bytes(sent.key, read.key) &&
         same_bytes(sent.value, read.value) && same(sent.headers, read.headers);
}

// A handler's own 0 means now, but the source's is a time like any other.
bool asks_for_now(const Record& sent, std::span<const Record> read) {
  if (sent.timestamp_ms != 0) return false;
  const auto source = std::ranges::lower_bound(read, sent.offset, {}, &Record::offset);
  return source == read.end() || source->offset != sent.offset || source->timestamp_ms != 0;
}

}  // namespace

bool is_untouched(std::span<const Record> sent, const Run& read) {
  return std::ranges::equal(sent, read.records, is_same_record);
}

std::optional<SourceForm> form_to_pass_on(std::span<const Record> sent, const Run& read) {
  if (read.compressed && is_untouched(sent, read)) {
    return SourceForm{read.codec, &*read.compressed};
  }
  const auto needs_time = [&](const Record& each) { return asks_for_now(each, read.records); };
  if (std::ranges::any_of(sent, needs_time)) return std::nullopt;
  return SourceForm{read.codec};
}

}  // namespace weir::kafka
