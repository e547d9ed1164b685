"""Every stored ciphertext: which keys they need, encrypting them again, and what to mask."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from django.apps import apps as current_apps
from django.apps.registry import Apps
from django.db.models import Model, Q, QuerySet
from django.utils import timezone

from registry import encryption
from registry.catalog import keys
from registry.encryption import UnreadableSecretError
from registry.models import Credential, OAuthGrant, SigningKey, Version, Webhook
from registry.models.servers import credential_purpose
from registry.notifications.webhooks import webhook_purpose
from scanning.secrets import Secrets

_BATCH = 200
_RETRY_SECONDS = 0.2


@dataclass
class Reencrypted:
    done: int = 0
    unreadable: int = 0  # left as they are, and of use again if their key is found


def secrets_to_mask(version: Version) -> Secrets:
    """Its credential, and its OAuth tokens."""
    secrets = Credential.secrets_of(version)
    if OAuthGrant.objects.filter(pk=version.pk).exists():
        from registry.lifecycle.oauth import held  # slow to load

        with suppress(UnreadableSecretError):
            if connection := held(version.pk):
                return replace(secrets, parts=[*secrets.parts, *connection.grant.secret_parts])
    return secrets


def key_ids_in_use(apps: Apps = current_apps) -> set[str]:
    """`apps` may be an earlier release's."""
    return {
        key_id
        for model in _encrypted_models(apps)
        for key_id in _in_use(model).values_list("key_id", flat=True).order_by().distinct()
    }


def encrypt_again(other_keys: Sequence[str] = ()) -> Reencrypted:
    """Brings every ciphertext under the first key. Each row opens before and after, so a crash is safe."""
    from registry.lifecycle.oauth import grant_purpose  # slow to load

    purposes: dict[type[Model], Callable[[Any], str]] = {
        Credential: lambda row: credential_purpose(row.pk),
        OAuthGrant: lambda row: grant_purpose(row.pk),
        SigningKey: lambda _: keys.PURPOSE,
        Webhook: lambda row: webhook_purpose(row) if row.team_id is None else row.name,
    }
    result = Reencrypted()
    for model in _encrypted_models(current_apps):
        rows, unreadable = model._default_manager.all(), set[int]()
        while stale := [
            pk
            for pk in rows.exclude(key_id=encryption.known_key_ids()[0]).values_list("pk", flat=True)
            if pk not in unreadable
        ]:
            before = result.done
            for start in range(0, len(stale), _BATCH):
                for row in list(rows.filter(pk__in=stale[start : start + _BATCH])):
                    try:
                        result.done += _encrypt_row_again(row, purposes[model](row), other_keys)
                    except UnreadableSecretError:
                        unreadable.add(row.pk)
                        result.unreadable += _in_use(model).filter(pk=row.pk).exists()
            if result.done == before:
                time.sleep(_RETRY_SECONDS)
    return result


def _encrypt_row_again(row: Any, purpose: str, other_keys: Sequence[str]) -> bool:
    """False if the row changed meanwhile, or is about to."""
    old = bytes(row.ciphertext)
    key_id, ciphertext = encryption.encrypt(encryption.decrypt(row.key_id, old, purpose, other_keys), purpose)
    unchanged = type(row).objects.filter(pk=row.pk, ciphertext=old)
    if isinstance(row, OAuthGrant):  # a renewal finds its row by the ciphertext, and has the only new token
        unchanged = unchanged.filter(Q(refreshing_until=None) | Q(refreshing_until__lte=timezone.now()))
    return bool(unchanged.update(key_id=key_id, ciphertext=ciphertext))


def _encrypted_models(apps: Apps) -> list[type[Model]]:
    return [model for model in apps.get_models() if hasattr(model, "ciphertext")]


def _in_use(model: type[Model]) -> QuerySet[Any]:
    rows = model._default_manager.all()
    if model.__name__ == SigningKey.__name__:  # one that has left the key set never signs again
        return rows.filter(Q(published_until=None) | Q(published_until__gt=timezone.now()))
    return rows
