from django.core.files.uploadedfile import SimpleUploadedFile

from registry.lifecycle import importing
from registry.models import Version
from tests.registry.web.pages import Page, client_of, visit
from tests.support.imports import FILES, config
from tests.support.imports import no_dns as no_dns
from tests.support.imports import upstream as upstream
from tests.support.world import NAME


def preview(actor, *contents):
    files = [
        SimpleUploadedFile("a.json", each if isinstance(each, bytes) else each.encode()) for each in contents
    ]
    return visit(actor, "/import").send(files=files)


def test_a_preview_stores_nothing_and_gives_each_reason(world):
    page = preview(
        world.owner,
        *((FILES / name).read_bytes() for name in ("09-cursor-remote.json", "16-zed-settings.json")),
    )
    assert "It names no URL and no command" in page.text
    assert "FAKE-SECRET" not in page.html
    assert not Version.objects.exists()
    assert "8 submitted for review" in page.send().text
    assert "0 submitted for review" in page.send().text
    assert Version.objects.count() == 8


def test_a_long_import_shows_its_progress(world, monkeypatch):
    monkeypatch.setattr(importing, "BATCH_SIZE", 2)
    page = preview(world.owner, config(**{name: f"https://{name}.example" for name in "abc"}))
    for expected in ("2 of 3", "3 submitted"):
        page = Page(page.client, page.client.post("/import", page.fields, headers={"HX-Request": "true"}))
        assert expected in page.text


def test_a_preview_is_good_only_for_its_own_user(world):
    page = preview(world.owner, config(a="https://a.example"))
    assert client_of(world.admin).post("/import", page.fields).status_code == 400


def test_a_hostile_name_stays_text(world):
    page = preview(world.owner, config(**{"<img src=x>\u202e": "no url"}))
    assert "<img src=x>" in page.text
    assert "\u202e" not in page.html


def test_a_broken_file_is_refused_with_its_line(world):
    page = preview(world.owner, (FILES / "25-broken-missing-comma.json").read_bytes())
    assert (page.status, "line 6" in page.text, "FAKE-SECRET" in page.html) == (400, True, False)


def test_an_upstream_server_is_previewed_by_name(world, upstream):
    page = visit(world.owner, "/import").send(upstream=upstream, wanted="com.example/glossary")
    assert "https://glossary.example.com/mcp" in page.text


def test_a_selection_is_approved_with_the_prefilled_answers(world, server):
    world.read(server)
    world.submit(server.url, name="a/unread")
    assert visit(world.reviewer, "/approve").send(riskTier="low").status == 400
    page = visit(world.reviewer, "/approve?all")
    assert "Approved 1." in page.send(riskTier="low").text
    assert world.served() == [(NAME, "1.0.0")]


def test_a_selection_names_the_digests_that_were_shown(world, server):
    version, page = world.read(server), visit(world.reviewer, "/approve?all")
    server.tools = server.tools[:1]
    world.check(version)
    assert "was not approved" in page.send(riskTier="low").text
    assert world.served() == []
