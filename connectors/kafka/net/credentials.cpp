#include "connectors/kafka/net/credentials.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "config/files.h"
#include "config/placeholders.h"
#include "connectors/kafka/config/openssl.h"
#include "connectors/kafka/config/security_settings.h"
#include "connectors/kafka/config/setting_reader.h"
#include "connectors/kafka/net/sasl.h"
#include "connectors/kafka/net/tls.h"
#include "weir/log.h"

namespace weir::kafka::wire {
namespace {

// Most clients last for one request, and each would otherwise fetch a token.
constexpr std::chrono::hours kUnusedCredentialsKept{1};

class PasswordExchange final : public LoginExchange {
 public:
  explicit PasswordExchange(SaslLogin login) : login_(std::move(login)) {}

  std::string first_message() const override { return login_.first_message(); }
  std::optional<std::string> answer(std::string_view challenge) override {
    return login_.answer(challenge);
  }
  std::string refused(std::string reason) override {
    return reason + ". Check the user name and the password";
  }

 private:
  SaslLogin login_;
};

class PasswordLogin final : public Login {
 public:
  explicit PasswordLogin(Cluster cluster) : cluster_(std::move(cluster)) {}

  std::unique_ptr<LoginExchange> begin(const std::string& /*host*/, Instant /*deadline*/) override {
    return std::make_unique<PasswordExchange>(
        SaslLogin(cluster_.setting("sasl.mechanism"), cluster_.setting("sasl.username"),
                  cluster_.setting("sasl.password"), random_nonce()));
  }

 private:
  const Cluster cluster_;
};

std::shared_ptr<Login> make_login(const Cluster& cluster) {
  const std::string mechanism = cluster.setting("sasl.mechanism");
  if (cluster.client.contains("sasl.aws.enabled")) return make_aws_login(cluster);
  if (mechanism == "OAUTHBEARER") return make_oauth_login(cluster);
  if (mechanism == "GSSAPI") return make_kerberos_login(cluster);
  return std::make_shared<PasswordLogin>(cluster);
}

bool is_identity_setting(const Properties::value_type& setting) {
  const std::string& key = setting.first;
  return key.starts_with("sasl.") || key == "ssl.key.pem" || key == "ssl.certificate.pem";
}

Cluster with_identity_of(Cluster cluster, const Cluster& other) {
  std::erase_if(cluster.client, is_identity_setting);
  std::ranges::copy_if(other.client, std::inserter(cluster.client, cluster.client.end()),
                       is_identity_setting);
  return cluster;
}

class SharedCredentials {
 public:
  std::shared_ptr<Credentials> find_or_make(Cluster cluster) {
    cluster.client = only_security(std::move(cluster.client));
    std::ranges::sort(cluster.brokers);
    const std::pair key{cluster.brokers, cluster.client};
    const Instant now = system_clock().now();
    const MutexLock lock(mutex_);
    std::erase_if(known_, [&](const auto& each) {
      return each.first != key && each.second.credentials.use_count() == 1 &&
             now - each.second.asked_at > kUnusedCredentialsKept;
    });
    auto found = known_.find(key);
    if (found == known_.end()) {
      const auto made = std::make_shared<Credentials>(cluster);
      if (cluster.uses_sasl() || cluster.uses_tls()) watch_secrets(made);
      found = known_.emplace(key, Known{made}).first;
    }
    found->second.asked_at = now;
    return found->second.credentials;
  }

 private:
  struct Known {
    std::shared_ptr<Credentials> credentials;
    Instant asked_at{};
  };

  Mutex mutex_;
  std::map<std::pair<std::vector<std::string>, Properties>, Known> known_ GUARDED_BY(mutex_);
};

}  // namespace

Secrets::Secrets(Cluster settings, const Secrets* other) : cluster(std::move(settings)) {
  if (cluster.uses_sasl()) {
    const bool same = other != nullptr && with_prefix(other->cluster.client, "sasl.") ==
                                              with_prefix(cluster.client, "sasl.");
    login = same ? other->login : make_login(cluster);
  }
  if (!cluster.uses_tls()) return;
  tls.reset(SSL_CTX_new(TLS_client_method()));
  if (!tls) throw std::bad_alloc();
  configure_tls(tls.get(), cluster);
  if (const X509* own = SSL_CTX_get0_certificate(tls.get())) certificate = validity_of(own);
  for (const auto& each : openssl::read_certificates(cluster.setting("ssl.ca.pem"))) {
    const Validity validity = validity_of(each.get());
    if (!authority || validity.until_ms > authority->until_ms) authority = validity;
  }
}

std::shared_ptr<Credentials> Credentials::shared(const Cluster& cluster) {
  static SharedCredentials& all =
      *new SharedCredentials;  // Connections may outlast static objects.
  return all.find_or_make(cluster);
}

Credentials::Credentials(const Cluster& cluster)
    : source_(SecuritySource::of(cluster.client)),
      choice_{
          .newest = std::make_shared<Secrets>(
              Cluster{cluster.brokers, without_source(only_security(cluster.client))}, nullptr)} {
  reload();  // The settings may have been read long ago.
}

Credentials::Choice Credentials::choice() const {
  const MutexLock lock(mutex_);
  return choice_;
}

void Credentials::note_accepted(const Secrets& newest) {
  const MutexLock lock(mutex_);
  if (choice_.newest.get() != &newest) return;
  choice_.former = nullptr;
  refused_ = false;
}

void Credentials::note_fallback(const Secrets& newest, std::string_view cause) {
  const MutexLock lock(mutex_);
  if (choice_.newest.get() != &newest || std::exchange(refused_, true)) return;
  log::warning(fmt::format("weir uses its former login until the reloaded one works: {}", cause));
}

void Credentials::reload() {
  if (!source_) return;
  std::string failure;
  try {
    reload_if_changed(*source_);
  } catch (const std::exception& error) {
    failure = error.what();
    given_.clear();
  }
  const MutexLock lock(mutex_);
  if (std::exchange(reload_failure_, failure) == failure || failure.empty()) return;
  log::warning(
      fmt::format("weir keeps its security settings for Kafka at {}, since the changed ones cannot "
                  "be used: {}",
                  choice_.newest->cluster.address(), failure));
}

// By content, since Kubernetes swaps links, and a copy may keep a file's time.
void Credentials::reload_if_changed(const SecuritySource& source) {
  const Properties given = source.read();
  // Or else a file that is being written would turn trust over to the system's authorities.
  if (given.empty()) {
    throw InputError(source.label +
                     "the security settings are gone. If that is meant, restart weir.");
  }
  const auto same = [](const auto& file) {
    return can_read_again(file.first) && read_file(file.first) == file.second;
  };
  if (given == given_ && std::ranges::all_of(files_, same)) return;
  Properties rest = given;
  Properties files;
  Properties settings = translate_security_settings(rest, source.label, files);
  if (setting_of(settings, "security.protocol") != source.protocol) {
    throw InputError(source.label + "security.protocol has changed. Restart weir.");
  }
  const Cluster old = choice().newest->cluster;
  put_setting(settings, "security.protocol", old.setting("security.protocol"));  // By kafkassl://.
  for (const auto& [key, what] : {std::pair("ssl.ca.pem", "trust store"),
                                  std::pair("ssl.certificate.pem", "client certificate")}) {
    if (old.setting(key).empty() || !setting_of(settings, key).empty()) continue;
    throw InputError(
        fmt::format("{}the {} is gone. If that is meant, restart weir.", source.label, what));
  }
  const std::string revoked = old.setting("ssl.crl.location");
  const bool revokes_others =
      files_.contains(revoked) && setting_of(files, revoked) != files_[revoked];
  if (settings != old.client || revokes_others) adopt(std::move(settings));
  given_ = given;
  files_ = std::move(files);
}

void Credentials::adopt(Properties settings) {
  MutexLock lock(mutex_);
  const Choice before = choice_;
  const bool was_refused = refused_;
  lock.unlock();

  const Secrets& old = *before.newest;
  Choice after{std::make_shared<Secrets>(Cluster{old.cluster.brokers, std::move(settings)}, &old)};
  const Secrets& fresh = *after.newest;
  if (fresh.certificate && fresh.certificate->until_ms < system_clock().epoch_ms() &&
      fresh.cluster.setting("ssl.certificate.pem") != old.cluster.setting("ssl.certificate.pem")) {
    throw InputError("the client certificate has expired.");
  }
  const bool same_identity =
      with_identity_of(fresh.cluster, old.cluster).client == fresh.cluster.client;
  const Secrets* former = same_identity || was_refused ? before.former.get() : &old;
  if (former != nullptr) {
    after.former =
        std::make_shared<Secrets>(with_identity_of(fresh.cluster, former->cluster), former);
  }
  if (fresh.login && old.login->status()) fresh.login->start();

  lock.lock();
  choice_ = after;
  refused_ = refused_ && same_identity;
  if (!same_identity) ++identity_number_;
  log::info("reloaded the security settings for Kafka at " + old.cluster.address());
}

std::vector<SecretStatus> Credentials::status() const {
  MutexLock lock(mutex_);
  const std::shared_ptr<const Secrets> secrets = choice_.newest;
  const bool failing = refused_ || !reload_failure_.empty();
  lock.unlock();
  const std::string brokers = secrets->cluster.address();
  std::vector<SecretStatus> all;
  if (source_) all.push_back({.kind = "client_settings", .cluster = brokers, .failing = failing});
  if (secrets->certificate) all.push_back({"client_certificate", brokers, secrets->certificate});
  if (secrets->authority) all.push_back({"trusted_certificate", brokers, secrets->authority});
  if (const auto login = secrets->login ? secrets->login->status() : std::nullopt)
    all.push_back(*login);
  return all;
}

}  // namespace weir::kafka::wire
