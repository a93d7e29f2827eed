#include "connectors/kafka/consumer/coordinator.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/net/purpose.h"
#include "connectors/kafka/protocol/group_requests.h"

namespace weir::kafka {
namespace {

constexpr Millis kFindTimeout{3000};

// A frozen coordinator says nothing, so only another broker can tell that the group has moved.
constexpr Millis kSilenceBeforeCheck{2000};

}  // namespace

Coordinator::Coordinator(std::shared_ptr<ClusterClient> client, Cluster cluster, std::string group,
                         std::string client_id)
    : client_(std::move(client)),
      cluster_(std::move(cluster)),
      group_(std::move(group)),
      client_id_(std::move(client_id)) {}

void Coordinator::send(wire::Request request, Millis timeout, wire::Network::Done done) {
  const MutexLock lock(mutex_);
  requests_[++last_id_] = std::make_shared<InFlightRequest>(
      InFlightRequest{std::move(request), timeout, std::move(done)});
  dispatch();
}

void Coordinator::note(const wire::Status& status) {
  using enum wire::Code;
  if (status.code != kNotCoordinator && status.code != kCoordinatorNotAvailable) return;
  const MutexLock lock(mutex_);
  known_ = false;
}

void Coordinator::dispatch() {
  for (const auto& [id, request] : requests_) {
    if (request->sent_at) continue;
    if (!known_) return find();
    request->sent_at = client_->clock().now();
    network().send({*address_, std::move(request->request), request->timeout, client_id_, request},
                   [self = shared_from_this(), number = id](wire::Reply reply) {
                     self->on_reply(number, std::move(reply));
                   });
    check_later();
  }
}

void Coordinator::on_reply(std::uint64_t id, wire::Reply reply) {
  MutexLock lock(mutex_);
  const auto entry = requests_.extract(id);
  if (!entry) return;
  if (!reply.ok()) known_ = false;
  lock.unlock();
  entry.mapped()->done(std::move(reply));
}

void Coordinator::check_later() {
  if (std::exchange(checking_, true)) return;
  const Instant time =
      wire::next_multiple(client_->clock().now() + kSilenceBeforeCheck, Millis{500});
  network().run_at(time, [weak = weak_from_this()] {
    const std::shared_ptr<Coordinator> self = weak.lock();
    if (!self) return;
    const MutexLock lock(self->mutex_);
    self->checking_ = false;
    if (self->requests_.empty()) return;
    const std::optional<Instant> oldest = self->requests_.begin()->second->sent_at;
    if (oldest && self->client_->clock().now() - *oldest >= kSilenceBeforeCheck) self->find();
    self->check_later();
  });
}

void Coordinator::find() {
  if (std::exchange(finding_, true)) return;
  BrokerAddress broker = client_->metadata().any_broker(attempt_);
  // The broker that has just failed, or fallen silent, is the last that should be asked.
  if (broker == address_) broker = client_->metadata().any_broker(++attempt_);
  if (broker == address_) broker = client_->metadata().any_broker(++attempt_);
  network().send({broker, wire::find_coordinator(group_), kFindTimeout, client_id_},
                 [self = shared_from_this()](const wire::Reply& reply) { self->on_found(reply); });
}

void Coordinator::on_found(const wire::Reply& reply) {
  BrokerAddress address;
  std::exception_ptr failure;
  try {
    const auto found = reply.read(wire::read_coordinator);
    wire::throw_if_failed(cluster_, found.status,
                          {"find group " + group_, "Read", AclResource::kGroup, group_});
    address = {found.value.host, found.value.port};
  } catch (const std::runtime_error&) {
    failure = std::current_exception();
  }
  MutexLock lock(mutex_);
  finding_ = false;
  attempt_ = failure ? attempt_ + 1 : 0;
  const bool moved = !failure && address != std::exchange(address_, address);
  known_ |= !failure;
  // A failure ends the requests that wait for it, and a move those that went to the old broker.
  std::vector<std::shared_ptr<InFlightRequest>> ended;
  std::erase_if(requests_, [&](const auto& entry) {
    const bool ends = entry.second->sent_at ? moved : failure != nullptr;
    if (ends) ended.push_back(entry.second);
    return ends;
  });
  dispatch();
  lock.unlock();
  if (!failure) {
    failure = std::make_exception_ptr(RetriableError(
        fmt::format("the coordinator of group {} has moved to {}.", group_, address.text())));
  }
  for (const auto& request : ended) request->done(wire::Reply(failure));
}

}  // namespace weir::kafka
