#include "diag/request_forwarder.h"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "diag/restli.h"
#include "diag/routes.h"
#include "weir/errors.h"

namespace weir {
namespace {

constexpr std::size_t kMaxThreads = 128;
constexpr int kMisdirected = 421;

}  // namespace

std::optional<DeferredReply> RequestForwarder::find(const Route& route, const Request& request) {
  if (const std::string meant = value_of(request.headers, kInstanceHeader); !meant.empty()) {
    if (meant == host_.instance_name()) return std::nullopt;
    throw HttpError(kMisdirected, fmt::format("This is {}, another host. Each needs an "
                                              "httpAdvertisedUrl that leads to it alone.",
                                              host_.instance_name()));
  }
  const auto assignment = host_.cluster().assignment;
  const auto is_other = [&](const Member& host) { return host.instance != host_.instance_name(); };
  if (std::ranges::none_of(assignment->hosts, is_other)) return std::nullopt;

  if (route.path == kDiagPath || route.path == kHostsPath) {
    const auto reply = route.path == kDiagPath ? diag_reply : hosts_reply;
    return broadcasts_.defer([this, reply, request] { return reply(host_, request, &peers_); });
  }
  const Member* runner =
      route.forwarded ? assignment->runner(value_of(request.parameters, "datastream")) : nullptr;
  if (runner != nullptr) {
    if (!is_other(*runner)) return std::nullopt;
    return forwards_.defer([this, assignment, runner, request] {
      return peers_.forward(*assignment, *runner, request);
    });
  }
  const bool reads_datastreams = request.method == "GET" && (route.path == "/datastream" ||
                                                             route.path == "/datastream/{name}");
  if (!route.forwarded && !reads_datastreams) return std::nullopt;
  return (route.forwarded ? forwards_ : reads_).defer([this, &route, request] {
    host_.datastreams().catch_up();
    return route.handle(request, host_);
  });
}

void RequestForwarder::close() {
  for (RequestThreads* threads : {&forwards_, &broadcasts_, &reads_}) threads->close();
}

DeferredReply RequestForwarder::RequestThreads::defer(std::function<Response()> work) {
  const auto task = std::make_shared<std::packaged_task<Response()>>(std::move(work));
  const auto reply = std::make_shared<std::future<Response>>(task->get_future());
  return {.wait =
              [this, task](std::function<void()> ready) {
                // Never copied: it holds a connection, which must end on the server's thread.
                const auto once = std::make_shared<std::function<void()>>(std::move(ready));
                const auto finish = [once] { std::exchange(*once, nullptr)(); };
                if (!start([task, finish] {
                      (*task)();
                      finish();
                    })) {
                  finish();
                }
              },
          .finish =
              [reply] {
                if (reply->wait_for(Millis{0}) == std::future_status::ready) return reply->get();
                throw RetriableError(
                    "This host is stopping, or too many requests wait for other hosts. Try again.");
              }};
}

bool RequestForwarder::RequestThreads::start(std::function<void()> work) {
  const MutexLock lock(mutex_);
  running_.remove_if([](const std::future<void>& thread) {
    return thread.wait_for(Millis{0}) == std::future_status::ready;
  });
  if (closed_ || running_.size() >= kMaxThreads) return false;
  try {
    running_.push_back(std::async(std::launch::async, std::move(work)));
  } catch (const std::system_error&) {
    return false;
  }
  return true;
}

void RequestForwarder::RequestThreads::close() {
  std::list<std::future<void>> running;
  const MutexLock lock(mutex_);
  closed_ = true;
  running.swap(running_);  // They are waited for after the lock has gone.
}

}  // namespace weir
