import pytest
from django.test import Client

from registry.lifecycle import accounts, invitations
from registry.models import User
from registry.permissions import COMMAND_LINE
from tests.registry.web.pages import visit

PASSWORD = "plum-orchard-41"
CHOSEN = {"password": PASSWORD, "again": PASSWORD}


@pytest.fixture
def pat(db):
    return accounts.add_user(COMMAND_LINE, "pat", "pat@example.com", "member", password=PASSWORD)


def sign_in(name, password=PASSWORD, query="", **extra):
    client = Client(**extra)
    response = client.post(f"/accounts/login/{query}", {"login": name, "password": password}, follow=True)
    return response, "_auth_user_id" in client.session


def test_the_setup_link_makes_one_admin(db):
    link, person = invitations.setup_link(), {"username": "ada", "email": "ada@example.com"}
    assert Client().get(link)["Referrer-Policy"] == "strict-origin"
    assert Client().post(f"{link}x", person | CHOSEN).status_code == 404
    assert "Get started" in Client().post(link, person | CHOSEN, follow=True).text
    assert Client().post(link, {**person, **CHOSEN, "username": "eve"}).status_code == 404
    assert [(user.username, user.role) for user in User.objects.all()] == [("ada", "admin")]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"password": "password123", "again": "password123"}, "password"),
        ({"again": "other"}, "again"),
        ({"username": "a b"}, "username"),
        ({"email": "nope"}, "email"),
    ],
)
def test_a_refused_setup_says_why_and_echoes_no_password(db, change, field):
    body = {"username": "ada", "email": "ada@example.com", **CHOSEN, **change}
    response = Client().post(invitations.setup_link(), body)
    assert (response.status_code, User.objects.count()) == (400, 0)
    assert f'id="id_{field}_error"' in response.text
    assert f'value="{body["email"]}"' in response.text
    assert body["password"] not in response.text


def test_a_password_link_works_once(world):
    link = invitations.password_link(world.admin, world.owner.user)
    assert Client().get(link)["Referrer-Policy"] == "strict-origin"
    assert Client().post(link, CHOSEN)["Location"] == "/"
    assert Client().get(link).status_code == 404
    assert sign_in("Olive")[1]


def test_guesses_at_an_account_run_out_from_any_address_or_spelling(pat):
    for attempt, spelling in enumerate(["pat", "PAT", " Pat", "\uff50at", "paT"]):
        assert "is wrong" in sign_in(spelling, "guess", REMOTE_ADDR=f"192.0.2.{attempt}")[0].text
    response, is_in = sign_in("pat")
    assert (is_in, "Too many failed" in response.text) == (False, True)


def test_colleagues_behind_one_address_do_not_lock_each_other_out(pat):
    for colleague in range(40):
        sign_in(f"colleague{colleague}", "typo")
    assert sign_in("pat")[1]


def test_a_deactivated_person_is_told(pat):
    accounts.update_user(COMMAND_LINE, pat, is_active=False)
    response, is_in = sign_in("pat")
    assert (is_in, "deactivated" in response.text) == (False, True)


def test_signing_in_never_leads_to_another_site(pat):
    response, _ = sign_in("pat", query="?next=https://elsewhere.example/")
    assert response.redirect_chain == [("/", 302)]


def test_a_nul_in_a_username_is_refused(db):
    response, is_in = sign_in("a\0b")
    assert (response.status_code, is_in) == (200, False)


def test_nobody_signs_up(db):
    assert Client().get("/accounts/signup/").status_code == 404


def test_a_password_is_changed_with_the_old_one(pat):
    client, new = Client(), "pear-meadow-77"
    client.force_login(pat)
    body = {"oldpassword": PASSWORD, "password1": new, "password2": new}
    assert "changed" in client.post("/accounts/password/change/", body, follow=True).text
    assert (sign_in("pat")[1], sign_in("pat", new)[1]) == (False, True)


def test_cookies_carry_the_installations_own_names(world):
    page = visit(world.owner, "/")
    assert sorted(name.rpartition("_")[0] for name in page.client.cookies) == [
        "pinledger_csrf",
        "pinledger_session",
    ]
