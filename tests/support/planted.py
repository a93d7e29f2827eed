"""Settings with a marker in every secret, for tests that look for it where it must not be."""

import re
import subprocess

from reference import declared

MARKER = "s3cr3tMarker"
JAAS = f'org.apache.kafka.common.security.plain.PlainLoginModule required username="me" password="{MARKER}";'
URL = f"http://me:{MARKER}@127.0.0.1:1/"

# Wider than weir's own rule, and written apart from it.
SECRET_NAME = re.compile(r"token$|pass|secret|jaas|oauthbearer\.config|key\.pem|keystore\.key", re.IGNORECASE)


def declared_settings() -> dict[str, declared.Row]:
    """Every row of the host and its plugins, under its full name."""
    everything = declared.read()
    rows = {row["name"]: row for row in everything["settings"]}
    for group, stem in [
        ("connectors", "connector"),
        ("transports", "transportProvider"),
        ("serdes", "serde"),
    ]:
        common = everything["instanceKeys"] + (everything["connectorKeys"] if group == "connectors" else [])
        for instance in everything[group]:
            rows |= {f"{stem}.{instance['name']}.{row['name']}": row for row in common + instance["keys"]}
    return rows


def client_secrets() -> dict[str, str]:
    """The secret settings of librdkafka and of Java, and slips for them."""
    table = subprocess.run(["kcat", "-X", "list"], capture_output=True, text=True, check=True).stdout
    names = [line.split("|")[0].strip() for line in table.splitlines() if "|" in line]
    names += ["ssl.truststore.password", "ssl.keystore.key", "basic.auth.user.info"]
    found = [name for name in names if SECRET_NAME.search(name)]
    assert {"sasl.password", "ssl.key.password", "ssl.key.pem"} <= set(found)
    slips = ["sasl.pasword", "sasl.jas.config", "ssl.truststore.pwd", "login", "tokn"]
    return dict.fromkeys(found + slips, MARKER) | {"sasl.jaas.config": JAAS}


def client_prefixes(rows: dict[str, declared.Row]) -> list[str]:
    """Where client settings may stand."""
    families = [name[:-1] for name in rows if re.fullmatch(r"\w+\.\w+\.(consumer\.)?\*", name)]
    assert {"connector.mirror.consumer.", "transportProvider.kafka."} <= set(families)
    return ["cluster.default.", *families]


def planted_settings() -> dict[str, str]:
    """They are valid together. With security.protocol=PLAINTEXT, a host that has them runs."""
    rows = declared_settings()
    settings = {name: f"{MARKER}-{name}" for name in rows if SECRET_NAME.search(name)}
    assert {"httpToken", "httpReadToken"} <= settings.keys()
    settings |= {name: URL for name in rows if name.endswith(".url")}
    client = client_secrets() | {"security.protocol": "PLAINTEXT"}
    for prefix in client_prefixes(rows):
        settings |= {prefix + key: value for key, value in client.items()}
    for name in rows:
        if re.search(r"(producer|consumer)\.additional\.configs", name):
            settings[name] = f"security.protocol=PLAINTEXT;sasl.password={MARKER};sasl.pasword={MARKER}"
    return settings | {"pasword": MARKER, "connector.miror.consumer.login": MARKER}
