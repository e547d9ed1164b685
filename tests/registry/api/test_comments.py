import pytest

from tests.support.world import NAME

PATH = f"/servers/{NAME}/versions/1.0.0/comments"


def test_owners_and_reviewers_discuss_a_version(world, server):
    world.read(server)
    for _ in range(2):
        asked = world.api(world.reviewer).post(PATH, {"text": "Narrow it.", "asksChanges": True})
    assert (asked.status_code, asked.json()["author"]) == (201, "rita")
    assert "asks for changes" in world.owner.user.notices.get().subject
    owner = world.api(world.owner)
    owner.post(PATH, {"text": "Done."})
    newest = owner.get(f"{PATH}?limit=1").json()
    rest = owner.get(f"{PATH}?cursor={newest['nextCursor']}").json()
    said = [(each["text"], each["asksChanges"]) for each in newest["comments"] + rest["comments"]]
    assert said == [("Done.", False), ("Narrow it.", True)]
    assert world.api(world.outsider).get(PATH).status_code == 403


@pytest.mark.parametrize(
    ("role", "body", "status"),
    [
        ("outsider", {"text": "Hello."}, 403),
        ("owner", {"text": "Hello.", "asksChanges": True}, 403),
        ("owner", {"text": " "}, 400),
        ("owner", {"text": "x" * 10_001}, 400),
        ("reviewer", {"text": "Hello.", "askChanges": True}, 400),
    ],
)
def test_a_refused_comment_is_not_kept(world, server, role, body, status):
    version = world.read(server)
    assert (world.api(getattr(world, role)).post(PATH, body).status_code, version.comments.count()) == (
        status,
        0,
    )
