from playwright.sync_api import expect

from tests.support.browser import browsing, needs_chromium, press
from tests.support.webhook_receiver import Receiver


@needs_chromium
def test_an_admin_sets_a_channel_and_a_worker_delivers_its_test(deployment, request):
    receiver = Receiver()
    request.addfinalizer(receiver.stop)
    receiver.status = 200
    deployment.run("user", "add", "olive", "--email=olive@example.com", "--role=member", "--team=payments")
    with browsing(deployment.url) as browser:
        admin = browser.first_admin(deployment.setup_link)
        admin.goto("/people")
        admin.get_by_role("link", name="Chat notices").click()
        admin.get_by_label("Team").select_option(label="payments")
        admin.get_by_label("URL").fill(f"mmost://127.0.0.1:{receiver.server_port}/hunter2")
        press(admin, "Save")
        press(admin, "Test")
        expect(admin.get_by_text("last delivered")).to_be_visible()
        assert "hunter2" not in admin.content() + deployment.logs
    ((body, _),) = receiver.requests
    assert b"Notices for team payments will arrive here." in body
