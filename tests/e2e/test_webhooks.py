from contextlib import ExitStack

from tests.support.services import wait_until
from tests.support.webhook_receiver import Receiver


def test_a_worker_delivers_past_a_receiver_that_hangs(deployment):
    admin = deployment.person("ada", "admin")
    with ExitStack() as stack:
        hanging, healthy = Receiver(), Receiver()
        hanging.answering.clear()
        for name, receiver in {"hanging": hanging, "healthy": healthy}.items():
            stack.callback(receiver.stop)
            receiver.secret = admin.post("/webhooks", json={"name": name, "url": receiver.url}).json()[
                "secret"
            ]
            admin.post(f"/webhooks/{name}/test")
            assert receiver.called.wait(30)
        assert healthy.verified()[0]["type"] == "webhook.test"
        assert admin.get("/webhooks").json()["webhooks"][0].items() >= {"waiting": 1, "error": None}.items()
        hanging.answering.set()
        wait_until(
            lambda: all(each["deliveredAt"] for each in admin.get("/webhooks").json()["webhooks"]), "both"
        )
