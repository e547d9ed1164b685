"""Whatever a form holds, the answer is a page and never a fault."""

import pytest
from django.db import transaction

from tests.registry.web.pages import ANSWERS, visit
from tests.support.world import NAME

BAD = ("a\0 b\u202e c\x1b", "9" * 5_000)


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
