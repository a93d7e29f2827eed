#include "connectors/kafka/mirror/acl_plan.h"

#include <algorithm>

#include "connectors/kafka/mirror/stored_entry.h"

namespace weir::kafka {
namespace {

using AclOperation = AclBinding::Operation;
using AclKind = AclBinding::Resource;

constexpr StoredFormat kAclsFormat{"list of copied ACLs", 1};
constexpr std::string_view kEveryone = "User:*";

nlohmann::json write_acls(const Acls& acls) {
  nlohmann::json rows = nlohmann::json::array();
  for (const AclBinding& acl : acls) {
    rows.push_back(
        {acl.resource, acl.name, acl.prefixed, acl.principal, acl.host, acl.operation, acl.allows});
  }
  return rows;
}

Acls read_stored_acls(const nlohmann::json& rows) {
  Acls acls;
  for (const nlohmann::json& row : rows) {
    acls.insert({row.at(0), row.at(1), row.at(2), row.at(3), row.at(4), row.at(5), row.at(6)});
  }
  return acls;
}

// A topic's binding under the destination's names, if it covers any of the topics.
Acls renamed(const AclBinding& acl, const std::map<std::string, std::string>& topics,
             bool keeps_prefixes) {
  // A wildcard would open every other topic of the destination too.
  const bool wildcard = !acl.prefixed && acl.name == "*";
  const std::string start = wildcard ? "" : acl.name;
  Acls copies;
  for (auto topic = topics.lower_bound(start); topic != topics.end(); ++topic) {
    const auto& [source, destination] = *topic;
    if (wildcard || acl.prefixed ? !source.starts_with(start) : source != start) break;
    const std::string_view rest = std::string_view(source).substr(start.size());
    AclBinding copy = acl;
    copy.prefixed =
        acl.prefixed && keeps_prefixes && destination.ends_with(rest) && destination != rest;
    copy.name = destination.substr(0, destination.size() - (copy.prefixed ? rest.size() : 0));
    copies.insert(std::move(copy));
  }
  return copies;
}

void add_wanted(AclBinding acl, WantedAcls& wanted) {
  using enum AclBinding::Operation;
  const AclOperation operation = acl.operation;
  // That is how writers are stopped for a cut-over, after which they must be let in.
  if (!acl.allows && operation == kWrite && acl.principal == kEveryone && acl.host == "*") return;
  const bool only_reads =
      operation == kRead || operation == kDescribe || operation == kDescribeConfigs;
  if (acl.resource == AclKind::kGroup || only_reads || (operation == kAll && !acl.allows)) {
    wanted.now.insert(std::move(acl));
    return;
  }
  wanted.held.insert(acl);
  if (operation != kAll || acl.resource != AclKind::kTopic) return;
  for (const AclOperation part : {kRead, kDescribeConfigs}) {
    acl.operation = part;
    wanted.now.insert(acl);
  }
}

}  // namespace

std::string encode(const CopiedAcls& acls) {
  return kAclsFormat.write({{"topics", acls.topics},
                            {"own", write_acls(acls.own)},
                            {"found", write_acls(acls.found)},
                            {"held", write_acls(acls.held)},
                            {"promoted", acls.promoted},
                            {"granted", acls.granted}});
}

CopiedAcls decode_copied_acls(std::string_view text) {
  return kAclsFormat.read(text, [](const nlohmann::json& object) {
    return CopiedAcls{object.at("topics"),
                      read_stored_acls(object.at("own")),
                      read_stored_acls(object.at("found")),
                      read_stored_acls(object.at("held")),
                      object.at("promoted"),
                      object.at("granted")};
  });
}

WantedAcls acls_to_copy(const Acls& source, const std::map<std::string, std::string>& topics,
                        bool keeps_prefixes) {
  WantedAcls wanted;
  std::set<std::string, std::less<>> principals;
  for (const AclBinding& acl : source) {
    if (acl.resource != AclKind::kTopic) continue;
    for (const AclBinding& copy : renamed(acl, topics, keeps_prefixes)) {
      if (copy.allows) principals.insert(copy.principal);
      add_wanted(copy, wanted);
    }
  }
  for (const AclBinding& acl : source) {
    if (acl.resource != AclKind::kGroup && acl.resource != AclKind::kTransactionalId) continue;
    if (principals.contains(acl.principal) || principals.contains(kEveryone) ||
        (acl.principal == kEveryone && !principals.empty())) {
      add_wanted(acl, wanted);
    }
  }
  return wanted;
}

void spare_shared_acls(const std::vector<AclNeighbour>& neighbours, const Acls& source,
                       AclChange& change) {
  for (const AclBinding& acl : Acls(change.to_delete)) {
    for (const auto& [theirs, other_source, is_later] : neighbours) {
      // No task would make it again for the applications of a promoted copy.
      const bool is_needed = theirs.promoted || other_source || source.contains(acl);
      if (!is_needed || !theirs.own.contains(acl)) continue;
      change.to_delete.erase(acl);
      if (is_later || theirs.promoted) change.next.own.erase(acl);
    }
  }
}

AclChange plan_acls(CopiedAcls stored, const WantedAcls& wanted, const Acls& destination,
                    const Acls& of_others) {
  AclChange change{std::move(stored)};
  CopiedAcls& next = change.next;
  next.held = wanted.held;
  std::erase_if(next.found, [&](const AclBinding& acl) { return !wanted.now.contains(acl); });
  for (const AclBinding& acl : next.own) {
    if (!wanted.now.contains(acl)) change.to_delete.insert(acl);
  }
  for (const AclBinding& acl : wanted.now) {
    const bool present = destination.contains(acl);
    if (next.found.contains(acl)) {
      if (!present) change.revoked.insert(acl);
    } else if (present && !next.own.contains(acl) && !of_others.contains(acl)) {
      next.found.insert(acl);
    } else {
      next.own.insert(acl);
      if (!present) change.to_create.insert(acl);
    }
  }
  return change;
}

}  // namespace weir::kafka
