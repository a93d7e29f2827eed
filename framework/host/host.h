#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "framework/host/datastreams.h"
#include "framework/host/process_identity.h"

namespace weir {

// The connectors, datastreams and tasks of one process.
class Host final : public HostView {
 public:
  // Makes the connectors and transports, and connects to nothing. Throws InputError.
  Host(ProcessContext& context, Deleted deleted);

  // Waits for every thread, those of hung tasks too.
  ~Host() override;

  // Loads the state, enters the cluster and starts the tasks. Other hosts reach it at `url`. It may
  // be called again after a RetriableError.
  void start(const std::string& url);

  // Lets the tasks commit and leave.
  void stop();

  // The process of another host has ended. Safe from any thread.
  void note_death(const Member& other);

  [[nodiscard]] std::string_view cluster_name() const { return context_.cluster_name(); }
  [[nodiscard]] const std::string& instance_name() const { return self_.instance; }
  [[nodiscard]] const Member& self() const { return self_; }  // Whole once the state is loaded.
  [[nodiscard]] const HostedConnectors& connectors() const { return connectors_; }

  // Throws RetriableError until the state is loaded.
  [[nodiscard]] Datastreams& datastreams() const;

  // These are empty until then, and never block.
  [[nodiscard]] DatastreamIndex::Listing listing() const;
  [[nodiscard]] std::vector<TaskReport> reports() const;
  [[nodiscard]] std::vector<TaskReport> reports(const std::string& datastream) const;
  [[nodiscard]] std::map<std::string, StreamHealth> health() const;
  [[nodiscard]] ClusterView cluster() const;
  [[nodiscard]] std::string state_loss() const;  // Why the state is gone, if it is.

  // A sentence for each key of its metadata that has no effect.
  [[nodiscard]] std::vector<std::string> warnings(const Datastream& stream) const;

  [[nodiscard]] std::string host_name() const override;
  [[nodiscard]] std::optional<Datastream> datastream(std::string_view name) const override;
  [[nodiscard]] Connector* connector(std::string_view name) const override;
  [[nodiscard]] std::vector<TaskView> tasks(std::string_view connector) const override;

 private:
  struct Running;

  ProcessContext& context_;
  const Deleted deleted_;
  Member self_;
  HostedConnectors connectors_;
  std::unique_ptr<Running> running_;
  std::atomic<bool> loaded_ = false;  // Publishes running_ to other threads.
};

}  // namespace weir
