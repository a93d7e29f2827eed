#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "connectors/balancer/execution/execution.h"

namespace weir::balancer {

// One object on one line, as users see it and as the journal holds it.
[[nodiscard]] std::string to_json(const Progress& progress);

}  // namespace weir::balancer

// The journal's values as JSON. Readers throw std::runtime_error for a newer version or damage.
namespace weir::balancer::executing {

// Only a head with an automatic or a computed rate has version 2. An older weir would run the first
// at its ceiling, and take the second for someone else's.
inline constexpr int kJournalVersion = 2;

// The one value that changes as an execution runs.
struct Head {
  Progress progress;
  ExecutionState state;
  std::size_t pages = 0;
  std::vector<EntryOutcome> outcomes;  // Those after the pages.
};

struct StoredRequests {
  std::string execution;
  ExecutionRequests requests;
};

[[nodiscard]] std::string write_plan(const ExecutionPlan& plan);
[[nodiscard]] std::string write_head(const Progress& progress, const ExecutionState& state,
                                     std::size_t pages, std::span<const EntryOutcome> outcomes);
[[nodiscard]] std::string write_page(std::span<const EntryOutcome> outcomes);
[[nodiscard]] std::string write_requests(const StoredRequests& stored);

[[nodiscard]] ExecutionPlan read_plan(const std::string& value);
[[nodiscard]] Head read_head(const std::string& value);
[[nodiscard]] std::vector<EntryOutcome> read_page(const std::string& value);
[[nodiscard]] StoredRequests read_requests(const std::string& value);

[[noreturn]] void refuse_damaged(std::string_view cause);

}  // namespace weir::balancer::executing
