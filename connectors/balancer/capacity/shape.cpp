#include "connectors/balancer/capacity/shape.h"

#include <algorithm>
#include <map>

#include "connectors/balancer/model/sites.h"

namespace weir::balancer::capacity {
namespace {

// Adds to the counts until they have this sum, always to the first of the smallest.
void fill_evenly(std::vector<std::int32_t>& counts, std::int32_t sum) {
  for (const std::int32_t count : counts) sum -= count;
  while (sum > 0) {
    const std::int32_t least = std::ranges::min(counts);
    const auto lowest = static_cast<std::int32_t>(std::ranges::count(counts, least));
    const std::int32_t step = lowest == std::ssize(counts) ? std::max(1, sum / lowest) : 1;
    for (std::int32_t& count : counts) {
      if (count != least || sum == 0) continue;
      count += step;
      sum -= step;
    }
  }
}

}  // namespace

std::int32_t brokers_in(const Shape& shape) {
  std::int32_t brokers = 0;
  for (const RackOfBrokers& rack : shape) brokers += rack.brokers;
  return brokers;
}

// In each site that is all of it, its largest rack, or a broker of the largest or of the smallest.
std::set<Shape> shapes_after(Loss loss, const Shape& shape) {
  const auto tidied = [](Shape racks) {
    std::erase_if(racks, [](const RackOfBrokers& rack) { return rack.brokers == 0; });
    std::ranges::sort(racks, std::greater{});
    return racks;
  };
  const Shape whole = tidied(shape);
  if (loss == Loss::kNone) return {whole};
  std::set<Shape> shapes;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    const bool largest = at == 0 || whole[at - 1].site != whole[at].site;
    const bool smallest = at + 1 == whole.size() || whole[at + 1].site != whole[at].site;
    if (!largest && !(smallest && loss == Loss::kBroker)) continue;
    Shape left = whole;
    left[at].brokers -= loss == Loss::kBroker ? 1 : left[at].brokers;
    if (loss == Loss::kSite)
      std::erase_if(left, [&](const RackOfBrokers& rack) { return rack.site == whole[at].site; });
    shapes.insert(tidied(std::move(left)));
  }
  return shapes;
}

// A rack whose brokers are all down counts, since they may return.
Racks::Racks(const std::vector<Broker>& brokers) {
  const auto first = std::ranges::find(brokers, true, &Broker::alive);
  const std::vector<std::string_view> sites = sites_of(brokers);
  std::map<std::string_view, std::int32_t> site_numbers;
  std::map<std::string, RackOfBrokers> racks;
  for (std::size_t at = 0; at < sites.size(); ++at) {
    const Broker& broker = brokers[at];
    if (broker.rack.empty() != first->rack.empty()) continue;
    RackOfBrokers& rack = racks[broker.rack];
    rack.site = site_numbers.try_emplace(sites[at], site_numbers.size() + 1).first->second;
    rack.brokers += broker.alive ? 1 : 0;
  }
  std::vector<std::pair<std::string, RackOfBrokers>> sorted(racks.begin(), racks.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](auto& each) { return each.second.brokers; });
  for (auto& [name, rack] : sorted) {
    if (site_numbers.size() == racks.size()) rack.site = 0;
    names_.push_back(name);
    live_.push_back(rack);
  }
}

std::size_t Racks::count_of(Loss loss) const {
  if (loss != Loss::kSite) return live_.size();
  std::set<std::int32_t> sites;
  for (const RackOfBrokers& rack : live_) sites.insert(rack.site);
  return sites.size();
}

Shape Racks::dealt(std::int32_t brokers) const {
  Shape shape = live_;
  std::map<std::int32_t, std::vector<RackOfBrokers*>> by_site;
  for (std::int32_t at = 0; at < std::ssize(shape); ++at) {
    shape[at].brokers = at < brokers ? 1 : 0;
    if (at < brokers) by_site[shape[at].site].push_back(&shape[at]);
  }
  std::vector<std::int32_t> in_site;
  in_site.reserve(by_site.size());
  for (const auto& [site, racks] : by_site)
    in_site.push_back(static_cast<std::int32_t>(racks.size()));
  fill_evenly(in_site, brokers);
  auto sum = in_site.begin();
  for (const auto& [site, racks] : by_site) {
    std::vector<std::int32_t> in_rack(racks.size());
    fill_evenly(in_rack, *sum++);
    for (std::size_t at = 0; at < racks.size(); ++at) racks[at]->brokers = in_rack[at];
  }
  return shape;
}

}  // namespace weir::balancer::capacity
