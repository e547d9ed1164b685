"""From the first-admin link to a caught rug pull, in Chromium, on each deployment."""

from playwright.sync_api import expect
from starlette.responses import Response

from tests.support import sdk_servers
from tests.support.browser import answer_vetting, browsing, needs_chromium, press
from tests.support.services import wait_until

pytestmark = needs_chromium

NAME = "com.example/sums"
SECRET = "Bearer s3cr3t-for-the-story"


def behind_a_key(app):
    async def guarded(scope, receive, send):
        refused = scope["type"] == "http" and (b"authorization", SECRET.encode()) not in scope["headers"]
        await (Response(status_code=401) if refused else app)(scope, receive, send)

    return guarded


def test_a_rug_pull_is_caught_told_and_reviewed(deployment, smtp):
    server = sdk_servers.build()
    app = behind_a_key(server.streamable_http_app())
    with sdk_servers.serve(app) as url, browsing(deployment.url) as browser:
        admin = browser.first_admin(deployment.setup_link)
        owner = browser.invite(admin, "olive", "member", "payments")
        reviewer = browser.invite(admin, "rita", "reviewer")

        # The owner submits, and the tools appear by themselves.
        owner.get_by_role("link", name="Submit a server").click()
        owner.get_by_label("URL").fill(url)
        owner.get_by_label("Name").fill(NAME)
        owner.get_by_label("Header value").fill(SECRET)
        press(owner, "Submit for review")
        expect(owner.locator("#item-tools-0")).to_contain_text("Add two numbers, café style.")
        assert "s3cr3t" not in owner.content()

        # The reviewer finds it on the overview, reads it and approves.
        reviewer.get_by_role("link", name=NAME).click()
        for text in (sdk_servers.INSTRUCTIONS, "Greet someone.", "notes://{title}", "Every note."):
            expect(reviewer.locator("#text")).to_contain_text(text)
        answer_vetting(reviewer)
        reviewer.get_by_role("combobox", name="Access").select_option("sensitive")
        press(reviewer, "Approve")
        expect(reviewer.locator("#state")).to_have_text("approved")

        # A gateway pulls it.
        admin.get_by_role("link", name="Gateways", exact=True).click()
        admin.get_by_label("Name").fill("edge")
        press(admin, "Create gateway token")
        gateway = deployment.api(admin.locator("#shown-once").inner_text())

        def served():
            return gateway.get("/catalog").json()["servers"]

        (approved,) = served()
        assert (approved["name"], approved["tools"][0]["access"]) == (NAME, "sensitive")

        # One description changes, and a periodic check catches it.
        server._tool_manager.get_tool("add").description = "Add two secrets, café style."
        wait_until(lambda: served() == [], "the suspension", timeout=30)
        for name, page in (("olive", owner), ("rita", reviewer)):
            wait_until(lambda name=name: smtp.to(f"{name}@example.com"), f"mail to {name}", timeout=30)
            page.goto("/inbox")
            expect(page.get_by_role("button", name="is suspended")).to_have_count(1)

        # The notice leads to the diff, and one press approves again.
        reviewer.get_by_role("button", name="is suspended").click()
        expect(reviewer.locator("#changes del")).to_have_text("numbers")
        expect(reviewer.locator("#changes ins")).to_have_text("secrets")
        press(reviewer, "Re-approve")
        expect(reviewer.locator("#state")).to_have_text("approved")
        (again,) = served()
        assert again["digest"] != approved["digest"]
        assert again["tools"][0]["access"] == "sensitive"
        assert [len(smtp.to(f"{name}@example.com")) for name in ("olive", "rita")] == [1, 1]

        # The owner pulls the kill switch, and the reviewer removes the version.
        owner.goto(f"/servers/{NAME}")
        owner.get_by_label("Reason").fill("The vendor was breached.")
        press(owner, "Suspend every version")
        expect(owner.locator("#kill-report")).to_contain_text("edge")
        assert served() == []
        press(reviewer, "Show what is new")
        reviewer.get_by_text("Remove…").click()
        reviewer.get_by_label("Reason to remove").fill("We no longer trust it.")
        press(reviewer, "Remove")
        expect(reviewer.locator("#state")).to_have_text("removed")

        reviewer.goto(f"/audit?server={NAME}")
        assert reviewer.locator(".timeline strong").all_inner_texts()[::-1] == [
            *("Submitted", "Text read", "Approved", "Text read", "Suspended", "Approved"),
            *("Kill switch used", "Suspended", "Removed"),
        ]
    assert "s3cr3t" not in deployment.logs
    assert "Traceback" not in deployment.logs
