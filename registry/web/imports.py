"""Importing: choose the files, look at the preview, then submit it batch by batch."""

from dataclasses import astuple
from typing import Any

from django import forms
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.debug import sensitive_post_parameters

from registry import permissions
from registry.errors import Invalid
from registry.lifecycle import importing
from registry.permissions import Actor
from registry.web.access import is_htmx, page, person
from registry.web.forms import Form, posted, render_form
from scanning.text import visible

_PREVIEW_LIFETIME = 3_600  # seconds


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class ImportForm(Form):
    files = forms.Field(  # type: ignore[assignment]
        required=False,
        widget=_FilesInput,
        help_text="Configs of Claude Desktop and Code, Cursor, VS Code, Windsurf, Gemini CLI, Zed or Codex; "
        "server.json; or a CSV with a URL, Command or Package column. Up to 100 files and 16 MiB.",
    )
    upstream = forms.CharField(label="Or an upstream registry", required=False, help_text="Its address.")
    wanted = forms.CharField(
        label="What to take from it",
        required=False,
        help_text="A server's whole name, such as com.example/tracker, or a word to search for.",
    )
    team = forms.CharField(required=False, help_text="It owns the servers, and enters their credentials.")

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data)
        self.teams = [team.name for team in permissions.teams_to_submit_for(actor)]
        unset = "My team" if len(actor.team_ids) == 1 else "Choose…"
        choices = [("", f"{unset} (a CSV's Team column comes first)"), *((name, name) for name in self.teams)]
        self.fields["team"].widget = forms.Select(choices=choices)


@sensitive_post_parameters()
@page
def import_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    if "state" in request.POST:
        return _step(request, actor)
    form = ImportForm(posted(request), actor)
    if form.is_valid():
        with form.showing_refusals():
            files = [(visible(file.name or "file"), file.read()) for file in request.FILES.getlist("files")]
            wanted = form.cleaned_data["wanted"]
            search, name = ("", wanted) if "/" in wanted else (wanted, "")
            found = importing.gather(files, form.cleaned_data["upstream"], search, name)
            plan = importing.plan(actor, found, form.cleaned_data["team"])
            state = {"items": plan.items, "newest": plan.newest_version, "submitted": 0, "skipped": []}
            state |= {"total": len(plan.items), "credentials": 0}
            return render(request, "web/imports/preview.html", {"plan": plan, "state": _signed(actor, state)})
    if {"@", "?"} & set(form.data.get("upstream", "")):  # a password or key is never sent back
        form.data = {**dict(form.data.items()), "upstream": ""}
    return render_form(request, "web/imports/start.html", form)


def _step(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Submits one batch, and hands back the rest. Without scripts, it submits them all."""
    try:
        state = signing.loads(request.POST.get("state", ""), salt=_salt(actor), max_age=_PREVIEW_LIFETIME)
    except signing.BadSignature:
        raise Invalid("This preview is too old. Choose the files again: nothing is imported twice.") from None
    while state["items"]:
        batch, state["items"] = state["items"][: importing.BATCH_SIZE], state["items"][importing.BATCH_SIZE :]
        progress = importing.submit_batch(actor, batch, state["newest"])
        state["newest"] = progress.newest_version
        state["submitted"] += len(progress.submitted)
        state["credentials"] += sum(item["needsCredential"] for item in progress.submitted)
        state["skipped"] += map(astuple, progress.skipped)
        if is_htmx(request):
            break
    if not state["items"]:
        importing.announce(actor, state["submitted"])
    context = {**state, "done": state["total"] - len(state["items"]), "state": _signed(actor, state)}
    return render(request, f"web/imports/{'progress' if is_htmx(request) else 'done'}.html", context)


def _signed(actor: Actor, state: dict[str, Any]) -> str:
    """The file isn't kept, so the form carries what is left to do."""
    return signing.dumps(state, salt=_salt(actor), compress=True)


def _salt(actor: Actor) -> str:
    return f"import by {person(actor).pk}"
