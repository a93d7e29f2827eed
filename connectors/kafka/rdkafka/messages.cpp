#include "connectors/kafka/rdkafka/messages.h"

namespace weir::kafka {
namespace {

// To librdkafka a null pointer is a null field, and an empty view may well hold one.
char* data_of(const Bytes& bytes) {
  if (!bytes) return nullptr;
  return const_cast<char*>(bytes->empty() ? "" : bytes->data());
}

std::size_t size_of(const Bytes& bytes) { return bytes ? bytes->size() : 0; }

HeadersHandle copy_headers(std::span<const Header> headers) {
  if (headers.empty()) return nullptr;
  HeadersHandle copy(rd_kafka_headers_new(headers.size()));
  for (const Header& header : headers) {
    rd_kafka_header_add(copy.get(), data_of(header.name), static_cast<ssize_t>(header.name.size()),
                        data_of(header.value), static_cast<ssize_t>(size_of(header.value)));
  }
  return copy;
}

}  // namespace

rd_kafka_resp_err_t produce(rd_kafka_t* producer, rd_kafka_topic_t* topic, const Record& record) {
  HeadersHandle headers = copy_headers(record.headers);
  // The RD_KAFKA_V_ macros are not ISO C++, so the tags are spelt out.
  const rd_kafka_resp_err_t error =
      rd_kafka_producev(producer, RD_KAFKA_VTYPE_RKT, topic,                                 //
                        RD_KAFKA_VTYPE_PARTITION, record.partition,                          //
                        RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,                        //
                        RD_KAFKA_VTYPE_KEY, data_of(record.key), size_of(record.key),        //
                        RD_KAFKA_VTYPE_VALUE, data_of(record.value), size_of(record.value),  //
                        RD_KAFKA_VTYPE_TIMESTAMP, record.timestamp_ms,                       //
                        RD_KAFKA_VTYPE_HEADERS, headers.get(),                               //
                        RD_KAFKA_VTYPE_END);
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) (void)headers.release();  // The message owns them now.
  return error;
}

}  // namespace weir::kafka
