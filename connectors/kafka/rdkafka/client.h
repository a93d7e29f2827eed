#pragma once

#include <functional>
#include <string>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/rdkafka/handles.h"
#include "framework/api/mutex.h"
#include "weir/units.h"

namespace weir::kafka {

// librdkafka settings in three layers: `defaults`, then the cluster's, then `fixed`.
struct ClientOptions {
  Properties defaults;
  Properties fixed;
  std::function<void(rd_kafka_conf_t*)> configure;  // Sets callbacks or events.
  void* owner = nullptr;                            // Callbacks get it from Client::owner_of.
};

// One librdkafka producer, whose log goes to weir's without repeats.
class Client {
 public:
  // Throws InputError for a setting that librdkafka refuses.
  Client(const Cluster& cluster, const ClientOptions& options);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  template <typename Owner>
  [[nodiscard]] static Owner& owner_of(void* opaque) {
    return *static_cast<Owner*>(static_cast<Client*>(opaque)->owner_);
  }

  [[nodiscard]] rd_kafka_t* get() const { return handle_; }
  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] TopicHandle topic(const std::string& name) const;
  [[nodiscard]] std::string setting(const char* name) const;

  // The last failure of a connection, or nothing. Safe from any thread.
  [[nodiscard]] std::string last_error() const;
  void clear_last_error();

  // "Kafka at ADDRESS: ERROR (TROUBLE)", and the ACL to grant where `operation` on `topic`, or on
  // this client's transactional id, was denied.
  [[nodiscard]] std::string explain(rd_kafka_resp_err_t error, std::string_view operation,
                                    std::string_view topic = "") const;

 private:
  static void on_log(const rd_kafka_t* handle, int level, const char* facility, const char* text);

  Cluster cluster_;
  std::string address_;
  void* owner_;
  mutable Mutex mutex_;  // The log is written on librdkafka's threads.
  std::string last_error_ GUARDED_BY(mutex_);
  rd_kafka_t* handle_ = nullptr;
};

// What every writer fixes: no loss, no duplicates from retries, and no change of order.
[[nodiscard]] Properties idempotent_settings();

// Whether the same request may succeed later with nothing changed by a person.
[[nodiscard]] bool is_retriable(rd_kafka_resp_err_t error);

// A timeout for librdkafka, to which a negative one means for ever.
[[nodiscard]] int timeout_ms(std::chrono::steady_clock::duration timeout);

}  // namespace weir::kafka
