"""A real cluster that takes OAuth, both IAM logins and Kerberos, and a client file for each."""

import os
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.cluster import Cluster, unique
from support.issuers import AUDIENCE, CLIENT_SECRET, ISSUER, REGION, TokenServer, aws_keys, key_set
from support.jvm import Distribution
from support.kdc import REALM, Kdc
from support.layout import Spec, jaas_quote, write_properties

OAUTH = "org.apache.kafka.common.security.oauthbearer"
OAUTH_MODULE = f"{OAUTH}.OAuthBearerLoginModule"
KERBEROS_MODULE = "com.sun.security.auth.module.Krb5LoginModule"
AWS = "software.amazon.msk.auth.iam"
HANDLER = "sasl.login.callback.handler.class"
TOKEN_URL = "sasl.oauthbearer.token.endpoint.url"
UNRESTRICTED = ["ANONYMOUS", "app", "iam", "alice", "brief", "cached", "weir", "CN=client"]

Settings = dict[str, object]


def jaas(module: str, options: Mapping[str, object] | None = None) -> str:
    pairs = (f" {name}={jaas_quote(str(value))}" for name, value in (options or {}).items())
    return f"{module} required{''.join(pairs)};"


def oauth(url: str, **options: object) -> Settings:
    """As Kafka 3 spells it, and with extensions Confluent Cloud."""
    line = jaas(OAUTH_MODULE, {"clientId": "app", "clientSecret": CLIENT_SECRET, **options})
    handler = f"{OAUTH}.OAuthBearerLoginCallbackHandler"
    return {"sasl.mechanism": "OAUTHBEARER", HANDLER: handler, TOKEN_URL: url, "sasl.jaas.config": line}


def strimzi(options: Mapping[str, object]) -> Settings:
    line = jaas(OAUTH_MODULE, {f"oauth.{name}": value for name, value in options.items()})
    handler = "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler"
    return {"sasl.mechanism": "OAUTHBEARER", HANDLER: handler, "sasl.jaas.config": line}


def iam(**options: object) -> Settings:
    return {
        "sasl.mechanism": "AWS_MSK_IAM",
        "sasl.jaas.config": jaas(f"{AWS}.IAMLoginModule", options),
        "sasl.client.callback.handler.class": f"{AWS}.IAMClientCallbackHandler",
    }


def iam_over_oauth() -> Settings:
    handler = f"{AWS}.IAMOAuthBearerLoginCallbackHandler"
    settings: Settings = {"sasl.mechanism": "OAUTHBEARER", "sasl.jaas.config": jaas(OAUTH_MODULE)}
    return settings | {HANDLER: handler, "sasl.client.callback.handler.class": handler}


def keytab_entry(name: str, keytab: Path) -> str:
    options = {"useKeyTab": "true", "storeKey": "true", "keyTab": keytab, "principal": f"{name}@{REALM}"}
    return jaas(KERBEROS_MODULE, options)


def kerberos(entry: str = "") -> Settings:
    """GSSAPI is the default mechanism."""
    return {"sasl.kerberos.service.name": "kafka", **({"sasl.jaas.config": entry} if entry else {})}


def aws_variables(name: str) -> dict[str, str]:
    keys = aws_keys(name)
    found = {"AWS_ACCESS_KEY_ID": name, "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"]}
    return found | ({"AWS_SESSION_TOKEN": keys["SessionToken"]} if "SessionToken" in keys else {})


@dataclass(frozen=True)
class Way:
    """One way into the cluster."""

    address: str
    file: Path

    @property
    def flags(self) -> list[str]:
        return ["--bootstrap-server", self.address, "--command-config", str(self.file)]

    def block(self, name: str) -> Settings:
        return {f"cluster.{name}.bootstrap.servers": self.address, f"cluster.{name}.config": self.file}

    def url(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"


def broker_settings(keys: str, principal: str, keytab: Path) -> Settings:
    """A host's blocks cannot share a listener, so there are two for most logins."""
    validator = {"sasl.server.callback.handler.class": f"{OAUTH}.OAuthBearerValidatorCallbackHandler"}
    by_iam = {"sasl.server.callback.handler.class": "IamBroker$Handler"}
    oauthbearer = {"sasl.jaas.config": jaas(OAUTH_MODULE)}
    gssapi = {"sasl.jaas.config": keytab_entry(principal, keytab)}
    listeners = {
        "oauth": {"oauthbearer": oauthbearer | validator},
        "iam": {"aws_msk_iam": {"sasl.jaas.config": jaas("IamBroker$Module")} | by_iam},
        "iam_oauth": {"oauthbearer": oauthbearer | by_iam},
        "kerberos": {"gssapi": gssapi},
        "kerberos_2": {"gssapi": gssapi},
        "unsecured": {"oauthbearer": oauthbearer},
    }
    settings: Settings = {
        "sasl.kerberos.service.name": "kafka",
        "sasl.oauthbearer.jwks.endpoint.url": keys,
        "sasl.oauthbearer.expected.audience": AUDIENCE,
        "sasl.oauthbearer.expected.issuer": ISSUER,
        "sasl.oauthbearer.clock.skew.seconds": 0,
        "super.users": ";".join(f"User:{name}" for name in UNRESTRICTED),
    }
    for listener, mechanisms in listeners.items():
        settings[f"listener.name.{listener}.sasl.enabled.mechanisms"] = ",".join(mechanisms).upper()
        for mechanism, own in mechanisms.items():
            settings |= {f"listener.name.{listener}.{mechanism}.{key}": value for key, value in own.items()}
    return settings


LISTENERS = dict.fromkeys(["IAM", "IAM_OAUTH"], "SASL_SSL")
LISTENERS |= dict.fromkeys(["OAUTH", "KERBEROS", "KERBEROS_2", "UNSECURED"], "SASL_PLAINTEXT")


class Logins:
    """`ways` has one login of each kind, for a program that has `environment`."""

    def __init__(self, cluster: Cluster, kdc: Kdc, tokens: TokenServer) -> None:
        self.cluster, self.kdc, self.tokens = cluster, kdc, tokens
        self.tls = cluster.folder / "tls"
        self.keytab = kdc.add("alice")
        self.environment = {"KRB5_CONFIG": str(kdc.conf), "AWS_REGION": REGION, **aws_variables("ASIAusual")}
        extensions = {"extension_logicalCluster": "lkc-1", "extension_identityPoolId": "pool-1"}
        self.ways = {
            "oauth": self.way("OAUTH", oauth(tokens.url, scope="kafka", **extensions)),
            "iam": self.way("IAM", iam()),
            "kerberos": self.way("KERBEROS", kerberos(keytab_entry("alice", self.keytab))),
            "iam over oauth": self.way("IAM_OAUTH", iam_over_oauth()),
        }

    @classmethod
    @contextmanager
    def launch(
        cls, folder: Path, *, brokers: int = 1, version: str | None = None, session_ms: int = 0
    ) -> Iterator["Logins"]:
        """With `session_ms`, a broker ends each connection that long after its login."""
        folder = folder.resolve() / unique("logins")
        with ExitStack() as stack:
            kdc = stack.enter_context(Kdc(folder / "kdc"))
            (folder / "keys.json").write_text(key_set())
            keys = f"file:{folder}/keys.json"
            principal = f"kafka/{socket.getnameinfo(('127.0.0.1', 0), 0)[0].lower()}"
            spec = Spec(
                brokers=brokers,
                version=version,
                secure=True,
                authorizer=True,
                listeners=LISTENERS,
                properties=broker_settings(keys, principal, kdc.add(principal))
                | {"connections.max.reauth.ms": session_ms},
                java_options=[
                    f"-Djava.security.krb5.conf={kdc.conf}",
                    f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys}",
                ],
                class_path=[Distribution(version).compiled(Path(__file__).with_name("IamBroker.java"))],
            )
            cluster = stack.enter_context(Cluster.launch(folder / "kafka", spec))
            yield cls(cluster, kdc, stack.enter_context(TokenServer()))

    def client_settings(self, listener: str, login: Mapping[str, object]) -> Settings:
        protocol = LISTENERS.get(listener, listener.replace("MTLS", "SSL"))
        trust: Settings = {"ssl.truststore.type": "PEM", "ssl.truststore.location": self.tls / "ca.pem"}
        return {"security.protocol": protocol, **(trust if "SSL" in protocol else {}), **login}

    def way(self, listener: str, login: Mapping[str, object]) -> Way:
        file = self.cluster.folder / f"{unique(listener.lower())}.properties"
        return Way(
            self.cluster.listener(listener), write_properties(file, self.client_settings(listener, login))
        )

    def list_topics_in_java(self, way: Way, *options: str, jars: tuple[str, ...] = ()) -> str:
        """The output of Kafka's own tool. `jars` are artifacts of Maven Central's."""
        kafka = self.cluster.kafka
        options += (f"-Djava.security.krb5.conf={self.kdc.conf}",)
        command = kafka.tool("topics", [*way.flags, "--list"], options, [kafka.jar(each) for each in jars])
        environment = {name: value for name, value in (os.environ | self.environment).items() if value}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180)
        assert done.returncode == 0, done.stdout + done.stderr[-3000:]
        return done.stdout

    def broker_logs(self) -> str:
        return "".join(log.read_text() for log in self.cluster.folder.glob("node-*/log"))
