#include "framework/host/datastream_index.h"

#include <algorithm>
#include <utility>

#include "framework/host/assignment.h"
#include "weir/route.h"

namespace weir {
namespace {

std::tuple<std::string, std::string, std::string> writer_key(const Datastream& stream) {
  return {stream.connector_name, stream.destination.connection_string, stream.name};
}

}  // namespace

DatastreamIndex::DatastreamIndex(PersistedMap& map, std::string prefix, Decode decode)
    : map_(map),
      prefix_(std::move(prefix)),
      decode_(std::move(decode)),
      watch_(map.watch_keys(prefix_, [this](std::optional<std::string_view> key) {
        if (key) return invalidate(key->substr(prefix_.size()));
        MutexLock lock(stale_mutex_);
        all_stale_ = true;
        lock.unlock();
        watchers_.notify("");
      })) {}

void DatastreamIndex::invalidate(std::string_view name) {
  MutexLock lock(stale_mutex_);
  stale_.emplace(name);
  lock.unlock();
  watchers_.notify(name);
}

void DatastreamIndex::refresh() {
  MutexLock lock(stale_mutex_);
  std::set<std::string> names = std::exchange(stale_, {});
  const bool all = std::exchange(all_stale_, false);
  lock.unlock();
  if (all) {
    for (const auto& entry : map_.scan(prefix_)) names.insert(entry.first.substr(prefix_.size()));
    for (const auto& entry : revisions_) names.insert(entry.first);
  }
  for (const std::string& name : names) reload(name);
}

void DatastreamIndex::reload(const std::string& name) {
  const std::optional<Stored> stored = map_.get(prefix_ + name);
  if (stored ? std::exchange(revisions_[name], stored->revision) == stored->revision
             : revisions_.erase(name) == 0) {
    return;
  }
  changes_.insert(name);
  const bool was_unreadable = unreadable_.erase(name) > 0;
  const Datastream none;
  const auto before = streams_.extract(name);
  if (before) writers_.erase(writer_key(*before.mapped()));

  SharedStream stream;
  try {
    if (stored) stream = std::make_shared<const Datastream>(decode_(name, stored->value));
  } catch (const HttpError& error) {
    unreadable_[name] = error.what();
  }
  if (stream) {
    writers_.insert(writer_key(*stream));
    streams_[name] = stream;
  }
  if (was_unreadable || !same_tasks(before ? *before.mapped() : none, stream ? *stream : none)) {
    ++placement_version_;
  }
}

DatastreamIndex::Listing DatastreamIndex::list() {
  const MutexLock lock(mutex_);
  refresh();
  Listing listing{.unreadable = unreadable_};
  listing.streams.reserve(streams_.size());
  for (const auto& entry : streams_) listing.streams.push_back(entry.second);
  return listing;
}

DatastreamIndex::Entry DatastreamIndex::find(std::string_view name) {
  const MutexLock lock(mutex_);
  refresh();
  if (const auto found = streams_.find(name); found != streams_.end()) return {found->second};
  const auto found = unreadable_.find(std::string(name));
  return {.unreadable = found == unreadable_.end() ? "" : found->second};
}

std::set<std::string> DatastreamIndex::take_changes() {
  const MutexLock lock(mutex_);
  refresh();
  return std::exchange(changes_, {});
}

std::uint64_t DatastreamIndex::placement_version() {
  const MutexLock lock(mutex_);
  refresh();
  return placement_version_;
}

std::optional<std::string> DatastreamIndex::other_writer(const Datastream& stream) {
  const std::string& destination = stream.destination.connection_string;
  const MutexLock lock(mutex_);
  refresh();
  for (auto writer = writers_.lower_bound({stream.connector_name, destination, ""});
       writer != writers_.end(); ++writer) {
    const auto& [its_connector, its_destination, name] = *writer;
    if (its_connector != stream.connector_name || its_destination != destination) break;
    if (name != stream.name) return name;
  }
  return std::nullopt;
}

std::vector<std::string> DatastreamIndex::names_around(std::string_view name, std::size_t count) {
  const MutexLock lock(mutex_);
  refresh();
  auto first = streams_.lower_bound(name);
  auto last = first;
  for (std::size_t taken = 0; taken < std::min(count, streams_.size()); ++taken) {
    const bool forwards = first == streams_.begin() || (last != streams_.end() && taken % 2 == 0);
    forwards ? ++last : --first;
  }
  std::vector<std::string> names;
  for (; first != last; ++first) names.push_back(first->first);
  return names;
}

}  // namespace weir
