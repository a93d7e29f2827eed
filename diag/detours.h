#pragma once

#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <optional>

#include "diag/peers.h"
#include "diag/router.h"

namespace weir {

// Picks out the requests whose answer involves other hosts, and gives each a thread of its own, so
// that a silent host holds up neither the server nor its workers. Safe from any thread.
class Detours {
 public:
  Detours(const Host& host, HttpCredentials credentials)
      : host_(host), peers_(host, std::move(credentials)) {}

  [[nodiscard]] std::optional<Detour> find(const Route& route, const Request& request);

  // Waits for those under way, which the server must outlast. Later ones are refused.
  void close();

 private:
  // Threads for one kind of request, so that one kind cannot crowd out another.
  class Errands {
   public:
    [[nodiscard]] Detour detour(std::function<Response()> work);
    void close();

   private:
    [[nodiscard]] bool start(std::function<void()> work);

    std::mutex mutex_;
    bool closed_ = false;
    std::list<std::future<void>> running_;
  };

  const Host& host_;
  const Peers peers_;
  Errands forwards_;
  Errands surveys_;
  Errands reads_;
};

}  // namespace weir
