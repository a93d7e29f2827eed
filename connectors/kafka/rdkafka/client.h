#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/rdkafka/handles.h"
#include "weir/units.h"

namespace weir::kafka {

// librdkafka settings in three layers: `defaults`, then the cluster's, then `fixed`.
struct ClientOptions {
  Properties defaults;
  Properties fixed;
  std::function<void(rd_kafka_conf_t*)> configure;  // Sets callbacks or events.
  void* owner = nullptr;                            // Callbacks get it from Client::owner_of.
};

// One librdkafka consumer or producer, whose log goes to weir's without repeats.
class Client {
 public:
  // Throws InputError for a setting that librdkafka refuses.
  Client(rd_kafka_type_t type, const Cluster& cluster, const ClientOptions& options);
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
  [[nodiscard]] std::string trouble() const;
  void forget_trouble();

  // "Kafka at ADDRESS: ERROR (TROUBLE)", and the ACL to grant where `operation` on `topic`, or on
  // this client's group or transactional id, was denied.
  [[nodiscard]] std::string explain(rd_kafka_resp_err_t error, std::string_view operation,
                                    std::string_view topic = "") const;

  // Before librdkafka 2.2, a consumer whose queue was full sleeps up to a second before it fetches
  // again. Call this once the queue has room.
  void resume_fetching() const;

 private:
  static void on_log(const rd_kafka_t* handle, int level, const char* facility, const char* text);

  Cluster cluster_;
  std::string address_;
  void* owner_;
  mutable std::mutex mutex_;
  std::string trouble_;
  rd_kafka_t* handle_ = nullptr;
};

// Throws InputError unless librdkafka takes all these settings. The message names `prefix` and the
// key, and never a secret.
void check_client_settings(const Properties& settings, std::string_view prefix);

// A client setting, which librdkafka has checked, under the first of its names that is given.
[[nodiscard]] int number_setting(const Cluster& cluster,
                                 std::initializer_list<std::string_view> names, int fallback);
[[nodiscard]] bool flag_setting(const Cluster& cluster, std::string_view name, bool fallback);

// A warning, unless one like it was logged within the last minute.
void log_trouble(const std::string& line);

// Calls `wake` whenever the queue stops being empty, on one of librdkafka's threads and under its
// locks. Null ends that, and must come before `wake` or the queue's handle goes.
void call_on_news(rd_kafka_queue_t* queue, std::function<void()>* wake);

// What every writer fixes: no loss, no duplicates from retries, and no change of order.
[[nodiscard]] Properties idempotent_settings();

// Whether the same request may succeed later with nothing changed by a person.
[[nodiscard]] bool is_retriable(rd_kafka_resp_err_t error);

// A timeout for librdkafka, to which a negative one means for ever.
[[nodiscard]] int timeout_ms(std::chrono::steady_clock::duration timeout);

}  // namespace weir::kafka
