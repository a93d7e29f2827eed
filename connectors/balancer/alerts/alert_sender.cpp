#include "connectors/balancer/alerts/alert_sender.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/masking.h"
#include "config/text.h"
#include "connectors/balancer/alerts/alert_messages.h"
#include "weir/log.h"

namespace weir::balancer {
namespace {

using namespace std::chrono_literals;

constexpr Millis kSendEvery = 1s;  // Slack takes one message a second.
constexpr Millis kSendAgainAfter = 5s;
constexpr Millis kSendTimeout = 10s;
constexpr Millis kStoreAgainAfter = 1min;
constexpr std::size_t kLongestReply = 200;

std::string failure_of(const HttpOutcome& outcome, bool slack) {
  if (!outcome.reply) return outcome.failure;
  if (outcome.reply->status / 100 == 2) return {};
  // Slack names its cause in one word. Any other reply may repeat the URL, which is the secret.
  const std::string_view body = trim(outcome.reply->body).substr(0, kLongestReply);
  const bool shown = !slack || body.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == kNotFound;
  return fmt::format("it answered {}{}{}", outcome.reply->status,
                     shown && !body.empty() ? ": " : "", shown ? printable(body) : "");
}

}  // namespace

AlertSender::AlertSender(Context& context, std::string datastream, Millis settle)
    : clock_(context.clock()),
      datastream_(std::move(datastream)),
      key_(fmt::format("alerts/{}/{}", context.cluster_name(), datastream_)),
      settings_(read_alert_settings(context.settings())),
      http_({.ca_file = settings_.ca_file}),
      tracker_(settle) {
  if (!settings_.any()) return;
  for (const std::string& url : settings_.alertmanagers) receivers_.push_back({.url = url});
  if (!settings_.slack.empty()) receivers_.push_back({.url = settings_.slack, .slack = true});
  store_ = context.store("", StoreAccess::kReadWrite);
  restore();
  background_.emplace([this] { return run(); }, [this] { stop_.request_stop(); });
}

// Otherwise each restart would repeat the alerts to Slack, and miss their ends.
void AlertSender::restore() {
  try {
    if (const auto stored = store_->get(key_)) stored_ = decode_alerts(stored->value, key_);
  } catch (const std::runtime_error& error) {
    log::warning(fmt::format("{}: {} Slack may get an alert twice.", datastream_, error.what()));
    store_.reset();
  }
  for (Receiver& receiver : receivers_) receiver.told = stored_;
  const MutexLock lock(mutex_);
  tracker_.restore(stored_, clock_.epoch_ms());
}

void AlertSender::observe(const Alerts& standing, const UnknownAlerts& unknown) {
  if (!settings_.any()) return;
  const MutexLock lock(mutex_);
  tracker_.observe(standing, unknown, clock_.epoch_ms());
  observed_ = true;
}

std::string AlertSender::problem() const {
  const MutexLock lock(mutex_);
  return problem_;
}

Millis AlertSender::run() {
  MutexLock lock(mutex_);
  if (!observed_) return kSendEvery;
  const Alerts firing = tracker_.firing();
  lock.unlock();

  std::string problem;
  try {
    send(firing);
    const auto failing = std::ranges::find_if(
        receivers_, [](const Receiver& receiver) { return !receiver.problem.empty(); });
    if (failing != receivers_.end()) problem = failing->problem;
  } catch (const std::exception& error) {
    problem = fmt::format("cannot send alerts: {}", error.what());
  }
  if (stop_.stop_requested()) return {};
  {
    const MutexLock relock(mutex_);
    if (!problem.empty() && problem != problem_)
      log::warning(fmt::format("{}: {}", datastream_, problem));
    problem_ = std::move(problem);
  }
  if (store_) store(receivers_.back().told);  // Slack, if it is there: it alone minds a repeat.
  return kSendEvery;
}

void AlertSender::send(const Alerts& firing) {
  const Instant now = clock_.now();
  std::vector<Receiver*> called;
  std::vector<HttpCall> calls;
  for (Receiver& receiver : receivers_) {
    // Alertmanager gets even an empty list, so that a wrong address shows before it is needed.
    const bool due = alerts_changed(receiver.told, firing) || !receiver.problem.empty() ||
                     (!receiver.slack && now >= receiver.resend_at);
    if (!due || now < receiver.retry_at) continue;
    std::string body =
        receiver.slack ? slack_body(receiver.told, firing, datastream_)
                       : alertmanager_body(receiver.told, firing, datastream_, clock_.epoch_ms());
    if (body.empty()) {
      receiver.told = firing;
      receiver.problem.clear();  // What it refused has ended, so no call would clear this.
      continue;
    }
    called.push_back(&receiver);
    calls.push_back({.method = "POST",
                     .url = receiver.url,
                     .body = std::move(body),
                     .timeout = kSendTimeout,
                     .allow_proxy = true});
  }
  const std::vector<HttpOutcome> outcomes = http_.send_all(calls, stop_.get_token());
  for (std::size_t i = 0; i < outcomes.size(); ++i) note(*called[i], outcomes[i], firing);
}

void AlertSender::note(Receiver& receiver, const HttpOutcome& outcome, const Alerts& firing) {
  const std::string failure = failure_of(outcome, receiver.slack);
  if (failure.empty()) {
    receiver.told = firing;
    receiver.resend_at = clock_.now() + kResendAlertsEvery;
    receiver.problem.clear();
    return;
  }
  const HttpUrl url = parse_http_url(receiver.url).value();
  receiver.retry_at = clock_.now() + kSendAgainAfter;
  receiver.problem =
      fmt::format("cannot send alerts to {}:{} ({}): {}", url.host, url.port,
                  receiver.slack ? "alerts.slack.webhook" : "alerts.alertmanager", failure);
}

// Seldom while it fails, as the wait for a sick cluster would hold up the alerts about it.
void AlertSender::store(const Alerts& told) {
  if (!alerts_changed(stored_, told) || clock_.now() < store_at_) return;
  try {
    update(*store_, key_, [&](const auto&) {
      return told.empty() ? std::nullopt : std::optional(encode_alerts(told));
    });
    stored_ = told;
  } catch (const std::exception&) {
    store_at_ = clock_.now() + kStoreAgainAfter;
  }
}

}  // namespace weir::balancer
