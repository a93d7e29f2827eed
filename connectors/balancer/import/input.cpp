#include "connectors/balancer/import/input.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "config/text.h"
#include "connectors/balancer/formats/snapshot_json.h"
#include "connectors/balancer/import/merge.h"
#include "connectors/balancer/import/readers.h"
#include "connectors/balancer/import/text_file.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

struct Argument {
  std::string path;
  std::optional<input::Owner> owner;
};

// FILE, ID=FILE or ID:MOUNT,...=FILE. A file that really has such a name is just that file.
Argument parse_argument(const std::string& text) {
  const std::size_t equals = text.find('=');
  const std::string_view whose = std::string_view(text).substr(0, equals);
  const std::size_t colon = std::min(whose.find(':'), whose.size());
  const auto id = input::to_index(whose.substr(0, colon));
  if (equals == std::string::npos || !id || ::access(text.c_str(), F_OK) == 0) return {text};
  input::Owner owner{BrokerId{*id}, split_list(whose.substr(std::min(colon + 1, whose.size())))};
  for (std::string& mount : owner.mounts) {
    if (mount.size() > 1 && mount.ends_with('/')) mount.pop_back();
  }
  return {text.substr(equals + 1), std::move(owner)};
}

// The usual large input is one clean snapshot, so that is simply tried. No other kind of JSON has
// topics with a "name"; whatever else this is, the general path will say so.
std::optional<Snapshot> as_clean_snapshot(const std::string& text) {
  if (!trim(text).starts_with('{')) return std::nullopt;
  try {
    Snapshot snapshot = parse_snapshot(text, {});
    if (!snapshot.topics.empty()) return snapshot;
  } catch (const InputError&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

Input read_inputs(const std::vector<std::string>& files, std::optional<Snapshot> live,
                  std::map<std::string, Measurements> topics) {
  if (files.empty() && topics.empty()) {
    if (!live) throw InputError("there is no input. Give --input FILE or --bootstrap-server.");
    return {.snapshot = std::move(*live)};
  }
  const bool alone = files.size() == 1 && !live && topics.empty();
  std::vector<input::Facts> all;
  if (live) {
    input::Facts& facts = all.emplace_back(input::facts_of(std::move(*live), "the live cluster"));
    facts.live = true;
  }
  for (auto& [name, measured] : topics) all.push_back(input::facts_of(std::move(measured), name));
  for (const std::string& file : std::set(files.begin(), files.end())) {
    const auto [path, owner] = parse_argument(file);
    std::string text = input::read_text_file(path);
    if (auto snapshot = owner ? std::nullopt : as_clean_snapshot(text)) {
      if (alone) return {.snapshot = std::move(*snapshot)};
      all.push_back(input::facts_of(std::move(*snapshot), input::source_of(path)));
      continue;
    }
    std::ranges::move(
        input::read_text(std::move(text), input::source_of(path), owner, input::read_own_series),
        std::back_inserter(all));
  }
  return input::merge(std::move(all));
}

std::string read_reassignment_json(const std::string& file) {
  return input::find_reassignment(input::read_text_file(file), input::source_of(file));
}

}  // namespace weir::balancer
