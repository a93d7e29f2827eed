#pragma once

#include "connectors/kafka/failover/copied_stream.h"
#include "connectors/kafka/mirror/copy_connector.h"

namespace weir::kafka {

// A copying connector that also keeps at the destination what a failover needs.
class FailoverConnector final : public CopyConnector {
 public:
  using CopyConnector::CopyConnector;

  void validate(Datastream& stream, const Datastream* stored) override;
  void prepare(const Datastream& stream) override;
  [[nodiscard]] std::unique_ptr<Task> make_task(const Datastream& stream,
                                                TaskContext& task) override;

  // Throws InputError for a datastream that has no maps.
  [[nodiscard]] CopiedStream open(const Datastream& stream) const;

  // The datastream of this name or group that has copied to the host's own cluster, as its map
  // topic has it. It blocks.
  [[nodiscard]] std::optional<StreamDefinition> find_at_destination(const std::string& name) const;

  [[nodiscard]] CopiedStream open(const StreamDefinition& definition) const;

 private:
  // Empty if it has maps.
  [[nodiscard]] std::string why_no_maps(const Datastream& stream) const;
};

}  // namespace weir::kafka
