// The least that copies a topic with librdkafka: no group, no commits, no handling of errors.
// bare_copy SOURCE TOPIC DESTINATION TOPIC PARTITIONS [PRODUCER_KEY VALUE]... runs until killed.

#include <librdkafka/rdkafka.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

namespace {

rd_kafka_t* open_client(rd_kafka_type_t type, const std::vector<std::string>& settings) {
  std::array<char, 512> cause{};
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  bool good = true;
  for (std::size_t at = 0; good && at + 1 < settings.size(); at += 2) {
    good = rd_kafka_conf_set(conf, settings[at].c_str(), settings[at + 1].c_str(), cause.data(),
                             cause.size()) == RD_KAFKA_CONF_OK;
  }
  if (rd_kafka_t* client = good ? rd_kafka_new(type, conf, cause.data(), cause.size()) : nullptr)
    return client;
  std::fprintf(stderr, "bare_copy: %s\n", cause.data());
  std::exit(2);
}

}  // namespace

int main(int count, char** args) {
  if (count < 6) return 2;
  // A queue that holds over a second of traffic spares it librdkafka's pause after a full one.
  rd_kafka_t* consumer = open_client(
      RD_KAFKA_CONSUMER, {"bootstrap.servers", args[1], "check.crcs", "true", "queued.min.messages",
                          "10000000", "queued.max.messages.kbytes", "1048576"});
  std::vector<std::string> settings{"bootstrap.servers", args[3], "enable.idempotence", "true"};
  settings.insert(settings.end(), args + 6, args + count);
  rd_kafka_t* producer = open_client(RD_KAFKA_PRODUCER, settings);
  rd_kafka_topic_t* source = rd_kafka_topic_new(consumer, args[2], nullptr);
  rd_kafka_topic_t* destination = rd_kafka_topic_new(producer, args[4], nullptr);
  rd_kafka_queue_t* queue = rd_kafka_queue_new(consumer);
  for (int partition = std::stoi(args[5]); partition-- > 0;) {
    rd_kafka_consume_start_queue(source, partition, RD_KAFKA_OFFSET_BEGINNING, queue);
  }
  for (;;) {
    const std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)> message(
        rd_kafka_consume_queue(queue, 100), rd_kafka_message_destroy);
    if (!message || message->err != RD_KAFKA_RESP_ERR_NO_ERROR) continue;
    while (rd_kafka_produce(destination, message->partition,
                            RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK, message->payload,
                            message->len, message->key, message->key_len, nullptr) != 0) {
      rd_kafka_poll(producer, 10);
    }
  }
}
