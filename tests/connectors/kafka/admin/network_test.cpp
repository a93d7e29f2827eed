#include <arpa/inet.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <unistd.h>

#include <thread>

#include "connectors/kafka/admin/admin.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

// Holds a loopback port. It refuses connections until it listens, and is silent until it answers.
class Port {
 public:
  Port() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
    number = ntohs(address.sin_port);
  }
  ~Port() {
    shutdown(socket_, SHUT_RDWR);
    if (server_.joinable()) server_.join();
    close(socket_);
  }

  void listen() const { ::listen(socket_, SOMAXCONN); }

  // On each connection, sends one of these after each request, and then hangs up.
  void answer(const std::vector<std::string>& replies) {
    listen();
    server_ = std::thread([this, replies] {
      for (int peer; (peer = accept(socket_, nullptr, nullptr)) >= 0; close(peer)) {
        for (const std::string& reply : replies) {
          char request[4096];
          if (read(peer, request, sizeof request) <= 0) break;
          send(peer, reply.data(), reply.size(), MSG_NOSIGNAL);
        }
      }
    });
  }

  [[nodiscard]] std::string address() const { return fmt::format("127.0.0.1:{}", number); }
  std::int32_t number = 0;

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::thread server_;
};

TEST(AdminOnBadPorts, NamesAnAddressThatRefusesOrStaysSilent) {
  Port closed;
  Port silent;
  silent.listen();
  Admin admin({.brokers = {closed.address(), silent.address()}}, 300ms);
  EXPECT_THAT([&] { (void)admin.metadata(); },
              ThrowsMessage<RetriableError>(
                  AllOf(HasSubstr(closed.address()), HasSubstr(silent.address()))));
  EXPECT_THAT([&] { (void)Admin({.brokers = {closed.address()}}, 1h).metadata(); },
              ThrowsMessage<RetriableError>(HasSubstr("Connection refused")));
}

TEST(AdminOnBadPorts, CancelEndsTheRunningCallAndLaterOnes) {
  Port silent;
  silent.listen();
  Admin admin({.brokers = {silent.address()}}, 24h);
  const std::jthread canceller([&] { admin.cancel(); });
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT([&] { (void)admin.metadata(); },
                ThrowsMessage<RetriableError>(HasSubstr("cancelled")));
  }
}

TEST(AdminOnBadPorts, SaysWhatIsWrongWithAReply) {
  // No error, and one API: Metadata, in version 2 alone.
  const std::string versions = "\0\0\0\x14\0\0\0\1\0\0\0\0\0\1\0\3\0\2\0\2\0\0\0\0"s;
  const struct {
    std::vector<std::string> replies;
    const char* want;
  } cases[] = {
      {{"HTTP/1.1 400 Bad Request\r\n\r\n"}, "not a Kafka broker"},
      {{"\x15\3\3\0\2\2\x50"s}, "this listener speaks TLS"},
      {{"\0\0\0\6\0\0\0\1\0\x23"s}, "Kafka 2.8 or later"},
      {{"\0\0\0\6\0\0\0\7\0\0"s}, "answers another request"},
      {{"\0\0\0\0"s}, "ends in the middle"},
      {{versions, "\x40\0\0\1"s}, "the limit of 1 GiB"},
      {{versions, "\x3f\0\0\0 and no more"s}, "closed the connection"},
      {{versions, "\0\0\0\x08\0\0\0\2\x7f\xff\xff\xff"s}, "a Metadata reply that weir cannot use"},
      {{versions}, "wants a login"},
  };
  for (const auto& c : cases) {
    Port port;
    port.answer(c.replies);
    EXPECT_THAT(
        [&] { (void)Admin({.brokers = {port.address()}}, 60s).metadata(); },
        ThrowsMessage<std::runtime_error>(AllOf(HasSubstr(c.want), HasSubstr(port.address()))));
  }
}

std::string int32(std::size_t value) {
  const std::uint32_t bytes = htonl(static_cast<std::uint32_t>(value));
  return {reinterpret_cast<const char*>(&bytes), sizeof bytes};
}

std::string frame(std::size_t correlation_id, const std::string& body) {
  return int32(4 + body.size()) + int32(correlation_id) + body;
}

// Under ZooKeeper a broker does not forward requests to the controller.
TEST(AdminOnScriptedBrokers, GoesToTheControllerWhenABrokerRefusesToStandIn) {
  // Metadata in version 2, and ListPartitionReassignments.
  const std::string versions = frame(1, "\0\0\0\0\0\2\0\3\0\2\0\2\0\x2e\0\0\0\0"s);
  Port controller;
  const std::string one_move = "\2\2t\2"s + int32(4) + "\1\1\1\0\0"s;
  controller.answer({versions, frame(2, "\0\0\0\0\0\0\0\0"s + one_move)});
  Port other;
  const std::string broker_7 =
      int32(7) + "\0\011127.0.0.1"s + int32(controller.number) + "\xff\xff";
  other.answer({versions, frame(2, "\0\0\0\0\0\0\x29\0\1"s),
                frame(3, int32(1) + broker_7 + "\xff\xff" + int32(7) + int32(0))});
  EXPECT_TRUE(Admin({.brokers = {other.address()}}, 60s).reassignments().contains({"t", 4}));
}

// librdkafka's built-in cluster, on which the demo runs.
struct AdminOnMock : ::testing::Test {
  AdminOnMock() {
    rd_kafka_conf_t* conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, nullptr);
    owner = rd_kafka_new(RD_KAFKA_PRODUCER, conf, nullptr, 0);
    mock = rd_kafka_mock_cluster_new(owner, 3);
    rd_kafka_mock_topic_create(mock, "orders", 6, 3);
    cluster.brokers = parse_brokers(rd_kafka_mock_cluster_bootstraps(mock), "mock");
  }
  ~AdminOnMock() override {
    rd_kafka_mock_cluster_destroy(mock);
    rd_kafka_destroy(owner);
  }

  rd_kafka_t* owner;
  rd_kafka_mock_cluster_t* mock;
  Cluster cluster;
};

TEST_F(AdminOnMock, ReadsMetadataWithoutCreatingTopics) {
  rd_kafka_mock_broker_set_rack(mock, 2, "east");
  Admin admin(cluster, 60s);
  EXPECT_THAT(admin.metadata({"absent"}).topics, IsEmpty());
  const Metadata found = admin.metadata();
  ASSERT_EQ(found.brokers.size(), 3);
  EXPECT_EQ(found.brokers[1].rack, "east");
  ASSERT_EQ(found.topics.size(), 1);
  EXPECT_EQ(found.topics[0].partitions.size(), 6);
  EXPECT_EQ(admin.offsets(found, OffsetKind::kLastStable, 60s).size(), 6);
  EXPECT_FALSE(admin.create_topic({.name = "orders"}));
  EXPECT_THROW(admin.create_topic({.name = "new"}), UnsupportedRequest);
  EXPECT_THROW((void)admin.topic_configs({"orders"}), UnsupportedRequest);
}

TEST_F(AdminOnMock, PassesOverASilentBootstrapServerAndOutlivesEachBroker) {
  Port silent;
  silent.listen();
  cluster.brokers.push_back(silent.address());
  Admin admin(cluster, 24h);
  for (std::int32_t alive = 1; alive <= 3; ++alive) {
    rd_kafka_mock_broker_set_up(mock, alive);
    for (std::int32_t id = 1; id <= 3; ++id) {
      if (id != alive) rd_kafka_mock_broker_set_down(mock, id);
    }
    EXPECT_EQ(admin.metadata().topics.size(), 1);
  }
}

TEST_F(AdminOnMock, ASilentLeaderCostsOnlyItsOwnPartitions) {
  for (int index = 0; index < 6; ++index) {
    rd_kafka_mock_partition_set_leader(mock, "orders", index, index % 3 + 1);
  }
  Port silent;
  silent.listen();
  Admin admin(cluster, 60s);
  Metadata found = admin.metadata();
  found.brokers[0].port = silent.number;
  const auto offsets = admin.offsets(found, OffsetKind::kLatest, 2s);
  EXPECT_EQ(offsets.size(), 4);
  EXPECT_FALSE(offsets.contains({"orders", 3}));
  EXPECT_THAT(admin.log_dirs({found.brokers[0]}, 50ms).at(1).error,
              HasSubstr(silent.address() + ": no answer in time"));
}

}  // namespace
}  // namespace weir::kafka
