from contextlib import suppress
from dataclasses import replace

from registry.encryption import UnreadableSecretError
from registry.models import Credential, OAuthGrant, Version
from scanning.secrets import Secrets


def secrets_to_mask(version: Version) -> Secrets:
    """Its credential, and its OAuth tokens."""
    secrets = Credential.secrets_of(version)
    if OAuthGrant.objects.filter(pk=version.pk).exists():
        from registry.lifecycle.oauth import held  # slow to load

        with suppress(UnreadableSecretError):
            if connection := held(version.pk):
                return replace(secrets, parts=[*secrets.parts, *connection.grant.secret_parts])
    return secrets
