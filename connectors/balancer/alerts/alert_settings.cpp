#include "connectors/balancer/alerts/alert_settings.h"

#include "config/files.h"
#include "framework/api/http_client.h"

namespace weir::balancer {
namespace {

constexpr std::string_view kAlertsRoute = "/api/v2/alerts";

constexpr Key kAlertmanager{
    .name = "alerts.alertmanager",
    .type = KeyType::kList,
    .help =
        "The URL of each Alertmanager that gets the monitors' and executors' alerts, such as "
        "http://alertmanager:9093."};
constexpr Key kSlack{.name = "alerts.slack.webhook",
                     .help = "The URL of an incoming webhook of Slack that gets them."};
constexpr Key kAlertsCaFile{
    .name = "alerts.caFile",
    .help = "A PEM file with the authorities to trust for those; by default the system's."};

void require_url(const Settings& settings, const Key& key, const std::string& url) {
  if (!parse_http_url(url))
    settings.refuse(key, "write a URL that begins with http:// or https://");
}

}  // namespace

AlertSettings read_alert_settings(const Properties& host_settings) {
  const Settings settings(host_settings);
  AlertSettings read{.slack = settings.text(kSlack), .ca_file = settings.text(kAlertsCaFile)};
  if (!read.slack.empty()) require_url(settings, kSlack, read.slack);
  for (std::string url : settings.list(kAlertmanager)) {
    require_url(settings, kAlertmanager, url);
    // As copied from the address bar, it ends in /#/alerts.
    url.resize(std::min(url.size(), url.find('#')));
    while (url.ends_with('/')) url.pop_back();
    if (!url.ends_with(kAlertsRoute)) url += kAlertsRoute;
    read.alertmanagers.push_back(std::move(url));
  }
  return read;
}

void add_alert_settings(Registry& registry) {
  const auto check = [](const Properties& host_settings) {
    const std::string ca_file = read_alert_settings(host_settings).ca_file;
    try {
      if (!ca_file.empty()) (void)read_file(ca_file);
    } catch (const std::exception& error) {
      Settings(host_settings).refuse(kAlertsCaFile, error.what());
    }
  };
  registry.add_settings({.keys = {kAlertmanager, kSlack, kAlertsCaFile}, .check = check});
}

}  // namespace weir::balancer
