#include "connectors/kafka/mirror/acl_follower.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/text.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kAclsKind = "acls";

std::string acls_key(const std::string& group_id) { return group_prefix(kAclsKind, group_id); }

void change_stored_acls(PersistedMap& store, const std::string& key,
                        const std::function<void(CopiedAcls&)>& change) {
  update(store, key, [&](const std::optional<std::string>& text) {
    CopiedAcls acls = text ? decode_copied_acls(*text) : CopiedAcls{};
    change(acls);
    return encode(acls);
  });
}

Acls made_by_others(const PersistedMap& store, const std::string& own_key) {
  Acls acls;
  for (const auto& [key, stored] : store.scan(std::string(kAclsKind) + '/')) {
    if (key != own_key) acls.merge(decode_copied_acls(stored.value).own);
  }
  return acls;
}

// Denials come first and go last, so that nobody has more access in between than before or after.
void apply_acls(Admin& admin, const Acls& to_create, const Acls& to_delete) {
  const auto those = [](Acls acls, bool allows) {
    std::erase_if(acls, [&](const AclBinding& acl) { return acl.allows != allows; });
    return acls;
  };
  admin.create_acls(those(to_create, false));
  admin.create_acls(those(to_create, true));
  admin.delete_acls(those(to_delete, true));
  admin.delete_acls(those(to_delete, false));
}

}  // namespace

std::string follow_acls(Admin& source, KafkaDestination& destination, const CopyPlan& plan,
                        const std::string& group_id, const std::vector<std::string>& topics) {
  const std::shared_ptr<PersistedMap> store = destination.maps()->content();
  const std::string key = acls_key(group_id);
  const std::optional<Stored> stored = store->get(key);
  const CopiedAcls before = stored ? decode_copied_acls(stored->value) : CopiedAcls{};
  if (before.promoted) return {};

  CopiedAcls known = before;
  for (const std::string& topic : topics) known.topics[topic];
  std::erase_if(known.topics, [&](const auto& each) { return !plan.topics.selects(each.first); });
  for (auto& [topic, copy] : known.topics) copy = plan.destination_of(topic);
  const WantedAcls wanted = acls_to_copy(source.acls(), known.topics, plan.mirror);
  Admin& admin = destination.lookups().admin();
  const Acls present = admin.acls();
  AclChange change = plan_acls(known, wanted, present, {});
  if (change.next.found != before.found) {
    store->sync();
    change = plan_acls(known, wanted, present, made_by_others(*store, key));
  }

  // Stored first, so that no crash leaves an ACL that weir does not know as its own.
  const bool acts = !change.to_create.empty() || !change.to_delete.empty();
  if (!stored || acts || change.next != before) {
    const WriteResult result =
        store->put(key, encode(change.next), stored ? stored->revision : kAbsent);
    if (result.outcome == WriteOutcome::kLost) return {};  // Another task is at it.
    if (result.outcome != WriteOutcome::kWon) throw std::runtime_error(result.cause);
  }
  if (acts) {
    apply_acls(admin, change.to_create, change.to_delete);
    change_stored_acls(*store, key, [&](CopiedAcls& acls) {
      acls.own.insert(change.to_create.begin(), change.to_create.end());
      for (const AclBinding& acl : change.to_delete) acls.own.erase(acl);
    });
    log::info(fmt::format("made {} and deleted {} on {}, for the datastream of group {}",
                          count_of(std::ssize(change.to_create), "ACL"), change.to_delete.size(),
                          destination.cluster().address(), group_id));
  }
  if (change.revoked.empty()) return {};
  return fmt::format(
      "the destination lacks {} of the source, such as `{}`, since someone else made and deleted "
      "them there. Add them there, or delete them at the source",
      count_of(std::ssize(change.revoked), "ACL"), change.revoked.begin()->text());
}

Acls promote_acls(KafkaDestination& destination, const Datastream& stream,
                  const std::string& group_id, bool dry_run) {
  if (!Settings(stream.metadata).boolean(kCopyAcls)) return {};
  const std::shared_ptr<PersistedMap> store = destination.maps()->content();
  const std::string key = acls_key(group_id);
  store->sync();
  const std::optional<Stored> stored = store->get(key);
  if (!stored) {
    throw std::runtime_error(
        fmt::format("datastream {} has never stored its source's ACLs, so weir cannot let the "
                    "writers in. Grant "
                    "them yourself, and set {} to false.",
                    stream.name, kCopyAcls.name));
  }
  Admin& admin = destination.lookups().admin();
  const Acls present = admin.acls();
  if (dry_run) return decode_copied_acls(stored->value).held;
  CopiedAcls promoted;
  change_stored_acls(*store, key, [&](CopiedAcls& acls) {
    acls.promoted = true;
    for (const AclBinding& acl : acls.held) {
      if (!present.contains(acl)) acls.own.insert(acl);
    }
    promoted = acls;
  });
  std::erase_if(promoted.own, [&](const AclBinding& acl) { return present.contains(acl); });
  apply_acls(admin, promoted.own, {});
  return promoted.held;
}

Acls demote_acls(KafkaDestination& destination, const Datastream& stream,
                 const std::string& group_id, bool dry_run) {
  if (!Settings(stream.metadata).boolean(kCopyAcls)) return {};
  const std::shared_ptr<PersistedMap> store = destination.maps()->content();
  const std::string key = acls_key(group_id);
  store->sync();
  const std::optional<Stored> stored = store->get(key);
  if (!stored) return {};
  const CopiedAcls before = decode_copied_acls(stored->value);
  Acls granted = before.held;
  std::erase_if(granted, [&](const AclBinding& acl) { return !before.own.contains(acl); });
  if (dry_run || !before.promoted) return granted;
  apply_acls(destination.lookups().admin(), {}, granted);
  change_stored_acls(*store, key, [&](CopiedAcls& acls) {
    acls.promoted = false;
    for (const AclBinding& acl : granted) acls.own.erase(acl);
  });
  return granted;
}

}  // namespace weir::kafka
