#include "diag/peer_watch.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>

#include "tests/support/eventually.h"

namespace weir {
namespace {

// Holds a loopback port, and refuses connections unless it listens.
class WatchedPort {
 public:
  WatchedPort() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(socket_, reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
    url = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  }
  ~WatchedPort() { close(socket_); }

  void listen() const { ::listen(socket_, SOMAXCONN); }
  void close_an_idle_connection() const { close(accept(socket_, nullptr, nullptr)); }

  // As the kernel does for a process that ends.
  void end() const {
    const int connection = accept(socket_, nullptr, nullptr);
    shutdown(socket_, SHUT_RDWR);
    close(connection);
  }

  [[nodiscard]] int take_connection() const {
    pollfd waiting{.fd = socket_, .events = POLLIN, .revents = 0};
    const bool any = testing::eventually([&] { return poll(&waiting, 1, 0) > 0; });
    return any ? accept(socket_, nullptr, nullptr) : -1;
  }

  // No new connection is answered, and those that it has are left alone.
  void cut_off_for(Millis time) const {
    sock_filter drop_all{BPF_RET | BPF_K, 0, 0, 0};
    const sock_fprog filter{1, &drop_all};
    EXPECT_EQ(setsockopt(socket_, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter), 0);
    std::this_thread::sleep_for(time);
    EXPECT_EQ(setsockopt(socket_, SOL_SOCKET, SO_DETACH_FILTER, &filter, sizeof filter), 0);
  }

  std::string url;

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
};

TEST(PeerWatch, ReportsOnlyAHostThatWasReachedAndHasEnded) {
  const WatchedPort mortal;
  const WatchedPort frozen;
  const WatchedPort never_reached;
  mortal.listen();
  frozen.listen();
  const auto host = [](const char* instance, const char* machine, const WatchedPort& port) {
    return Member{.instance = instance, .machine = machine, .url = port.url, .pid_space = instance};
  };
  const auto assignment = std::make_shared<const Assignment>(
      Assignment{.hosts = {host("mortal", "here", mortal), host("frozen", "here", frozen),
                           host("unreached", "here", never_reached),
                           host("at its own machine's loopback", "there", mortal)}});
  std::atomic<int> right = 0;
  std::atomic<int> wrong = 0;
  {
    const PeerWatch watch(
        {.instance = "self", .machine = "here", .pid_space = "self"}, [&] { return assignment; },
        [&](const Member& dead) { ++(dead.instance == "mortal" ? right : wrong); });
    for (int round = 0; round < 3; ++round) mortal.close_an_idle_connection();
    EXPECT_EQ(right, 0);
    mortal.end();
    EXPECT_TRUE(testing::eventually([&] { return right == 1; }));
  }
  EXPECT_EQ(wrong, 0);
}

TEST(PeerWatch, RenewsItsConnectionAndTakesNoFaultOfTheNetworkThenForADeath) {
  const WatchedPort port;
  port.listen();
  const auto assignment = std::make_shared<const Assignment>(
      Assignment{.hosts = {{.instance = "other", .machine = "here", .url = port.url}}});
  std::atomic<int> deaths = 0;
  const PeerWatch watch(
      {.instance = "self", .machine = "here"}, [&] { return assignment; },
      [&](const Member&) { ++deaths; }, Millis{400});
  const int first = port.take_connection();
  port.cut_off_for(Millis{3'000});
  char byte = 0;
  EXPECT_TRUE(testing::eventually([&] { return recv(first, &byte, 1, MSG_DONTWAIT) == 0; }));
  close(first);
  EXPECT_EQ(close(port.take_connection()), 0);
  EXPECT_EQ(deaths, 0);
}

}  // namespace
}  // namespace weir
