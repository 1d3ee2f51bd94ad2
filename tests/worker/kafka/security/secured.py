"""Apache Kafka with a listener for each way in, the standard authorizer, and an endpoint that signs its tokens."""

import base64
import json
import os
import ssl
import threading
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch
from urllib.parse import parse_qsl, unquote_plus

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from joserfc import jwt
from joserfc.jwk import RSAKey
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from statecast.broker import LocalKafka
from statecast.broker.ports import HOST, free_port
from tests.support.pipeline import eventually

# Every secret has the word "hunter" in it, and tests look for that word.
PASSWORD = "hunter 2&=+%ü"
ADMIN = "admin"
_LISTENERS = {
    "OPEN": "PLAINTEXT",
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "LOGIN": "SASL_SSL",
    "CLEAR": "SASL_PLAINTEXT",
    "CONTROLLER": "PLAINTEXT",
}
_PACKAGE = "org.apache.kafka.common.security"


class Authority:
    def __init__(self, directory):
        self._directory, self._ca = directory, trustme.CA()
        self.file = directory / f"{uuid.uuid4().hex}.pem"
        self._ca.cert_pem.write_to_path(self.file)

    def issue(self, name, password=None, **options):
        """The files of a certificate and of its key."""
        issued = self._ca.issue_cert(name, common_name=name, **options)
        certificate, key = (self._directory / f"{uuid.uuid4().hex}.pem" for _ in range(2))
        issued.cert_chain_pems[0].write_to_path(certificate)
        lock = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
        private = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        key.write_bytes(private.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock))
        return certificate, key

    def rename(self, certificate, subject):
        """Signs the certificate again, for a subject in RFC 4514's form."""
        old = x509.load_pem_x509_certificate(certificate.read_bytes())
        name = x509.Name.from_rfc4514_string(subject)
        dates = old.not_valid_before_utc, old.not_valid_after_utc
        new = x509.CertificateBuilder(old.issuer, name, old.public_key(), old.serial_number, *dates)
        signer = serialization.load_pem_private_key(self._ca.private_key_pem.bytes(), None)
        certificate.write_bytes(new.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))


class TokenEndpoint(ThreadingHTTPServer):
    """The client credentials grant over HTTPS. Any client whose secret is `PASSWORD` gets a token in its name."""

    def __init__(self, authority):
        super().__init__((HOST, 0), _TokenHandler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*authority.issue(HOST))
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://{HOST}:{self.server_port}/token"
        self.key = RSAKey.generate_key(2048, {"kid": "only", "alg": "RS256"})
        self.reset()

    def reset(self):
        self.lifetime, self.answer, self.requests = 3600, None, []

    def sign(self, subject, lifetime=3600):
        claims = {"sub": subject, "aud": "kafka", "iss": "tests", "iat": int(time.time())}
        return jwt.encode({"alg": "RS256", "kid": "only"}, claims | {"exp": claims["iat"] + lifetime + 1}, self.key)


class _TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, form = self.server, dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        client, secret = map(unquote_plus, login.split(":"))
        server.requests.append(form)
        if server.answer:
            status, body = server.answer
        elif secret == PASSWORD and form["grant_type"] == "client_credentials":
            grant = {"access_token": server.sign(client, server.lifetime), "expires_in": server.lifetime}
            status, body = 200, json.dumps(grant).encode()
        else:
            status, body = 401, json.dumps({"error": "invalid_client", "error_description": f"not {secret}"}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class SecuredKafka:
    """`bootstrap_servers` is the open listener, where a test sets things up as a super user."""

    OPEN_PREFIX = "open-"  # anyone may do anything to the topics, groups and transactional ids that begin so

    def __init__(self, directory, stack):
        self.authority = Authority(directory)
        self.endpoint = stack.enter_context(TokenEndpoint(self.authority))
        threading.Thread(target=self.endpoint.serve_forever, daemon=True).start()
        stack.callback(self.endpoint.shutdown)
        self._ports = {}
        for name in _LISTENERS:
            self._ports[name] = free_port(besides=self._ports.values())
        keys = directory / "keys.json"
        keys.write_text(json.dumps({"keys": [self.endpoint.key.as_dict(private=False)]}))
        allowed = {"JAVA_TOOL_OPTIONS": f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys.as_uri()}"}
        with patch.dict(os.environ, allowed):
            stack.enter_context(LocalKafka(directory / "kafka", self._ports["OPEN"], settings=self._settings(keys)))
        self.bootstrap_servers = self.address("OPEN")
        self.admin = stack.enter_context(closing(KafkaAdminClient(bootstrap_servers=self.bootstrap_servers)))
        for kind in ("TOPIC", "GROUP", "TRANSACTIONAL_ID"):
            self.allow("*", kind, self.OPEN_PREFIX, "ALL", pattern="PREFIXED")

    def allow(self, user, kind, name, *operations, pattern="LITERAL"):
        resource = ResourcePattern(ResourceType[kind], name, ACLResourcePatternType[pattern])
        acls = [ACL(f"User:{user}", "*", ACLOperation[one], ACLPermissionType.ALLOW, resource) for one in operations]
        assert not self.admin.create_acls(acls)["failed"]
        self.settle()

    def settle(self):
        """Returns when the broker has applied all that the controller had, since it applies changes in order."""
        name = f"settled-{uuid.uuid4().hex}"
        resource = ResourcePattern(ResourceType.GROUP, name)
        self.admin.create_acls([ACL("User:nobody", "*", ACLOperation.DESCRIBE, ACLPermissionType.ALLOW, resource)])
        wanted = ACLFilter(None, None, ACLOperation.ANY, ACLPermissionType.ANY, resource)
        eventually(lambda: self.admin.describe_acls(wanted)[0], pause=0.01)

    def address(self, listener):
        return f"{HOST}:{self._ports[listener]}"

    def set_password(self, user, mechanism="SCRAM-SHA-512", password=PASSWORD):
        kind = ScramMechanism[mechanism.replace("-", "_")]
        self.admin.alter_user_scram_credentials([UserScramCredentialUpsertion(user, kind, password)])
        self.settle()

    def login(self, **sasl):
        """The `kafka` section for the SASL_SSL listener."""
        return {"bootstrap_servers": self.address("LOGIN"), "tls": {"ca_file": str(self.authority.file)}, "sasl": sasl}

    def client_credentials(self, client_id, client_secret=PASSWORD, **more):
        endpoint = {"token_url": self.endpoint.url, "token_ca_file": str(self.authority.file)}
        return self.login(mechanism="OAUTHBEARER", client_id=client_id, client_secret=client_secret, **endpoint | more)

    def _settings(self, keys):
        certificate, key = self.authority.issue(HOST)
        key.write_bytes(key.read_bytes() + certificate.read_bytes())
        listeners = [f"{name}://{self.address(name)}" for name in _LISTENERS]
        plain = f'{_PACKAGE}.plain.PlainLoginModule required user_{ADMIN}="{PASSWORD}";'
        scram = f"{_PACKAGE}.scram.ScramLoginModule required;"
        validator = f"{_PACKAGE}.oauthbearer.OAuthBearerValidatorCallbackHandler"
        login, oauth = "listener.name.login", "listener.name.login.oauthbearer"
        return {
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(listeners[:-1]),
            "listener.security.protocol.map": ",".join(map(":".join, _LISTENERS.items())),
            "inter.broker.listener.name": "OPEN",
            "controller.quorum.voters": f"0@{self.address('CONTROLLER')}",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{ADMIN}",
            "connection.failed.authentication.delay.ms": "0",
            "log.retention.ms": "-1",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(key),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(self.authority.file),
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.clear.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.clear.plain.sasl.jaas.config": plain,
            f"{login}.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            f"{login}.plain.sasl.jaas.config": plain,
            f"{login}.scram-sha-256.sasl.jaas.config": scram,
            f"{login}.scram-sha-512.sasl.jaas.config": scram,
            f"{oauth}.sasl.jaas.config": f"{_PACKAGE}.oauthbearer.OAuthBearerLoginModule required;",
            f"{oauth}.sasl.server.callback.handler.class": validator,
            f"{oauth}.connections.max.reauth.ms": "3600000",  # so a session ends with its token
            "sasl.oauthbearer.jwks.endpoint.url": keys.as_uri(),
            "sasl.oauthbearer.expected.audience": "kafka",
            "sasl.oauthbearer.expected.issuer": "tests",
            "sasl.oauthbearer.clock.skew.seconds": "0",
        }


@contextmanager
def secured_kafka(directory):
    with ExitStack() as stack:
        yield SecuredKafka(directory, stack)
