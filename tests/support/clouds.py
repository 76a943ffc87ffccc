"""The three clouds on loopback: their token services, and a front that checks each one's envelope and relays the rest.

No code is shared with the product or with botocore. Signatures and frames follow AWS's published formats.
"""

import base64
import hashlib
import hmac
import json
import re
import ssl
import struct
import threading
import zlib
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote

import requests
from anthropic._constants import ANTHROPIC_API_VERSION
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support.api import Script, unique

AWS_ID, AWS_SECRET, AWS_SESSION = "AKIAMADEUPFORTESTS00", "made-up-aws-secret", "made-up-aws-session"
CLIENT_SECRET, OWN_KEY = "made-up-client-secret", "AIza-made-up-key"
VERTEX = r"/v1/projects/shop/locations/europe-west1/publishers"
MODELS_FILE = """
[providers]
aws = {{ protocol = "anthropic", platform = "bedrock", base_url = "{url}", region = "eu-west-1" }}
gcp_claude = {{ protocol = "anthropic", {vertex} }}
gcp_gemini = {{ protocol = "gemini", {vertex} }}
az_claude = {{ protocol = "anthropic", platform = "azure", base_url = "{url}/anthropic" }}
az_responses = {{ protocol = "responses", platform = "azure", base_url = "{url}/openai/v1" }}
az_chat = {{ protocol = "chat", platform = "azure", base_url = "{url}/openai/v1" }}
"""
MODELS = {
    "aws": ("arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-sonnet-5", "anthropic/claude-sonnet-5"),
    "gcp_claude": ("claude-sonnet-5@20260101", "anthropic/claude-sonnet-5"),
    "gcp_gemini": ("gemini-3.5-flash", "google/gemini-3.5-flash"),
    "az_claude": ("claude-sonnet-5", "anthropic/claude-sonnet-5"),
    "az_responses": ("gpt-5.4", "openai/gpt-5.4"),
    "az_chat": ("tiny", None),
}


@cache
def service_account_key():
    return rsa.generate_private_key(65537, 2048)


def frame(payload, **headers):
    """One message of application/vnd.amazon.eventstream, with string headers."""
    named = {f":{name.replace('_', '-')}".encode(): value.encode() for name, value in headers.items()}
    head = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in named.items())
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))


def chunk(data):
    return frame({"bytes": base64.b64encode(data).decode(), "p": "abc"}, message_type="event", event_type="chunk")


def is_signed(path, headers, body):
    scope = f"{headers.get('x-amz-date', '')[:8]}/eu-west-1/bedrock/aws4_request"
    form = rf"AWS4-HMAC-SHA256 Credential={AWS_ID}/{scope}, SignedHeaders=(\S+), Signature=(\w+)"
    if not (given := re.fullmatch(form, headers.get("authorization", ""))):
        return False
    lines = "".join(f"{name}:{' '.join(headers[name].split())}\n" for name in given[1].split(";"))
    canonical = "\n".join(["POST", quote(path), "", lines, given[1], hashlib.sha256(body).hexdigest()])
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, hashlib.sha256(canonical.encode()).hexdigest()])
    digest = f"AWS4{AWS_SECRET}".encode()
    for part in (*scope.split("/"), text):
        digest = hmac.digest(digest, part.encode(), "sha256")
    return digest.hex() == given[2] and headers.get("x-amz-security-token") == AWS_SESSION


def as_json(status, body, **headers):
    return status, {"content-type": "application/json", **headers}, json.dumps(body).encode()


class Clouds:
    def __init__(self):
        self.url = self.authority_url = None
        self.tokens, self.calls = [], []  # those issued; the headers and body of each model call
        self.token_seconds, self.token_status, self.answer = 3600, 200, None

    def settings(self, directory, authority):
        """Credentials given outright. Whatever is not for loopback goes to a proxy that is not there."""
        vertex = f'platform = "vertex", base_url = "{self.url}/v1", region = "europe-west1", project = "shop"'
        models = (f'[{name}."{model}"]\nlike = "{like}"\n' for name, (model, like) in MODELS.items() if like)
        (directory / "models.toml").write_text(MODELS_FILE.format(url=self.url, vertex=vertex) + "".join(models))
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        account = {
            "type": "service_account",
            "project_id": "shop",
            "client_email": "turns@shop.invalid",
            "private_key": service_account_key().private_bytes(*form).decode(),
            "token_uri": f"{self.url}/google/token",
        }
        (directory / "google.json").write_text(json.dumps(account))
        authority.cert_pem.write_to_path(directory / "ca.pem")
        return {
            "TURNKEEP_MODELS_FILE": str(directory / "models.toml"),
            **dict.fromkeys(["http_proxy", "https_proxy"], "http://127.0.0.1:1"),
            "no_proxy": "127.0.0.1,localhost",
            "AWS_EC2_METADATA_DISABLED": "true",
            **dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"], str(directory / "none")),
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": AWS_ID,
            "AWS_SECRET_ACCESS_KEY": AWS_SECRET,
            "AWS_SESSION_TOKEN": AWS_SESSION,
            "NO_GCE_CHECK": "true",
            "GOOGLE_APPLICATION_CREDENTIALS": str(directory / "google.json"),
            "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
            "AZURE_AUTHORITY_HOST": self.authority_url,
            "AZURE_TENANT_ID": "adfs",  # for any other, MSAL asks Microsoft whether it knows the authority
            "AZURE_CLIENT_ID": "turns",
            "AZURE_CLIENT_SECRET": CLIENT_SECRET,
            "REQUESTS_CA_BUNDLE": str(directory / "ca.pem"),
        }

    def handle(self, path, headers, body):
        if path.endswith("/openid-configuration"):
            base = f"{self.authority_url}/adfs"
            links = {"authorization_endpoint": f"{base}/authorize", "token_endpoint": f"{base}/token", "issuer": base}
            return as_json(200, links)
        if path.endswith("/token"):
            return self._token(dict(parse_qsl(body.decode())))
        self.calls.append((headers, body))
        return self.answer or self._model_call(path, headers, body)

    def _token(self, form):
        if "assertion" in form:
            signed, _, signature = form["assertion"].rpartition(".")
            proof = base64.urlsafe_b64decode(signature + "==")
            service_account_key().public_key().verify(proof, signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        else:
            assert form["client_secret"] == CLIENT_SECRET and form["scope"].endswith(".azure.com/.default")
        if self.token_status != 200:
            return as_json(self.token_status, {"error": "invalid_grant" if self.token_status < 500 else "server_error"})
        self.tokens.append(("ya29." if "assertion" in form else "eyJ") + unique())
        return as_json(200, {"access_token": self.tokens[-1], "expires_in": self.token_seconds, "token_type": "Bearer"})

    def _model_call(self, path, headers, raw):
        body = json.loads(raw)
        has_bearer = headers.get("authorization") in [f"Bearer {token}" for token in (OWN_KEY, *self.tokens[-1:])]
        if found := re.fullmatch(r"/model/([^/]+)/invoke-with-response-stream", path):
            if not (has_bearer or is_signed(path, headers, raw)):
                words = f"The signature does not match. x-amz-security-token:{headers.get('x-amz-security-token')}"
                return as_json(403, {"message": words}, **{"x-amzn-errortype": "InvalidSignatureException"})
            assert not body.keys() & {"model", "stream"} and "anthropic-beta" not in headers
            body.pop("anthropic_beta", None)
            status, kind, stream = _claude(body | {"stream": True}, found[1], "bedrock-2023-05-31")
            if status != 200:
                return status, kind, stream
            frames = b"".join(map(chunk, re.findall(rb"^data: (.*)$", stream, re.M)))
            return 200, {"content-type": "application/vnd.amazon.eventstream"}, frames
        key_header = {"/anthropic/v1/messages": "x-api-key"}.get(path, "x-goog-api-key" if "/google/" in path else "")
        if not (has_bearer or headers.get(key_header) == OWN_KEY):
            return as_json(401, {"error": {"code": 401, "message": "Invalid credentials."}})
        if found := re.fullmatch(rf"{VERTEX}/anthropic/models/([^/]+):streamRawPredict", path):
            assert "model" not in body and body["stream"]
            return _claude(body, found[1], "vertex-2023-10-16")
        if found := re.fullmatch(rf"{VERTEX}/google(/models/[^/]+:streamGenerateContent\?alt=sse)", path):
            parts = [part for content in body["contents"] for part in content["parts"]]
            if any("id" in part.get(kind, ()) for part in parts for kind in ("functionCall", "functionResponse")):
                return as_json(400, {"error": {"code": 400, "message": 'Unknown name "id": Cannot find field.'}})
            return _relay(f"/v1beta{found[1]}", body)
        return _relay(re.fullmatch(r"/(?:anthropic|openai)(/v1/.+)", path)[1], body, headers.get("anthropic-version"))


def _claude(body, model, earlier_version):
    version = {ANTHROPIC_API_VERSION: ANTHROPIC_API_VERSION, earlier_version: "2023-06-01"}[
        body.pop("anthropic_version")
    ]
    return _relay("/v1/messages", body | {"model": unquote(model)}, version)


def _relay(path, body, version=None):
    reply = requests.post(
        Script.provider_url + path, json=body, headers={"x-api-key": "k", "anthropic-version": version}
    )
    return reply.status_code, {"content-type": reply.headers["content-type"]}, reply.content


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        given = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(given.get("content-length", 0)))
        status, headers, reply = self.server.clouds.handle(self.path, given, body)
        self.send_response(status)
        for header in (headers | {"content-length": len(reply)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def _serving(clouds, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.clouds = clouds
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def running_clouds(authority):
    clouds, tls = Clouds(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with _serving(clouds) as clouds.url, _serving(clouds, tls) as clouds.authority_url:
        yield clouds
