import json

import pytest

from registry.lifecycle import invitations
from registry.models import Event, Role, User
from tests.support.commands import cli as cli
from tests.support.world import Api

NEW = ("--email", "new@example.com", "--role", "member")


def person_behind(link):
    *_, user_id, token = link.strip().split("/")
    return invitations.user_for_password_link(int(user_id), token)


@pytest.mark.parametrize("role", Role.values)
def test_user_add_creates_teams_and_prints_a_password_link(cli, role):
    added = cli(
        "user", "add", "nina", "--email=n@example.com", "--role", role, "--team=Payments", "--team=ml"
    )
    user = person_behind(added.stdout)
    assert (user.username, user.role, user.has_usable_password()) == ("nina", role, False)
    assert [team.name for team in user.teams.all()] == ["ml", "payments"]
    assert Event.objects.filter(action="user_added").latest("pk").actor == "command line"
    assert person_behind(cli("user", "link", "NINA").stdout) == user


def test_user_change_changes_only_what_is_given(cli):
    def olive():
        return next(
            row for row in json.loads(cli("user", "list", "--format=json").stdout) if row["name"] == "olive"
        )

    before = olive()
    cli("user", "change", "olive", "--role", "reviewer")
    assert olive() == {**before, "role": "reviewer", "teams": ["payments"]}
    cli("user", "change", "olive", "--no-teams", "--deactivate")
    assert olive() == {**before, "role": "reviewer", "teams": [], "active": False}
    assert "olive  olive@example.com  reviewer  -       no" in cli("user", "list").stdout
    assert "deactivated" in cli("user", "link", "olive", exit_code=2).stderr


@pytest.mark.parametrize("revoke_by", ["id", "prefix", "secret"])
def test_a_token_is_printed_alone_and_works_until_revoked(cli, revoke_by):
    (secret,) = cli("token", "create", "--user", "olive", "--name", "laptop").output.split()
    assert Api(secret).get("/servers").status_code == 200
    assert secret not in cli("token", "list").stdout
    (row,) = json.loads(cli("token", "list", "--format", "json").stdout)
    cli("token", "revoke", str({**row, "secret": secret}[revoke_by]))
    assert Api(secret).get("/servers").status_code == 401
    assert "No tokens" in cli("token", "list").stdout


def test_the_list_tells_a_link_from_a_gateways_token(cli):
    cli("token", "create", "--gateway", "edge")
    cli("token", "create", "--gateway", "ides", "--link")
    rows = json.loads(cli("token", "list", "--format", "json").stdout)
    assert {row["name"]: row["link"] for row in rows} == {"edge": False, "ides": True}


def test_a_gateway_token_reads_only_the_catalog(cli):
    api = Api(cli("token", "create", "--gateway", "edge").stdout.strip())
    assert (api.get("/catalog").status_code, api.get("/servers").status_code) == (200, 403)


def test_a_refusal_is_exit_2_with_its_cause_and_changes_nothing(cli):
    before = Event.objects.count(), User.objects.count()
    for arguments, cause in [
        (("user", "add", "OLIVE", *NEW), "already exists"),
        (("user", "add", "two words", *NEW), "A username is"),
        (("user", "add", "\udcff", *NEW), "A username is"),
        (("user", "add", "nina", *NEW, "--email", "nina"), "email address"),
        (("user", "add", "nina", *NEW, "--team", ""), "A team's name"),
        (("user", "change", "olive"), "Say what to change"),
        (("user", "change", "ada", "--deactivate"), "last admin"),
        (("user", "link", "\x1b[2J"), "No user is named"),
        (("token", "create"), "either --user"),
        (("token", "create", "--user", "olive", "--gateway", "edge"), "either --user"),
        (("token", "create", "--gateway", ""), "A token's name"),
        (("token", "revoke", "9" * 30), "No token matches"),
    ]:
        result = cli(*arguments, exit_code=2)
        assert (result.stdout, cause in result.stderr, "\x1b" in result.stderr) == ("", True, False), (
            arguments
        )
    assert (Event.objects.count(), User.objects.count()) == before
