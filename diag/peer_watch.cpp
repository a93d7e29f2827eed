#include "diag/peer_watch.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <map>
#include <utility>

#include "framework/api/http_client.h"

namespace weir {
namespace {

constexpr Millis kWatchTick{200};
constexpr Millis kUnreachedPause{1'000};

// A container's address may vanish with its process, and then nothing refuses.
constexpr Millis kReconnectWithin{2'000};

// Another host may drop a dead one first, and this one's tasks must still learn of the death.
constexpr Millis kWatchAfterLeaving{3'000};

// Returns false if it was cut short.
bool rest(Millis time, const std::stop_token& stop) {
  Mutex mutex;
  MutexLock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

// A connection on which nothing is sent.
class SilentConnection {
 public:
  SilentConnection(const addrinfo& to, std::stop_token stop)
      : socket_(socket(to.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
        stop_(std::move(stop)) {
    error_ = socket_ < 0 || connect(socket_, to.ai_addr, to.ai_addrlen) != 0 ? errno : 0;
    if (error_ != EINPROGRESS) return;
    error_ = ETIMEDOUT;
    socklen_t size = sizeof error_;
    if (await(POLLOUT, kReconnectWithin)) {
      getsockopt(socket_, SOL_SOCKET, SO_ERROR, &error_, &size);
    }
  }
  SilentConnection(const SilentConnection&) = delete;
  SilentConnection& operator=(const SilentConnection&) = delete;
  ~SilentConnection() {
    if (socket_ >= 0) close(socket_);
  }

  [[nodiscard]] int error() const { return error_; }
  [[nodiscard]] bool ends_within(Millis time) const { return await(POLLRDHUP, time); }

 private:
  // By ticks and not by the clock, so that a halt of this process does not count.
  [[nodiscard]] bool await(short event, Millis time) const {
    pollfd wanted{.fd = socket_, .events = event, .revents = 0};
    for (auto ticks = time / kWatchTick; ticks > 0 && !stop_.stop_requested(); --ticks) {
      if (poll(&wanted, 1, kWatchTick.count()) > 0) return true;
    }
    return false;
  }

  const int socket_;
  const std::stop_token stop_;
  int error_ = 0;
};

// Returns whether the other end has closed a connection, and then taken no new one.
bool outlive(const addrinfo& address, Millis renew_after, const std::stop_token& stop) {
  for (bool closed = false; !stop.stop_requested();) {
    const SilentConnection connection(address, stop);
    if (const int error = connection.error()) {
      return closed && !stop.stop_requested() &&
             (error == ECONNREFUSED || error == EHOSTUNREACH || error == ETIMEDOUT);
    }
    closed = connection.ends_within(renew_after);
    if (closed) rest(kWatchTick, stop);
  }
  return false;
}

bool await_death(HttpUrl url, Millis renew_after, const std::stop_token& stop) {
  std::erase_if(url.host, [](char c) { return c == '[' || c == ']'; });
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  do {
    addrinfo* found = nullptr;
    if (getaddrinfo(url.host.c_str(), url.port.c_str(), &hints, &found) != 0) continue;
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
    for (; found != nullptr && !stop.stop_requested(); found = found->ai_next) {
      if (outlive(*found, renew_after, stop)) return true;
    }
  } while (rest(kUnreachedPause, stop));
  return false;
}

}  // namespace

PeerWatch::PeerWatch(Member self, Hosts hosts, Died died, Millis renew_after)
    : self_(std::move(self)),
      hosts_(std::move(hosts)),
      died_(std::move(died)),
      renew_after_(renew_after),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

bool PeerWatch::is_watchable(const Member& host) const {
  // The coordinator asks the kernel about these.
  if (!self_.pid_space.empty() && host.pid_space == self_.pid_space) return false;
  const std::optional<HttpUrl> url = parse_http_url(host.url);
  if (!url || host.instance == self_.instance) return false;
  const bool loopback =
      url->host == "localhost" || url->host == "[::1]" || url->host.starts_with("127.");
  return !loopback || host.machine == self_.machine;
}

void PeerWatch::run(const std::stop_token& stop) const {
  struct Watched {
    Instant listed_at;
    std::jthread thread;
  };
  std::map<std::pair<std::string, std::int64_t>, Watched> watched;  // By instance and its entry.
  do {
    const Instant now = system_clock().now();
    const std::shared_ptr<const Assignment> assignment = hosts_();
    for (const Member& host : assignment->hosts) {
      if (!is_watchable(host)) continue;
      Watched& each = watched[{host.instance, host.since_ms}];
      each.listed_at = now;
      if (each.thread.joinable()) continue;
      each.thread = std::jthread([this, host](const std::stop_token& own) {
        const std::optional<HttpUrl> url = parse_http_url(host.url);
        if (url && await_death(*url, renew_after_, own)) died_(host);
      });
    }
    std::erase_if(watched, [&](const auto& entry) {
      return now - entry.second.listed_at > kWatchAfterLeaving;
    });
  } while (rest(kWatchTick, stop));
  for (auto& entry : watched) entry.second.thread.request_stop();  // So that they end together.
}

}  // namespace weir
