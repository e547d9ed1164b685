import pytest

from registry.errors import Conflict
from registry.lifecycle import accounts, ownership
from registry.models import Event, Server, Team
from tests.registry.web.pages import client_of
from tests.support.world import NAME

PAGE = "/people/orphans"
OTHER = "com.example/other"


@pytest.fixture
def left(world, server):
    """Two served servers of team payments, whose only member has left."""
    versions = [world.approved(server), world.approved(server, name=OTHER)]
    assert not ownership.orphans()
    accounts.update_user(world.admin, world.owner.user, is_active=False)
    return [version.server_id for version in versions]


def move(actor, ids, team="search"):
    return client_of(actor).post(PAGE, {"servers": ids, "team": Team.objects.get(name=team).pk})


def test_a_transfer_is_audited_and_takes_one_serial(world, left):
    assert client_of(world.admin).get(f"{PAGE}?all").text.count(" checked>") == 2
    before = world.catalog()
    assert move(world.admin, left).status_code == 302
    after = world.catalog()
    assert after["serial"] == before["serial"] + 1
    assert after["servers"] == [{**entry, "team": "search"} for entry in before["servers"]]
    event = Event.objects.get(server=NAME, action="transferred")
    assert (event.actor, event.detail) == ("ada", {"previous_team": "payments", "team": "search"})
    assert "Every server has an owner" in client_of(world.admin).get(PAGE).text


def test_only_the_selected_move_and_a_stale_selection_moves_none(world, left):
    move(world.admin, left[:1])
    assert move(world.admin, left).status_code == 409
    assert [server.name for server in ownership.orphans()] == [OTHER]


def test_a_bad_transfer_moves_nothing(world, left):
    tries = [(world.reviewer, left), (world.admin, []), (world.admin, [*left, "²"])]
    assert [move(*each).status_code for each in tries] == [403, 400, 409]
    assert move(world.admin, left, "payments").status_code == 400
    with pytest.raises(Conflict, match="no active member"):
        ownership.transfer(world.admin, left, accounts.create_team(world.admin, "empty"))
    assert Server.objects.filter(team__name="payments").count() == 2
