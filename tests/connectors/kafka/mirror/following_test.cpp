#include <gmock/gmock.h>

#include "connectors/kafka/mirror/acl_plan.h"
#include "connectors/kafka/mirror/topic_settings.h"
#include "tests/support/fixture.h"

namespace weir::kafka {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using testing::UnorderedElementsAre;

// "key=value" for each edit, "-key" for a removal, and "!key" for what is withheld.
std::string summary_of(const SettingsChange& change) {
  std::string text;
  for (const ConfigEdit& edit : change.edits) {
    text += edit.op == ConfigEdit::Op::kSet ? edit.key + '=' + edit.value : '-' + edit.key;
  }
  for (const auto& [key, value] : change.next.withheld) text += '!' + key;
  return text;
}

TEST(FollowSettings, CopiesTheSourcesChangesAndNothingElse) {
  // An empty value is none. A destination's that starts with ~ is its brokers' default.
  const struct {
    const char* why;
    std::string key, before, now, destination;
    bool own;
    const char* policy;
    const char* want;
  } cases[] = {
      {"longer", "retention.ms", "10", "20", "10", true, "delete", "retention.ms=20"},
      {"for ever", "retention.ms", "10", "-1", "10", false, "delete", "retention.ms=-1"},
      {"shorter", "retention.ms", "10", "5", "10", true, "delete", "!retention.ms"},
      {"limited", "retention.bytes", "-1", "5", "-1", true, "delete", "!retention.bytes"},
      {"shorter, but unused", "retention.ms", "10", "5", "10", true, "compact", "retention.ms=5"},
      {"tombstones", "delete.retention.ms", "9", "5", "9", true, "compact", "!delete.retention.ms"},
      {"policy", "cleanup.policy", "delete", "compact", "delete", true, "", "!cleanup.policy"},
      {"one policy less", "cleanup.policy", "compact,delete", "compact", "compact,delete", true, "",
       "cleanup.policy=compact"},
      {"smaller than records to come", "max.message.bytes", "9", "5", "9", true, "delete", ""},
      {"the user's value", "retention.ms", "10", "20", "15", true, "delete", ""},
      {"the user has followed", "retention.ms", "10", "5", "5", true, "delete", ""},
      {"a default", "retention.ms", "10", "20", "~15", false, "delete", "retention.ms=20"},
      {"a longer default", "retention.ms", "10", "20", "~30", false, "delete", ""},
      {"only the copy changed", "segment.ms", "10", "10", "~30", true, "delete", ""},
      {"added", "flush.ms", "", "7", "", false, "delete", "flush.ms=7"},
      {"added, beside the user's", "flush.ms", "", "7", "8", false, "delete", ""},
      {"removed", "flush.ms", "7", "", "7", true, "delete", "-flush.ms"},
      {"removed, but not weir's", "flush.ms", "7", "", "7", false, "delete", ""},
      {"removed, but changed since", "flush.ms", "7", "", "8", true, "delete", ""}};
  for (const auto& c : cases) {
    FollowedSettings before;
    Properties wanted;
    TopicConfig destination{{"cleanup.policy", {c.policy, true}}};
    if (!c.before.empty()) before.source[c.key] = c.before;
    if (c.own) before.own.insert(c.key);
    if (!c.now.empty()) wanted[c.key] = c.now;
    const bool inherited = c.destination.starts_with('~');
    if (!c.destination.empty()) destination[c.key] = {c.destination.substr(inherited), !inherited};
    const SettingsChange change = follow_settings(before, wanted, destination, {});
    EXPECT_EQ(summary_of(change), c.want) << c.why;
    EXPECT_EQ(summary_of(follow_settings(before, wanted, destination, {c.key})), "") << c.why;
    if (change.edits.empty()) continue;
    EXPECT_EQ(change.next.source, wanted) << c.why;
    EXPECT_EQ(change.next.own.contains(c.key), !c.now.empty()) << c.why;
  }
}

TEST(FollowSettings, GoesOnAfterAChangeThatItWithheld) {
  const TopicConfig destination{{"cleanup.policy", {"delete"}}, {"retention.ms", {"10", true}}};
  const FollowedSettings first{.source = {{"retention.ms", "10"}}};
  const auto second = follow_settings(first, {{"retention.ms", "5"}}, destination, {}).next;
  EXPECT_EQ(summary_of(follow_settings(second, {{"retention.ms", "20"}}, destination, {})),
            "retention.ms=20");
  const TopicConfig followed{{"cleanup.policy", {"delete"}}, {"retention.ms", {"5", true}}};
  EXPECT_EQ(summary_of(follow_settings(second, first.source, followed, {})), "retention.ms=10");
}

// Both mirrors check at the same moment, and the user takes a change back before the second check.
TEST(FollowSettings, ComesToRestBetweenOppositeMirrors) {
  for (const std::string key : {"segment.ms", "retention.ms", "flush.ms"}) {
    const auto config = [&](const std::string& value) {
      return TopicConfig{{"cleanup.policy", {"compact"}}, {key, {value, true}}};
    };
    std::array<std::string, 2> values{"20", "10"};
    std::array<FollowedSettings, 2> followed;
    followed.fill({.source = {{key, "10"}}});
    for (int check = 0; check < 6; ++check) {
      if (check == 1) values[0] = "10";
      const auto seen = values;
      for (const std::size_t from : {0U, 1U}) {
        const SettingsChange change = follow_settings(followed.at(from), {{key, seen.at(from)}},
                                                      config(seen.at(1 - from)), {}, true);
        followed.at(from) = change.next;
        for (const ConfigEdit& edit : change.edits) values.at(1 - from) = edit.value;
      }
      EXPECT_TRUE(check < 2 || values == seen) << key << " at check " << check;
    }
    EXPECT_EQ(values[0], values[1]) << key;
  }
}

TEST(FollowedSettings, ReadsItsFixture) {
  const std::string text = format_fixture("copied-settings-v1.json");
  const FollowedSettings want{"q1Sh-9_ISia_zwGINzRvyQ",
                              {{"cleanup.policy", "delete"}, {"retention.ms", "604800000"}},
                              {"retention.ms"},
                              {{"retention.ms", "1000"}}};
  EXPECT_EQ(decode_followed_settings(text), want);
  EXPECT_EQ(encode(want), text);
  EXPECT_THAT([] { (void)decode_followed_settings(R"({"version":2})"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("a newer weir")));
  EXPECT_THAT([] { (void)decode_followed_settings(R"({"version":1})"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("damaged")));
}

using enum AclBinding::Operation;
using enum AclBinding::Resource;

// A name such as "orders*" is a prefix.
AclBinding acl(const char* user, AclBinding::Operation operation, std::string name,
               AclBinding::Resource resource = kTopic, bool allows = true) {
  const bool prefixed = name.size() > 1 && name.ends_with('*');
  if (prefixed) name.pop_back();
  return {resource, name, prefixed, std::string("User:") + user, "*", operation, allows};
}

const std::map<std::string, std::string> kTwoTopics{{"orders", "e.orders"}, {"pay", "e.pay"}};

TEST(AclsToCopy, TakesThoseThatCoverTheTopicsUnderTheirNewNames) {
  const Acls source{acl("a", kRead, "orders"), acl("b", kRead, "or*"), acl("c", kDescribe, "*"),
                    acl("d", kRead, "order"),  acl("d", kRead, "x*"),  acl("d", kRead, "orders2*")};
  EXPECT_THAT(acls_to_copy(source, kTwoTopics, true).now,
              UnorderedElementsAre(acl("a", kRead, "e.orders"), acl("b", kRead, "e.or*"),
                                   acl("c", kDescribe, "e.orders"), acl("c", kDescribe, "e.pay")));
  EXPECT_THAT(acls_to_copy({acl("b", kRead, "or*")}, {{"orders", "sales"}}, false).now,
              ElementsAre(acl("b", kRead, "sales")));
  const Acls dropped{acl("a", kRead, "e.o*"), acl("b", kRead, "e.*")};
  EXPECT_THAT(acls_to_copy(dropped, {{"e.orders", "orders"}}, true).now,
              UnorderedElementsAre(acl("a", kRead, "o*"), acl("b", kRead, "orders")));
}

TEST(AclsToCopy, HoldsAllThatCouldChangeTheCopy) {
  const Acls source{acl("a", kAll, "pay"),
                    acl("a", kWrite, "tx*", kTransactionalId),
                    acl("a", kRead, "g", kGroup),
                    acl("b", kDelete, "pay"),
                    acl("c", kAll, "pay", kTopic, false),
                    acl("c", kWrite, "pay", kTopic, false),
                    acl("*", kWrite, "pay", kTopic, false),
                    acl("stranger", kRead, "g", kGroup),
                    acl("a", kAlter, "kafka-cluster", kCluster)};
  const WantedAcls wanted = acls_to_copy(source, kTwoTopics, true);
  EXPECT_THAT(
      wanted.now,
      UnorderedElementsAre(acl("a", kRead, "e.pay"), acl("a", kDescribeConfigs, "e.pay"),
                           acl("a", kRead, "g", kGroup), acl("c", kAll, "e.pay", kTopic, false)));
  EXPECT_THAT(
      wanted.held,
      UnorderedElementsAre(acl("a", kAll, "e.pay"), acl("a", kWrite, "tx*", kTransactionalId),
                           acl("b", kDelete, "e.pay"), acl("c", kWrite, "e.pay", kTopic, false)));
}

TEST(AclsToCopy, KeepsADenialOfWritesFromOneHost) {
  AclBinding denial = acl("*", kWrite, "pay", kTopic, false);
  denial.host = "10.0.0.7";
  EXPECT_THAT(acls_to_copy({denial}, {{"pay", "pay"}}, true).held, ElementsAre(denial));
}

TEST(PlanAcls, DeletesOnlyItsOwnAndUndoesNoRevocation) {
  const AclBinding fresh = acl("a", kRead, "t");
  const AclBinding theirs = acl("b", kRead, "t");
  const AclBinding shared = acl("c", kRead, "t");
  const WantedAcls all{.now = {fresh, theirs, shared}};
  const AclChange first = plan_acls({}, all, {theirs, shared}, {shared});
  EXPECT_THAT(first.to_create, ElementsAre(fresh));

  const AclChange wiped = plan_acls(first.next, all, {}, {});
  EXPECT_THAT(wiped.to_create, ElementsAre(fresh, shared));
  EXPECT_THAT(wiped.revoked, ElementsAre(theirs));

  const AclChange last = plan_acls(first.next, {}, all.now, {});
  EXPECT_THAT(last.to_delete, ElementsAre(fresh, shared));
  EXPECT_THAT(last.next.found, IsEmpty());
}

TEST(SpareSharedAcls, LeavesWhatANeighbourNeedsAndOneOwnerToDeleteIt) {
  const AclBinding shared = acl("billing", kRead, "billing", kGroup);
  const CopiedAcls owner{.own = {shared}};
  const struct {
    const char* why;
    AclNeighbour neighbour;
    Acls source;
    bool deleted, owned;
  } cases[] = {
      {"nobody else owns it", {}, {shared}, true, true},
      {"an earlier one does", {owner}, {shared}, false, true},
      {"a later one does", {.acls = owner, .is_later = true}, {shared}, false, false},
      {"their source has revoked it", {.acls = owner, .is_later = true}, {}, true, true},
      {"another source has not", {.acls = owner, .other_source = true}, {}, false, true},
      {"a promoted one uses it", {{.own = {shared}, .promoted = true}}, {}, false, false},
  };
  for (const auto& each : cases) {
    AclChange change = plan_acls(owner, {}, {shared}, {});
    spare_shared_acls({each.neighbour}, each.source, change);
    EXPECT_EQ(change.to_delete.contains(shared), each.deleted) << each.why;
    EXPECT_EQ(change.next.own.contains(shared), each.owned) << each.why;
  }
}

TEST(CopiedAcls, ReadsItsFixture) {
  const std::string text = format_fixture("copied-acls-v1.json");
  const CopiedAcls want{{{"orders", "east.orders"}},
                        {acl("intern", kRead, "east.orders", kTopic, false)},
                        {acl("billing", kRead, "billing-*", kGroup)},
                        {{kTopic, "east.orders", false, "User:shop", "10.0.0.7", kWrite, true}}};
  EXPECT_EQ(decode_copied_acls(text), want);
  EXPECT_EQ(encode(want), text);
  EXPECT_EQ(want.held.begin()->text(), "allow User:shop from 10.0.0.7 Write on topic east.orders");
}

}  // namespace
}  // namespace weir::kafka
