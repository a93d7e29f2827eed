#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "weir/connector.h"
#include "weir/context.h"
#include "weir/kafka/admin_client.h"
#include "weir/kafka/record_handler.h"
#include "weir/kafka/source_spec.h"
#include "weir/metrics.h"
#include "weir/settings.h"

namespace weir::kafka {

// A connector that reads Kafka. It inherits commits, retries, pauses, positions, health, metrics
// and their /diag queries, and has to add only make_handler().
class KafkaConnector : public Connector {
 public:
  // The base's settings, for the connector's Factory::keys.
  [[nodiscard]] static Keys keys();

  // The base's metrics and then `own`, for Factory::metrics.
  [[nodiscard]] static std::vector<Metric> metrics(const std::vector<Metric>& own = {});

  // The handler's status within a task's; null until there is one.
  [[nodiscard]] static std::shared_ptr<const HandlerStatus> handler_status(const TaskView& task);

  KafkaConnector(Context& context, std::string name, const Settings& settings);
  ~KafkaConnector() override;

  [[nodiscard]] bool singleton() const override { return false; }

  // Checks the source and the metadata that the base reads. An override should call it.
  void validate(Datastream& stream, const Datastream* stored) override;

  [[nodiscard]] std::unique_ptr<Task> make_task(const Datastream& stream,
                                                TaskContext& task) override;
  [[nodiscard]] std::vector<DiagQuery> queries() override;
  [[nodiscard]] std::vector<StreamAction> actions() override;

 protected:
  [[nodiscard]] Context& context() const;

  // A client for the stream's source cluster, with this connector's `consumer.*` settings.
  [[nodiscard]] std::unique_ptr<AdminClient> source_admin(const Datastream& stream) const;

  // By default one topic, from its beginning unless `consumer.auto.offset.reset` says otherwise.
  // The group is `consumer.group.id`, else the metadata's `group.id`, else
  // weir-<connector>-<coordinator.cluster>-<datastream>.
  [[nodiscard]] virtual SourceSpec source(const Datastream& stream) const;

  // `wake` ends the task's wait for records, from any thread, so that a tick follows.
  [[nodiscard]] virtual std::unique_ptr<RecordHandler> make_handler(const Datastream& stream,
                                                                    TaskContext& task,
                                                                    std::function<void()> wake) = 0;

 private:
  friend class BundledConnector;
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

// The topic of a kafka:// or kafkassl:// destination. Throws InputError.
[[nodiscard]] std::string destination_topic(const Datastream& stream);

// What `consumerFactoryClassName` names: the last word on a consumer's librdkafka settings.
using ConsumerFactory = std::function<void(Properties& client_settings)>;

// For a plugin to call while it loads. A name that is taken is refused.
void add_consumer_factory(const std::string& name, ConsumerFactory factory);

}  // namespace weir::kafka
