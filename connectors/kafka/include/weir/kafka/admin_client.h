#pragma once

#include <memory>
#include <string_view>

#include "weir/context.h"
#include "weir/kafka/metadata.h"

namespace weir::kafka {

// Reads and changes a cluster's topics, over the host's connections and with its credentials.
//
// Each call blocks, for 10 s at most. It throws RetriableError if time may help, and otherwise
// std::runtime_error, which names the missing ACL where that is the cause. One thread at a time,
// except for cancel().
class AdminClient {
 public:
  virtual ~AdminClient() = default;

  [[nodiscard]] virtual Metadata metadata() = 0;  // All topics.
  [[nodiscard]] virtual Metadata metadata(const std::vector<std::string>& topics) = 0;

  // Asks all leaders at once, and leaves out partitions without an answer in `timeout`.
  [[nodiscard]] virtual std::map<TopicPartition, std::int64_t> offsets(const Metadata& metadata,
                                                                       OffsetKind kind,
                                                                       Millis timeout) = 0;

  // With no `keys`, all of them. A topic that is gone or that ACLs hide is left out.
  [[nodiscard]] virtual std::map<std::string, TopicConfig> topic_configs(
      const std::vector<std::string>& topics, const std::vector<std::string>& keys = {}) = 0;

  // Returns once the topic has leaders; false if it existed already.
  virtual bool create_topic(const NewTopic& topic) = 0;
  virtual void grow_topic(const std::string& topic, std::int32_t partitions) = 0;
  virtual void set_topic_configs(const std::string& topic, const Properties& configs) = 0;

  // Makes the running call and all later ones throw RetriableError at once.
  virtual void cancel() = 0;
};

// A client for the cluster of a kafka:// or kafkassl:// connection string, with the settings of its
// `cluster.<name>` block. It connects on first use. Throws InputError.
[[nodiscard]] std::unique_ptr<AdminClient> open_admin_client(Context& context,
                                                             std::string_view connection_string);

}  // namespace weir::kafka
