#pragma once

#include <string_view>
#include <vector>

#include "framework/host/process_context.h"
#include "framework/host/reconciler.h"

namespace weir {

// What users do to datastreams. A refusal is an InputError or an HttpError, and stores nothing.
// Safe from any thread; all but get() may block.
class Datastreams {
 public:
  Datastreams(ProcessContext& context, DatastreamStore& store, const HostedConnectors& connectors,
              Reconciler& reconciler)
      : context_(context), store_(store), connectors_(connectors), reconciler_(reconciler) {}

  [[nodiscard]] Datastream get(std::string_view name) const;

  // Lets a request see what other hosts have stored before it came. It waits a second at most.
  void catch_up();

  // `status` is kInitializing, or kPaused or kStopped to do nothing until it is resumed.
  void create(Datastream stream, DatastreamStatus status);

  // Checks them all before it stores any.
  void update(const std::vector<Datastream>& updates);

  // Waits a while for the tasks to follow. A stop that is not complete by then throws 408.
  void apply(Transition transition, std::string_view name);

  // Runs one of the connector's actions.
  void act(std::string_view name, std::string_view action, std::string_view json_body);

  // Warns of each key of its metadata that has no effect.
  void log_ignored_keys(const Datastream& stream) const;

 private:
  [[nodiscard]] const HostedConnector& connector_of(const Datastream& stream) const;
  void validate(Datastream& stream, const Datastream* stored) const;
  [[nodiscard]] Datastream validated_update(const Datastream& update, const Datastream& stored);
  [[noreturn]] void refuse_missing(std::string_view name) const;
  void edit(std::string_view name, const std::function<void(StreamRecord&)>& change);
  void await_placement();

  ProcessContext& context_;
  DatastreamStore& store_;
  const HostedConnectors& connectors_;
  Reconciler& reconciler_;
};

}  // namespace weir
