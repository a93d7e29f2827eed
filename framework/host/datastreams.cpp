#include "framework/host/datastreams.h"

#include <fmt/format.h>

#include "config/text.h"
#include "framework/host/admission.h"
#include "framework/host/host_keys.h"
#include "framework/host/metadata_review.h"
#include "weir/errors.h"
#include "weir/log.h"

namespace weir {
namespace {

using enum DatastreamStatus;

constexpr Millis kStopWait{90'000};
constexpr Millis kFollowWait{5'000};

// `weir stream apply` asks for each new datastream first, so a 404 must not compare with them all.
constexpr std::size_t kSuggestFrom = 100;

void refuse_if_taken(const std::optional<StreamRecord>& record) {
  if (!record) return;
  throw HttpError(409, fmt::format("The datastream '{}' exists already and is {}. Update it, or "
                                   "choose another name.",
                                   record->stream.name, status_name(record->stream.status)));
}

}  // namespace

const HostedConnector& Datastreams::connector_of(const Datastream& stream) const {
  const auto found = connectors_.find(stream.connector_name);
  if (found != connectors_.end()) return found->second;
  throw InputError("connectorName: " + no_such("connector", stream.connector_name,
                                               names_of(context_.plugins().connectors)));
}

void Datastreams::refuse_missing(std::string_view name) const {
  throw HttpError(404,
                  fmt::format("There is no datastream '{}'.{}", name,
                              did_you_mean(name, store_.index().names_around(name, kSuggestFrom))));
}

Datastream Datastreams::get(std::string_view name) const {
  auto record = store_.find(name);
  if (!record) refuse_missing(name);
  return std::move(record->stream);
}

void Datastreams::catch_up() {
  if (reconciler_.cluster().assignment->hosts.size() > 1) store_.catch_up();
}

void Datastreams::await_placement() {
  reconciler_.await(kFollowWait, [&] { return reconciler_.cluster().settled; });
}

void Datastreams::edit(std::string_view name, const std::function<void(StreamRecord&)>& change) {
  store_.change(name, [&](std::optional<StreamRecord>& record) {
    if (!record) refuse_missing(name);
    change(*record);
  });
}

void Datastreams::validate(Datastream& stream, const Datastream* stored) const {
  connector_of(stream).connector->validate(stream, stored);
  check_datastream(stream);  // The connector has added to it.
  check_serdes(stream, names_of(context_.plugins().serdes));
}

void Datastreams::create(Datastream stream, DatastreamStatus status) {
  check_datastream(stream);
  const HostedConnector& hosted = connector_of(stream);
  const ConfiguredPlugins& plugins = context_.plugins();
  const std::vector<std::string> transports = names_of(plugins.transports);
  if (stream.transport_name.empty()) {
    stream.transport_name = plugins.default_transport;
  } else if (std::count(transports.begin(), transports.end(), stream.transport_name) == 0) {
    throw InputError("transportProviderName: " +
                     no_such("transport", stream.transport_name, transports));
  }
  refuse_if_taken(store_.find(stream.name));
  refuse_mistaken_keys(stream, nullptr, plugins);
  check_visible(stream, {});

  stream.status = status;
  stream.metadata.emplace(kTaskPrefixKey.name, stream.name);
  stream.metadata.emplace(kCreatedKey.name, std::to_string(context_.clock().epoch_ms()));
  validate(stream, nullptr);
  store_.change(stream.name, [&](std::optional<StreamRecord>& record) {
    refuse_if_taken(record);
    // Singletons share topics by design: several clusters' metrics go to one.
    if (!hosted.strategy.singleton) check_destination_is_free(stream, store_.index());
    record = {.stream = stream};
  });
  log::info(fmt::format("datastream {} is created", stream.name));
  log_ignored_keys(stream);
}

void Datastreams::log_ignored_keys(const Datastream& stream) const {
  for (const IgnoredKey& ignored : ignored_keys(stream, context_.plugins())) {
    log::warning(fmt::format("datastream {}: {}", stream.name, ignored.cause));
  }
}

Datastream Datastreams::validated_update(const Datastream& update, const Datastream& stored) {
  check_datastream(update);
  refuse_mistaken_keys(update, &stored, context_.plugins());
  check_visible(update, stored);
  Datastream stream = complete_update(update, stored);
  // These are not the host's, so leaving one out removes it.
  for (const IgnoredKey& ignored : ignored_keys(stored, context_.plugins())) {
    if (!update.metadata.contains(ignored.key)) stream.metadata.erase(ignored.key);
  }
  validate(stream, &stored);
  check_update(stream, stored);
  return stream;
}

void Datastreams::update(const std::vector<Datastream>& updates) {
  struct Checked {
    Datastream against;
    Datastream result;
  };
  std::vector<Checked> checked;
  for (const Datastream& update : updates) {
    const Datastream stored = get(update.name);
    checked.push_back({stored, validated_update(update, stored)});
  }
  for (std::size_t at = 0; at < updates.size(); ++at) {
    try {
      edit(updates[at].name, [&](StreamRecord& record) {
        record.stream = record.stream == checked[at].against
                            ? checked[at].result
                            : validated_update(updates[at], record.stream);
      });
    } catch (const RetriableError& error) {
      if (at == 0) throw;
      throw RetriableError(fmt::format("{} The updates of {} were stored. Send them all again.",
                                       error.what(),
                                       fmt::join(names_of(std::span(updates).first(at)), ", ")));
    }
    if (checked[at].result != checked[at].against) {
      log::info(fmt::format("datastream {} is updated", updates[at].name));
      log_ignored_keys(checked[at].result);
    }
  }
  await_placement();
}

void Datastreams::apply(Transition transition, std::string_view name) {
  DatastreamStatus status{};
  edit(name, [&](StreamRecord& record) {
    status = after(transition, record);
    record.stream.status = status;
  });
  log::info(fmt::format("datastream {} is {}", name, status_name(status)));

  const bool followed = reconciler_.await(status == kStopping ? kStopWait : kFollowWait, [&] {
    const auto record = store_.find(name);
    if (!record || record->stream.status != status) return true;
    const ClusterView cluster = reconciler_.cluster();
    if (status == kPaused) return !cluster.assignment->busy_with(record->stream.name);
    return status == kStopped || (status == kReady && cluster.settled);
  });
  if (!followed && status == kStopping) {
    throw HttpError(408, fmt::format("The datastream '{}' is still STOPPING. Stop it again, with "
                                     "force to wait no longer for its tasks.",
                                     name));
  }
}

void Datastreams::act(std::string_view name, std::string_view action, std::string_view json_body) {
  const std::vector<StreamAction>& actions = connector_of(get(name)).actions;
  const auto found = std::find_if(actions.begin(), actions.end(),
                                  [&](const StreamAction& each) { return each.name == action; });
  if (found == actions.end()) {
    std::vector<std::string> valid = names_of(actions);
    valid.insert(valid.begin(), {"pause", "resume", "stop"});
    throw InputError("action: " + no_such("action", action, valid));
  }
  edit(name, [&](StreamRecord& record) {
    require_status(record.stream, action, {kReady, kPaused});
    found->apply(record.stream, json_body);
    check_datastream(record.stream);
  });
  log::info(fmt::format("datastream {} took the action {}", name, action));
  await_placement();
}

}  // namespace weir
