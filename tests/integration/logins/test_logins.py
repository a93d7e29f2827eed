"""OAuth, IAM and Kerberos on real Kafka, and secrets that change. One cluster serves them all."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import datastream, unique, wait_until, weir, wire
from support.certificates import issue
from support.cluster import lists
from support.host import STATE_TOPIC_KEY
from support.issuers import (
    CLIENT_SECRET,
    IDENTITY_TOKEN,
    ISSUER,
    MARKER,
    PASSWORD,
    REGION,
    SIGNING_KEY,
    AwsServices,
    TokenServer,
    aws_keys,
    signed_token,
)
from support.kdc import REALM
from support.layout import write_properties
from support.logins import (
    KERBEROS_MODULE,
    OAUTH,
    OAUTH_MODULE,
    TOKEN_URL,
    Logins,
    aws_variables,
    iam,
    iam_over_oauth,
    jaas,
    kerberos,
    keytab_entry,
    oauth,
    strimzi,
)

LIFETIME = int(os.environ.get("WEIR_LOGIN_SECONDS", "4"))
RENEWALS = int(os.environ.get("WEIR_LOGIN_RENEWALS", "3"))
SESSION_MS = LIFETIME * 1000
PREFIX_KEY = "system.destination.destinationTopicPrefix"
IN_MEMORY = {"persisted.data.backing.method": "memory"}
AWS_JARS = ("software.amazon.msk:aws-msk-iam-auth:2.3.2:jar:all",)
STRIMZI_JARS = (
    "io.strimzi:kafka-oauth-client:0.15.0",
    "io.strimzi:kafka-oauth-common:0.15.0",
    "com.nimbusds:nimbus-jose-jwt:9.37.2",
)
ROLE = "arn:aws:iam::123456789012:role/weir"
JWT_GRANT = "urn:ietf:params:oauth:grant-type:jwt-bearer"

on_one_version = pytest.mark.skipif(
    bool(os.environ.get("WEIR_KAFKA_VERSION")), reason="the version of Kafka makes no difference to it"
)


@pytest.fixture(scope="module")
def logins(tmp_path_factory):
    with Logins.launch(tmp_path_factory.mktemp("logins"), brokers=2, session_ms=SESSION_MS) as made:
        made.cluster.create_topic("seen")
        yield made


@pytest.fixture
def tokens():
    with TokenServer() as server:
        yield server


@pytest.fixture
def aws():
    with AwsServices() as services:
        yield services


def assert_no_secret(text):
    """Tokens and assertions are JWTs, and MSK's token is https:// in base64."""
    assert not re.search(rf"{MARKER}|eyJ|aHR0cHM6|PRIVATE KEY", text), text


def log_in(logins, listener, login, env=None, status=0):
    """Returns the errors of a command that needs a login at each broker."""
    environment = {"KRB5_CONFIG": str(logins.kdc.conf), **(env or {})}
    flags = [*logins.way(listener, login).flags, "--override", "logLevel=debug"]
    done = weir(
        "snapshot", *flags, env={name: str(value) for name, value in environment.items()}, status=status
    )
    assert_no_secret(done.stdout + done.stderr)
    assert status or (len(json.loads(done.stdout)["brokers"]) == 2 and "ignored" not in done.stderr)
    return done.stderr


def allowing(*urls):
    return f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={','.join(urls)}"


def written(path, text):
    """In one step, as Kubernetes does it."""
    path.with_suffix(".new").write_text(text)
    return path.with_suffix(".new").replace(path)


def key_file(path, key, passphrase=None):
    lock = (
        serialization.BestAvailableEncryption(passphrase.encode())
        if passphrase
        else serialization.NoEncryption()
    )
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
    return written(path, pem.decode())


def gauge(host, name, kind):
    found = re.search(
        rf'^weir_secret_{name}{{kind="{kind}".*}} (\S+)$', host.request("GET", "/metrics").text, re.M
    )
    return found and float(found[1])


def check_host_shows_no_secret(host, cluster):
    for path in ("/datastream", "/diag?q=status", "/health", "/metrics", "/hosts"):
        assert_no_secret(host.request("GET", path).text)
    assert_no_secret(host.log())
    if STATE_TOPIC_KEY in host.settings:
        assert_no_secret(cluster.kcat("-C", "-e", "-t", host.state_topic, "-K:").decode(errors="replace"))


def own_state():
    return {STATE_TOPIC_KEY: unique("state"), "coordinator.cluster": unique("hosts")}


class Copy:
    """A mirror from one listener to another, and the numbered records that it must copy."""

    def __init__(self, host, cluster, source, destination, topic=None):
        self.host, self.cluster, self.count = host, cluster, 0
        self.topic = topic or cluster.create_topic(unique("orders"))
        host.create(self.topic, "mirror", source.url(self.topic), destination.url("*"), {PREFIX_KEY: "copy."})

    def write(self):
        self.cluster.produce(self.topic, map(str, range(self.count, self.count + 10)))
        self.count += 10

    def check(self):
        """Writes more, and waits until each record is there once."""
        self.write()
        copy = f"copy.{self.topic}"
        wait_until(lambda: sum(self.cluster.offsets(copy)) >= self.count, "the copy", 120)
        assert [record.value for record in self.cluster.consume(copy)] == list(map(str, range(self.count)))


@pytest.mark.parametrize("name", ["oauth", "iam", "iam over oauth", "kerberos"])
def test_the_file_of_kafkas_own_tools_serves_plan_and_apply(name, logins, tmp_path):
    cluster, way = logins.cluster, logins.ways[name]
    jars = AWS_JARS if "iam" in name else ()
    assert "seen" in logins.list_topics_in_java(way, allowing(logins.tokens.url), jars=jars)

    weir("connect", *way.flags, env=logins.environment)
    topic = cluster.create_topic(unique("moved"), replicas=[[2]])
    cluster.produce(topic, ["a"])
    state, plan = unique("state"), tmp_path / "plan.json"
    flags = [*way.flags, "--override", f"{STATE_TOPIC_KEY}={state}"]
    weir("pin", "set", topic, "--brokers", 1, *flags, env=logins.environment)
    weir("plan", *flags, "--topics", topic, "-o", plan, env=logins.environment)
    done = weir("apply", plan, *flags, "--yes", env=logins.environment)
    assert lists(cluster, topic) == [[1]]
    assert_no_secret(
        done.stdout + done.stderr + cluster.kcat("-C", "-e", "-t", state).decode(errors="replace")
    )
    assert cluster.offsets(state) != [0]


def test_one_host_mirrors_from_each_login_to_another(logins, serve):
    ways = list(logins.ways.values())
    blocks = {key: value for at, way in enumerate(ways) for key, value in way.block(f"c{at}").items()}
    blocks |= {"persisted.data.kafka.cluster": "c1", "logLevel": "debug"}
    blocks |= {"connector.mirror.includeDatastreamNameInConsumerClientId": "true"}
    before = len(logins.tokens.tokens)
    host = serve(settings=blocks | own_state(), env=logins.environment)
    for copy in [Copy(host, logins.cluster, way, ways[at - 1]) for at, way in enumerate(ways)]:
        copy.check()
    assert len(logins.tokens.tokens) == before + 1
    for kind in ("token", "ticket"):
        assert gauge(host, "expiry_timestamp_seconds", kind) > time.time() + 600
    check_host_shows_no_secret(host, logins.cluster)


def test_mirrors_outlast_renewals_and_outages(logins, serve):
    """.ci/extended runs this with tokens and tickets of 20 s, and ten renewals."""
    cluster, kdc = logins.cluster, logins.kdc
    with TokenServer(LIFETIME) as tokens, AwsServices(LIFETIME) as aws:
        by_token = logins.way("OAUTH", oauth(tokens.url))
        by_keytab = logins.way("KERBEROS", kerberos(keytab_entry("brief", kdc.add("brief", LIFETIME))))
        by_role = logins.way("IAM", iam(awsRoleArn=ROLE))
        blocks = by_token.block("token") | by_keytab.block("keytab") | by_role.block("role")
        env = logins.environment | {"AWS_ENDPOINT_URL_STS": aws.url}
        host = serve(settings=blocks | own_state() | {"persisted.data.kafka.cluster": "role"}, env=env)
        copies = [Copy(host, cluster, by_token, by_keytab), Copy(host, cluster, by_keytab, by_token)]

        def keep_writing_until(probe, what, timeout):
            def step():
                for copy in copies:
                    copy.write()
                return probe()

            wait_until(step, what, timeout)

        def renewals():
            return min(len(tokens.tokens), kdc.tickets_of("brief"), len(aws.requests)) - 1

        keep_writing_until(lambda: renewals() >= RENEWALS, "the renewals", 60 + RENEWALS * LIFETIME)
        for copy in copies:
            copy.check()

        tokens.down = True
        lapse = "cannot log in to Kafka at .*: cannot reach the token server at http://127.0.0.1"
        keep_writing_until(lambda: re.search(lapse, host.log()), "the token to lapse", 60 + LIFETIME)
        assert "cannot renew the token" in host.log() and gauge(host, "renewal_failing", "token") == 1
        until = time.monotonic() + LIFETIME / 2
        keep_writing_until(lambda: time.monotonic() > until, "the outage to end", 60 + LIFETIME)
        tokens.down = False
        for copy in copies:
            copy.check()
            wait_until(lambda topic=copy.topic: host.status(topic)["healthy"], "a healthy datastream")
        print(
            f"{len(tokens.tokens)} tokens, {kdc.tickets_of('brief')} tickets, {copies[0].count} records each"
        )

        metrics = host.request("GET", "/metrics").text
        assert set(re.findall(r"^weir_task_restarts_total\S* (\S+)", metrics, re.M)) == {"0"}, host.log()
        assert host.process.poll() is None
        assert len({request.fields["RoleSessionName"] for request in aws.requests}) == 1
        check_host_shows_no_secret(host, cluster)


@on_one_version
def test_a_valid_token_and_ticket_serve_new_connections_while_their_issuers_are_away(logins, tokens, serve):
    source, destination = logins.way("OAUTH", oauth(tokens.url)), logins.ways["kerberos"]
    host = serve(settings=IN_MEMORY | source.block("a") | destination.block("b"), env=logins.environment)
    Copy(host, logins.cluster, source, destination).check()
    tokens.down = True
    logins.kdc.stop()
    try:
        Copy(host, logins.cluster, destination, source).check()
        error = log_in(logins, "KERBEROS", kerberos(keytab_entry("alice", logins.keytab)), status=1)
        assert "Cannot contact any KDC" in error
    finally:
        logins.kdc.start()
    assert "cannot log in" not in host.log()


@on_one_version
def test_each_spelling_of_oauth_asks_for_a_token_as_its_own_client_does(logins, tokens, tmp_path):
    assertion = signed_token(audience=ISSUER)
    file = written(tmp_path / "assertion", assertion + "\n")
    kafka = {"sasl.mechanism": "OAUTHBEARER", "sasl.jaas.config": jaas(OAUTH_MODULE), TOKEN_URL: tokens.url}
    librdkafka = {"sasl.mechanisms": "oauthbearer", "sasl.oauthbearer.method": "oidc", TOKEN_URL: tokens.url}
    client = {"token.endpoint.uri": tokens.url, "client.id": "app"}

    def under(base, settings):
        return base | {f"sasl.oauthbearer.{key}": value for key, value in settings.items()}

    by_secret = {"grant_type": "client_credentials"}
    for login, form in [
        (oauth(tokens.url, unsecuredLoginStringClaim_sub="unused"), by_secret),
        (oauth(tokens.url, scope="a b&audience=kafka"), by_secret | {"scope": "a b", "audience": "kafka"}),
        (
            under(oauth(tokens.url, scope="a+b&c"), {"header.urlencode": "true"}),
            by_secret | {"scope": "a+b&c"},
        ),
        (
            under(
                kafka,
                {
                    "client.credentials.client.id": "app",
                    "client.credentials.client.secret": CLIENT_SECRET,
                    "scope": "s",
                },
            ),
            by_secret | {"scope": "s"},
        ),
        (
            under(librdkafka, {"client.id": "app", "client.secret": CLIENT_SECRET, "extensions": "a=b,c=d"}),
            by_secret,
        ),
        (
            under(librdkafka, {"grant.type": JWT_GRANT, "assertion.file": file}),
            {"grant_type": JWT_GRANT, "assertion": assertion},
        ),
        (
            under(librdkafka, {"metadata.authentication.type": "azure_imds"})
            | {TOKEN_URL: tokens.url + "?resource=r"},
            {"resource": "r"},
        ),
        (
            strimzi(client | {"client.secret": CLIENT_SECRET, "audience": "kafka"}),
            by_secret | {"audience": "kafka"},
        ),
        (
            strimzi(client | {"password.grant.username": "me", "password.grant.password": PASSWORD}),
            {"grant_type": "password", "client_id": "app", "username": "me", "password": PASSWORD},
        ),
        (
            strimzi(client | {"refresh.token": IDENTITY_TOKEN}),
            {"grant_type": "refresh_token", "client_id": "app", "refresh_token": IDENTITY_TOKEN},
        ),
        (
            strimzi(client | {"client.assertion.location": file}),
            by_secret
            | {"client_id": "app", "client_assertion": assertion}
            | {"client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
        ),
    ]:
        tokens.requests.clear()
        log_in(logins, "OAUTH", login)
        assert [request.fields for request in tokens.requests] == [form]

    log_in(logins, "OAUTH", strimzi(client), {"OAUTH_CLIENT_SECRET": CLIENT_SECRET})
    token = written(tmp_path / "token", signed_token() + "\n")
    log_in(logins, "OAUTH", kafka | {TOKEN_URL: f"file://{token}"})
    log_in(logins, "OAUTH", strimzi({"access.token.location": token}))
    log_in(logins, "OAUTH", strimzi({"access.token": signed_token()}))
    unsigned = jaas(OAUTH_MODULE, {"unsecuredLoginStringClaim_sub": "app"})
    log_in(logins, "UNSECURED", {"sasl.mechanism": "OAUTHBEARER", "sasl.jaas.config": unsigned})


@on_one_version
def test_strimzis_own_client_takes_the_same_file(logins, tokens):
    login = strimzi(
        {"token.endpoint.uri": tokens.url, "client.id": "app", "client.secret": CLIENT_SECRET, "scope": "a b"}
    )
    assert "seen" in logins.list_topics_in_java(logins.way("OAUTH", login), jars=STRIMZI_JARS)
    log_in(logins, "OAUTH", login)
    assert (
        len({(str(sorted(each.fields.items())), each.headers["authorization"]) for each in tokens.requests})
        == 1
    )


@on_one_version
def test_assertions_are_signed_with_either_kind_of_key(logins, tokens, tmp_path):
    template = {"header": {"kid": "mine"}, "payload": {"sub": "from the file", "team": 7}}
    given = {
        "jwt.retriever.class": f"{OAUTH}.JwtBearerJwtRetriever",
        "assertion.private.key.file": (key := key_file(tmp_path / "key", SIGNING_KEY)),
        "assertion.template.file": (file := written(tmp_path / "template", json.dumps(template))),
        "assertion.claim.aud": ISSUER,
        "assertion.claim.sub": "from the settings",
        "assertion.claim.exp.seconds": 600,
        "assertion.claim.jti.include": "true",
    }
    login = oauth(tokens.url) | {f"sasl.oauthbearer.{name}": value for name, value in given.items()}
    log_in(logins, "OAUTH", login)
    files = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.files={key},{file}"
    assert "seen" in logins.list_topics_in_java(logins.way("OAUTH", login), allowing(tokens.url), files)
    for request in tokens.requests:
        assertion = request.fields["assertion"]
        assert jwt.get_unverified_header(assertion) == {"alg": "RS256", "typ": "JWT", "kid": "mine"}
        claims = jwt.decode(assertion, options={"verify_signature": False})
        now = claims.pop("iat")
        assert claims.pop("jti")
        assert claims == template["payload"] | {"aud": ISSUER, "exp": now + 600, "nbf": now - 60}

    curve = ec.generate_private_key(ec.SECP256R1())
    tokens.keys["ES256"] = curve.public_key()
    key_file(key, curve, PASSWORD)
    assert "passphrase is missing or wrong" in log_in(logins, "OAUTH", login, status=2)
    log_in(logins, "OAUTH", login | {"sasl.oauthbearer.assertion.private.key.passphrase": PASSWORD})


@on_one_version
def test_a_token_server_has_a_trust_store_and_a_client_certificate_of_its_own(logins):
    tls = logins.tls
    with TokenServer(certificate=tls / "broker.pem") as tokens:
        error = log_in(logins, "OAUTH", oauth(tokens.url), status=1)
        assert "its certificate is untrusted" in error and "ssl.truststore.location" in error
        log_in(logins, "OAUTH", oauth(tokens.url) | {"https.ca.location": tls / "ca.pem"})
        log_in(logins, "OAUTH", oauth(tokens.url), {"KAFKA_OPTS": f"-Djavax.net.ssl.trustStore={tls}/ca.pem"})
        client = {"token.endpoint.uri": tokens.url, "client.id": "app", "client.secret": CLIENT_SECRET}
        log_in(logins, "OAUTH", strimzi(client | {"ssl.truststore.location": tls / "ca.pem"}))
    with TokenServer(certificate=tls / "broker.pem", client_authority=tls / "ca.pem") as tokens:
        stores = {"ssl.truststore.location": tls / "ca.pem", "ssl.keystore.location": tls / "broker.store"}
        log_in(logins, "OAUTH", oauth(tokens.url, **stores))


def test_each_refused_oauth_login_names_its_cause(logins, tokens, tmp_path):
    expired = written(tmp_path / "token", signed_token(seconds=-10))
    assertion = {"token.endpoint.uri": tokens.url, "client.id": "app", "client.assertion": signed_token()}
    for login, words in [
        (
            oauth(tokens.url, clientSecret=f"wrong/{MARKER}"),
            "status 401 (invalid_client: bad secret [hidden] in",
        ),
        (strimzi(assertion), "bad assertion [hidden]"),
        (
            oauth(tokens.url, scope="a&audience=other"),
            '"invalid_token"} (Kafka error 58). Check that the broker expects',
        ),
        (oauth(f"file:{expired}"), f"the token from {expired} is valid only until"),
    ]:
        assert words in log_in(logins, "OAUTH", login, status=1)
    assert "it does not offer OAUTHBEARER" in log_in(logins, "KERBEROS", oauth(tokens.url), status=1)


@on_one_version
def test_each_source_of_aws_credentials(logins, aws, tmp_path):
    identity = written(tmp_path / "identity", IDENTITY_TOKEN + "\n")
    process = shlex.join(["echo", json.dumps({"Version": 1, **aws_keys("ASIAprocess")})])
    home = tmp_path / ".aws"
    home.mkdir()
    (home / "credentials").write_text(
        "".join(
            f"[{profile}]\naws_access_key_id = {name}\n"
            f"aws_secret_access_key = {aws_keys(name)['SecretAccessKey']}\n"
            for profile, name in [("default", "AKIAdefault"), ("named", "AKIAnamed")]
        )
    )
    (home / "config").write_text(
        f"[default]\nregion = {REGION}\n"
        f"[profile role]\nrole_arn = {ROLE}\nsource_profile = named\nexternal_id = outside\n"
        f"[profile web]\nrole_arn = {ROLE}\nweb_identity_token_file = {identity}\n"
        f"[profile node]\nrole_arn = {ROLE}\ncredential_source = Ec2InstanceMetadata\n"
        f"[profile process]\ncredential_process = {process}\n"
    )
    region = {"AWS_REGION": REGION, "AWS_ENDPOINT_URL_STS": aws.url}
    files = {"HOME": tmp_path, "AWS_CONFIG_FILE": "", "AWS_SHARED_CREDENTIALS_FILE": ""}
    instance = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": aws.url, "AWS_EC2_METADATA_DISABLED": "false"}
    container = region | {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{aws.url}/container"}
    web = region | {"AWS_WEB_IDENTITY_TOKEN_FILE": identity, "AWS_ROLE_ARN": ROLE}
    own = {"awsRoleAccessKeyId": "AKIAown", "awsRoleSecretAccessKey": aws_keys("AKIAown")["SecretAccessKey"]}
    for options, env, name, asked in [
        ({}, region | files | aws_variables("AKIAvariable"), "AKIAvariable", {}),
        ({}, files, "AKIAdefault", {}),
        ({"awsProfileName": "named"}, region | files | aws_variables("AKIAvariable"), "AKIAnamed", {}),
        ({}, region | files | {"AWS_PROFILE": "process"}, "ASIAprocess", {}),
        ({}, web | files, None, {"Action": "AssumeRoleWithWebIdentity", "RoleArn": ROLE}),
        ({"awsProfileName": "web"}, region | files, None, {"Action": "AssumeRoleWithWebIdentity"}),
        ({"awsProfileName": "role"}, region | files, None, {"Action": "AssumeRole", "ExternalId": "outside"}),
        ({"awsProfileName": "node"}, region | files | instance, None, {"Action": "AssumeRole"}),
        ({}, container | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": IDENTITY_TOKEN}, None, {}),
        ({}, container | {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": identity}, None, {}),
        ({}, instance, None, {}),
        (
            {"awsRoleArn": ROLE, "awsRoleSessionName": "mine", **own},
            region,
            None,
            {"RoleSessionName": "mine"},
        ),
        (
            {"awsRoleArn": ROLE, "awsRoleExternalId": "a b", "awsStsRegion": "us-west-2"},
            region | aws_variables("ASIAcaller"),
            None,
            {"RoleSessionName": "aws-msk-iam-auth", "ExternalId": "a b"},
        ),
    ]:
        aws.name = unique("ASIA")
        aws.requests.clear()
        log_in(logins, "IAM", iam(**options), env)
        assert f"IAM accepted {name or aws.name}." in logins.broker_logs(), (options, env)
        assert not aws.requests if name else asked.items() <= aws.requests[-1].fields.items()
    assert "/us-west-2/sts/" in aws.requests[-1].fields["X-Amz-Credential"]


@on_one_version
def test_each_refused_iam_login_names_its_cause(logins, aws, tmp_path):
    config = written(
        tmp_path / "config",
        f"[profile failing]\ncredential_process = echo {MARKER} >&2; exit 3\n"
        "[profile sso]\nsso_account_id = 1\n"
        f"[profile loop]\nrole_arn = {ROLE}\nsource_profile = loop\n",
    )
    good = {"AWS_REGION": REGION, "AWS_ENDPOINT_URL_STS": aws.url, "AWS_CONFIG_FILE": config}
    good |= aws_variables("ASIAgood")
    for login, env, words in [
        (iam(), {"AWS_REGION": REGION}, "there are no AWS credentials"),
        (iam(), good | {"AWS_REGION": ""}, "Set AWS_REGION"),
        (
            iam(),
            good | {"AWS_SECRET_ACCESS_KEY": MARKER},
            "Access denied (Kafka error 58). Check that the identity's IAM policy",
        ),
        (iam(awsRoleArn=f"{ROLE}-forbidden"), good, "AccessDenied: not allowed with [hidden]"),
        (
            iam(awsProfileName="failing"),
            good,
            "credential_process of the AWS profile failing fails with status 3",
        ),
        (iam(awsProfileName="sso"), good, "aws configure export-credentials --profile sso"),
        (iam(awsProfileName="loop"), good, "leads back to it"),
        (iam(awsProfileName="absent", awsAddDefaultProviders="false"), good, "absent has no credentials"),
    ]:
        assert words in log_in(logins, "IAM", login, env, status=1)
    elsewhere = good | {"AWS_REGION": "us-east-1"}
    assert "the cluster is in us-east-1" in log_in(logins, "IAM_OAUTH", iam_over_oauth(), elsewhere, status=1)


@on_one_version
def test_kerberos_from_a_jaas_file_a_ticket_cache_and_librdkafkas_settings(logins, tmp_path):
    cache = logins.kdc.kinit("alice", logins.keytab)
    from_cache = jaas(KERBEROS_MODULE, {"useTicketCache": "true", "ticketCache": cache})
    other = jaas(KERBEROS_MODULE, {"useKeyTab": "true", "keyTab": "/absent", "principal": "zookeeper"})
    file = written(
        tmp_path / "jaas.conf",
        f"Client {{\n  {other}\n}};\n// Kafka's:\nKafkaClient {{\n  {from_cache}\n}};\n",
    )
    option = f"-Djava.security.auth.login.config={file}"
    assert "seen" in logins.list_topics_in_java(logins.way("KERBEROS", kerberos()), option)
    options = f"-Xmx1g {option} -Djava.security.krb5.conf={logins.kdc.conf}"
    log_in(logins, "KERBEROS", kerberos(), {"KAFKA_OPTS": options, "KRB5_CONFIG": os.environ["KRB5_CONFIG"]})
    log_in(logins, "KERBEROS", kerberos() | {"sasl.jaas.file": file})
    no_principal = jaas(KERBEROS_MODULE, {"useTicketCache": "true", "useKeyTab": "true"})
    log_in(logins, "KERBEROS", kerberos(no_principal), {"KRB5CCNAME": cache})
    log_in(logins, "KERBEROS", {"sasl.kerberos.principal": "alice", "sasl.kerberos.keytab": logins.keytab})


@on_one_version
def test_kerberos_looks_behind_an_alias_only_if_told_to(logins):
    lines = (line.split("#")[0].split() for line in Path("/etc/hosts").read_text().splitlines())
    names = [name for line in lines if line[:1] == ["127.0.0.1"] for name in line[1:]]
    alias = next((name for name in names if name != names[0]), None)
    if not alias:
        pytest.skip("/etc/hosts has only one name for 127.0.0.1")

    def snapshot(settings, status):
        way = logins.way("KERBEROS", kerberos(keytab_entry("alice", logins.keytab)) | settings)
        flags = replace(way, address=way.address.replace("127.0.0.1", alias)).flags
        return weir("snapshot", *flags, env=logins.environment, status=status).stderr

    assert f"principal kafka/{alias.lower()}@" in snapshot({}, 1)
    snapshot({"client.dns.lookup": "resolve_canonical_bootstrap_servers_only"}, 0)


@on_one_version
def test_each_refused_kerberos_login_names_its_cause(logins, tmp_path):
    stale = tmp_path / "stale.keytab"
    logins.kdc.add("rekeyed").rename(stale)
    logins.kdc.new_key("rekeyed")
    alice = kerberos(keytab_entry("alice", logins.keytab))
    alices = {"useTicketCache": "true", "ticketCache": logins.kdc.kinit("alice", logins.keytab)}
    for login, words in [
        (kerberos(keytab_entry("rekeyed", stale)), "Compare the principal and its key version"),
        (kerberos(keytab_entry("nobody", logins.keytab)), f"cannot get a Kerberos ticket for nobody@{REALM}"),
        (alice | {"sasl.kerberos.service.name": "other"}, "for the broker's principal other/"),
        (kerberos(jaas(KERBEROS_MODULE, {"useTicketCache": "true"})), "Run kinit"),
        (kerberos(jaas(KERBEROS_MODULE, alices | {"principal": "bob"})), "is not that of bob"),
    ]:
        assert words in log_in(logins, "KERBEROS", login, status=1)
    no_realm = {"KRB5_CONFIG": os.environ["KRB5_CONFIG"]}
    assert "Name the realm and its KDC in krb5.conf" in log_in(logins, "KERBEROS", alice, no_realm, status=1)


@on_one_version
def test_connect_names_the_cause_of_a_failing_login(logins, tokens, tmp_path):
    def fails(listener, login, words, env=None):
        flags = [*logins.way(listener, login).flags, "--json"]
        done = weir("connect", *flags, env=logins.environment | (env or {}), status=3)
        assert_no_secret(done.stdout + done.stderr)
        last = json.loads(done.stdout)["steps"][-1]
        assert (last["step"], last["outcome"]) == ("login", "failed") and words in last["details"][0], last

    fails("OAUTH", oauth(tokens.url, clientSecret=MARKER), "invalid_client")
    tokens.down = True
    fails("OAUTH", oauth(tokens.url), "cannot reach the token server")
    fails("IAM", iam(), "there are no AWS credentials", {"AWS_ACCESS_KEY_ID": ""})
    fails("IAM", iam(), "IAM policy", {"AWS_SECRET_ACCESS_KEY": MARKER})
    fails("KERBEROS", kerberos(jaas(KERBEROS_MODULE, {"useTicketCache": "true"})), "Run kinit")

    kdc, alice = logins.kdc, kerberos(keytab_entry("alice", logins.keytab))
    # By default MIT's library goes by the KDC's clock, which leaves the broker to refuse.
    conf = kdc.conf.read_text().replace("[libdefaults]", "[libdefaults]\n  kdc_timesync = 0")
    own_clock = {"KRB5_CONFIG": str(written(tmp_path / "krb5.conf", conf))}
    try:
        kdc.stop()
        fails("KERBEROS", alice, "Cannot contact any KDC")
        kdc.start(seconds_ahead=3600)
        fails("KERBEROS", alice, "both clocks")
        fails("KERBEROS", alice, "the clocks of this machine and the KDC", own_clock)
    finally:
        kdc.stop()
        kdc.start()


@on_one_version
def test_one_host_has_two_kerberos_identities_and_renews_a_cached_ticket(logins, serve):
    cluster, kdc = logins.cluster, logins.kdc
    topic = cluster.create_topic(unique("guarded"))
    cluster.allow("reader", "Read,DescribeConfigs", "Topic", topic)
    cluster.allow("reader", "Read", "Group", "weir-*")
    for name in (f"copy.{topic}", "__weir_copies"):
        cluster.allow("writer", "Create,Read,Write,DescribeConfigs", "Topic", name)
    cluster.allow("writer", "Describe", "Group", "weir-*")
    source = logins.way("KERBEROS", kerberos(keytab_entry("reader", kdc.add("reader"))))
    keytab = kdc.add("writer", 21)  # One that expires before its renewal is lost, so this leaves 7 s.
    cached = {"useTicketCache": "true", "ticketCache": keytab.with_suffix(".cache")}
    destination = logins.way("KERBEROS_2", kerberos(jaas(KERBEROS_MODULE, cached)))
    host = serve(settings=IN_MEMORY | source.block("a") | destination.block("b"), env=logins.environment)
    before = kdc.kinit("writer", keytab).read_bytes()
    copy = Copy(host, cluster, source, destination, topic)
    copy.check()
    wait_until(lambda: kdc.tickets_of("writer", "TGS_REQ"), "a renewal", 90)
    assert kdc.tickets_of("writer") == 1
    copy.check()
    assert keytab.with_suffix(".cache").read_bytes() == before


@on_one_version
def test_a_datastream_cannot_lead_a_login_elsewhere(logins, tokens, serve, tmp_path):
    cluster = logins.cluster
    topic = cluster.create_topic(unique("orders"))
    login = logins.client_settings("OAUTH", oauth(tokens.url))
    host = serve(
        settings=IN_MEMORY | {f"connector.mirror.consumer.{key}": value for key, value in login.items()}
    )
    unlisted = datastream(
        topic, "mirror", f"kafka://{cluster.listener('UNSECURED')}/{topic}", cluster.url("*")
    )
    reply = host.request("POST", "/datastream", unlisted)
    assert reply.status == 400 and "no setting says that it is for Kafka at" in reply.text
    assert not tokens.requests

    source = logins.ways["oauth"]
    host = serve(settings=IN_MEMORY | source.block("a"))
    written(tmp_path / "secret", MARKER)
    prefixes = ("", "consumer.", "cluster.a.")
    metadata = {f"{prefix}{TOKEN_URL}": tokens.url for prefix in prefixes}
    metadata |= {PREFIX_KEY: "copy.", "note": f"${{dir:{tmp_path}:secret}}"}
    host.create(topic, "mirror", source.url(topic), cluster.url("*"), metadata)
    cluster.produce(topic, ["a"])
    wait_until(lambda: cluster.offsets(f"copy.{topic}") == [1], "the copy")
    assert not tokens.requests
    check_host_shows_no_secret(host, cluster)


@on_one_version
def test_passwords_and_tokens_follow_their_files(logins, tokens, serve, tmp_path):
    cluster = logins.cluster
    wire.add_scram_user(cluster.address(), "app", f"first-{MARKER}")
    password = written(tmp_path / "password", f"first-{MARKER}\n")
    token = written(tmp_path / "token", signed_token())
    source = logins.way("OAUTH", oauth(f"file:{token}"))
    destination = logins.way("SASL_PLAINTEXT", {})
    scram = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-512", "sasl.username": "app"}
    scram |= {"sasl.password": f"${{dir:{tmp_path}:password}}", "bootstrap.servers": destination.address}
    settings = IN_MEMORY | source.block("a") | {f"cluster.b.{key}": value for key, value in scram.items()}
    host = serve(write_properties(tmp_path / "server.properties", settings))
    copy = Copy(host, cluster, source, destination)
    copy.check()

    def says(words, count=1):
        wait_until(lambda: copy.write() or host.log().count(words) >= count, words)
        copy.check()

    written(password, f"second-{MARKER}")
    says("weir uses its former login until the reloaded one works")
    wire.add_scram_user(cluster.address(), "app", f"second-{MARKER}")
    failing = re.compile(r"^weir_secret_renewal_failing.* 1$", re.M)
    wait_until(
        lambda: copy.write() or not failing.search(host.request("GET", "/metrics").text), "the new password"
    )

    written(token, "")
    says(f"{token} must hold a token")
    assert failing.search(host.request("GET", "/metrics").text)
    written(token, signed_token(seconds=7200))
    wait_until(lambda: gauge(host, "lifetime_seconds", "token") == 7200, "the new token")

    login = logins.client_settings("OAUTH", oauth(tokens.url))
    written(
        source.file,
        write_properties(tmp_path / "next", login | {"bootstrap.servers": "127.0.0.1:1"}).read_text(),
    )
    says("bootstrap.servers has changed")
    assert not tokens.requests
    written(source.file, write_properties(tmp_path / "next", login).read_text())
    wait_until(lambda: tokens.tokens, "a token from the server")
    copy.check()
    check_host_shows_no_secret(host, cluster)


@on_one_version
def test_certificates_follow_their_files_and_an_intermediate_is_trusted(logins, serve, tmp_path):
    cluster, tls = logins.cluster, logins.tls
    issue(tls, "middle", "ca", authority=True)
    issue(tls, "sibling", "ca", authority=True)
    for name in ("middle.pem", "middle.key"):
        shutil.copy(tls / name, tmp_path)
    issue(tmp_path, "broker", "middle", hosts="IP:127.0.0.1")
    chain = "".join((tmp_path / name).read_text() for name in ("broker.key", "broker.pem", "middle.pem"))
    store = written(tls / "deep.store", chain)
    for broker in cluster.ids:
        change = {"listener.name.ssl.ssl.keystore.location": store}
        wire.edit_configs(cluster.address(broker), wire.BROKER, str(broker), change)
    middle = {"ssl.truststore.location": tls / "middle.pem"}
    wait_until(lambda: [log_in(logins, "SSL", middle)], "the brokers' new certificate")
    assert "not trusted" in log_in(logins, "SSL", {"ssl.truststore.location": tls / "sibling.pem"}, status=1)

    def present(name):
        return written(
            tmp_path / "store", (tls / f"{name}.key").read_text() + (tls / f"{name}.pem").read_text()
        )

    issue(tls, "stranger", "ca")
    source = logins.way("MTLS", {"ssl.keystore.location": present("stranger")})
    destination = logins.way("SSL", middle)
    host = serve(settings=IN_MEMORY | source.block("a") | destination.block("b"))
    copy = Copy(host, cluster, source, destination)
    wait_until(lambda: "Describe ACLs" in host.log(), "the topic to be hidden from the stranger")
    end = subprocess.check_output(
        ["openssl", "x509", "-in", tls / "stranger.pem", "-noout", "-enddate"], text=True
    )
    expiry = subprocess.check_output(["date", "+%s", "-d", end.split("=")[1]], text=True)
    assert gauge(host, "expiry_timestamp_seconds", "client_certificate") == int(expiry)

    written(tmp_path / "store", (tls / "client.key").read_text() + (tls / "stranger.pem").read_text())
    wait_until(lambda: "no certificate belongs to the private key" in host.log(), "the warning")
    present("client")
    copy.check()
