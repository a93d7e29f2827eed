#include "framework/host/host.h"

#include "framework/api/store_upkeep.h"
#include "framework/host/host_keys.h"
#include "framework/host/metadata_review.h"
#include "weir/errors.h"

namespace weir {

namespace {

constexpr Millis kFirstTasksWait{5'000};

}  // namespace

struct Host::Running {
  Running(Host& host, std::shared_ptr<PersistedMap> map, Member self)
      : membership(host.context_.join(self.instance)),
        store(std::move(map), host.cluster_name()),
        reconciler(host.context_, store, host.connectors_, std::move(self), membership.get(),
                   host.context_.dead_hosts(), host.deleted_),
        datastreams(host.context_, store, host.connectors_, reconciler) {}

  std::unique_ptr<Membership> membership;
  DatastreamStore store;
  Reconciler reconciler;
  Datastreams datastreams;
};

Host::Host(ProcessContext& context, Deleted deleted)
    : context_(context), deleted_(std::move(deleted)), self_(this_process()) {
  if (cluster_name().empty() || cluster_name().find('/') != std::string_view::npos) {
    Settings(context.settings()).refuse(kClusterNameKey, "it must be a name without a slash");
  }
  context.set_instance(self_.instance);
  const ConfiguredPlugins& plugins = context.plugins();
  for (const auto& serde : plugins.serdes) (void)context.serde(serde.name);
  for (const auto& transport : plugins.transports) (void)context.transport(transport.name);
  for (const auto& instance : plugins.connectors) {
    connectors_.try_emplace(instance.name, instance.name, context.make_connector(instance),
                            Settings(context.settings(), instance.prefix), context.metrics());
    connectors_.at(instance.name).type = instance.offered->factory.type;
  }
}

Host::~Host() = default;

void Host::start(const std::string& url) {
  self_.url = url;
  for (const auto& [name, hosted] : connectors_) self_.connectors[name] = hosted.strategy;
  running_ = std::make_unique<Running>(*this, context_.store("", StoreAccess::kReadWrite), self_);
  loaded_ = true;
  if (auto* upkeep = dynamic_cast<StoreUpkeep*>(&running_->store.map())) upkeep->allow_repairs();
  for (const SharedStream& stream : listing().streams)
    running_->datastreams.log_ignored_keys(*stream);
  running_->reconciler.await(kFirstTasksWait, [&] { return cluster().settled; });
}

void Host::stop() {
  if (!loaded_) return;
  if (auto* upkeep = dynamic_cast<StoreUpkeep*>(&running_->store.map())) upkeep->begin_shutdown();
  running_->reconciler.stop();
  running_->membership.reset();
}

void Host::note_death(const Member& other) {
  context_.dead_hosts().add(other.instance, {other.since_ms, context_.clock().now()});
}

Datastreams& Host::datastreams() const {
  if (!loaded_)
    throw RetriableError("The host is still loading its state; its log says from where.");
  return running_->datastreams;
}

DatastreamIndex::Listing Host::listing() const {
  return loaded_ ? running_->store.index().list() : DatastreamIndex::Listing{};
}

std::vector<TaskReport> Host::reports() const {
  return loaded_ ? running_->reconciler.reports() : std::vector<TaskReport>{};
}

std::vector<TaskReport> Host::reports(const std::string& datastream) const {
  return loaded_ ? running_->reconciler.reports(datastream) : std::vector<TaskReport>{};
}

std::map<std::string, StreamHealth> Host::health() const {
  return loaded_ ? running_->reconciler.health() : std::map<std::string, StreamHealth>{};
}

ClusterView Host::cluster() const {
  return loaded_ ? running_->reconciler.cluster() : ClusterView{};
}

std::string Host::state_loss() const { return loaded_ ? running_->store.loss() : ""; }

std::vector<std::string> Host::warnings(const Datastream& stream) const {
  std::vector<std::string> causes;
  for (IgnoredKey& ignored : ignored_keys(stream, context_.plugins()))
    causes.push_back(std::move(ignored.cause));
  return causes;
}

std::string Host::host_name() const {
  if (!loaded_) return self_.machine;
  const auto assignment = cluster().assignment;
  const Member* self = assignment->find(instance_name());
  return assignment->name_of(self != nullptr ? *self : self_);
}

std::optional<Datastream> Host::datastream(std::string_view name) const {
  auto record = loaded_ ? running_->store.find(name) : std::nullopt;
  if (!record) return std::nullopt;
  return std::move(record->stream);
}

Connector* Host::connector(std::string_view name) const {
  const auto found = connectors_.find(name);
  return found == connectors_.end() ? nullptr : found->second.connector.get();
}

std::vector<TaskView> Host::tasks(std::string_view connector) const {
  std::vector<TaskView> views;
  for (TaskReport& report : reports()) {
    if (report.connector == connector) views.push_back(std::move(report.view));
  }
  return views;
}

}  // namespace weir
