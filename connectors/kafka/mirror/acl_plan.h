#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/protocol/acl_messages.h"

// Which ACLs a copy needs, and what weir stores of them. It reads no clock and calls nothing.
namespace weir::kafka {

// One datastream's entry in the map topic. The ACLs are under the destination's names.
struct CopiedAcls {
  std::map<std::string, std::string> topics;  // Each source topic's destination.
  Acls own;                                   // weir has made these, or is about to.
  Acls found;                                 // The destination had these already.
  Acls held;                                  // For writers, who must wait for a promotion.
  bool promoted = false;                      // The destination no longer follows its source.
  bool granted = false;                       // And its writers have been let in.
  bool operator==(const CopiedAcls&) const = default;
};

[[nodiscard]] std::string encode(const CopiedAcls& acls);

// Throws for a value that is damaged, or of a newer weir.
[[nodiscard]] CopiedAcls decode_copied_acls(std::string_view text);

struct WantedAcls {
  Acls now;
  Acls held;
};

// Those of the source's that cover these topics, and their principals' for groups and transactional
// ids. Unless it `keeps_prefixes`, each binding names the destination topic itself.
[[nodiscard]] WantedAcls acls_to_copy(const Acls& source,
                                      const std::map<std::string, std::string>& topics,
                                      bool keeps_prefixes);

struct AclChange {
  CopiedAcls next;  // It still owns those to delete, until they are gone.
  Acls to_create;
  Acls to_delete;

  // Someone has deleted these, which weir did not make. If that was a revocation, and the source
  // has them only from an opposite mirror, making them again would undo it.
  Acls revoked;
};

// Another datastream with the same destination.
struct AclNeighbour {
  CopiedAcls acls;
  bool other_source = false;  // It is known to copy from another cluster.
  bool is_later = false;      // In the order of their keys.
};

// Takes out of `to_delete` what neighbours need too, unless their common source has revoked it. Of
// several that own an ACL, the latest keeps it as its own, so that one is left to delete it.
void spare_shared_acls(const std::vector<AclNeighbour>& neighbours, const Acls& source,
                       AclChange& change);

// `of_others` are those that other datastreams have made, which this one may need as well.
[[nodiscard]] AclChange plan_acls(CopiedAcls stored, const WantedAcls& wanted,
                                  const Acls& destination, const Acls& of_others);

}  // namespace weir::kafka
