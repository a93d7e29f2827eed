#include <fmt/format.h>
#include <gssapi/gssapi_ext.h>
#include <gssapi/gssapi_krb5.h>
#include <netdb.h>

#include <array>
#include <utility>

#include "config/text.h"
#include "connectors/kafka/config/setting_reader.h"
#include "connectors/kafka/login/issuer.h"
#include "connectors/kafka/login/renewer.h"
#include "connectors/kafka/login/tickets.h"
#include "connectors/kafka/protocol/codec.h"

namespace weir::kafka {
namespace {

using SharedTickets = std::shared_ptr<const Tickets>;

// As Java names a broker: an address by its reverse look-up, and a short name by its long form.
// MIT's own rule would also follow an alias, such as that of a load balancer, to another principal.
std::string kerberos_host(const std::string& host) {
  const auto look_up = [&](int flags) {
    const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) found = nullptr;
    return std::unique_ptr<addrinfo, void (*)(addrinfo*)>(found, freeaddrinfo);
  };
  std::string name = to_lower(host);
  if (const auto address = look_up(AI_NUMERICHOST)) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(address->ai_addr, address->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    0) == 0) {
      name = to_lower(text.data());
    }
  } else if (name.find('.') == kNotFound) {
    const auto found = look_up(AI_CANONNAME);
    const std::string whole = to_lower(found && found->ai_canonname ? found->ai_canonname : "");
    if (whole.starts_with(name + '.')) name = whole;
  }
  if (name.ends_with('.')) name.pop_back();
  return name;
}

gss_buffer_desc gss_view(std::string_view bytes) {
  return {.length = bytes.size(), .value = const_cast<char*>(bytes.data())};
}

std::string take_gss_buffer(gss_buffer_desc& buffer) {
  const char* start = static_cast<const char*>(buffer.value);
  std::string bytes(start, start + buffer.length);
  OM_uint32 ignored = 0;
  gss_release_buffer(&ignored, &buffer);
  return bytes;
}

// RFC 4752, with no security layer, which Kafka does not offer.
class KerberosExchange final : public LoginExchange {
 public:
  KerberosExchange(std::shared_ptr<Renewer> renewer, Issued issued)
      : renewer_(std::move(renewer)), issued_(std::move(issued)) {}
  KerberosExchange(const KerberosExchange&) = delete;
  ~KerberosExchange() override {
    gss_delete_sec_context(&minor_, &context_, GSS_C_NO_BUFFER);
    gss_release_name(&minor_, &broker_);
    gss_release_cred(&minor_, &credential_);
  }

  // This may wait for the KDC.
  void open(const std::string& service, const std::string& host) {
    const auto tickets = std::any_cast<SharedTickets>(issued_.value);
    principal_ = tickets->add_service(service, kerberos_host(host));
    // Without an empty keytab, MIT's library asks the KDC at each login once a ticket nears its
    // end.
    std::array<gss_key_value_element_desc, 2> sources{
        {{"ccache", tickets->cache_name().c_str()}, {"client_keytab", "MEMORY:weir-empty"}}};
    const gss_key_value_set_desc store{sources.size(), sources.data()};
    check(gss_acquire_cred_from(&minor_, GSS_C_NO_NAME, GSS_C_INDEFINITE, gss_mech_set_krb5,
                                GSS_C_INITIATE, &store, &credential_, nullptr, nullptr));
    gss_buffer_desc name = gss_view(principal_);
    check(gss_import_name(&minor_, &name, GSS_KRB5_NT_PRINCIPAL_NAME, &broker_));
    first_ = step("");
  }

  [[nodiscard]] std::string first_message() const override { return first_; }

  [[nodiscard]] std::optional<std::string> answer(std::string_view challenge) override {
    if (!established_) return step(challenge);
    if (std::exchange(layer_chosen_, true)) return std::nullopt;
    constexpr char kNoLayer = 1;
    gss_buffer_desc in = gss_view(challenge);
    gss_buffer_desc out{};
    check(gss_unwrap(&minor_, context_, &in, &out, nullptr, nullptr));
    const std::string offer = take_gss_buffer(out);
    if (offer.size() != 4 || (offer[0] & kNoLayer) == 0) {
      throw wire::MalformedReply("it wants Kerberos to protect each message");
    }
    const std::string choice{kNoLayer, 0, 0, 0};
    in = gss_view(choice);
    check(gss_wrap(&minor_, context_, 0, GSS_C_QOP_DEFAULT, &in, nullptr, &out));
    return take_gss_buffer(out);
  }

  [[nodiscard]] std::string refused(std::string reason) override {
    renewer_->note_refusal(issued_);
    return fmt::format(
        "{}. Check that the broker's keytab has the current key of {}, that its "
        "sasl.kerberos.principal.to.local.rules take the client, and both clocks",
        without_secrets(std::move(reason), {}), principal_);
  }

 private:
  std::string step(std::string_view challenge) {
    gss_buffer_desc in = gss_view(challenge);
    gss_buffer_desc out{};
    const OM_uint32 major =
        gss_init_sec_context(&minor_, credential_, &context_, broker_, gss_mech_krb5,
                             GSS_C_MUTUAL_FLAG | GSS_C_INTEG_FLAG | GSS_C_SEQUENCE_FLAG, 0,
                             GSS_C_NO_CHANNEL_BINDINGS, &in, nullptr, &out, nullptr, nullptr);
    std::string message = take_gss_buffer(out);
    check(major);
    established_ = major == GSS_S_COMPLETE;
    return message;
  }

  void check(OM_uint32 major) {
    if (GSS_ERROR(major) == 0) return;
    const OM_uint32 minor = minor_;
    renewer_->note_refusal(issued_);
    OM_uint32 more = 0;
    gss_buffer_desc text{};
    gss_display_status(&minor_, minor != 0 ? minor : major,
                       minor != 0 ? GSS_C_MECH_CODE : GSS_C_GSS_CODE, GSS_C_NO_OID, &more, &text);
    throw std::runtime_error(
        fmt::format("Kerberos fails with {}: {}", principal_, take_gss_buffer(text)));
  }

  const std::shared_ptr<Renewer> renewer_;
  const Issued issued_;
  std::string principal_;
  std::string first_;
  OM_uint32 minor_ = 0;
  gss_cred_id_t credential_ = GSS_C_NO_CREDENTIAL;
  gss_name_t broker_ = GSS_C_NO_NAME;
  gss_ctx_id_t context_ = GSS_C_NO_CONTEXT;
  bool established_ = false;
  bool layer_chosen_ = false;
};

Renewer::Fetch ticket_fetch(const Properties& settings) {
  KerberosAccount account{.principal = setting_of(settings, "principal")};
  if (settings.contains("keytab")) account.keytab = settings.at("keytab");
  if (settings.contains("ticket.cache")) account.cache = settings.at("ticket.cache");
  // That is librdkafka's default.
  if (account.keytab && account.principal.empty()) account.principal = "kafkaclient";
  return [account, last = SharedTickets()](const std::stop_token& /*stop*/) mutable {
    last = std::make_shared<const Tickets>(account, last.get());
    return Issued{.value = last, .validity = last->validity()};
  };
}

class KerberosLogin final : public RenewedLogin {
 public:
  KerberosLogin(const Cluster& cluster, const Properties& settings)
      : RenewedLogin("ticket", "the KDC", cluster, ticket_fetch(settings)),
        service_(setting_of(settings, "service.name")) {}

  std::unique_ptr<LoginExchange> begin(const std::string& host, Instant deadline) override {
    auto exchange = std::make_unique<KerberosExchange>(renewer(), renewer()->get(deadline));
    exchange->open(service_, host);
    return exchange;
  }

 private:
  const std::string service_;
};

}  // namespace

std::shared_ptr<Login> make_kerberos_login(const Cluster& cluster) {
  return std::make_shared<KerberosLogin>(cluster, with_prefix(cluster.client, "sasl.kerberos."));
}

}  // namespace weir::kafka
