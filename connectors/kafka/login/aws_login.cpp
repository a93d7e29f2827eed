#include <fmt/format.h>
#include <unistd.h>

#include "config/text.h"
#include "connectors/kafka/config/setting_reader.h"
#include "connectors/kafka/login/aws_profiles.h"
#include "connectors/kafka/login/aws_services.h"
#include "connectors/kafka/login/bearer.h"
#include "connectors/kafka/login/program.h"

namespace weir::kafka {
namespace {

constexpr std::string_view kNoAwsKeys =
    "there are no AWS credentials in the environment, a profile or a container";

struct AwsIdentity {
  AwsKeys keys;
  std::string region;
};

// An empty variable counts as not set.
Properties aws_environment() {
  Properties found;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view text = *each;
    if (!text.starts_with("AWS_") && !text.starts_with("HOME=")) continue;
    const std::size_t equals = text.find('=');
    put_setting(found, text.substr(0, equals), std::string(text.substr(equals + 1)));
  }
  return found;
}

std::string first_given(std::initializer_list<std::string> values) {
  for (const std::string& value : values) {
    if (!value.empty()) return value;
  }
  return "";
}

// One search for keys, in the order of AWS's library for MSK. A source that is there but fails
// ends it, where that library would go on and log in as someone else.
class AwsChain {
 public:
  AwsChain(const Properties& options, const Properties& environment, std::stop_token stop)
      : options_(options),
        environment_(environment),
        profiles_(read_aws_profiles(environment)),
        stop_(std::move(stop)) {}

  Issued run(const std::string& brokers_region) {
    const std::string profile = first_given({option("ProfileName"), default_profile()});
    const auto settings = profiles_.find(profile);
    region_ = first_given(
        {brokers_region, option("Region"), variable("AWS_REGION"), variable("AWS_DEFAULT_REGION"),
         settings == profiles_.end() ? "" : setting_of(settings->second, "region")});
    const AwsSession session = find();
    if (region_.empty()) region_ = region_of_instance();
    // Keys in a file are read again soon, since they may be replaced.
    return {.value = AwsIdentity{session.keys, region_},
            .validity = session.validity,
            .kept_for = Millis{ran_program_ ? 300'000 : 2'000}};
  }

 private:
  using Found = std::optional<AwsSession>;

  [[nodiscard]] std::string option(std::string_view name) const {
    return setting_of(options_, name);
  }
  [[nodiscard]] std::string variable(std::string_view name) const {
    return setting_of(environment_, name);
  }
  [[nodiscard]] std::string default_profile() const {
    return first_given({variable("AWS_PROFILE"), "default"});
  }

  // The session's name is part of the principal, so it must not change from one login to the next.
  [[nodiscard]] AwsRole role(const std::string& arn, const std::string& session_name) const {
    const std::string region = first_given({option("StsRegion"), region_});
    return {arn, first_given({session_name, "weir"}), region == "aws-global" ? "" : region};
  }

  AwsSession find() {
    if (const std::string name = option("ProfileName"); !name.empty()) {
      if (const Found found = from_profile(name, 0)) return *found;
      if (option("RoleArn").empty() && option("AddDefaultProviders") == "false") {
        throw std::runtime_error(fmt::format("the AWS profile {} has no credentials", name));
      }
    }
    if (option("RoleArn").empty()) return from_usual_sources();
    // A role's trust policy may expect the name that AWS's library gives.
    AwsRole wanted =
        role(option("RoleArn"), first_given({option("RoleSessionName"), "aws-msk-iam-auth"}));
    wanted.external_id = option("RoleExternalId");
    AwsKeys caller{option("RoleAccessKeyId"), option("RoleSecretAccessKey"),
                   option("RoleSessionToken")};
    if (caller.id.empty()) caller = from_usual_sources().keys;
    return assume_aws_role(wanted, caller, environment_, stop_);
  }

  AwsSession from_usual_sources() {
    if (const Found found = from_environment()) return *found;
    if (const std::string file = variable("AWS_WEB_IDENTITY_TOKEN_FILE");
        !file.empty() && !variable("AWS_ROLE_ARN").empty()) {
      return assume_aws_role_by_token(
          role(variable("AWS_ROLE_ARN"), variable("AWS_ROLE_SESSION_NAME")), file, environment_,
          stop_);
    }
    if (const Found found = from_profile(default_profile(), 0)) return *found;
    if (const Found found = ask_aws_container(environment_, stop_)) return *found;
    try {
      if (const Found found = ask_aws_instance(environment_, stop_)) return *found;
    } catch (const RetriableError& error) {
      throw RetriableError(fmt::format("{}, and {}", kNoAwsKeys, error.what()));
    }
    throw std::runtime_error(
        fmt::format("{}, and the instance metadata service is turned off. Set AWS_PROFILE, or "
                    "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
                    kNoAwsKeys));
  }

  static Found if_whole(const AwsKeys& keys) {
    return keys.id.empty() || keys.secret.empty() ? Found() : AwsSession{keys};
  }

  [[nodiscard]] Found from_environment() const {
    return if_whole({variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                     variable("AWS_SESSION_TOKEN")});
  }

  Found from_profile(const std::string& name, std::size_t depth) {
    const auto profile = profiles_.find(name);
    if (profile == profiles_.end()) return std::nullopt;
    if (depth > profiles_.size()) {
      throw std::runtime_error(
          fmt::format("the source_profile of the AWS profile {} leads back to it", name));
    }
    const auto setting = [&](const char* key) { return setting_of(profile->second, key); };
    Found own = if_whole({setting("aws_access_key_id"), setting("aws_secret_access_key"),
                          setting("aws_session_token")});
    if (!setting("role_arn").empty() && (depth == 0 || !own)) {
      AwsRole wanted = role(setting("role_arn"), setting("role_session_name"));
      wanted.seconds = setting("duration_seconds");
      if (const std::string file = setting("web_identity_token_file"); !file.empty()) {
        return assume_aws_role_by_token(wanted, file, environment_, stop_);
      }
      wanted.external_id = setting("external_id");
      const std::string source = setting("source_profile");
      const Found caller = source.empty() ? from_named_source(setting("credential_source"))
                                          : from_profile(source, depth + 1);
      if (caller) return assume_aws_role(wanted, caller->keys, environment_, stop_);
      throw std::runtime_error(fmt::format(
          "the AWS profile {} has a role_arn, but no source_profile or credential_source that has "
          "credentials",
          name));
    }
    if (const std::string command = setting("credential_process"); !command.empty()) {
      const std::string what = "the credential_process of the AWS profile " + name;
      const std::string output = output_of_program(command, what, stop_);
      ran_program_ = true;
      return read_aws_session(output, what, system_clock().epoch_ms());
    }
    if (own || setting("sso_account_id").empty()) return own;
    throw std::runtime_error(
        fmt::format("weir does not read the single sign-on of the AWS profile {0}. Use another "
                    "profile that has "
                    "`credential_process = aws configure export-credentials --profile {0}`",
                    name));
  }

  [[nodiscard]] Found from_named_source(const std::string& source) const {
    if (source == "Environment") return from_environment();
    if (source == "EcsContainer") return ask_aws_container(environment_, stop_);
    return source == "Ec2InstanceMetadata" ? ask_aws_instance(environment_, stop_) : Found();
  }

  [[nodiscard]] std::string region_of_instance() const {
    constexpr const char* kFix = "the brokers' names have no AWS region. Set AWS_REGION";
    try {
      if (std::string region = aws_instance_region(environment_, stop_); !region.empty())
        return region;
    } catch (const RetriableError&) {
      throw RetriableError(kFix);
    }
    throw std::runtime_error(kFix);
  }

  const Properties& options_;
  const Properties& environment_;
  const AwsProfiles profiles_;
  const std::stop_token stop_;
  std::string region_;
  bool ran_program_ = false;
};

Renewer::Fetch aws_fetch(const Cluster& cluster) {
  std::string region;
  for (const std::string& broker : cluster.brokers) {
    region = first_given({region, aws_region_in(broker.substr(0, broker.rfind(':')))});
  }
  return [region, options = with_prefix(cluster.client, "sasl.aws."),
          environment = aws_environment()](const std::stop_token& stop) {
    return AwsChain(options, environment, stop).run(region);
  };
}

class AwsLogin final : public RenewedLogin {
 public:
  explicit AwsLogin(const Cluster& cluster)
      : RenewedLogin("aws_key", "AWS", cluster, aws_fetch(cluster)),
        oauth_(cluster.setting("sasl.mechanism") == "OAUTHBEARER") {}

  std::unique_ptr<LoginExchange> begin(const std::string& host, Instant deadline) override {
    Issued issued = renewer()->get(deadline);
    const auto identity = std::any_cast<AwsIdentity>(issued.value);
    const std::string region = first_given({aws_region_in(host), identity.region});
    const std::int64_t now = system_clock().epoch_ms();
    const std::string proof = oauth_ ? msk_token(identity.keys, region, now)
                                     : msk_message(identity.keys, region, host, now);
    BearerExchange::Parts parts{
        .message = oauth_ ? oauth_message(proof, {}) : proof,
        .secrets = {proof, identity.keys.session_token},
        .advice = fmt::format("Check that the identity's IAM policy allows kafka-cluster:Connect, "
                              "that the cluster is in {}, and this machine's clock",
                              region),
        .oauth = oauth_};
    return std::make_unique<BearerExchange>(std::move(parts), renewer(), std::move(issued));
  }

 private:
  const bool oauth_;
};

}  // namespace

std::shared_ptr<Login> make_aws_login(const Cluster& cluster) {
  return std::make_shared<AwsLogin>(cluster);
}

}  // namespace weir::kafka
