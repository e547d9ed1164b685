"""One press of Connect in a real browser, and real workers that keep the token fresh."""

from playwright.sync_api import expect

from tests.support.browser import browsing, needs_chromium, press
from tests.support.oauth_server import oauth_server
from tests.support.worker import wait_for

pytestmark = needs_chromium


def test_an_owner_connects_once_and_is_asked_again_when_the_grant_ends(deployment):
    with oauth_server() as upstream, browsing(deployment.url) as browser:
        upstream.lifetime = 30  # so every check renews
        page = browser.first_admin(deployment.setup_link)
        page.goto("/submit")
        page.locator("[name=url]").fill(upstream.url)
        page.get_by_label("Team").fill("platform")
        press(page, "Submit for review")
        page.get_by_role("link", name="Connect with OAuth").first.click()
        page.get_by_role("button", name="Connect", exact=True).click()
        expect(page.locator("#text")).to_contain_text("Names the caller.")
        (left_for,) = browser.problems
        assert f"{upstream.issuer}/authorize?" in left_for
        browser.problems.clear()

        wait_for(lambda: len(upstream.access) >= 3)
        page.reload()
        expect(page.locator("body")).to_contain_text("A made-up token gets no tools.")
        upstream.replies["/token"] = 400, {"error": "invalid_grant"}
        expect(page.locator("#status")).to_contain_text("has lapsed", timeout=20_000)
        page.get_by_role("link", name="Connect with OAuth").first.click()
        expect(page.get_by_role("alert")).to_contain_text("The connection has lapsed.")
        assert not any(token in deployment.logs for token in upstream.access)
