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

// Datastreams may share a group.
std::string acls_key(const std::string& group_id, const std::string& stream_name) {
  return group_prefix(kAclsKind, group_id) + stream_name;
}

void change_stored_acls(PersistedMap& store, const std::string& key,
                        const std::function<void(CopiedAcls&)>& change) {
  update(store, key, [&](const std::optional<std::string>& text) {
    CopiedAcls acls = text ? decode_copied_acls(*text) : CopiedAcls{};
    change(acls);
    return encode(acls);
  });
}

// The part of such a key that names the group.
std::string prefix_of(const std::string& key) {
  return key.substr(0, key.find('/', kAclsKind.size() + 1) + 1);
}

// Datastreams whose topics have the same users need the same ACLs on groups and transactional ids.
struct AclsOfOthers {
  AclsOfOthers(PersistedMap& store, const std::string& own_key) {
    store.sync();
    std::map<std::string, std::set<std::string>>
        clusters;  // The sources, by the prefix of a group.
    for (const CopyName& name : all_copies(store)) {
      clusters[group_prefix(kAclsKind, name.group_id)].insert(name.source_cluster_id);
    }
    const std::set<std::string>& own_sources = clusters[prefix_of(own_key)];
    for (const auto& [key, stored] : store.scan(std::string(kAclsKind) + '/')) {
      if (key == own_key) continue;
      const CopiedAcls acls = decode_copied_acls(stored.value);
      made.insert(acls.own.begin(), acls.own.end());
      if (acls.promoted) in_use.insert(acls.own.begin(), acls.own.end());
      const std::set<std::string>& sources = clusters[prefix_of(key)];
      const bool other_source = !sources.empty() && !own_sources.empty() &&
                                std::ranges::find_first_of(sources, own_sources) == sources.end();
      each.push_back({acls, other_source, key > own_key});
    }
  }

  std::vector<AclNeighbour> each;
  Acls made;
  Acls in_use;  // By the applications of a promoted copy, for which no task would make them again.
};

// A datastream's entry as it is now, if it has mirror.acls.
struct AclsEntry {
  static std::optional<AclsEntry> read(KafkaDestination& destination, const Datastream& stream,
                                       const std::string& group_id) {
    if (!Settings(stream.metadata).boolean(kCopyAcls)) return std::nullopt;
    AclsEntry entry{destination.map_topic(), acls_key(group_id, stream.name)};
    entry.store->sync();
    if (const auto stored = entry.store->get(entry.key)) {
      entry.acls = decode_copied_acls(stored->value);
    }
    return entry;
  }

  std::shared_ptr<PersistedMap> store;
  std::string key;
  std::optional<CopiedAcls> acls;  // Nothing if it has never been stored.
};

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

Acls writers_let_in(const CopiedAcls& acls) {
  Acls granted = acls.held;
  std::erase_if(granted, [&](const AclBinding& acl) { return !acls.own.contains(acl); });
  return granted;
}

void shut_out_writers(PersistedMap& store, const std::string& key, Admin& admin,
                      const CopiedAcls& promoted) {
  const Acls granted = writers_let_in(promoted);
  Acls to_delete = granted;
  const AclsOfOthers others(store, key);
  for (const AclBinding& acl : others.in_use) to_delete.erase(acl);
  apply_acls(admin, {}, to_delete);
  change_stored_acls(store, key, [&](CopiedAcls& acls) {
    acls.promoted = acls.granted = false;
    for (const AclBinding& acl : granted) acls.own.erase(acl);
  });
}

// A topic that is not listed may only be unknown to that broker, so each must have another id.
bool promoted_topics_are_new(const PersistedMap& store, Admin& admin, const std::string& group_id,
                             const CopiedAcls& acls) {
  std::map<std::string, std::set<std::string>> promoted_ids;
  for (const CopyName& name : copies_of(store, group_id)) {
    const auto topic = acls.topics.find(name.source.topic);
    if (topic == acls.topics.end() || topic->second != name.destination_topic) continue;
    const std::optional<Stored> map = store.get(name.key());
    if (map && decode_copy_map(map->value).promoted) {
      promoted_ids[name.destination_topic].insert(name.destination_topic_id);
    }
  }
  if (promoted_ids.empty()) return false;
  std::vector<std::string> names;
  for (const auto& [name, ids] : promoted_ids) names.push_back(name);
  const Metadata now = admin.metadata(names);
  return now.topics.size() == names.size() &&
         std::ranges::none_of(now.topics, [&](const TopicMetadata& topic) {
           return topic.id.empty() || promoted_ids[topic.name].contains(topic.id);
         });
}

}  // namespace

std::string follow_acls(Admin& source, KafkaDestination& destination, const CopyPlan& plan,
                        const std::string& stream_name, const std::string& group_id,
                        const std::vector<std::string>& topics) {
  const std::shared_ptr<PersistedMap> store = destination.map_topic();
  const std::string key = acls_key(group_id, stream_name);
  const std::optional<Stored> stored = store->get(key);
  const CopiedAcls before = stored ? decode_copied_acls(stored->value) : CopiedAcls{};
  Admin& admin = destination.lookups().admin();
  if (before.promoted) {
    if (!promoted_topics_are_new(*store, admin, group_id, before)) return {};
    shut_out_writers(*store, key, admin, before);
    log::info(fmt::format("datastream {}: its destination is a standby again, so ACLs follow",
                          stream_name));
    return {};
  }

  CopiedAcls known = before;
  for (const std::string& topic : topics) known.topics[topic];
  std::erase_if(known.topics, [&](const auto& each) { return !plan.topics.selects(each.first); });
  for (auto& [topic, copy] : known.topics) copy = plan.destination_of(topic);
  const Acls at_source = source.acls();
  const WantedAcls wanted = acls_to_copy(at_source, known.topics, plan.mirror);
  const Acls present = admin.acls();
  AclChange change = plan_acls(known, wanted, present, {});
  if (change.next.found != before.found || !change.to_delete.empty()) {
    const AclsOfOthers others(*store, key);
    change = plan_acls(known, wanted, present, others.made);
    spare_shared_acls(others.each, at_source, change);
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
    log::info(fmt::format("datastream {}: made {} and deleted {} on {}", stream_name,
                          count_of(std::ssize(change.to_create), "ACL"), change.to_delete.size(),
                          destination.cluster().address()));
  }
  if (change.revoked.empty()) return {};
  return fmt::format(
      "the destination lacks {} of the source, such as `{}`, since someone else made and deleted "
      "them there. Add them there, or delete them at the source",
      count_of(std::ssize(change.revoked), "ACL"), change.revoked.begin()->text());
}

Acls promote_acls(KafkaDestination& destination, const Datastream& stream,
                  const std::string& group_id, bool dry_run) {
  const std::optional<AclsEntry> entry = AclsEntry::read(destination, stream, group_id);
  if (!entry) return {};
  if (!entry->acls) {
    throw std::runtime_error(
        fmt::format("datastream {} has never stored its source's ACLs, so weir cannot let the "
                    "writers in. Grant them yourself, and set {} to false.",
                    stream.name, kCopyAcls.name));
  }
  Admin& admin = destination.lookups().admin();
  const Acls present = admin.acls();
  // Once they are in, what is missing was revoked at the new side.
  CopiedAcls promoted = *entry->acls;
  if (dry_run || promoted.granted) return promoted.held;
  const AclsOfOthers others(*entry->store, entry->key);
  change_stored_acls(*entry->store, entry->key, [&](CopiedAcls& acls) {
    acls.promoted = true;
    for (const AclBinding& acl : acls.held) {
      if (!present.contains(acl) || others.made.contains(acl)) acls.own.insert(acl);
    }
    promoted = acls;
  });
  std::erase_if(promoted.own, [&](const AclBinding& acl) { return present.contains(acl); });
  apply_acls(admin, promoted.own, {});
  change_stored_acls(*entry->store, entry->key,
                     [](CopiedAcls& acls) { acls.granted = acls.promoted; });
  return promoted.held;
}

Acls demote_acls(KafkaDestination& destination, const Datastream& stream,
                 const std::string& group_id, bool dry_run) {
  const std::optional<AclsEntry> entry = AclsEntry::read(destination, stream, group_id);
  if (!entry || !entry->acls) return {};
  if (!dry_run && entry->acls->promoted) {
    shut_out_writers(*entry->store, entry->key, destination.lookups().admin(), *entry->acls);
  }
  return writers_let_in(*entry->acls);
}

}  // namespace weir::kafka
