#pragma once

#include <memory>
#include <optional>
#include <string>

#include "framework/api/changing_secrets.h"

namespace weir::kafka {

struct KerberosAccount {
  std::string principal;  // Empty for that of the ticket cache.

  // An empty name stands for the system's default.
  std::optional<std::string> keytab;
  std::optional<std::string> cache;
};

// One identity's Kerberos tickets. They are kept in memory, apart from those of any other, and no
// file is written. Calls may wait for the KDC, and throw RetriableError if it is away. Safe from
// any thread.
class Tickets {
 public:
  // With the keytab, or else from the ticket cache. A renewable ticket from the cache is renewed,
  // for which `former` may have a later one.
  Tickets(const KerberosAccount& account, const Tickets* former);
  Tickets(const Tickets&) = delete;
  ~Tickets();

  [[nodiscard]] const std::string& cache_name() const { return cache_name_; }
  [[nodiscard]] const Validity& validity() const { return validity_; }

  // Adds the ticket for a broker unless it is there, and returns the broker's principal.
  [[nodiscard]] std::string add_service(const std::string& service, const std::string& host) const;

 private:
  std::string cache_name_;
  Validity validity_;
};

}  // namespace weir::kafka
