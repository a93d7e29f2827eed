#include "connectors/kafka/net/network.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "connectors/kafka/net/pipeline.h"

namespace weir::kafka::wire {
namespace {

class TcpNetwork final : public Network {
 public:
  explicit TcpNetwork(const Cluster& cluster)
      : settings_(std::make_shared<ConnectionSettings>(cluster)) {}

  const Clock& clock() const override { return system_clock(); }

  void send(Call call, Done done) override {
    const Traffic traffic = traffic_of(call.request.api.name);
    const std::shared_ptr<ConnectionPool> pool = pool_for(call.to, traffic);
    if (!call.pipeline && !call.longest_halt) return pool->send(std::move(call), std::move(done));
    const std::shared_ptr<Pipeline> pipeline = pipeline_for(call, pool);
    const bool held = call.held;
    pipeline->send(std::move(call), std::move(done));
    if (!held) return;
    const MutexLock lock(mutex_);
    if (held_.empty() || held_.back() != pipeline) held_.push_back(pipeline);
  }

  void flush() override {
    MutexLock lock(mutex_);
    const std::vector<std::shared_ptr<Pipeline>> held = std::exchange(held_, {});
    lock.unlock();
    for (const auto& pipeline : held) pipeline->flush();
  }

  void run_at(Instant time, std::function<void()> job) override {
    IoThreads::run_at(io_, time, std::move(job));
  }

 private:
  // A broker mutes a connection that has exceeded a quota, and holds a Fetch or a JoinGroup for
  // long. None of these must delay a heartbeat, so each kind has connections of its own.
  enum class Traffic { kControl, kFetch, kJoin, kProduce };

  static Traffic traffic_of(std::string_view api) {
    if (api == "Fetch") return Traffic::kFetch;
    if (api == "JoinGroup") return Traffic::kJoin;
    return api == "Produce" ? Traffic::kProduce : Traffic::kControl;
  }

  static std::optional<std::size_t> quick_calls(Traffic traffic) {
    if (traffic == Traffic::kControl) return 8;
    if (traffic == Traffic::kProduce) return 32;
    return std::nullopt;
  }

  std::shared_ptr<ConnectionPool> pool_for(const BrokerAddress& broker, Traffic traffic) {
    const MutexLock lock(mutex_);
    std::shared_ptr<ConnectionPool>& pool = pools_[{broker, traffic}];
    if (!pool) pool = std::make_shared<ConnectionPool>(settings_, broker, quick_calls(traffic));
    return pool;
  }

  // One lasts while it has calls. Those hold its token, so no other token has that address.
  std::shared_ptr<Pipeline> pipeline_for(const Call& call,
                                         const std::shared_ptr<ConnectionPool>& pool) {
    if (!call.pipeline) return std::make_shared<Pipeline>(pool);
    const MutexLock lock(mutex_);
    if (pipelines_.size() >= tidy_at_) {
      std::erase_if(pipelines_, [](const auto& entry) { return entry.second.expired(); });
      tidy_at_ = 2 * pipelines_.size() + 16;
    }
    std::weak_ptr<Pipeline>& known = pipelines_[{pool.get(), call.pipeline.get()}];
    std::shared_ptr<Pipeline> found = known.lock();
    if (!found) known = found = std::make_shared<Pipeline>(pool);
    return found;
  }

  const std::shared_ptr<ConnectionSettings> settings_;
  asio::io_context& io_ = IoThreads::instance().next();
  Mutex mutex_;
  std::map<std::pair<BrokerAddress, Traffic>, std::shared_ptr<ConnectionPool>> pools_
      GUARDED_BY(mutex_);
  std::map<std::pair<const ConnectionPool*, const void*>, std::weak_ptr<Pipeline>> pipelines_
      GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<Pipeline>> held_ GUARDED_BY(mutex_);
  std::size_t tidy_at_ GUARDED_BY(mutex_) = 0;
};

Buffer copy_of(std::string_view bytes) {
  Buffer copy;
  copy.append(bytes);
  return copy;
}

template <typename Error>
[[noreturn]] void throw_as(const std::string& cause) {
  throw Error(cause);
}

}  // namespace

Reply::Reply(const std::exception_ptr& failure) {
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    cause_ = error.what();
    throw_ = throw_as<std::runtime_error>;
    if (dynamic_cast<const RetriableError*>(&error)) throw_ = throw_as<RetriableError>;
    if (dynamic_cast<const InputError*>(&error)) throw_ = throw_as<InputError>;
    if (dynamic_cast<const UnsupportedRequest*>(&error)) throw_ = throw_as<UnsupportedRequest>;
  }
}

Reply::Reply(std::string from, const Api& api, std::int16_t version, Buffer frame)
    : from_(std::move(from)),
      api_(api),
      version_(version),
      frame_(std::make_shared<const Buffer>(std::move(frame))) {}

Reply::Reply(std::string from, const Api& api, std::int16_t version, std::string_view frame)
    : Reply(std::move(from), api, version, copy_of(frame)) {}

void Reply::refuse(const MalformedReply& fault) const {
  throw std::runtime_error(fmt::format(
      "Kafka at {} sent a {} reply that weir cannot use: {}. Check that this is a Kafka broker.",
      from_, api_.name, fault.what()));
}

std::unique_ptr<Network> make_network(const Cluster& cluster) {
  return std::make_unique<TcpNetwork>(cluster);
}

}  // namespace weir::kafka::wire
