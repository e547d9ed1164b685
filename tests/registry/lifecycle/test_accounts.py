import pytest

from registry.errors import Conflict, Forbidden, Invalid
from registry.lifecycle import accounts, invitations, tokens
from registry.models import Team, Token
from registry.permissions import COMMAND_LINE
from tests.support.world import Api


def test_the_setup_link_works_until_there_is_an_admin(db):
    token = invitations.setup_link().rpartition("/")[2]
    assert invitations.is_valid_setup_token(token)
    assert not invitations.is_valid_setup_token(token[:-1])
    accounts.create_first_admin("ada", "ada@example.com", "a long password")
    assert (invitations.setup_link(), invitations.is_valid_setup_token(token)) == (None, False)
    with pytest.raises(Conflict):
        accounts.create_first_admin("eve", "eve@example.com", "a long password")


def test_a_new_person_has_no_password_and_their_link_works_once(world):
    user = world.owner.user
    assert not user.has_usable_password()
    token = invitations.password_link(world.admin, user).rpartition("/")[2]
    assert invitations.user_for_password_link(user.pk, token) == user
    user.set_password("chosen by olive")
    user.save()
    assert invitations.user_for_password_link(user.pk, token) is None


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        (("OLIVE", "o@example.com", "member", ["new"]), Conflict),
        (("command line", "o@example.com", "member", ["new"]), Invalid),
        (("nina", "not an address", "member", ["new"]), Invalid),
        (("nina", "n@example.com", "root", ["new"]), Invalid),
        (("nina", "n@example.com", "member", ["new", "a\nb"]), Invalid),
    ],
)
def test_a_bad_person_is_refused_and_creates_no_team(world, fields, error):
    with pytest.raises(error):
        accounts.add_user(COMMAND_LINE, *fields)
    assert not Team.objects.filter(name="new").exists()


def test_only_admins_manage_people_and_gateways(world):
    with pytest.raises(Forbidden):
        accounts.update_user(world.reviewer, world.reviewer.user, role="admin")
    with pytest.raises(Forbidden):
        tokens.create_gateway_token(world.reviewer, "edge")
    with pytest.raises(Forbidden):
        tokens.create_person_token(world.admin, world.reviewer.user)


def test_the_last_admin_stays(world):
    with pytest.raises(Conflict, match="last admin"):
        accounts.update_user(world.admin, world.admin.user, is_active=False)
    assert accounts.has_admin()


def test_a_token_is_stored_hashed_and_stops_at_revocation(world):
    secret = tokens.create_gateway_token(world.admin, "edge")
    assert secret not in repr(list(Token.objects.values()))
    assert Api(secret).get("/catalog").status_code == 200
    tokens.revoke_token(world.admin, Token.objects.get())
    assert Api(secret).get("/catalog").status_code == 401


def test_a_deactivated_persons_tokens_and_sessions_end_for_good(world, client):
    api = world.api(world.owner)
    client.force_login(world.owner.user)
    for is_active in (False, True):
        accounts.update_user(world.admin, world.owner.user, is_active=is_active)
    assert (api.get("/servers").status_code, client.get("/servers").status_code) == (401, 302)
