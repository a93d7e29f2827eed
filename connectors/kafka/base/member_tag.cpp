#include "connectors/kafka/base/member_tag.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <zlib.h>

#include "connectors/kafka/consumer/group_member.h"
#include "framework/api/state_keys.h"

namespace weir::kafka {

MemberTag MemberTag::of(const Datastream& stream) {
  const auto* name = reinterpret_cast<const Bytef*>(stream.name.data());
  return {creation_time(stream), fmt::format("{:08x}", crc32_z(0, name, stream.name.size()))};
}

MemberTag MemberTag::in(std::string_view client_id) {
  static const RE2 kPattern(fmt::format(R"(^{}\.(\d+)\.([0-9a-f]{{8}}))", kMemberClientPrefix));
  MemberTag tag;
  RE2::PartialMatch(std::string(client_id), kPattern, &tag.created, &tag.name_hash);
  return tag;
}

std::string MemberTag::client_id(std::string_view asked) const {
  const bool has_prefix = asked.starts_with(kMemberClientPrefix);
  if (has_prefix) asked.remove_prefix(kMemberClientPrefix.size());
  return fmt::format("{}.{}.{}{}{}", kMemberClientPrefix, created, name_hash,
                     has_prefix || asked.empty() ? "" : "-", asked);
}

bool MemberTag::is_rival(const MemberTag& other, bool group_is_named) const {
  if (other.name_hash.empty() || other == *this) return false;
  return !group_is_named || other.name_hash == name_hash;
}

}  // namespace weir::kafka
