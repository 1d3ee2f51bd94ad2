"""What a connection needs to be let in, whichever library makes it."""

from statecast.config import KafkaConfig
from statecast.config.security import TlsConfig
from statecast.kafka.oauth import Tokens
from statecast.kafka.tls import tls_context


class Security:
    """Reads the certificates and the password once. Its repr shows none of them."""

    def __init__(self, config: KafkaConfig) -> None:
        self.protocol, self.sasl = config.protocol, config.sasl
        self.tls = (config.tls or TlsConfig()) if self.protocol.endswith("SSL") else None
        self.context = tls_context(self.tls) if self.tls else None
        self.password = self.sasl.password.reveal() if self.sasl and self.sasl.password else None
        self.tokens = Tokens(self.sasl) if self.sasl and self.sasl.mechanism == "OAUTHBEARER" else None
