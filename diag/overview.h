#pragma once

#include <map>
#include <string>
#include <vector>

#include "framework/host/host.h"

namespace weir {

// The health of each datastream, gathered from the hosts. It starts with this host's part.
class Overview {
 public:
  // Both must outlive it.
  Overview(const Host& host, const Assignment& assignment)
      : host_(host), assignment_(assignment), health_(host.health()) {}

  // Another host's own reply to /diag?q=status&format=json. If it throws, it has added nothing.
  void add_reply(const Member& from, const std::string& body);

  // Nothing is known of the tasks there, so their datastreams are not healthy and have no lag.
  void add_unreachable(const Member& member, const std::string& cause);

  // JSON for each connector, and for each that a datastream names but this host lacks.
  // Another host gets only this one's part, or the replies would grow with the square of the hosts.
  [[nodiscard]] std::vector<std::string> payloads(bool for_peer) const;

 private:
  [[nodiscard]] StreamHealth health_of(const Datastream& stream, bool steady) const;

  const Host& host_;
  const Assignment& assignment_;
  std::map<std::string, StreamHealth> health_;
  std::map<std::string, const Member*> idle_;  // By datastream: a host that runs none of its share.
};

}  // namespace weir
