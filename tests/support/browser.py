"""Chromium, driven by Playwright. Any console error, or any request to another origin, fails the test."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PASSWORD = "plum-orchard-41"
CHROMIUM = shutil.which("chromium")
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")


class Browser:
    def __init__(self, chromium, url):
        self._chromium, self.url = chromium, url
        self.problems = []

    def visitor(self, **options):
        """A page with cookies of its own."""
        context = self._chromium.new_context(base_url=self.url, **options)
        context.on("console", lambda entry: entry.type == "error" and self.problems.append(entry.text))
        context.on("weberror", lambda error: self.problems.append(str(error.error)))
        context.on("request", self._note_foreign)
        return context.new_page()

    def first_admin(self, link, name="ada"):
        page = self.visitor()
        page.goto(link)
        page.get_by_label("Username").fill(name)
        page.get_by_label("Email").fill(f"{name}@example.com")
        return _choose_password(page, "Create admin")

    def invite(self, admin, name, role, teams=""):
        """The admin adds a person, who follows their link. Returns that person's page."""
        admin.goto("/people")
        admin.get_by_label("Username").fill(name)
        admin.get_by_label("Email").fill(f"{name}@example.com")
        admin.get_by_label("Role").select_option(role)
        admin.get_by_label("Teams").fill(teams)
        press(admin, "Add person")
        page = self.visitor()
        page.goto(admin.locator("#shown-once").inner_text())
        return _choose_password(page, "Set password")

    def expect_refusal(self, status):
        """Chromium logs every page that comes with an error status."""
        (logged,) = [problem for problem in self.problems if f"status of {status}" in problem]
        self.problems.remove(logged)

    def _note_foreign(self, request):
        if not request.url.startswith(f"{self.url}/"):
            self.problems.append(f"requested {request.url}")


@contextmanager
def browsing(url):
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)
        try:
            browser = Browser(chromium, url)
            yield browser
            assert browser.problems == []
        finally:
            chromium.close()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def answer_vetting(page):
    for button in page.get_by_role("button", name="Add to answer").all():
        button.click()
    page.get_by_label("Low", exact=True).check()


def _choose_password(page, button):
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password again").fill(PASSWORD)
    press(page, button)
    expect(page.get_by_role("link", name="Overview")).to_be_visible()
    return page
