#include "connectors/balancer/model/sites.h"

#include <set>

namespace weir::balancer {
namespace {

std::string_view site_named_by(std::string_view rack) {
  const std::size_t slash = rack.find('/', 1);
  const bool nested =
      rack.starts_with('/') && slash != rack.npos && slash > 1 && slash + 1 < rack.size();
  return nested ? rack.substr(0, slash) : rack;
}

}  // namespace

std::vector<std::string_view> sites_of(const std::vector<Broker>& brokers) {
  std::set<std::string_view> distinct;
  for (const Broker& broker : brokers) {
    if (!broker.rack.empty()) distinct.insert(site_named_by(broker.rack));
  }
  std::vector<std::string_view> sites;
  sites.reserve(brokers.size());
  for (const Broker& broker : brokers) {
    sites.push_back(distinct.size() > 1 ? site_named_by(broker.rack) : broker.rack);
  }
  return sites;
}

bool lies_in(std::string_view rack, std::string_view place) {
  const std::string_view site = site_named_by(rack);
  return rack == place || (site != rack && (site == place || site.substr(1) == place));
}

}  // namespace weir::balancer
