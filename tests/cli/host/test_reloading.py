"""The host's own certificate and tokens follow their files."""

import re
import ssl

from support import wait_until
from support.certificates import issue
from support.layout import write_properties

OLD, NEW = "0123456789abcdef-old", "0123456789abcdef-new"


def test_the_certificate_and_the_token_are_reloaded_unless_the_new_are_bad(serve, tmp_path):
    issue(tmp_path, "ca", None, authority=True)
    for name in ("first", "second"):
        issue(tmp_path, name, "ca", hosts="IP:127.0.0.1")

    def mount(folder, certificate, key, token):
        """As Kubernetes does it: a link moves to a new folder."""
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "tls.crt").symlink_to(tmp_path / f"{certificate}.pem")
        (tmp_path / folder / "tls.key").symlink_to(tmp_path / f"{key}.key")
        (tmp_path / folder / "token").write_text(token + "\n")
        (tmp_path / "next").symlink_to(folder)
        (tmp_path / "next").replace(tmp_path / "secret")

    def presents(name):
        shown = ssl.get_server_certificate(("127.0.0.1", host.port))
        return shown == (tmp_path / f"{name}.pem").read_text()

    def failing():
        text = host.request("GET", "/metrics").text
        assert 'weir_secret_expiry_timestamp_seconds{kind="https_certificate"}' in text
        return set(re.findall(r'^weir_secret_renewal_failing{kind="(\w+)"} 1$', text, re.MULTILINE))

    mount("1", "first", "first", OLD)
    files = {"httpTls.certificate": tmp_path / "secret/tls.crt", "httpTls.key": tmp_path / "secret/tls.key"}
    file = write_properties(tmp_path / "server", files | {"httpToken": f"${{dir:{tmp_path}/secret:token}}"})
    host = serve(
        file, settings={"persisted.data.backing.method": "memory", "httpTls.ca": tmp_path / "ca.pem"}
    )
    host.token = OLD
    assert presents("first") and not failing()

    mount("2", "second", "first", "")
    wait_until(lambda: failing() == {"https_certificate", "http_token"}, "both refusals")
    assert presents("first") and "is not the key of the first certificate" in host.log()

    mount("3", "second", "second", NEW)
    wait_until(lambda: presents("second") and host.request("GET", "/metrics").status == 401, "the reload")
    host.token = NEW
    wait_until(lambda: not failing(), "the gauges")
    assert OLD not in host.log() and NEW not in host.log()
