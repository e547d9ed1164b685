import asyncio
import json
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from scanning.client import (
    AccessDeniedError,
    CatalogClient,
    CatalogError,
    Entry,
    ExpiredError,
    RegistryUnavailableError,
    UntrustedError,
)
from scanning.descriptor import Descriptor, Item
from scanning.outbound.proxy import Proxy
from tests.scanning.client.signed_registry import TOKEN, SignedRegistry, entry, pin
from tests.support.mcp_server import tool
from tests.support.proxy import loopback_proxy

DOCUMENT = {"instructions": "Be brief.", "tools": [tool("read", annotations={"x": 1}), tool("write")]}
A, B = entry("com.example/a", DOCUMENT), entry("com.example/b", DOCUMENT)


@pytest.fixture
def registry():
    with SignedRegistry(A, profile="support") as running:
        yield running


@pytest.fixture
def client(registry, tmp_path):
    """Each call is a new process's client, on the same folder."""
    return lambda token=TOKEN, **options: CatalogClient(registry.url, token, folder=tmp_path, **options)


def refresh(client):
    async def once():
        async with client:
            return await client.refresh()

    return asyncio.run(once())


def names(catalog):
    return sorted(name for name, _ in catalog.entries)


def test_changes_are_followed_and_survive_a_restart(registry, client):
    assert names(refresh(client())) == ["com.example/a"]
    registry.publish(B)
    assert names(refresh(client())) == ["com.example/b"]
    assert registry.paths.count("/api/v1/catalog") == 1
    registry.status = 503
    with pytest.raises(RegistryUnavailableError):
        refresh(restarted := client())
    assert names(restarted.catalog) == ["com.example/b"]


def test_a_feed_that_is_gone_leads_to_a_whole_pull(registry, client):
    refresh(client())
    registry.publish(A, B)
    del registry.history[1]
    assert len(refresh(client()).entries) == 2


def test_the_saved_feed_does_not_grow_without_end(registry, client, tmp_path):
    for _ in range(30):
        registry.publish(A)
        refresh(client())
    assert len(json.loads(next(tmp_path.glob("*/catalog-*")).read_text())["replies"]) < 10


@pytest.mark.parametrize(
    ("override", "error", "words"),
    [
        ({"serial": 0}, UntrustedError, "older"),
        ({"profile": None}, UntrustedError, "whole catalog"),
        ({"expiresAt": "2020-01-01T00:00:00Z"}, ExpiredError, "expired"),
        ({"expiresAt": "tomorrow"}, UntrustedError, "form"),
    ],
)
@pytest.mark.parametrize("whole", [False, True])
def test_a_bad_reply_is_refused_and_the_good_copy_stays(registry, client, override, error, words, whole):
    refresh(client())
    registry.publish(B)
    registry.override = override
    if whole:
        del registry.history[1]
    with pytest.raises(error, match=words):
        refresh(following := client())
    assert names(following.catalog) == names(client().catalog) == ["com.example/a"]


def test_changes_that_skip_a_serial_are_refused(registry, client):
    refresh(client())
    registry.override = {"since": 5, "serial": 6}
    with pytest.raises(UntrustedError, match="follow on"):
        refresh(client())


def test_an_altered_reply_is_refused(registry, client):
    registry.mangle = lambda jws: jws.replace(".ey", ".eyAg", 1)
    with pytest.raises(UntrustedError, match="signature"):
        refresh(client())


def test_another_profile_than_the_one_asked_for_is_refused(client):
    with pytest.raises(UntrustedError, match="'support'"):
        refresh(client(profile="finance"))


def test_the_copy_is_refused_once_it_expires(client):
    refresh(client())
    with pytest.raises(ExpiredError):
        _ = client(clock=lambda: datetime.now(UTC) + timedelta(days=2)).catalog


@pytest.mark.parametrize("damage", [lambda text: text.replace(".ey", ".eyAg"), lambda text: text[:50], len])
def test_a_damaged_copy_is_ignored(client, tmp_path, damage):
    refresh(client())
    saved = next(tmp_path.glob("*/catalog-*"))
    saved.write_text(str(damage(saved.read_text())))
    with pytest.raises(RegistryUnavailableError):
        _ = client().catalog
    assert names(refresh(client())) == ["com.example/a"]


def test_a_damaged_pin_is_no_new_first_use(registry, client, tmp_path):
    refresh(client())
    next(tmp_path.glob("*/pins.json")).write_text("")
    with pytest.raises(CatalogError, match="pinned key"):
        client()
    assert refresh(client(key=registry.thumbprint))


@pytest.mark.parametrize("given", [False, True])
def test_the_pin_follows_rotations_but_not_a_stranger_or_a_retired_key(registry, client, given):
    key, first = registry.thumbprint if given else None, registry.key
    refresh(client(key=key))
    registry.rotate()
    registry.rotate()
    registry.publish(B)
    assert names(refresh(client(key=key))) == names(client(key=key).catalog) == ["com.example/b"]
    registry.rotate(endorsed=False)
    for signer in (registry.key, first):
        registry.key = signer
        with pytest.raises(UntrustedError, match="not the pinned one"):
            refresh(client(key=key))


def test_the_pin_holds_for_another_profile(registry, client):
    refresh(client())
    registry.rotate(endorsed=False)
    with pytest.raises(UntrustedError, match="not the pinned one"):
        refresh(client(profile="support"))


def test_a_revoked_token_ends_the_copy_across_restarts(registry, client):
    refresh(client())
    registry.status = 401
    with pytest.raises(AccessDeniedError):
        refresh(client())
    with pytest.raises(AccessDeniedError):
        _ = client().catalog
    registry.status = None
    assert refresh(client())


def test_the_token_is_not_saved(client, tmp_path):
    refresh(client())
    assert [TOKEN in path.read_text() for path in tmp_path.glob("*/*")] == [False, False]


def test_a_registry_is_reached_through_a_proxy(registry, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *more, **named: resolve(host, *more, **named) if host == "127.0.0.1" else [],
    )
    with loopback_proxy() as proxy:
        url = f"http://registry.test:{registry.server_port}"
        assert refresh(CatalogClient(url, TOKEN, proxy=Proxy.parse(proxy.address))).entries
    assert set(proxy.asked) == {"registry.test"}


def check(approved, view="raw", **document):
    return Entry(approved).check(Descriptor.from_json(document), view)


def test_a_subset_is_approved_and_anything_else_is_not():
    assert [item.name for item, _ in check(A, tools=[tool("write")] * 2).served] == ["write"]
    changed = check(A, tools=[tool("write"), tool("read", "Changed")])
    assert (bool(changed), changed.served, changed.unapproved[0].name) == (False, (), "read")
    assert not check(A, instructions="Be long.")
    assert not check(A, prompts=[tool("write")])
    other = Descriptor.of("Be long.", []).instructions_hash
    assert check(A | {"otherInstructionsHashes": [other]}, instructions="Be long.")


def test_the_core_view_forgives_only_stripped_keys():
    assert not check(A, tools=[tool("read")])
    assert check(A, "core", tools=[tool("read")])
    assert not check(A, "core", tools=[tool("read", "Changed")])


@pytest.mark.parametrize("view", ["raw", "core"])
def test_denied_and_withheld_tools_are_no_mismatch_and_are_not_served(view):
    withheld = [pin(Item.of("tools", tool("admin")), {})]
    approved = entry("com.example/a", DOCUMENT, policy={"write": {"access": "deny"}}, withheld=withheld)
    verdict = check(approved, view, tools=[*DOCUMENT["tools"], tool("admin")])
    assert verdict
    assert [item.name for item, _ in verdict.served] == ["read"]


def test_importing_the_client_loads_no_framework():
    code = "import sys, scanning.client; print(sorted({'django', 'mcp', 'pydantic'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
