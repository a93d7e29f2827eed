#pragma once

#include "connectors/balancer/import/facts.h"
#include "connectors/balancer/import/json_fields.h"
#include "connectors/balancer/import/sections.h"

// A reader for each kind of JSON, to be called inside read_json(). It returns false if the content
// is not of its kind, and refuses content that is but cannot be trusted.
namespace weir::balancer::input {

bool read_log_dirs(Element root, Facts& facts);
bool read_kcat_metadata(Element root, Facts& facts);
bool read_topicmappr_metrics(Element root, Facts& facts);
bool read_capacity_file(Element root, Facts& facts);

// What the words around a block of kafka-reassign-partitions' output make of it.
enum class Title {
  kNone,
  kCurrent,
  kRollback,  // The current assignment as `--execute` prints it, before it starts to move.
  kProposed,
};
[[nodiscard]] Title title_of(const Sections& sections, const JsonBlock& block);
[[nodiscard]] bool is_assignment(Element root);
bool read_assignment(Element root, Title title, Facts& facts);

}  // namespace weir::balancer::input
