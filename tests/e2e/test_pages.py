"""What only a browser can show: pages that update themselves, the keyboard, and a phone's width."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PASSWORD, answer_vetting, browsing, needs_chromium, press
from tests.support.deployment import Embedded
from tests.support.mcp_server import ScriptedServer, tool

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def registry():
    with Embedded(CHECK_INTERVAL=1) as deployment:
        with browsing(deployment.url) as browser:
            admin = browser.first_admin(deployment.setup_link)
            deployment.signed_in = admin.context.storage_state()
        yield deployment


@pytest.fixture
def browser(registry):
    with browsing(registry.url) as running:
        yield running


@pytest.fixture
def admin(registry, browser):
    return browser.visitor(storage_state=registry.signed_in)


def submit(page, server):
    page.goto("/submit")
    page.get_by_label("URL").fill(server.url)
    page.get_by_label("Team").fill("platform")
    press(page, "Submit for review")


def test_a_reviewer_learns_of_a_change_and_loses_nothing_typed(browser, admin):
    with ScriptedServer([tool("find", "Find a page.")]) as server:
        submit(admin, server)
        admin.get_by_label("Why you approve your own server").fill("I am alone here.")
        answer_vetting(admin)
        admin.get_by_label("outbound").check()
        press(admin, "Check now")

        server.tools[0]["description"] = "Find every page."
        expect(admin.get_by_role("alert")).to_contain_text("The server has changed")
        expect(admin.locator("#text")).to_contain_text("Find a page.")
        admin.get_by_role("button", name="Approve", exact=True).press("Enter")
        expect(admin.locator("#text")).to_contain_text("Find every page.")
        expect(admin.get_by_role("alert")).to_contain_text("Nothing was decided")
        browser.expect_refusal(409)

        expect(admin.get_by_label("outbound")).to_be_checked()
        press(admin, "Approve")
        expect(admin.locator("#state")).to_have_text("approved")


def test_a_failure_shows_by_itself_and_a_credential_mends_it(admin):
    with ScriptedServer([tool("find")], required_header=("X-Api-Key", "open-sesame")) as server:
        submit(admin, server)
        expect(admin.locator("#status")).to_contain_text("needs auth")
        admin.get_by_role("link", name="Change credential").click()
        admin.get_by_label("Secret header").fill("X-Api-Key")
        admin.get_by_label("Header value").fill("open-sesame")
        press(admin, "Save and check")
        expect(admin.locator("#item-tools-0")).to_contain_text("find")


def test_enter_on_a_choice_decides_nothing(admin):
    with ScriptedServer([tool("find")]) as server:
        submit(admin, server)
        admin.get_by_label("Why you approve your own server").fill("I am alone here.")
        answer_vetting(admin)
        admin.get_by_label("Low", exact=True).press("Enter")
        admin.get_by_label("outbound").press("Enter")
        admin.get_by_text("Reject…").click()
        admin.get_by_label("Reason to reject").fill("Not needed.")
        press(admin, "Reject")
        expect(admin.locator("#state")).to_have_text("rejected")  # once approved, it would be "removed"


def test_markup_stays_text_and_every_page_fits_a_phone(admin):
    markup = '<img src="/no-such-image"><script>document.title="ran"</script>' + "x" * 300
    with ScriptedServer([tool(markup, markup, icons=[{"src": "/no-such-icon"}])]) as server:
        admin.set_viewport_size({"width": 360, "height": 740})
        submit(admin, server)
        expect(admin.locator("#item-tools-0")).to_contain_text(markup)
        assert admin.locator("main img, main script").count() == 0
        for path in (admin.url, "/", "/servers", "/submit", "/inbox", "/audit", "/people", "/tokens"):
            admin.goto(path)
            assert admin.evaluate("() => document.documentElement.scrollWidth") <= 360, path


def test_signing_in_and_out_needs_only_the_keyboard(browser):
    page = browser.visitor()
    page.goto("/servers")
    page.get_by_label("Username").focus()
    page.keyboard.type("ada")
    page.keyboard.press("Tab")
    page.keyboard.type(f"{PASSWORD}\n")
    expect(page.get_by_role("heading", level=1)).to_have_text("Servers")
    page.locator(".menu summary").last.press("Enter")
    page.get_by_role("button", name="Sign out").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_a_review_is_reached_and_decided_by_keyboard_with_many_tools_set_at_once(admin):
    with ScriptedServer([tool("get_page"), tool("delete_page"), tool("delete_space")]) as server:
        submit(admin, server)
        expect(admin.locator("#item-tools-2")).to_be_visible()
        review = admin.url
        admin.goto("/queue")
        for _ in admin.locator("[data-row]").all():
            admin.keyboard.press("j")
            if review.endswith(admin.evaluate("() => document.activeElement.pathname")):
                break
        admin.keyboard.press("Enter")
        admin.get_by_label("Only tools whose name contains").fill("delete")
        admin.get_by_label("Change to make").select_option("access deny")
        press(admin, "Apply")
        admin.keyboard.press("r")
        expect(admin.get_by_label("Reason to reject")).to_be_focused()
        admin.get_by_label("Why you approve your own server").fill("I am alone here.")
        answer_vetting(admin)
        admin.keyboard.press("a")
        expect(admin.locator("#state")).to_have_text("submitted")
        admin.keyboard.press("Enter")
        expect(admin.locator("#state")).to_have_text("approved")
        accesses = admin.get_by_role("combobox", name="Access").all()
        assert [access.input_value() for access in accesses] == ["allow", "deny", "deny"]

        server.tools[0]["description"] = "Something else."
        expect(admin.get_by_role("alert")).to_contain_text("It is suspended")
        expect(admin.locator("#state")).to_have_text("suspended")


def test_leaving_asks_first_even_after_a_refusal_has_redrawn_the_page(browser, admin):
    with ScriptedServer([tool("find")]) as server:
        submit(admin, server)
        admin.get_by_label("Why you approve your own server").fill("I am alone here.")
        press(admin, "Approve")
        expect(admin.get_by_role("alert")).to_contain_text("Nothing was decided")
        browser.expect_refusal(400)
        admin.once("dialog", lambda dialog: dialog.dismiss())
        with admin.expect_event("dialog") as asked:
            admin.keyboard.press("j")
        assert asked.value.type == "beforeunload"
        expect(admin.get_by_label("Why you approve your own server")).to_have_value("I am alone here.")
