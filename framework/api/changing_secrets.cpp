#include "framework/api/changing_secrets.h"

#include <openssl/x509.h>

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <utility>

#include "framework/api/background.h"
#include "framework/api/mutex.h"

namespace weir {
namespace {

constexpr std::chrono::seconds kReloadInterval{2};

class WatchedSecrets {
 public:
  static WatchedSecrets& instance() {
    static WatchedSecrets& watched = *new WatchedSecrets;
    return watched;
  }

  void add(const std::shared_ptr<ChangingSecrets>& secrets) {
    MutexLock lock(mutex_);
    watched_.push_back(secrets);
    if (std::exchange(started_, true)) return;
    lock.unlock();
    run_in_background([this](const std::stop_token& stop) {
      while (pause(stop)) {
        for (const auto& each : all()) each->reload();
      }
    });
  }

  std::vector<std::shared_ptr<ChangingSecrets>> all() {
    std::vector<std::shared_ptr<ChangingSecrets>> living;
    const MutexLock lock(mutex_);
    std::erase_if(watched_, [](const auto& each) { return each.expired(); });
    for (const auto& each : watched_) {
      if (auto secrets = each.lock()) living.push_back(std::move(secrets));
    }
    return living;
  }

 private:
  bool pause(const std::stop_token& stop) {
    MutexLock lock(mutex_);
    stopped_.wait_for(lock, stop, kReloadInterval, [] { return false; });
    return !stop.stop_requested();
  }

  Mutex mutex_;
  std::condition_variable_any stopped_;
  std::vector<std::weak_ptr<ChangingSecrets>> watched_ GUARDED_BY(mutex_);
  bool started_ GUARDED_BY(mutex_) = false;
};

std::int64_t epoch_ms_of(const ASN1_TIME* time) {
  std::tm parts{};
  return ASN1_TIME_to_tm(time, &parts) == 1 ? std::int64_t{timegm(&parts)} * 1000 : 0;
}

}  // namespace

Validity validity_of(const x509_st* certificate) {
  return {epoch_ms_of(X509_get0_notBefore(certificate)),
          epoch_ms_of(X509_get0_notAfter(certificate))};
}

void watch_secrets(const std::shared_ptr<ChangingSecrets>& secrets) {
  WatchedSecrets::instance().add(secrets);
}

std::vector<SecretStatus> secret_statuses() {
  std::vector<SecretStatus> all;
  for (const auto& secrets : WatchedSecrets::instance().all()) {
    for (SecretStatus& status : secrets->status()) {
      const auto same = std::ranges::find_if(all, [&](const SecretStatus& each) {
        return each.kind == status.kind && each.cluster == status.cluster;
      });
      if (same == all.end()) {
        all.push_back(std::move(status));
        continue;
      }
      same->failing |= status.failing;
      if (status.validity &&
          (!same->validity || status.validity->until_ms < same->validity->until_ms)) {
        same->validity = status.validity;
      }
    }
  }
  return all;
}

}  // namespace weir
