#include <gmock/gmock.h>

#include <cstdlib>
#include <deque>
#include <future>

#include "tests/connectors/kafka/net/scripted_broker.h"
#include "tests/support/eventually.h"

namespace weir::kafka::wire {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using weir::testing::eventually;
using weir::testing::Peer;
using weir::testing::ScriptedBroker;

constexpr std::size_t kMoreThanSocketsHold = 32 << 20;

// A reply's text, or the failure's.
using Outcome = std::future<std::string>;

struct Client {
  explicit Client(const ScriptedBroker& broker)
      : to(broker.address), network(make_network(broker.cluster())) {}

  Outcome send(std::string body, Call call = {.timeout = 1h}) const {
    const auto outcome = std::make_shared<std::promise<std::string>>();
    call.to = to;
    call.request = {weir::testing::kEcho,
                    [body = std::move(body)](Writer& out) { out.borrow(body); }};
    if (!call.pipeline) call.pipeline = pipeline;
    network->send(std::move(call), [outcome](const Reply& reply) {
      try {
        outcome->set_value(reply.read([](Reader& in) { return in.string(); }));
      } catch (const RetriableError& error) {
        outcome->set_value(error.what());
      }
    });
    return outcome->get_future();
  }

  BrokerAddress to;
  std::unique_ptr<Network> network;
  std::shared_ptr<const void> pipeline = std::make_shared<char>();
};

void say(const Peer& peer, const Peer::Request& request, std::string_view text) {
  Writer out;
  out.string(text);
  peer.answer(request, std::move(out).take());
}

void echo(const Peer& peer) {
  while (const auto request = peer.read()) say(peer, *request, request->body);
}

void halt_for_two_seconds() {
  const std::string script = fmt::format("kill -STOP {0}; sleep 2; kill -CONT {0}", getpid());
  ASSERT_EQ(std::system(script.c_str()), 0);
}

TEST(Pipeline, WritesInOrderWithoutWaitingForReplies) {
  const auto digest = [](const std::string& body) {
    return std::to_string(std::hash<std::string>{}(body));
  };
  const ScriptedBroker broker([&](const Peer& peer) {
    std::vector<Peer::Request> requests;
    while (const auto request = requests.size() < 5 ? peer.read() : std::nullopt) {
      requests.push_back(*request);
    }
    for (std::size_t place = 0; place < requests.size(); ++place) {
      say(peer, requests[place], fmt::format("{} {}", place, digest(requests[place].body)));
    }
  });
  const Client client(broker);
  const std::vector<std::string> bodies{std::string(kMoreThanSocketsHold, 'a'), "b",
                                        std::string(100'000, 'c'), "", "e"};
  std::vector<Outcome> outcomes;
  for (const std::string& body : bodies) outcomes.push_back(client.send(body));
  for (std::size_t place = 0; place < bodies.size(); ++place) {
    EXPECT_EQ(outcomes[place].get(), fmt::format("{} {}", place, digest(bodies[place])));
  }
  EXPECT_EQ(broker.opened, 1);
}

TEST(Pipeline, HeldCallsGoAtAFlushAndNoReplyWaitsForOneThatNeverComes) {
  const ScriptedBroker broker([&](const Peer& peer) {
    std::vector<Peer::Request> requests;
    while (const auto request = peer.read()) {
      requests.push_back(*request);
      if (requests.size() == 5) say(peer, requests[0], "first");
      if (requests.size() < 6) continue;
      for (std::size_t at = 1; at < 6; ++at) say(peer, requests[at], requests[at].body);
    }
  });
  const Client client(broker);
  std::vector<Outcome> outcomes;
  for (const char* body : {"0", "1", "2", "3", "4"}) {
    outcomes.push_back(client.send(body, {.timeout = 1h, .held = true, .least_reply_bytes = 11}));
  }
  client.network->flush();
  EXPECT_EQ(outcomes[0].get(), "first");
  outcomes.push_back(client.send("5"));
  for (std::size_t at = 1; at < 6; ++at) EXPECT_EQ(outcomes[at].get(), std::to_string(at));
}

TEST(Pipeline, RepliesOfAnySizeArriveWholeThroughAnyReceiveBuffer) {
  const ScriptedBroker broker([](const Peer& peer) {
    while (const auto request = peer.read()) {
      Writer out;
      out.string(request->body);
      out.raw(std::string(std::stoi(request->body), 'x'));
      peer.answer(*request, std::move(out).take());
    }
  });
  for (const char* buffer : {"0", "16384"}) {
    Client client(broker);
    Cluster cluster = broker.cluster();
    cluster.client["socket.receive.buffer.bytes"] = buffer;
    client.network = make_network(cluster);
    std::vector<std::pair<std::string, Outcome>> outcomes;
    for (const int bytes : {0, 4080, 1, 4082, 4096, 3'000'000, 0, 8190, 600'000, 2}) {
      outcomes.emplace_back(std::to_string(bytes), client.send(std::to_string(bytes)));
    }
    for (auto& [asked, outcome] : outcomes) EXPECT_EQ(outcome.get(), asked);
  }
}

TEST(Pipeline, FailsAllUnderWayWhenTheConnectionBreaksAndSendsNoneAgain) {
  std::atomic<int> arrived = 0;
  const ScriptedBroker broker([&](const Peer& peer) {
    while (const auto request = peer.read()) {
      ++arrived;
      if (request->body == "last") return;
      if (request->body != "held") say(peer, *request, request->body);
    }
  });
  const Client client(broker);
  EXPECT_EQ(client.send("before").get(), "before");
  Outcome held = client.send("held");
  EXPECT_THAT(client.send("last").get(), HasSubstr("it closed the connection"));
  EXPECT_THAT(held.get(), HasSubstr("it closed the connection"));
  EXPECT_EQ(client.send("after").get(), "after");
  EXPECT_EQ(arrived, 4);
}

TEST(Pipeline, OneDeadlineEndsAllCallsAndTheConnection) {
  std::atomic<bool> arrived = false;
  const ScriptedBroker broker([&](const Peer& peer) {
    while (peer.read()) arrived = true;
  });
  const Client client(broker);
  Outcome patient = client.send("patient");
  ASSERT_TRUE(eventually([&] { return arrived.load(); }));
  EXPECT_THAT(client.send("hasty", {.timeout = 20ms}).get(), HasSubstr("no answer in time"));
  EXPECT_THAT(patient.get(), HasSubstr("no answer in time"));
  EXPECT_TRUE(eventually([&] { return broker.closed == 1; }));
}

TEST(Pipeline, FailsWhileTheBrokerTakesNoConnection) {
  ScriptedBroker broker(echo);
  broker.most_open = 0;
  const Client client(broker);
  EXPECT_THAT(client.send("a").get(), HasSubstr("cannot reach Kafka at " + broker.address.text()));
  broker.most_open = 1;
  EXPECT_EQ(client.send("b").get(), "b");
}

TEST(Pipeline, DoesNotUseAConnectionThatWasClosedWhileIdle) {
  std::atomic<int> may_close = 0;
  const ScriptedBroker broker([&](const Peer& peer) {
    const auto request = peer.read();
    if (!request) return;
    say(peer, *request, request->body);
    eventually([&] { return may_close > std::stoi(request->body); });
  });
  const Client client(broker);
  for (int round = 0; round < 3; ++round) {
    const Call call{.timeout = 1h, .pipeline = std::make_shared<char>()};
    EXPECT_EQ(client.send(std::to_string(round), call).get(), std::to_string(round));
    ++may_close;
    ASSERT_TRUE(eventually([&] { return broker.closed > round; }));
  }
}

TEST(Pipeline, IdleOnesHoldNoConnection) {
  const ScriptedBroker broker(echo);
  const Client client(broker);
  std::vector<Call> calls;
  for (int count = 0; count < 500; ++count) {
    calls.push_back({.timeout = 1h, .pipeline = std::make_shared<char>()});
    EXPECT_EQ(client.send("a", calls.back()).get(), "a");
  }
  EXPECT_LE(broker.opened, 10);
}

// Keeps five numbered calls under way until `enough`, and checks each reply.
void keep_busy(const Client& client, const std::function<bool()>& enough) {
  std::deque<Outcome> under_way;
  for (int sent = 0, answered = 0; !enough() || !under_way.empty(); ++answered) {
    while (!enough() && under_way.size() < 5) {
      under_way.push_back(client.send(std::to_string(sent++)));
    }
    if (under_way.empty()) return;
    ASSERT_EQ(under_way.front().get(), std::to_string(answered));
    under_way.pop_front();
  }
}

TEST(Pipeline, ABusyOneLogsInAnewAndKeepsItsOrder) {
  std::atomic<int> next = 0;
  const ScriptedBroker broker(
      [&](const Peer& peer) {
        while (const auto request = peer.read()) {
          std::this_thread::sleep_for(1ms);  // So the pipeline is never empty.
          say(peer, *request,
              request->body == std::to_string(next++) ? request->body : "misplaced");
        }
      },
      300ms);
  keep_busy(Client(broker), [&] { return broker.opened >= 4; });
}

TEST(Pipeline, ABusyOneSharesTheOnlyConnectionThatTheBrokerAllows) {
  std::atomic<bool> busy = false;
  ScriptedBroker broker([&](const Peer& peer) {
    while (const auto request = peer.read()) {
      busy = true;
      std::this_thread::sleep_for(1ms);
      say(peer, *request, request->body);
    }
  });
  broker.most_open = 1;
  const Client client(broker);
  std::atomic<bool> served = false;
  const std::jthread first([&] { keep_busy(client, [&] { return served.load(); }); });
  EXPECT_TRUE(eventually([&] { return busy.load(); }));
  EXPECT_EQ(client.send("b", {.timeout = 1min, .pipeline = std::make_shared<char>()}).get(), "b");
  served = true;
}

// It takes the first bytes of a request, and the rest only when the test says so.
struct SlowReader {
  std::atomic<bool> begun = false;
  std::atomic<bool> may_read = false;
  std::atomic<int> whole = 0;
  ScriptedBroker broker{[this](const Peer& peer) {
    peer.await_bytes();
    begun = true;
    eventually([&] { return may_read.load(); });
    while (const auto request = peer.read()) say(peer, *request, std::to_string(++whole));
  }};
};

TEST(Pipeline, WritesNoMoreAfterAHalt) {
  SlowReader reader;
  const Client client(reader.broker);
  const Call call{.timeout = 1h, .longest_halt = 1500ms};
  Outcome begun = client.send(std::string(kMoreThanSocketsHold, 'a'), call);
  Outcome queued = client.send("b", call);
  ASSERT_TRUE(eventually([&] { return reader.begun.load(); }));
  halt_for_two_seconds();
  reader.may_read = true;
  EXPECT_THAT(begun.get(), HasSubstr("this process was halted"));
  EXPECT_THAT(queued.get(), HasSubstr("this process was halted"));
  ASSERT_TRUE(eventually([&] { return reader.broker.closed == 1; }));
  EXPECT_EQ(client.send("c", call).get(), "1");
}

TEST(Pipeline, ASlowBrokerIsNoHalt) {
  SlowReader reader;
  const Client client(reader.broker);
  Outcome outcome =
      client.send(std::string(kMoreThanSocketsHold, 'a'), {.timeout = 1h, .longest_halt = 2s});
  EXPECT_EQ(outcome.wait_for(3s), std::future_status::timeout);
  reader.may_read = true;
  EXPECT_EQ(outcome.get(), "1");
}

}  // namespace
}  // namespace weir::kafka::wire
