#include "connectors/kafka/plugin/copy/pipe.h"

#include <algorithm>

#include "config/text.h"
#include "connectors/kafka/client/messages.h"
#include "framework/api/clock.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;

ClientOptions pipe_options(const Cluster& cluster, std::int64_t batch_bytes) {
  // The task bounds what is in flight, so the client's own limits must never be met.
  ClientOptions options{

      .fixed = overlay(idempotent_settings(), {{"delivery.report.only.error", "false"},
                                               {"message.timeout.ms", "0"},
                                               {"queue.buffering.max.kbytes", "2147483647"},
                                               {"queue.buffering.max.messages", "10000000"}}),
      .configure = [](rd_kafka_conf_t* conf) {
        rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_DR);
      }};
  if (batch_bytes == Pipe::kSingly) {
    options.fixed = overlay(options.fixed, {{"batch.num.messages", "1"},
                                            {"enable.gapless.guarantee", "false"},
                                            {"enable.idempotence", "false"},
                                            {"linger.ms", "0"}});
    return options;
  }
  const std::int64_t asked = to_integer(cluster.setting("batch.size")).value_or(batch_bytes);
  options.fixed["batch.size"] = std::to_string(std::min(asked, batch_bytes));
  options.fixed["enable.gapless.guarantee"] = "true";
  // A batch is handed over whole, and the next gathers while it is under way.
  options.fixed["linger.ms"] = "5";
  return options;
}

}  // namespace

Pipe::Pipe(const Cluster& cluster, std::int64_t batch_bytes, std::function<void()>& wake)
    : singly_(batch_bytes == kSingly),
      client_(RD_KAFKA_PRODUCER, cluster, pipe_options(cluster, batch_bytes)),
      queue_(rd_kafka_queue_get_main(client_.get())),
      batch_{std::stoll(client_.setting("batch.num.messages")),
             std::stoll(client_.setting("batch.size"))} {
  call_on_news(queue_.get(), &wake);
}

Pipe::~Pipe() { call_on_news(queue_.get(), nullptr); }

rd_kafka_resp_err_t Pipe::send(const Record& record, void* opaque) {
  if (last_topic_ == nullptr || last_topic_->first != record.topic) {
    auto found = topics_.find(record.topic);
    if (found == topics_.end()) {
      found = topics_.emplace(record.topic, client_.topic(std::string(record.topic))).first;
    }
    last_topic_ = &*found;
  }
  const rd_kafka_resp_err_t error =
      produce(client_.get(), last_topic_->second.get(), record, opaque);
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) ++outstanding_;
  if (error == RD_KAFKA_RESP_ERR__FATAL) broken_ = true;
  return error;
}

void Pipe::serve(const Report& report, Millis wait) {
  while (const EventHandle event{rd_kafka_queue_poll(queue_.get(), timeout_ms(wait))}) {
    wait = {};
    const rd_kafka_resp_err_t error = rd_kafka_event_error(event.get());
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_DR) {
      broken_ |=
          error == RD_KAFKA_RESP_ERR__FATAL || rd_kafka_event_error_is_fatal(event.get()) != 0;
      continue;
    }
    opaques_.clear();
    while (const rd_kafka_message_t* message = rd_kafka_event_message_next(event.get())) {
      opaques_.push_back(message->_private);
    }
    outstanding_ -= std::ssize(opaques_);
    broken_ |= error != RD_KAFKA_RESP_ERR_NO_ERROR && !singly_;
    report(opaques_, error);
  }
}

void Pipe::wind_down(const Report& report) {
  rd_kafka_purge(client_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_NON_BLOCKING);
  const Instant deadline = system_clock().now() + 1s;
  while (outstanding_ > 0 && system_clock().now() < deadline) serve(report, 50ms);
}

}  // namespace weir::kafka
