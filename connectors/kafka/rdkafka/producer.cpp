#include "connectors/kafka/rdkafka/producer.h"

#include <fmt/format.h>

#include <optional>

#include "connectors/kafka/rdkafka/client.h"
#include "connectors/kafka/rdkafka/messages.h"
#include "weir/clock.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

constexpr Millis kFullQueueTimeout = 30s;
constexpr Millis kAbortTimeout = 2s;

}  // namespace

struct Producer::State {
  struct Failure {
    rd_kafka_resp_err_t error;
    std::string action;
  };

  Cluster cluster;
  ClientOptions options;
  std::optional<Client> client;
  std::map<std::string, TopicHandle, std::less<>> topics;
  std::optional<Failure> failure;  // The first since the last flush.
  std::string last_topic;
  bool transactions_ready = false;
  bool in_transaction = false;

  static void on_delivery(rd_kafka_t*, const rd_kafka_message_t* message, void* opaque) {
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    Client::owner_of<State>(opaque).note(message->err, rd_kafka_topic_name(message->rkt));
  }

  rd_kafka_t* handle() {
    if (!client) client.emplace(cluster, options);
    return client->get();
  }

  void close() {
    topics.clear();
    client.reset();
    failure.reset();
    transactions_ready = in_transaction = false;
  }

  rd_kafka_topic_t* topic(std::string_view name) {
    auto found = topics.find(name);
    if (found == topics.end()) found = topics.emplace(name, client->topic(std::string(name))).first;
    return found->second.get();
  }

  void note(rd_kafka_resp_err_t error, std::string_view topic_name) {
    if (failure) return;
    failure = Failure{error, fmt::format("write to topic {}", topic_name)};
    last_topic = topic_name;
  }

  // A new client is the one sure way to drop what is queued and to clear a fatal error.
  [[noreturn]] void give_up(const Failure& cause) {
    const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(handle(), nullptr, 0);
    const rd_kafka_resp_err_t error = fatal != RD_KAFKA_RESP_ERR_NO_ERROR ? fatal : cause.error;
    const std::string message = fmt::format(
        "cannot {}: {}.{}", cause.action, client->explain(error, "Write", last_topic),
        error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ? " Raise the topic's max.message.bytes."
                                                      : "");
    if (in_transaction) {
      const ErrorHandle ignored(rd_kafka_abort_transaction(handle(), timeout_ms(kAbortTimeout)));
    }
    close();
    if (is_retriable(error)) throw RetriableError(message);
    throw std::runtime_error(message);
  }

  void check(rd_kafka_error_t* outcome, const char* action) {
    if (const ErrorHandle error{outcome}) give_up({rd_kafka_error_code(error.get()), action});
  }
};

Producer::Producer(const Cluster& cluster, const Properties& overrides)
    : state_(std::make_unique<State>()) {
  state_->cluster = cluster;
  state_->options = {
      .defaults = {{"queue.buffering.max.kbytes", "65536"}},
      .fixed = overlay(idempotent_settings(), overrides),
      .configure =
          [](rd_kafka_conf_t* conf) { rd_kafka_conf_set_dr_msg_cb(conf, State::on_delivery); },
      .owner = state_.get()};
  state_->handle();
}

Producer::~Producer() = default;

void Producer::send(const Record& record) {
  State& state = *state_;
  rd_kafka_t* handle = state.handle();
  if (state.last_topic != record.topic) state.last_topic = record.topic;
  std::optional<Instant> deadline;
  while (!state.failure) {
    const rd_kafka_resp_err_t error = produce(handle, state.topic(record.topic), record);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    const Instant now = system_clock().now();
    if (!deadline) deadline = now + kFullQueueTimeout;
    if (error != RD_KAFKA_RESP_ERR__QUEUE_FULL || now >= *deadline) {
      return state.note(error, record.topic);
    }
    rd_kafka_poll(handle, 100);
  }
}

void Producer::flush(Millis timeout) {
  State& state = *state_;
  if (!state.failure) {
    const rd_kafka_resp_err_t error = rd_kafka_flush(state.handle(), timeout_ms(timeout));
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR) state.note(error, state.last_topic);
  }
  if (state.failure) state.give_up(*state.failure);
  state.client->clear_last_error();
}

bool Producer::transactions_ready() const { return state_->transactions_ready; }

void Producer::init_transactions(Millis timeout) {
  State& state = *state_;
  if (state.transactions_ready) state.close();  // A client can do this only once.
  state.check(rd_kafka_init_transactions(state.handle(), timeout_ms(timeout)),
              "start transactions");
  state.transactions_ready = true;
}

void Producer::begin_transaction() {
  state_->check(rd_kafka_begin_transaction(state_->handle()), "begin a transaction");
  state_->in_transaction = true;
}

void Producer::commit_transaction(Millis timeout) {
  const Instant deadline = system_clock().now() + timeout;
  flush(timeout);
  const int left = timeout_ms(deadline - system_clock().now());
  state_->check(rd_kafka_commit_transaction(state_->handle(), left), "commit a transaction");
  state_->in_transaction = false;
}

}  // namespace weir::kafka
