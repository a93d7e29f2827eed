#include "connectors/kafka/base/dead_members.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <utility>

#include "connectors/kafka/protocol/group_requests.h"

namespace weir::kafka {
namespace {

constexpr Millis kRemovalTimeout{5'000};
constexpr Millis kFirstLookBackoff{50};
constexpr Millis kLongestLookBackoff{2'000};

// An instance is MACHINE-NUMBER, and a machine's name may be long or private.
std::string tag_of_instance(std::string_view instance) {
  const std::size_t number = instance.rfind('-') + 1;
  return fmt::format(".{}.{:08x}", instance.substr(number),
                     crc32_z(0, reinterpret_cast<const Bytef*>(instance.data()), number));
}

}  // namespace

std::string host_tag(Context& context) {
  const auto* host = dynamic_cast<const HostContext*>(&context);
  return host == nullptr || host->instance().empty() ? "" : tag_of_instance(host->instance());
}

DeadMembers::DeadMembers(Context& context, std::shared_ptr<Coordinator> coordinator,
                         std::function<void()> wake)
    : host_(dynamic_cast<HostContext*>(&context)),
      own_tag_(host_tag(context)),
      coordinator_(std::move(coordinator)),
      inbox_(std::move(wake)) {}

void DeadMembers::poll() {
  if (host_ == nullptr) return;
  inbox_.run();
  if (const auto additions = host_->dead_hosts().additions(); additions != additions_) {
    additions_ = additions;
    due_ = true;
    backoff_ = {};
  }
  if (busy_ || !std::exchange(due_, false) || host_->dead_hosts().instances().empty()) return;
  busy_ = true;
  coordinator_->send(wire::describe_groups({coordinator_->group()}), kRemovalTimeout,
                     [this, post = inbox_.poster()](const wire::Reply& reply) {
                       post([this, reply] { take_members(reply); });
                     });
}

void DeadMembers::take_members(const wire::Reply& reply) {
  wire::Result<wire::Members> members;
  try {
    members = reply.read(wire::read_group_members);
  } catch (const std::runtime_error&) {
    return look_again();
  }
  coordinator_->note(members.status);
  if (!members.status.ok()) return look_again();

  const auto is_of = [](const std::string& tag) {
    return [tag](const MemberDescription& member) { return member.client_id.ends_with(tag); };
  };
  wire::Members dead;
  for (const std::string& instance : host_->dead_hosts().instances()) {
    std::ranges::copy_if(members.value, std::back_inserter(dead), is_of(tag_of_instance(instance)));
  }
  if (dead.empty()) {
    busy_ = false;
    return;
  }
  // An empty group would make its next member wait for group.initial.rebalance.delay.ms.
  if (std::ranges::any_of(members.value, is_of(own_tag_))) {
    for (const MemberDescription& member : dead) {
      coordinator_->send(wire::leave_group({coordinator_->group(), member.member_id}),
                         kRemovalTimeout, [](const wire::Reply&) {});
    }
  }
  look_again();
}

void DeadMembers::look_again() {
  backoff_ = std::clamp(2 * backoff_, kFirstLookBackoff, kLongestLookBackoff);
  wire::Network& network = coordinator_->network();
  network.run_at(network.clock().now() + backoff_, [this, post = inbox_.poster()] {
    post([this] {
      busy_ = false;
      due_ = true;
    });
  });
}

}  // namespace weir::kafka
