#include "diag/peer_watch.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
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

}  // namespace
}  // namespace weir
