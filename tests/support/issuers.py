"""A token server and AWS's services for keys, on loopback. Each secret in them has MARKER."""

import base64
import hashlib
import hmac
import json
import ssl
import threading
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, unquote_plus, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

MARKER = "marker"
CLIENT_SECRET = f"client+{MARKER}/1"
PASSWORD = f"password-{MARKER}"
IDENTITY_TOKEN = f"identity-{MARKER}"  # For a web identity, a container, and a refresh.
ISSUER, AUDIENCE, REGION = "weir-tests", "kafka", "eu-west-1"

Reply = tuple[int, object]


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: str
    fields: dict[str, str]  # Of the query and the form.
    headers: Mapping[str, str]


class LoopbackServer:
    """While it is `down`, it hangs up on each request."""

    def __init__(self, certificate: Path | None = None, client_authority: Path | None = None) -> None:
        self.requests: list[Request] = []
        self.down = False
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                url = urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
                headers = {name.lower(): value for name, value in self.headers.items()}
                fields = dict(parse_qsl(url.query) + parse_qsl(body))
                if server.down:
                    return
                server.requests.append(request := Request(self.command, url.path, url.query, fields, headers))
                status, reply = server.answer(request)
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write((reply if isinstance(reply, str) else json.dumps(reply)).encode())

            do_POST = do_PUT = do_GET  # noqa: N815

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
            if client_authority:
                tls.load_verify_locations(client_authority)
                tls.verify_mode = ssl.CERT_REQUIRED
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def answer(self, request: Request) -> Reply:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


SIGNING_KEY = rsa.generate_private_key(65537, 2048)


def signed_token(subject: str = "app", seconds: int = 3600, audience: str = AUDIENCE) -> str:
    now = int(time.time())
    claims = {"sub": subject, "iss": ISSUER, "aud": audience, "iat": now, "exp": now + seconds}
    return jwt.encode(claims | {"jti": uuid.uuid4().hex}, SIGNING_KEY, "RS256", {"kid": "one"})


def key_set() -> str:
    key = json.loads(jwt.algorithms.RSAAlgorithm.to_jwk(SIGNING_KEY.public_key()))  # type: ignore[no-untyped-call]
    return json.dumps({"keys": [key | {"kid": "one", "alg": "RS256", "use": "sig"}]})


class TokenServer(LoopbackServer):
    """It gives tokens for "app" to any client with `secret`, or with an assertion by one of `keys`."""

    def __init__(self, seconds: int = 3600, **tls: Path) -> None:
        super().__init__(**tls)
        self.url += "/token"
        self.seconds = seconds
        self.secret = CLIENT_SECRET
        self.refresh_token = IDENTITY_TOKEN
        self.keys: dict[str, Any] = {"RS256": SIGNING_KEY.public_key()}
        self.tokens: list[str] = []

    def answer(self, request: Request) -> Reply:
        if refusal := self._refusal(request):
            return 401, {"error": "invalid_client", "error_description": refusal}
        self.tokens.append(
            token := signed_token("app", self.seconds, request.fields.get("audience", AUDIENCE))
        )
        reply = {"access_token": token, "token_type": "Bearer", "expires_in": self.seconds}
        if "refresh_token" in request.fields:
            reply["refresh_token"] = self.refresh_token = f"{IDENTITY_TOKEN}-{len(self.tokens)}"
        return 200, reply

    def _refusal(self, request: Request) -> str:
        """It quotes what it was sent, as a careless server might."""
        fields = request.fields
        if request.method == "GET":
            return "" if request.headers.get("metadata") == "true" else "no Metadata header"
        if assertion := fields.get("assertion") or fields.get("client_assertion"):
            algorithm = jwt.get_unverified_header(assertion)["alg"]
            try:
                jwt.decode(assertion, self.keys[algorithm], [algorithm], audience=ISSUER)
            except jwt.InvalidTokenError:
                return f"bad assertion {assertion}"
            return ""
        if fields["grant_type"] == "password":
            return "" if fields["password"] == PASSWORD else f"bad password {fields['password']}"
        if fields["grant_type"] == "refresh_token":
            return "" if fields["refresh_token"] == self.refresh_token else "used refresh token"
        header = request.headers["authorization"]
        secret = base64.b64decode(header.removeprefix("Basic ")).decode().split(":", 1)[1]
        return "" if self.secret in (secret, unquote_plus(secret)) else f"bad secret {secret} in {header}"


def aws_keys(name: str, seconds: int = 3600) -> dict[str, str]:
    """Keys that IamBroker.java accepts. Those that start with ASIA are temporary."""
    keys = {"AccessKeyId": name, "SecretAccessKey": f"secret-{MARKER}-{name}"}
    end = datetime.fromtimestamp(int(time.time()) + seconds, UTC).isoformat()
    temporary = {"SessionToken": f"session/{MARKER}+{name}", "Expiration": end.replace("+00:00", "Z")}
    return keys | (temporary if name.startswith("ASIA") else {})


class AwsServices(LoopbackServer):
    """STS at /, a container's agent at /container, and IMDSv2. All give the keys of `name`."""

    def __init__(self, seconds: int = 3600) -> None:
        super().__init__()
        self.name = f"ASIA{uuid.uuid4().hex[:12]}"
        self.seconds = seconds

    def answer(self, request: Request) -> Reply:
        keys = aws_keys(self.name, self.seconds)
        if request.path == "/":
            if refusal := self._sts_refusal(request):
                return 403, f"<Response><Error><Code>AccessDenied</Code><Message>{refusal}</Message></Error>"
            fields = "".join(f"\n <{name}>{value}</{name}>" for name, value in keys.items())
            return 200, f"<Response><Credentials>{fields}</Credentials></Response>"
        keys["Token"] = keys.pop("SessionToken")
        if request.path == "/container":
            return (200, keys) if request.headers.get("authorization") == IDENTITY_TOKEN else (401, "")
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            return (200, "imds") if "x-aws-ec2-metadata-token-ttl-seconds" in request.headers else (400, "")
        if request.headers.get("x-aws-ec2-metadata-token") != "imds":
            return 401, ""
        paths = {"placement/region": REGION, "iam/security-credentials/": "node\n"}
        found = (paths | {"iam/security-credentials/node": keys}).get(
            request.path.removeprefix("/latest/meta-data/")
        )
        return (200, found) if found else (404, "")

    def _sts_refusal(self, request: Request) -> str:
        fields = request.fields
        if fields["RoleArn"].endswith("forbidden"):
            return f"not allowed with {fields.get('X-Amz-Security-Token')}"
        if fields["Action"] == "AssumeRoleWithWebIdentity":
            return "" if fields["WebIdentityToken"] == IDENTITY_TOKEN else "bad token"

        def sha256(text: str) -> str:
            return hashlib.sha256(text.encode()).hexdigest()

        name, scope = fields["X-Amz-Credential"].split("/", 1)
        query = "&".join(sorted(pair for pair in request.query.split("&") if "X-Amz-Signature=" not in pair))
        canonical = f"GET\n/\n{query}\nhost:{request.headers['host']}\n\nhost\n{sha256('')}"
        key = f"AWS4{aws_keys(name)['SecretAccessKey']}".encode()
        for step in [
            *scope.split("/"),
            f"AWS4-HMAC-SHA256\n{fields['X-Amz-Date']}\n{scope}\n{sha256(canonical)}",
        ]:
            key = hmac.digest(key, step.encode(), "sha256")
        right = key.hex() == fields["X-Amz-Signature"] and "/sts/" in scope
        return (
            ""
            if right and fields.get("X-Amz-Security-Token") == aws_keys(name).get("SessionToken")
            else "bad signature"
        )
