"""Whatever a form or an address holds, the answer is a page and never a fault."""

import pytest
from django.db import transaction

from tests.registry.web.pages import ANSWERS, client_of, visit
from tests.support.world import NAME

BAD = ("a\0 b\u202e c\x1b", "9" * 5_000)
QUERIES = {
    "/servers": "q state team page",
    "/audit": "server actor since before format",
    "/history": "day profile q",
    "/queue/next": "after",
    f"/servers/{NAME}/compare": "from",
}


@pytest.mark.parametrize(
    ("path", "button"),
    [
        (f"/servers/{NAME}/versions/1.0.0", {"do": "approve"}),
        (f"/servers/{NAME}", {}),
        ("/approve?all", {}),
        ("/profiles/support", {"do": "settings"}),
        (f"/profiles/support/servers/{NAME}", {"do": "save"}),
    ],
)
def test_any_field_may_hold_anything(world, server, path, button):
    world.approved(server)
    world.read(server, name="com.example/new")
    world.profile({NAME: None})
    page = visit(world.reviewer, path)
    one_of_each_kind = {name.partition(".")[0]: name for name in (*page.fields, *button)}
    for name in one_of_each_kind.values():
        for value in BAD:
            with transaction.atomic():
                assert page.send(**{**ANSWERS, **button, name: value}).status < 500, (name, value)
                transaction.set_rollback(True)


def test_any_query_may_hold_anything(world, server):
    world.approved(server)
    client = client_of(world.reviewer)
    for path, names in QUERIES.items():
        for name in names.split():
            assert all(client.get(path, {name: value}).status_code < 500 for value in BAD), (path, name)
