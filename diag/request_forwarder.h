#pragma once

#include <functional>
#include <future>
#include <list>
#include <optional>

#include "diag/peers.h"
#include "diag/router.h"
#include "framework/api/mutex.h"

namespace weir {

// Picks out the requests whose answer involves other hosts, and gives each a thread of its own, so
// that a host that does not answer holds up neither the server nor its workers. Safe from any
// thread.
class RequestForwarder {
 public:
  RequestForwarder(const Host& host, const Access& access) : host_(host), peers_(host, access) {}

  [[nodiscard]] std::optional<DeferredReply> find(const Route& route, const Request& request);

  // Waits for those under way, which the server must outlast. Later ones are refused.
  void close();

 private:
  // Threads for one kind of request, so that one kind cannot crowd out another.
  class RequestThreads {
   public:
    [[nodiscard]] DeferredReply defer(std::function<Response()> work);
    void close();

   private:
    [[nodiscard]] bool start(std::function<void()> work);

    Mutex mutex_;
    bool closed_ GUARDED_BY(mutex_) = false;
    std::list<std::future<void>> running_ GUARDED_BY(mutex_);
  };

  const Host& host_;
  const Peers peers_;
  RequestThreads forwards_;
  RequestThreads broadcasts_;
  RequestThreads reads_;
};

}  // namespace weir
