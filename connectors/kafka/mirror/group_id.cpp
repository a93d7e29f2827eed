#include "connectors/kafka/mirror/group_id.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <span>

#include "connectors/kafka/base/task_settings.h"
#include "connectors/kafka/mirror/stream_keys.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

std::string digest_of(const std::string& text, const EVP_MD* kind, std::size_t bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  if (EVP_Digest(text.data(), text.size(), digest.data(), nullptr, kind, nullptr) != 1) {
    throw InputError(fmt::format(
        "The group's name needs {}, which OpenSSL does not offer here. Give a group.id.",
        EVP_MD_get0_name(kind)));
  }
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(bytes), ""));
}

}  // namespace

std::string mirror_group_id(const Datastream& stream, std::string_view hosts,
                            std::string_view destination) {
  const std::string place =
      fmt::format("{}\n{}\n{}", hosts, destination, Settings(stream.metadata).text(kTopicPrefix));
  return fmt::format("weir-{}-{}", stream.name, digest_of(place, EVP_sha256(), 6));
}

std::string topic_group_id(const Datastream& stream) {
  return stream.source.connection_string + "-to-" + stream.destination.connection_string;
}

std::string hashed_group_id(const Datastream& stream, std::string_view hosts) {
  return fmt::format("{}.{}", hosts, digest_of(task_prefix(stream), EVP_md5(), 16));
}

bool names_its_group(const Datastream& stream, bool mirror) {
  const std::string group = Settings(stream.metadata).text(kGroupId);
  const auto chosen = stream.metadata.find(kChosenGroupId.name);
  if (chosen != stream.metadata.end()) return group != chosen->second;
  // The first release stored its default like any other id.
  return stream.metadata.contains("datastreamUUID") ||
         group != (mirror ? stream.name : topic_group_id(stream));
}

}  // namespace weir::kafka
