#include "connectors/balancer/commands/demo_broker.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <array>
#include <stdexcept>

namespace weir::balancer {

struct DemoBroker::Handles {
  std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)> owner{nullptr, rd_kafka_destroy};
  std::unique_ptr<rd_kafka_mock_cluster_t, decltype(&rd_kafka_mock_cluster_destroy)> mock{
      nullptr, rd_kafka_mock_cluster_destroy};
};

DemoBroker::DemoBroker() : handles_(std::make_unique<Handles>()) {
  std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> conf(rd_kafka_conf_new(),
                                                                          rd_kafka_conf_destroy);
  rd_kafka_conf_set_log_cb(conf.get(), nullptr);  // It would complain of having no brokers.
  std::array<char, 512> cause{};
  handles_->owner.reset(rd_kafka_new(RD_KAFKA_PRODUCER, conf.get(), cause.data(), cause.size()));
  if (!handles_->owner)
    throw std::runtime_error(std::string("cannot start librdkafka: ") + cause.data());
  (void)conf.release();  // The client has taken it.
  handles_->mock.reset(rd_kafka_mock_cluster_new(handles_->owner.get(), 1));
  if (!handles_->mock) {
    throw std::runtime_error(
        "cannot start the built-in broker. Check that this process may listen on 127.0.0.1.");
  }
}

DemoBroker::~DemoBroker() = default;

void DemoBroker::create_topic(const std::string& name, std::int64_t partitions) {
  const rd_kafka_resp_err_t error = rd_kafka_mock_topic_create(handles_->mock.get(), name.c_str(),
                                                               static_cast<int>(partitions), 1);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw std::runtime_error("cannot create topic " + name +
                             " on the built-in broker: " + rd_kafka_err2str(error));
  }
}

kafka::Cluster DemoBroker::cluster() const {
  return {.brokers = {rd_kafka_mock_cluster_bootstraps(handles_->mock.get())}};
}

}  // namespace weir::balancer
