"""Single sign-on in Chromium, with the registry and the provider as real processes."""

from playwright.sync_api import expect

from tests.support.browser import PASSWORD, browsing, needs_chromium, press
from tests.support.deployment import Embedded
from tests.support.oidc_provider import oidc_provider


def is_outside(url):
    return not url.startswith("http://127.0.0.1:")


def authorize(page, subject):
    page.get_by_placeholder("sub").fill(subject)
    press(page, "Authorize")


@needs_chromium
def test_people_sign_in_through_the_provider_and_an_admin_without_it():
    with oidc_provider() as provider, Embedded(**provider.settings) as it, browsing(it.url) as browser:

        def offline(page):
            """The provider's page names a stylesheet on a CDN, which must not be fetched."""
            page.route(is_outside, lambda route: route.fulfill(body="", content_type="text/css"))
            page.route("**/favicon.ico", lambda route: route.fulfill(body=""))
            return page

        def sign_in(subject, path="/"):
            page = offline(browser.visitor())
            page.goto(path)
            page.get_by_role("link", name="Sign in with single sign-on").click()
            authorize(page, subject)
            return page

        admin = browser.first_admin(it.setup_link)
        provider.set_person("sam", groups=["security", "team-ml"])
        sam = sign_in("sam", "/audit")
        expect(sam).to_have_url(f"{it.url}/audit")
        expect(sam.get_by_text("sam reviewer", exact=True)).to_be_visible()

        provider.set_person("max", _claim_names={"groups": "src1"})
        expect(sign_in("max").get_by_role("alert")).to_contain_text("group overage")
        browser.expect_refusal(403)

        olive = offline(browser.invite(admin, "olive", "member"))
        provider.set_person("00u1", groups=["Payments Engineers"])
        olive.goto("/accounts/password/change/")
        press(olive, "Move to single sign-on")
        authorize(olive, "00u1")
        expect(olive.get_by_text("now uses single sign-on")).to_be_visible()
        admin.goto("/people")
        expect(admin.get_by_role("row").filter(has_text="olive")).to_contain_text("payments")

        local = browser.visitor()
        local.goto("/")
        local.get_by_text("Use a local account").click()
        local.get_by_label("Username").fill("ada")
        local.get_by_label("Password").fill(PASSWORD)
        press(local, "Sign in")
        expect(local.get_by_text("ada admin", exact=True)).to_be_visible()

        providers_own = (f"requested {provider.url}/", "requested https://cdn.jsdelivr.net/npm/@picocss/")
        browser.problems[:] = [entry for entry in browser.problems if not entry.startswith(providers_own)]
        assert provider.settings["OIDC_CLIENT_SECRET"] not in it.logs
