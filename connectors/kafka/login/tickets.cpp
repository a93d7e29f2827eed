#include "connectors/kafka/login/tickets.h"

#include <fmt/format.h>
#include <krb5.h>

#include <functional>
#include <vector>

#include "weir/clock.h"
#include "weir/errors.h"

namespace weir::kafka {
namespace {

std::int64_t ticket_time_ms(krb5_timestamp time) {
  return std::int64_t{static_cast<std::uint32_t>(time)} * 1000;
}

Validity ticket_validity(const krb5_creds& ticket) {
  const krb5_ticket_times& times = ticket.times;
  return {ticket_time_ms(times.starttime != 0 ? times.starttime : times.authtime),
          ticket_time_ms(times.endtime)};
}

// A context of MIT's library, which one thread may use at a time. What it gives lasts as long as
// it.
class Krb5 {
 public:
  Krb5() {
    if (const krb5_error_code code = krb5_init_context(&context_)) {
      throw std::runtime_error(
          fmt::format("cannot read krb5.conf, or the file in KRB5_CONFIG: {}", reason(code)));
    }
  }
  Krb5(const Krb5&) = delete;
  ~Krb5() {
    for (; !releases_.empty(); releases_.pop_back()) releases_.back()();
    krb5_free_context(context_);
  }

  [[nodiscard]] krb5_context get() const { return context_; }

  void check(krb5_error_code code, std::string_view action, std::string_view fix) const {
    if (code == 0) return;
    const std::string cause = fmt::format("cannot {}: {}", action, reason(code));
    if (code == KRB5_KDC_UNREACH || code == KRB5_REALM_CANT_RESOLVE ||
        code == KRB5KDC_ERR_SVC_UNAVAILABLE) {
      throw RetriableError(cause + ". Check that it runs, and its address in krb5.conf");
    }
    if (code == KRB5KRB_AP_ERR_TKT_EXPIRED) throw RetriableError(cause);
    if (code == KRB5_REALM_UNKNOWN || code == KRB5_CONFIG_NODEFREALM) {
      fix = "Name the realm and its KDC in krb5.conf, or in KRB5_CONFIG's file";
    } else if (code == KRB5KRB_AP_ERR_SKEW || code == KRB5_KDCREP_SKEW ||
               code == KRB5KRB_AP_ERR_TKT_NYV || code == KRB5KDC_ERR_NEVER_VALID) {
      fix = "Bring the clocks of this machine and the KDC into agreement";
    }
    throw std::runtime_error(fmt::format("{}. {}", cause, fix));
  }

  krb5_principal principal(const std::string& name) {
    krb5_principal made = nullptr;
    check(krb5_parse_name(context_, name.c_str(), &made), "use the principal " + name,
          "Write it as NAME@REALM");
    return own(made, krb5_free_principal);
  }

  krb5_ccache cache(const std::string& name) {
    krb5_ccache made = nullptr;
    check(name.empty() ? krb5_cc_default(context_, &made)
                       : krb5_cc_resolve(context_, name.c_str(), &made),
          "open the ticket cache " + name, "Check its name");
    return own(made, krb5_cc_close);
  }

  [[nodiscard]] std::string name_of(krb5_ccache cache) const {
    return fmt::format("{}:{}", krb5_cc_get_type(context_, cache),
                       krb5_cc_get_name(context_, cache));
  }

  krb5_principal owner_of(krb5_ccache cache) {
    krb5_principal made = nullptr;
    check(krb5_cc_get_principal(context_, cache, &made), "read the ticket cache " + name_of(cache),
          "Run kinit, or use a keytab");
    return own(made, krb5_free_principal);
  }

  // The ticket-granting ticket, also if it has expired.
  krb5_creds& granting_ticket(krb5_ccache cache) {
    krb5_creds wanted{.client = owner_of(cache)};
    const std::string realm(wanted.client->realm.data, wanted.client->realm.length);
    wanted.server = principal(fmt::format("krbtgt/{0}@{0}", realm));
    krb5_creds& found = blank_ticket();
    check(krb5_cc_retrieve_cred(context_, cache, 0, &wanted, &found),
          "find a ticket in " + name_of(cache), "Run kinit");
    return found;
  }

  krb5_creds& blank_ticket() {
    const auto ticket = std::make_shared<krb5_creds>();
    releases_.emplace_back([this, ticket] { krb5_free_cred_contents(context_, ticket.get()); });
    return *ticket;
  }

  template <typename Object, typename Release>
  Object own(Object object, Release release) {
    releases_.emplace_back([=, this] { release(context_, object); });
    return object;
  }

 private:
  [[nodiscard]] std::string reason(krb5_error_code code) const {
    const char* message = krb5_get_error_message(context_, code);
    std::string text = message;
    krb5_free_error_message(context_, message);
    return text;
  }

  krb5_context context_ = nullptr;
  std::vector<std::function<void()>> releases_;
};

krb5_creds& ticket_by_keytab(Krb5& krb5, const std::string& name, const std::string& file) {
  const std::string action = "get a Kerberos ticket for " + name;
  constexpr std::string_view kFix =
      "Compare the principal and its key version with `klist -k KEYTAB`";
  krb5_principal client = krb5.principal(name);
  krb5_keytab keytab = nullptr;
  krb5.check(file.empty() ? krb5_kt_default(krb5.get(), &keytab)
                          : krb5_kt_resolve(krb5.get(), file.c_str(), &keytab),
             action, kFix);
  krb5.own(keytab, krb5_kt_close);
  krb5_creds& ticket = krb5.blank_ticket();
  krb5.check(krb5_get_init_creds_keytab(krb5.get(), &ticket, client, keytab, 0, nullptr, nullptr),
             action, kFix);
  return ticket;
}

krb5_creds& ticket_in_cache(Krb5& krb5, const KerberosAccount& account, const Tickets* former) {
  krb5_ccache cache = krb5.cache(account.cache.value_or(""));
  krb5_creds* ticket = &krb5.granting_ticket(cache);
  if (!account.principal.empty() &&
      !krb5_principal_compare(krb5.get(), ticket->client, krb5.principal(account.principal))) {
    throw std::runtime_error(fmt::format("the ticket cache {} is not that of {}. Run kinit for it",
                                         krb5.name_of(cache), account.principal));
  }
  if (former != nullptr && former->validity().until_ms > ticket_validity(*ticket).until_ms) {
    krb5_ccache kept = krb5.cache(former->cache_name());
    krb5_creds& later = krb5.granting_ticket(kept);
    if (krb5_principal_compare(krb5.get(), later.client, ticket->client)) {
      cache = kept;
      ticket = &later;
    }
  }
  const Validity validity = ticket_validity(*ticket);
  const std::int64_t now = system_clock().epoch_ms();
  if (now >= (validity.from_ms + validity.until_ms) / 2 &&
      ticket_time_ms(ticket->times.renew_till) > validity.until_ms) {
    krb5_creds& renewed = krb5.blank_ticket();
    if (krb5_get_renewed_creds(krb5.get(), &renewed, ticket->client, cache, nullptr) == 0)
      return renewed;
  }
  // One that the KDC has not renewed is tried again while it is valid.
  if (now < validity.until_ms) return *ticket;
  throw RetriableError(fmt::format("the ticket in {} has expired. Run kinit, or use a keytab",
                                   krb5.name_of(krb5.cache(account.cache.value_or("")))));
}

krb5_creds& first_ticket(Krb5& krb5, const KerberosAccount& account, const Tickets* former) {
  if (!account.keytab) return ticket_in_cache(krb5, account, former);
  try {
    return ticket_by_keytab(krb5, account.principal, *account.keytab);
  } catch (const std::runtime_error&) {
    const std::exception_ptr failure = std::current_exception();
    if (!account.cache) throw;
    try {
      return ticket_in_cache(krb5, account, former);
    } catch (const std::runtime_error&) {
      std::rethrow_exception(failure);
    }
  }
}

}  // namespace

Tickets::Tickets(const KerberosAccount& account, const Tickets* former) {
  Krb5 krb5;
  krb5_creds& ticket = first_ticket(krb5, account, former);
  validity_ = ticket_validity(ticket);
  krb5_ccache cache = nullptr;
  krb5_error_code code = krb5_cc_new_unique(krb5.get(), "MEMORY", nullptr, &cache);
  if (code == 0) code = krb5_cc_initialize(krb5.get(), cache, ticket.client);
  if (code == 0) code = krb5_cc_store_cred(krb5.get(), cache, &ticket);
  if (cache != nullptr) krb5.own(cache, code == 0 ? krb5_cc_close : krb5_cc_destroy);
  krb5.check(code, "keep a Kerberos ticket", "Check the free memory");
  cache_name_ = krb5.name_of(cache);
}

Tickets::~Tickets() {
  krb5_context context = nullptr;
  krb5_ccache cache = nullptr;
  if (krb5_init_context(&context) != 0) return;
  if (krb5_cc_resolve(context, cache_name_.c_str(), &cache) == 0) krb5_cc_destroy(context, cache);
  krb5_free_context(context);
}

std::string Tickets::add_service(const std::string& service, const std::string& host) const {
  Krb5 krb5;
  krb5_ccache cache = krb5.cache(cache_name_);
  krb5_creds wanted{.client = krb5.owner_of(cache)};
  // As in Java, a host that [domain_realm] does not cover is looked for in the client's realm.
  std::string realm(wanted.client->realm.data, wanted.client->realm.length);
  if (char** realms = nullptr; krb5_get_host_realm(krb5.get(), host.c_str(), &realms) == 0) {
    krb5.own(realms, krb5_free_host_realm);
    if (*realms != nullptr && **realms != '\0') realm = *realms;
  }
  std::string name = fmt::format("{}/{}@{}", service, host, realm);
  wanted.server = krb5.principal(name);
  krb5_creds* ticket = nullptr;
  krb5.check(krb5_get_credentials(krb5.get(), 0, cache, &wanted, &ticket),
             "get a Kerberos ticket for the broker's principal " + name,
             "Check sasl.kerberos.service.name, and connect by the name in that principal");
  krb5.own(ticket, krb5_free_creds);
  return name;
}

}  // namespace weir::kafka
