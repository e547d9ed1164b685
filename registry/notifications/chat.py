"""A team's notices in its chat, through Apprise.

Apprise words each request, and the guarded client makes it. Apprise is loaded at its first use.
"""

import importlib
import logging
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any

import requests
from django.conf import settings

from registry import encryption
from registry.models import Delivery, Webhook
from registry.notifications.links import absolute_url
from scanning.outbound import BadUrlError
from scanning.outbound.adapter import GuardedTransport
from scanning.outbound.errors import TransferError

if TYPE_CHECKING:
    from apprise import NotifyBase

# Apprise's plugins that reach the outside by `requests` alone. Others open sockets or run programs.
_HOSTED = {
    "slack": "NotifySlack",
    "workflows": "NotifyWorkflows",
    "discord": "NotifyDiscord",
    "google_chat": "NotifyGoogleChat",
    "webexteams": "NotifyWebexTeams",
    "telegram": "NotifyTelegram",
    "zulip": "NotifyZulip",
    "lark": "NotifyLark",
    "feishu": "NotifyFeishu",
    "dingtalk": "NotifyDingTalk",
    "wecombot": "NotifyWeComBot",
}
_SELF_HOSTED = {
    "mattermost": "NotifyMattermost",
    "rocketchat": "NotifyRocketChat",
    "custom_json": "NotifyJSON",
}
# Chats make mentions and links of these, so look-alikes stand in for them.
_INERT = {ord(mark): ord(mark) + 0xFEE0 for mark in "@<>[]&"}

_session: ContextVar[requests.Session] = ContextVar("session")


def queue(team_id: int, subject: str, body: str, path: str) -> None:
    """Call inside the notice's transaction. Does nothing for a team with no channel."""
    payload = {"subject": subject, "body": body, "path": path}
    Delivery.objects.bulk_create(
        Delivery(channel=Delivery.Channel.CHAT, webhook=channel, payload=payload)
        for channel in Webhook.objects.filter(team=team_id)
    )


def seal(channel: Webhook, url: str) -> None:
    """Checks the URL and keeps it, encrypted. Raises OutboundError, which never quotes it."""
    service = _service(url)
    channel.origin = str(service.service_name)
    if type(service).__name__ in _SELF_HOSTED.values():
        settings.PINLEDGER.outbound.screen(f"https://{service.host}")
        channel.origin += f" at {service.host}"
    channel.key_id, channel.ciphertext = encryption.encrypt(url.encode(), channel.name)


def send(delivery: Delivery, channel: Webhook) -> None:
    """Raises OutboundError or UnreadableSecretError, whose texts hold neither the URL nor the reply."""
    from apprise import Apprise

    service = _service(encryption.decrypt(channel.key_id, bytes(channel.ciphertext), channel.name).decode())
    title, body = (delivery.payload[part].translate(_INERT) for part in ("subject", "body"))
    link = absolute_url(delivery.payload["path"]).replace("@", "%40")
    transport = GuardedTransport(settings.PINLEDGER.outbound)
    _session.set(transport.session())
    if not Apprise(service).notify(f"{body}\n\n{link}", title, body_format="text"):
        raise TransferError(transport.problem or "The service did not take the message. Check the URL.")


def _service(url: str) -> "NotifyBase":
    from apprise import AppriseAsset

    scheme = url.partition("://")[0].lower()
    for plugin in _plugins():
        fields = None
        with suppress(Exception):  # Apprise's errors are of many kinds, and may quote the URL
            if scheme in _schemes(plugin):
                fields = plugin.parse_url(url.replace("/#", "/%23"))
            elif scheme == "https":
                fields = plugin.parse_native_url(url)
        if not fields:
            continue
        if fields.get("template"):
            raise BadUrlError("Remove the template option: it would have the registry read a file.")
        asset = AppriseAsset(app_id="Pinledger", app_desc="Pinledger", async_mode=False, image_url_mask="")
        with suppress(Exception):
            # The outbox does the retrying.
            return plugin(**{**fields, "asset": asset, "retry": 0, "wait": 0, "optional": False})
    raise BadUrlError(
        "Give the webhook address from Slack, Teams, Discord or Google Chat, or a whole Apprise URL that "
        f"starts with one of: {', '.join(sorted(name for each in _plugins() for name in _schemes(each)))}."
    )


def _schemes(plugin: "type[NotifyBase]") -> list[str]:
    groups: tuple[Any, ...] = (plugin.protocol or (), plugin.secure_protocol or ())
    return [name for group in groups for name in ([group] if isinstance(group, str) else group)]


@cache
def _plugins() -> "list[type[NotifyBase]]":
    logging.getLogger("apprise").propagate = False  # its warnings quote tokens and replies
    plugins = []
    for module_name, class_name in (_HOSTED | _SELF_HOSTED).items():
        module = importlib.import_module(f"apprise.plugins.{module_name}")
        vars(module)["requests"] = _GuardedRequests()
        plugins.append(getattr(module, class_name))
    return plugins


class _GuardedRequests:
    """Stands in for `requests` inside a plugin, since Apprise takes no session. Outside `send`, it fails."""

    codes, RequestException = requests.codes, requests.RequestException

    def __getattr__(self, name: str) -> Any:
        if name not in ("request", "get", "post"):
            raise AttributeError(name)
        return getattr(_session.get(), name)
