#include "connectors/balancer/restart/roller.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Millis kStepEvery{500};
constexpr Millis kAfterMoves{200};
constexpr Millis kStoreWaitingEvery{5'000};

// A command does not start on a judgement that is older than this.
constexpr Millis kJudgementLasts{10'000};

}  // namespace

Roller::Roller(RollCluster& cluster, RollCommands& commands, RollStore& store, const Clock& clock,
               Options options)
    : cluster_(cluster),
      commands_(commands),
      store_(store),
      clock_(clock),
      options_(std::move(options)),
      machine_(options_.runner, options_.doubt) {}

RollReport Roller::step(bool pause) {
  (void)commands_.poll();  // A command's time runs out even while nothing else can be done.
  if (!options_.holds_lease()) {
    roll_.reset();
    throw RetriableError("the cluster's lease is not renewed, as the state topic takes no writes.");
  }
  load();
  const Instant began = clock_.now();
  const RollPhase phase = roll_->phase;
  const RollView view = observe(pause);
  RollDecision decision = machine_.decide(*roll_, view);
  std::vector<RollNode*> starting;
  for (RollNode& node : decision.roll.nodes) {
    if (!decision.start.contains(node.id)) continue;
    node.token.reset();
    node.token_at_ms = view.now_ms;
    starting.push_back(&node);
  }
  if (!starting.empty()) cluster_.prepare(starting);
  RollReport report{decision.roll.state, decision.roll.waiting, std::move(decision.notices)};
  store(std::move(decision.roll));

  // Otherwise the machine finds that they have not started, and judges again.
  if (!starting.empty() && options_.holds_lease() && clock_.now() - view.now < kJudgementLasts) {
    report.notices.push_back(
        fmt::format("Running the command for {}.", name_brokers(decision.start)));
    for (const RollNode& node : roll_->nodes) {
      if (decision.start.contains(node.id)) commands_.start(node, roll_->settings.timeout);
    }
  }
  if (!decision.moves.empty()) {
    const std::vector<MoveReply> replies = carry_out(decision.moves);
    machine_.note_replies(decision.moves, replies, clock_.now());
    report.wait = kAfterMoves;
  } else if (roll_->phase == phase) {
    // A large cluster is asked less often.
    const auto took = std::chrono::duration_cast<Millis>(view.now - began);
    report.wait = phase == RollPhase::kRestarting ? kStepEvery : std::max(kStepEvery, took);
  }
  return report;
}

void Roller::load() {
  if (!roll_) roll_ = store_.load();
  if (taken_up_) return;
  Roll roll = resumed(*roll_);
  if (!roll.ended()) roll.settings = options_.settings.value_or(roll.settings);
  store(std::move(roll));
  taken_up_ = true;
}

RollView Roller::observe(bool pause) {
  // The commands come first: what a node is seen as after its command has ended is what counts.
  RollView view{.commands = commands_.poll(), .pause = pause};
  if (roll_->phase == RollPhase::kRestarting) {
    std::vector<RollNode> open = roll_->nodes;
    std::erase_if(open, [](const RollNode& node) { return !node.restart_is_open(); });
    view.now_ms = clock_.epoch_ms();
    view.sightings = cluster_.sight(open, roll_->nodes_that([&](const RollNode& node) {
      return Millis{view.now_ms - node.token_at_ms} >= kRenewTokenAfter;
    }));
  } else if (roll_->state == RollState::kRunning) {
    view.facts = cluster_.facts();
  }
  view.now = clock_.now();
  view.now_ms = clock_.epoch_ms();
  view.cancel = store_.cancel_is_asked();
  return view;
}

// What it waits for may change with each step, and is stored only now and then.
void Roller::store(Roll roll) {
  std::string waiting = std::exchange(roll.waiting, roll_->waiting);
  const Millis every = waiting != roll_->waiting ? kStoreWaitingEvery : kRollHeartbeat;
  const bool due =
      roll.state == RollState::kRunning && (!taken_up_ || clock_.now() - stored_at_ >= every);
  if (!due && roll == *roll_) return;
  roll.waiting = std::move(waiting);
  roll.updated_at_ms = clock_.epoch_ms();
  roll_.reset();
  store_.store(roll);
  roll_ = std::move(roll);
  stored_at_ = clock_.now();
}

// A list is set back after an election that failed too, but only what was set is elected from.
std::vector<MoveReply> Roller::carry_out(const std::vector<LeaderMove>& moves) {
  std::vector<MoveReply> replies(moves.size());
  const auto send = [&](const auto& wanted, const auto& item_of, const auto& request,
                        Reply MoveReply::* part) {
    std::vector<std::size_t> places;
    std::vector<decltype(item_of(moves.front()))> items;
    for (std::size_t at = 0; at < moves.size(); ++at) {
      if (!wanted(moves[at], replies[at])) continue;
      places.push_back(at);
      items.push_back(item_of(moves[at]));
    }
    if (items.empty()) return;
    std::vector<Reply> answers = (cluster_.*request)(items);
    for (std::size_t i = 0; i < places.size(); ++i) {
      replies[places[i]].unanswered |= answers[i].kind == Reply::Kind::kUnknown;
      replies[places[i]].*part = std::move(answers[i]);
    }
  };
  using Move = const LeaderMove&;
  using SoFar = const MoveReply&;
  send([](Move move, SoFar) { return !move.elect_from.empty(); },
       [](Move move) { return ReplicaChange{move.partition, move.elect_from}; },
       &RollCluster::reassign, &MoveReply::list);
  send([](Move, SoFar reply) { return reply.list.kind == Reply::Kind::kDone; },
       [](Move move) { return move.partition; }, &RollCluster::elect_preferred,
       &MoveReply::election);
  send([](Move move, SoFar) { return move.end_with != move.elect_from; },
       [](Move move) { return ReplicaChange{move.partition, move.end_with}; },
       &RollCluster::reassign, &MoveReply::list);
  return replies;
}

}  // namespace weir::balancer
