// HTTP as bytes, and a whole host under many threads at once, which TSan watches in
// scripts/sanitize. The routes themselves are tested from outside, in tests/cli/host.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <atomic>
#include <latch>
#include <random>
#include <thread>

#include "diag/http_wire.h"
#include "diag/uri.h"
#include "tests/support/memory_host.h"
#include "weir/errors.h"
#include "weir/lease.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using ::testing::AnyOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Each request as "METHOD PATH BODY;", and then the status of a refusal.
std::string read_in_pieces(std::string_view bytes, std::size_t size) {
  std::string seen;
  RequestReader reader;
  try {
    for (std::size_t at = 0; at < bytes.size(); at += size) {
      reader.feed(bytes.substr(at, size));
      for (auto next = reader.advance(); next != RequestReader::Next::kNeedMore;
           next = reader.advance()) {
        if (next == RequestReader::Next::kSendContinue) continue;
        const Request request = reader.take().request;
        EXPECT_FALSE(request.headers.contains("trailing"));
        seen += fmt::format("{} {} {};", request.method, request.path, request.body);
      }
    }
  } catch (const HttpError& error) {
    seen += std::to_string(error.status());
  }
  return seen;
}

TEST(RequestReader, GivesTheSameHoweverTheBytesArrive) {
  const std::string post = "POST /a HTTP/1.1\r\n";
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  const auto of_size = [&](std::size_t size) {
    return post + "X: " + std::string(size - post.size() - 7, 'x') + "\r\n\r\n";
  };
  const std::pair<std::string, const char*> cases[] = {
      {"HEAD /a?b HTTP/1.1\r\n\r\nGET /c HTTP/1.0\r\n\r\n", "GET /a?b ;GET /c ;"},
      {post + "Content-Length: 2\r\nExpect: 100-continue\r\n\r\n{}GET", "POST /a {};"},
      {chunked + "1\r\n{\r\n1;x\r\n}\r\n0\r\nTrailing: 1\r\n\r\n", "POST /a {};"},
      {chunked + "0\r\n\r\n", "POST /a ;"},
      {of_size(16 << 10), "POST /a ;"},
      {of_size((16 << 10) + 1), "431"},
      {chunked + "0\r\nTrailing: " + std::string(70'000, 'x') + "\r\n\r\n", "431"},
      {post + "Content-Length: 1048576\r\n\r\n", ""},
      {post + "Content-Length: 1048577\r\n\r\n", "413"},
      {chunked + "1\r\na\r\n100000\r\n", "413"},
      {post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "400"},
      {post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400"},
      {post + "Transfer-Encoding: gzip\r\n\r\nGET /b HTTP/1.1\r\n\r\n", "400"},
  };
  for (const auto& [bytes, want] : cases) {
    for (const std::size_t size : {1, 7, 8192, 100'000}) {
      EXPECT_EQ(read_in_pieces(bytes, size), want) << bytes.substr(0, 80) << " by " << size;
    }
  }
}

TEST(ReplyHead, KeepsARoutesTextOnItsLineAndLetsItChooseAPolicy) {
  const std::string head = reply_head(
      {.content_type = "a\r\nb: c",
       .headers = {{"Location", "/x\r\nSet-Cookie: y"}, {"content-security-policy", "own"}},
       .body = "1"},
      true);
  EXPECT_THAT(head, HasSubstr("\r\nLocation: /xSet-Cookie: y\r\n"));
  EXPECT_THAT(head, HasSubstr("\r\nContent-Type: ab: c\r\n"));
  EXPECT_THAT(head, HasSubstr("\r\ncontent-security-policy: own\r\n"));
  EXPECT_THAT(head, Not(HasSubstr("default-src")));
}

TEST(Uri, DecodesAQueryAndRefusesAStrayPercentSign) {
  EXPECT_EQ(parse_query("a=1+2%2B&b=[é]?c=d&a=%C3%A9&e"),
            (Properties{{"a", "1 2+,é"}, {"b", "[é]?c=d"}, {"e", ""}}));
  EXPECT_EQ(percent_encode("a b/é~"), "a%20b%2F%C3%A9~");
  EXPECT_EQ(percent_decode("a+b"), "a+b");
  for (const char* text : {"%", "50%", "%4", "%zz", "a%4g", "%41%"}) {
    EXPECT_THROW((void)percent_decode(text), InputError) << text;
  }
}

TEST(Uri, FindsTheHostOfAnAuthority) {
  for (const auto& [authority, host] : Properties{{"Weir-1.example.:32311", "weir-1.example"},
                                                  {"[::1]:80", "::1"},
                                                  {"::1", "::1"},
                                                  {"*", "*"},
                                                  {"", ""},
                                                  {"my_host:1", "my_host"},
                                                  {"10.0.0.1:80", "10.0.0.1"},
                                                  {"10.0.0.1.example:80", "10.0.0.1.example"},
                                                  {"10.0.0.1x:80", "10.0.0.1x"},
                                                  {"a@localhost", "a@localhost"}}) {
    EXPECT_EQ(bare_host(authority), host) << authority;
  }
  EXPECT_EQ(host_of_url("https://user:p^ss@[::1]:1/a"), "::1");
  EXPECT_TRUE(is_address("::ffff:10.0.0.1"));
  for (const char* name : {"127.0.0.1.example", "1.2.3", "", "::1x", "cafe"}) {
    EXPECT_FALSE(is_address(name)) << name;
  }
}

void in_threads(int count, const std::function<void(int)>& work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      work(number);
    });
  }
}

bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!holds() && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(5ms);
  return holds();
}

std::string stream_json(std::string_view name, std::string_view connector, int note = 0) {
  return fmt::format(R"({{"name":"{}","connectorName":"{}","Status":"READY",)"
                     R"("source":{{"connectionString":"s"}},)"
                     R"("metadata":{{"owner":"o","maxTasks":"2","note":"{}"}}}})",
                     name, connector, note);
}

HttpCall any_call(std::mt19937& random, const std::string& url) {
  const std::string connector = random() % 2 == 0 ? "many" : "solo";
  const std::string name = connector + std::to_string(random() % 2);
  const std::string body = stream_json(name, connector, static_cast<int>(random() % 100));
  const std::string one = url + "/datastream/" + name;
  const std::vector<HttpCall> calls{
      {"POST", url + "/datastream", body},
      {"POST", url + "/datastream", body},
      {"PUT", one, body},
      {"POST", one + "?action=pause"},
      {"POST", one + "?action=stop"},
      {"POST", one + "?action=resume"},
      {"DELETE", one},
      {"GET", url + "/datastream"},
      {"GET", url + "/health"},
      {"GET", url + "/metrics"},
      {"GET", url + "/metrics?format=json"},
      {"GET", url + "/diag?q=allStatus"},
      {"GET", fmt::format("{}/diag?q=status&type=connector&scope={}&content=state&datastream={}",
                          url, connector, name)}};
  return calls[random() % calls.size()];
}

TEST(Threads, AHostTakesAnyMixOfRequestsAndEndsWithNoTaskLeft) {
  testing::MemoryHost host(Properties{{"httpToken", "0123456789abcdef"}});
  const HttpClient client({.token = "0123456789abcdef"});
  std::atomic<int> changes = 0;
  in_threads(6, [&](int number) {
    std::mt19937 random(number);
    for (int round = 0; round < 60; ++round) {
      const HttpCall call = any_call(random, host->url());
      const HttpOutcome outcome = client.send(call);
      ASSERT_TRUE(outcome.reply) << outcome.failure;
      // A stop waits while another thread's resume or delete overtakes it, but never runs out.
      EXPECT_THAT(outcome.reply->status, AnyOf(200, 201, 400, 404, 405, 409))
          << call.method << ' ' << call.url << ": " << outcome.reply->body;
      if (call.method != "GET" && outcome.reply->status < 300) ++changes;
    }
  });
  EXPECT_GT(changes, 20);
  for (const SharedStream& stream : host->host().listing().streams) {
    (void)host->call("DELETE", "/datastream/" + stream->name, "");
  }
  EXPECT_TRUE(eventually(
      [&] { return host->host().listing().streams.empty() && host->host().reports().empty(); }));
}

TEST(Threads, AHostStopsWhileRequestsArrive) {
  std::optional<testing::MemoryHost> host(std::in_place);
  const std::string url = (*host)->url();
  const HttpClient client({});
  std::atomic<int> answered = 0;
  in_threads(5, [&](int number) {
    if (number == 0) {
      EXPECT_TRUE(eventually([&] { return answered > 60; }));
      return host.reset();
    }
    for (std::mt19937 random(number); client.send(any_call(random, url)).reply;) ++answered;
  });
}

TEST(Threads, AMapLosesNoUpdateWhileWatchersComeAndGo) {
  const auto map = make_memory_map();
  in_threads(4, [&](int) {
    for (int round = 0; round < 100; ++round) {
      std::atomic<int> told = 0;
      const auto watch = map->watch("tally", [&] { ++told; });
      update(*map, "tally", [](const auto& marks) { return marks.value_or("") + '|'; });
      EXPECT_GT(told, 0);
      EXPECT_EQ(map->scan("").size(), 1);
    }
  });
  EXPECT_EQ(map->get("tally")->value.size(), 400);
}

TEST(Threads, ALeaseHasOneHolderAtATime) {
  const auto map = make_memory_map();
  std::vector<std::int64_t> epochs;  // Only the lease guards it.
  in_threads(4, [&](int number) {
    Lease lease(*map, system_clock(), "lease", std::to_string(number));
    const std::jthread onlooker([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (lease.held()) {
          EXPECT_GT(lease.epoch(), 0);
        }
        std::this_thread::sleep_for(1ms);
      }
    });
    for (int round = 0; round < 10; ++round) {
      bool held = false;
      ASSERT_TRUE(eventually([&] { return held = held || lease.maintain(); }));
      epochs.push_back(lease.epoch());
      lease.release();
    }
  });
  EXPECT_EQ(epochs.size(), 40);
  EXPECT_TRUE(std::ranges::is_sorted(epochs));
}

}  // namespace
}  // namespace weir
