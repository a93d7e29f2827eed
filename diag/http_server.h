#pragma once

#include <memory>
#include <string>

#include "diag/router.h"

namespace weir {

// HTTP/1.1 on one thread, with workers for the routes that block. It listens from its
// construction; its destructor waits for the handlers that are under way.
class HttpServer {
 public:
  // The router must outlive it. Throws if the address cannot be had.
  HttpServer(const Access& access, const Router& router);
  ~HttpServer();

  [[nodiscard]] const std::string& url() const { return url_; }

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
  std::string url_;
};

}  // namespace weir
