#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>

namespace weir::kafka {

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const noexcept { Destroy(handle); }
};

template <typename Type, auto Destroy>
using Handle = std::unique_ptr<Type, Destroyer<Destroy>>;

// Those that belong to a client must go before it does.
using ConfHandle = Handle<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using ErrorHandle = Handle<rd_kafka_error_t, rd_kafka_error_destroy>;
using HeadersHandle = Handle<rd_kafka_headers_t, rd_kafka_headers_destroy>;
using TopicHandle = Handle<rd_kafka_topic_t, rd_kafka_topic_destroy>;

}  // namespace weir::kafka
