"""Single sign-on, against a real provider."""

from urllib.parse import parse_qs, urlsplit

import pytest
from django.test import Client

from registry.config import Config, ConfigError
from registry.errors import Conflict
from registry.lifecycle import accounts, invitations, sign_on
from registry.models import Event, User
from registry.permissions import COMMAND_LINE, Actor
from tests.registry.web.pages import client_of
from tests.support.oidc_provider import oidc_provider
from tests.support.services import free_port

PASSWORD = "plum-orchard-41"
START = "/accounts/login/sso"


@pytest.fixture(scope="module")
def provider():
    with oidc_provider() as running:
        yield running


@pytest.fixture
def read_settings(provider, tmp_path):
    def read(**changes):
        given = {"DATA_DIR": str(tmp_path), **provider.settings, **changes}
        return Config.from_environment({f"PINLEDGER_{name}": value for name, value in given.items()}).oidc

    return read


@pytest.fixture
def sign_in(world, provider, read_settings):
    world.configure(oidc=read_settings())

    def through_provider(subject, *, linking=None, start=START, **claims):
        provider.set_person(subject, **claims)
        client = client_of(linking) if linking else Client()
        if linking:
            address = client.post("/accounts/sso/link")["Refresh"].removeprefix("0; url=")
        else:
            address = client.get(start)["Location"]
        return client.get(provider.answer(address, sub=subject))

    return through_provider


def rights(name):
    user = User.objects.get(username=name)
    return user.role, [team.name for team in user.teams.all()]


def is_in(response):
    return response.client.get("/").status_code == 200


def with_password(name):
    return Client().post("/accounts/login/", {"login": name, "password": PASSWORD})


def test_it_is_off_by_default(world):
    assert "single sign-on" not in Client().get("/accounts/login/").text
    assert [Client().get(path).status_code for path in (START, f"{START}/callback")] == [404, 404]


def test_groups_give_the_role_and_teams_at_each_sign_in(sign_in):
    assert is_in(sign_in("sam", groups=["security", "mcp-admins", "Payments Engineers", "team-ml", "golf"]))
    assert rights("sam") == ("admin", ["ml", "payments"])
    assert is_in(sign_in("sam", groups=["team-search", "team-<b>"]))
    assert rights("sam") == ("member", ["search"])
    event = Event.objects.order_by("pk").last()
    assert (event.actor, event.action, event.detail["role"]) == ("single sign-on", "user_changed", "member")
    sign_in("sam", groups=["team-search"])
    assert Event.objects.order_by("pk").last() == event


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("roles", {"roles": ["security"], "groups": ["mcp-admins"]}),
        ("roles", {"roles": "security"}),
        ("realm_access.roles", {"realm_access": {"roles": ["security"]}}),
        ("https://corp.example/roles", {"https://corp.example/roles": ["security"]}),
    ],
)
def test_the_claim_can_be_chosen(world, sign_in, read_settings, claim, claims):
    world.configure(oidc=read_settings(OIDC_CLAIM=claim))
    sign_in("sam", **claims)
    assert rights("sam") == ("reviewer", [])


def test_teams_are_kept_by_hand_unless_they_are_mapped(world, sign_in, read_settings):
    world.configure(oidc=read_settings(OIDC_TEAMS="", OIDC_MEMBERS="*"))
    sign_in("sam", groups=[])
    accounts.update_user(world.admin, accounts.find_user("sam"), teams=["search"])
    assert (is_in(sign_in("sam", groups=["golf"])), rights("sam")) == (True, ("member", ["search"]))


@pytest.mark.parametrize(
    ("claims", "words", "token_status"),
    [
        ({}, "sent no &#x27;groups&#x27; claim", 200),
        ({"_claim_names": {"groups": "src1"}}, "group overage", 200),
        ({"hasgroups": True}, "group overage", 200),
        ({"groups": {"mcp-admins": 1}}, "not a list", 200),
        ({"groups": ["golf", "MCP-Admins"]}, "gives access", 401),
    ],
)
def test_without_a_known_group_nothing_is_granted_or_kept(world, sign_in, claims, words, token_status):
    refused = sign_in("sam", **claims)
    assert (refused.status_code, words in refused.text, is_in(refused)) == (403, True, False)
    assert not User.objects.filter(username="sam").exists()

    earlier = sign_in("sam", groups=["mcp-admins", "team-ml"])
    api = world.api(Actor.of(accounts.find_user("sam")))
    assert sign_in("sam", **claims).status_code == 403
    assert (rights("sam"), is_in(earlier)) == (("member", []), False)
    assert api.get("/servers").status_code == token_status


def test_a_local_account_is_never_taken_over(sign_in):
    by_email = sign_in("x1", email="ADA@example.com", email_verified=True, groups=["team-ml"])
    assert (by_email.status_code, is_in(by_email)) == (409, False)
    assert is_in(sign_in("x2", preferred_username="Ada", groups=["team-ml"]))
    assert (rights("ada"), rights("x2@corp.example")) == (("admin", []), ("member", ["ml"]))


def test_the_same_subject_at_another_provider_is_someone_else(world, sign_in, read_settings):
    sign_in("sam", groups=["security"])
    elsewhere = read_settings(OIDC_ISSUER="https://other.example")
    other = sign_on.admit(elsewhere, {"sub": "sam", "email": "o'b@other.example", "groups": ["team-ml"]})
    assert (other.username, rights("sam")) == ("o_b@other.example", ("reviewer", []))


def test_a_person_moves_their_own_account_and_loses_its_password(world, sign_in):
    accounts.set_password(world.owner.user, PASSWORD)
    assert is_in(sign_in("00u1", linking=world.owner, groups=["security"]))
    assert (rights("olive"), is_in(with_password("olive"))) == (("reviewer", []), False)
    assert sign_in("00u1", groups=["security"]).client.get("/").context["user"] == world.owner.user
    assert sign_in("00u1", linking=world.outsider, groups=["security"]).status_code == 409


def test_no_password_gets_round_it(world, sign_in, read_settings):
    client = sign_in("sam", groups=["security"]).client
    sam = accounts.find_user("sam")
    assert "uses single sign-on" in client.get("/accounts/password/change/", follow=True).text
    assert client_of(world.admin).post(f"/people/{sam.pk}/link").status_code == 409
    world.configure(oidc=None)
    link = invitations.password_link(COMMAND_LINE, sam)
    world.configure(oidc=read_settings())
    chosen = Client().post(link, {"password": PASSWORD, "again": PASSWORD})
    assert (chosen.status_code, is_in(chosen)) == (409, False)

    world.configure(oidc=None)
    accounts.set_password(sam, PASSWORD)
    assert is_in(with_password("sam"))
    world.configure(oidc=read_settings())
    assert not is_in(with_password("sam"))


def test_a_local_admin_always_remains(world, sign_in):
    sign_in("sam", groups=["mcp-admins"])
    for change in ({"role": "member"}, {"is_active": False}):
        with pytest.raises(Conflict, match="last local admin"):
            accounts.update_user(COMMAND_LINE, world.admin.user, **change)
    assert "last local admin" in sign_in("00u2", linking=world.admin, groups=["mcp-admins"]).text
    assert not accounts.uses_sso(world.admin.user)

    User.objects.filter(username="ada").update(is_active=False)
    assert "local admin for emergencies" in sign_in("sam", groups=["team-ml"]).text
    assert rights("sam") == ("admin", [])


def test_a_local_admin_signs_in_while_the_provider_is_down(world, read_settings):
    world.configure(oidc=read_settings(OIDC_ISSUER=f"http://127.0.0.1:{free_port()}"))
    accounts.set_password(world.admin.user, PASSWORD)
    down = Client().get(START)
    assert (down.status_code, "PINLEDGER_OIDC_ISSUER" in down.text) == (503, True)
    assert is_in(with_password("ada"))


def test_a_deactivated_person_stays_out(world, sign_in):
    earlier = sign_in("sam", groups=["security"])
    api = world.api(Actor.of(accounts.find_user("sam")))
    accounts.update_user(world.admin, accounts.find_user("sam"), is_active=False)
    again = sign_in("sam", groups=["mcp-admins"])
    assert (again.status_code, "deactivated" in again.text, is_in(again)) == (403, True, False)
    assert (is_in(earlier), api.get("/servers").status_code, rights("sam")[0]) == (False, 401, "reviewer")


def test_it_returns_to_the_page_that_was_asked_for_if_that_is_ours(sign_in):
    for wanted, reached in (("/audit", "/audit"), ("https://elsewhere.example/", "/")):
        response = sign_in("sam", start=f"{START}?next={wanted}", groups=["security"])
        assert response["Location"] == reached
        assert 11 * 3600 < response.client.session.get_expiry_age() <= 12 * 3600


def test_an_answer_works_once_and_only_in_the_browser_that_asked(sign_in, provider):
    provider.set_person("sam", groups=["security"])
    client = Client()
    address = client.get(START)["Location"]
    assert parse_qs(urlsplit(address).query)["code_challenge_method"] == ["S256"]
    answer = provider.answer(address, sub="sam")
    assert [who.get(answer).status_code for who in (Client(), client, client)] == [400, 302, 400]


def test_a_refusal_or_a_bad_code_is_explained(sign_in):
    client = Client()
    for query, status, words in (
        ({"error": "access_denied", "error_description": "<b>Not assigned"}, 403, "&lt;b&gt;Not assigned"),
        ({"code": "made-up"}, 502, "PINLEDGER_OIDC_CLIENT_SECRET"),
    ):
        state = parse_qs(urlsplit(client.get(START)["Location"]).query)["state"]
        response = client.get(f"{START}/callback", {"state": state, **query})
        assert (response.status_code, words in response.text, is_in(response)) == (status, True, False)


def test_a_person_with_no_address_is_told(sign_in):
    assert "no email address" in sign_in("sam", email=None, groups=["security"]).text
    assert is_in(sign_in("sam", email=None, preferred_username="sam@corp.example", groups=["security"]))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"OIDC_CLIENT_SECRET": ""}, "_CLIENT_SECRET"),
        ({"OIDC_ISSUER": "http://login.example"}, "https://"),
        ({"OIDC_TEAMS": "payments"}, "GROUP=TEAM"),
        ({"OIDC_TEAMS": "", "OIDC_ADMINS": "", "OIDC_REVIEWERS": ""}, "who may sign in"),
    ],
)
def test_a_bad_setting_is_named(read_settings, changes, words):
    with pytest.raises(ConfigError, match=words):
        read_settings(**changes)


def test_settings_are_read_as_people_paste_them(read_settings):
    oidc = read_settings(
        OIDC_ISSUER="https://login.example/a/.well-known/openid-configuration",
        OIDC_TEAMS='"CN=Pay,OU=Groups=payments",\n ml = ml,',
    )
    assert oidc.issuer == "https://login.example/a"
    assert oidc.rights({"groups": ["CN=Pay,OU=Groups", "ml"]}).teams == ["ml", "payments"]
    assert "s3cret" not in repr(oidc)
