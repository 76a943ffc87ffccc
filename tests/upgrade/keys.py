"""One key of each kind, stored with the release's commands."""

from tests.support.api import Api

TENANT = "acme"
APP_KEY, TENANT_KEY, REQUEST_KEY = "key-of-the-app", "key-of-the-tenant", "key-of-the-request"


class Keys:
    def __init__(self, installation, user):
        def caller(*options):
            return Api(user.url, user.cli("keys", "create", *options))

        self.tenant_bound, self.viewer = caller("--tenant", TENANT), caller("--profile", "viewer")
        self.revoked = caller()
        installation.cli("keys", "revoke", self.revoked.key)
        self.signing_secret = user.cli("signing-keys", "create")
        user.cli("provider-keys", "set", "--provider", "openai", stdin=APP_KEY)
        user.cli("provider-keys", "set", "--provider", "openai", "--tenant", TENANT, stdin=TENANT_KEY)


# How a turn asks for each provider key.
ASKING_FOR = {
    APP_KEY: {"provider": "openai"},
    TENANT_KEY: {
        "provider": "openai",
        "tenant_key": TENANT,
        "provider_credentials": [{"provider": "openai", "source": "tenant_byok"}],
    },
    REQUEST_KEY: {"provider": "openai", "headers": {"X-Openai-Api-Key": REQUEST_KEY}},
}
