#include "weir/lease.h"

#include <nlohmann/json.hpp>

#include "framework/api/dead_hosts.h"
#include "weir/log.h"

namespace weir {
namespace {

constexpr int kVersion = 1;
constexpr Millis kRenewAfter = Lease::kTerm / 5;

// Short of the term, to leave room for work that began just before the end.
constexpr Millis kTrustFor = Lease::kTerm * 4 / 5;

// A live holder has renewed by then. Machines cloned while running pass for one kernel.
constexpr Millis kRenewalMissed = kRenewAfter * 3 / 2;

struct Claim {
  std::string holder;  // Empty once released.
  std::int64_t epoch = 0;
};

std::string encode(const Claim& claim) {
  return nlohmann::json{{"version", kVersion}, {"holder", claim.holder}, {"epoch", claim.epoch}}
      .dump();
}

// Nothing for a value that this version cannot read.
std::optional<Claim> decode(const std::optional<Stored>& stored) {
  if (!stored) return Claim{};
  try {
    const auto json = nlohmann::json::parse(stored->value);
    if (json.at("version") != kVersion) return std::nullopt;
    return Claim{json.at("holder"), json.at("epoch")};
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

Lease::Lease(PersistedMap& map, const Clock& clock, std::string key, std::string holder)
    : map_(map), clock_(clock), key_(std::move(key)), holder_(std::move(holder)) {}

bool Lease::maintain() {
  const std::optional<Stored> stored = map_.get(key_);
  const Instant now = clock_.now();  // After the read, or a freeze between would age the revision.
  const Revision revision = stored ? stored->revision : kAbsent;
  const std::optional<Claim> claim = decode(stored);
  if (revision != seen_revision_) {
    seen_revision_ = revision;
    seen_at_ = stored ? now - stored->age : now;
    if (!claim) log::warning("the lease " + key_ + " is from a newer weir, and is left alone");
  }

  const bool mine = claim && claim->holder == holder_;
  if (!mine) trust_from(std::nullopt);
  const bool free = claim && (claim->holder.empty() || now - seen_at_ >= kTerm);
  const bool due = mine ? !renewed_at_ || now - *renewed_at_ >= kRenewAfter : free;
  if (!due) return held();

  const Claim next{holder_, mine ? claim->epoch : claim->epoch + 1};
  const WriteOutcome outcome = map_.put(key_, encode(next), revision).outcome;
  if (outcome == WriteOutcome::kWon) {
    epoch_ = next.epoch;
    trust_from(now);  // From before the write: no contender can have seen it earlier.
  } else if (holder() != holder_) {
    trust_from(std::nullopt);
  }
  return held();
}

void Lease::release() {
  trust_from(std::nullopt);
  const std::optional<Stored> stored = map_.get(key_);
  const std::optional<Claim> claim = decode(stored);
  if (!claim || claim->holder != holder_) return;
  // The epoch stays for the next holder. Should this write fail, the term runs out instead.
  (void)map_.put(key_, encode({.epoch = claim->epoch}), stored->revision);
}

void release_for_the_dead(PersistedMap& map, const std::string& key, const DeadHosts& dead) {
  const std::optional<Stored> stored = map.get(key);
  const std::optional<Claim> claim = decode(stored);
  if (!stored || !claim || stored->age < kRenewalMissed) return;
  const auto death = dead.find(claim->holder.substr(0, claim->holder.rfind('/')));
  if (!death || !death->certain) return;
  (void)map.put(key, encode({.epoch = claim->epoch}), stored->revision);
}

bool Lease::held() const {
  const std::lock_guard lock(mutex_);
  return renewed_at_ && clock_.now() - *renewed_at_ < kTrustFor;
}

std::int64_t Lease::epoch() const { return epoch_; }

std::optional<std::string> Lease::holder() const {
  const std::optional<Claim> claim = decode(map_.get(key_));
  if (!claim || claim->holder.empty()) return std::nullopt;
  return claim->holder;
}

void Lease::trust_from(std::optional<Instant> renewal) {
  const std::lock_guard lock(mutex_);
  renewed_at_ = renewal;
}

}  // namespace weir
