#pragma once

#include <any>
#include <functional>
#include <stop_token>

#include "connectors/kafka/login/login.h"

namespace weir::kafka {

// A token, a set of keys or a ticket.
struct Issued {
  std::any value;
  std::optional<Validity> validity;
  Millis kept_for{300'000};  // Where there is no validity.

  // Not in its last moments, in which it might expire on the way to the broker.
  [[nodiscard]] bool usable_at(std::int64_t now_ms) const;

  // After two thirds of what is left at `now_ms`, so that the issuer may be away for the rest.
  [[nodiscard]] std::int64_t renewal_at(std::int64_t now_ms) const;
};

// The wait after that many failures in a row.
[[nodiscard]] Millis renewal_backoff(int failures);

// Fetches something that expires, on a thread of its own, and renews it in time. While the issuer
// fails, it keeps what it has and tries again. Safe from any thread.
class Renewer {
 public:
  // Throws RetriableError if time may help. It may run after the Renewer has gone.
  using Fetch = std::function<Issued(const std::stop_token&)>;

  // `kind` is that of the metrics, and `issuer` and `cluster` are for messages too.
  Renewer(std::string kind, std::string issuer, std::string cluster, Fetch fetch);
  Renewer(const Renewer&) = delete;
  ~Renewer();

  void start();

  // It waits only if it has nothing usable, and then throws the issuer's failure.
  [[nodiscard]] Issued get(Instant deadline);

  // For a broker's refusal: throws RetriableError if `issued` has expired since, and otherwise
  // fetches anew soon, since it may have been revoked.
  void note_refusal(const Issued& issued);

  [[nodiscard]] std::optional<SecretStatus> status() const;  // Nothing before it has started.

 private:
  class State;
  const std::shared_ptr<State> state_;
};

// A Login that has a Renewer.
class RenewedLogin : public Login {
 public:
  RenewedLogin(std::string kind, std::string issuer, const Cluster& cluster, Renewer::Fetch fetch)
      : issuer_(std::move(issuer)),
        renewer_(std::make_shared<Renewer>(std::move(kind), issuer_, cluster.address(),
                                           std::move(fetch))) {}

  [[nodiscard]] std::string issuer() const final { return issuer_; }
  void start() final { renewer_->start(); }
  [[nodiscard]] std::optional<SecretStatus> status() const final { return renewer_->status(); }

 protected:
  [[nodiscard]] const std::shared_ptr<Renewer>& renewer() const { return renewer_; }

 private:
  const std::string issuer_;
  const std::shared_ptr<Renewer> renewer_;
};

}  // namespace weir::kafka
