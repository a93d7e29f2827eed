#pragma once

#include "connectors/kafka/base/bundled_connector.h"
#include "connectors/kafka/mirror/copy_plan.h"

namespace weir::kafka {

// The `kafka` connector, which copies one topic, and `mirror`, which copies those of a pattern.
class CopyConnector : public BundledConnector {
 public:
  [[nodiscard]] static Keys keys(bool mirror);

  CopyConnector(Context& context, const std::string& name, const Settings& settings, bool mirror);

  [[nodiscard]] bool singleton() const override { return false; }
  [[nodiscard]] bool cooperative(const Datastream& stream) const override;
  void validate(Datastream& stream, const Datastream* stored) override;
  void prepare(const Datastream& stream) override;

 protected:
  [[nodiscard]] bool is_mirror() const { return mirror_; }
  [[nodiscard]] SourceSpec source(const Datastream& stream) const override;

 private:
  [[nodiscard]] std::unique_ptr<RecordHandler> make_handler(const Datastream& stream,
                                                            TaskContext& task,
                                                            std::function<void()> wake) override;

  void complete_destination(Datastream& stream, const Datastream* stored) const;
  [[nodiscard]] std::optional<Metadata> survey_source(Datastream& stream) const;
  void refuse_loops(const Datastream& stream, const std::optional<Metadata>& source) const;
  [[nodiscard]] bool prefers_own_name(const Datastream& stream, const std::string& other) const;
  [[nodiscard]] std::string destination_identity(const Datastream& stream) const;
  [[nodiscard]] bool marks_origin(const Datastream& stream) const;

  Context& context_;
  bool mirror_;
  bool mark_origin_;
};

}  // namespace weir::kafka
