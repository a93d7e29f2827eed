#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "weir/datastream.h"
#include "weir/properties.h"
#include "weir/settings.h"
#include "weir/task.h"

namespace weir {

class Connector;

struct Request {
  std::string method;
  std::string path;
  Properties parameters;  // From the query and from the route's {placeholders}, decoded.
  Properties headers;     // Names in lower case.
  std::string body;
};

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  Properties headers;
  std::string body;
};

// A refusal with a status of its own, such as 404.
class HttpError : public std::runtime_error {
 public:
  HttpError(int status, const std::string& message) : runtime_error(message), status_(status) {}
  ~HttpError() override;
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

struct TaskView {
  std::string task_name;
  std::string datastream;
  std::shared_ptr<const TaskStatus> status;  // Never null; a plain one until the task publishes.
};

// A running host as its routes see it. Safe from any thread, and never blocks.
class HostView {
 public:
  virtual ~HostView() = default;

  // The machine's name, with more after it if another host of the cluster has the same.
  [[nodiscard]] virtual std::string host_name() const = 0;

  [[nodiscard]] virtual std::optional<Datastream> datastream(std::string_view name) const = 0;
  [[nodiscard]] virtual Connector* connector(std::string_view name) const = 0;

  // This host's tasks of one connector.
  [[nodiscard]] virtual std::vector<TaskView> tasks(std::string_view connector) const = 0;
};

struct Route {
  std::string_view method;
  std::string_view path;  // "/balancer/{datastream}/plan"
  std::string_view help;

  // For the reference: the query's parameters, a sample of each body, and the status of success.
  Keys parameters;
  std::string_view sample_request;
  std::string_view sample_reply;
  int status = 200;

  bool blocking = false;   // The handler may wait on a network, so it gets a worker thread.
  bool anonymous = false;  // Needs no token, so its reply must hold nothing of the host's state.

  // The path's {datastream} names a singleton, and the request is passed to the host that runs it.
  // If no host does, it is handled where it arrived.
  bool forwarded = false;

  std::function<Response(const Request&, const HostView&)> handle;
};

}  // namespace weir
