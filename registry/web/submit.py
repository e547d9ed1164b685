"""Submitting a server, and giving it a credential."""

import re
import shlex
from contextlib import nullcontext
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.debug import sensitive_post_parameters

from registry import permissions
from registry.errors import Invalid
from registry.lifecycle import accounts, submission
from registry.models import Team, Version
from registry.models.ledger import durable_transaction
from registry.permissions import Actor
from registry.web.access import number, page, person
from registry.web.forms import Form, Paragraph, Secret, posted, render_form
from scanning.errors import ScanningError
from scanning.importers import documents
from scanning.importers.launchers import launched
from scanning.jsonvalue import JsonObject
from scanning.packages.spec import command_line
from scanning.remote import BadRemoteError, split_remote
from scanning.secrets import looks_like_secret
from scanning.text import visible

_FIRST_LABEL = "1.0.0"
_COMMAND = re.compile(r"\s*(?:\w+=\S*\s+)*[\w.-]+\s")  # a program and its first argument
_GENERIC_WORD = re.compile(r"mcp|sse|api|www|http|v\d+")


class HeaderForm(Form):
    header_name = forms.CharField(label="Secret header", required=False, initial="Authorization")
    header_value = Secret(
        label="Header value",
        required=False,
        help_text='The whole value, such as "Bearer abc123". It is stored encrypted and never shown again.',
    )

    def headers(self) -> dict[str, str]:
        name, value = self.cleaned_data["header_name"], self.cleaned_data["header_value"]
        return {name: value} if value else {}

    def forget_secrets(self) -> None:
        """Call before a refused form is shown again."""
        if not self.errors:
            return
        name = self.data.get("header_name", "").strip()
        if not re.fullmatch(r"[\w-]*", name) or looks_like_secret(name):  # a whole header, pasted
            self.replace("header_name", "")
        if self.data.get("header_value"):
            self.add_error("header_value", "Enter this again: a secret is never sent back to the browser.")

    def replace(self, name: str, value: str) -> None:
        self.data = {**dict(self.data.items()), name: value}


class SubmitForm(HeaderForm):
    url = forms.CharField(
        label="URL or command",
        widget=forms.TextInput(
            {"autofocus": True, "inputmode": "url", "autocomplete": "off", "placeholder": "https://…/mcp"}
        ),
        help_text="A URL, or an npx, uvx or docker run command. A key in it becomes a placeholder.",
    )
    name = forms.CharField(
        required=False, help_text="Such as com.example/tracker. Leave it blank to name it after the URL."
    )
    version = forms.CharField(required=False, initial=_FIRST_LABEL)
    team = forms.CharField(help_text="Its members are told when the server is suspended.")
    description = Paragraph(required=False)
    field_order = ["url", "name", "version", "team", "description"]
    aliases = {"remotes": "url", "packages": "url", "teams": "team"}

    def __init__(self, data: Any, actor: Actor, initial: dict[str, str]) -> None:
        teams = list(permissions.teams_to_submit_for(actor))
        own = [team for team in teams if team.pk in actor.team_ids] or teams
        super().__init__(data, initial={"team": own[0].name if len(own) == 1 else "", **initial})
        self.teams = [team.name for team in teams]
        field = self.fields["team"]
        if actor.is_admin:
            field.widget.attrs["list"] = "teams"
            field.help_text = f"{field.help_text} A new name makes a new team, with you in it."
        else:
            field.widget = forms.Select(choices=[("", "Choose…"), *((name, name) for name in self.teams)])

    def document(self) -> JsonObject:
        data = self.cleaned_data
        headers = [{"name": name, "value": value, "isSecret": True} for name, value in self.headers().items()]
        if _COMMAND.match(data["url"]):
            found = _launched_package(data["url"])
        else:
            found = {
                "name": suggested_name(data["url"]),
                "remotes": [{"url": data["url"], "headers": headers}],
            }
        return {
            **found,
            "name": data["name"] or found["name"],
            "version": data["version"] or _FIRST_LABEL,
            "team": data["team"],
            "description": data["description"],
        }

    def forget_secrets(self) -> None:
        if self.errors and _may_hold_secret(self.data.get("url", "")):
            self.replace("url", "")
            self.add_error("url", "Enter the URL again: it may hold a secret, so it isn't sent back.")
        super().forget_secrets()


class CredentialForm(HeaderForm):
    def __init__(self, data: Any, endpoint: JsonObject) -> None:
        super().__init__(data, initial=_secret_header(endpoint))
        self._placeholders = {
            f"variable_{index}": name for index, name in enumerate(endpoint.get("variables", {}))
        }
        for key, name in self._placeholders.items():
            self.fields[key] = Secret(label=f"Value of {{{name}}} in the URL", required=False)

    def variables(self) -> dict[str, str]:
        return {name: value for key, name in self._placeholders.items() if (value := self.cleaned_data[key])}


@sensitive_post_parameters()
@page
def submit(request: HttpRequest, actor: Actor) -> HttpResponse:
    earlier = Version.objects.with_details().filter(pk=number(request.GET.get("after"))).first()
    form = SubmitForm(posted(request), actor, _next_version(earlier) if earlier else {})
    if form.is_valid():
        with form.showing_refusals():
            submitted = _submit(actor, form.document())
            for note in submitted.notes:
                messages.info(request, note)
            return redirect(submitted.version)
    form.forget_secrets()
    return render_form(request, "web/submit.html", form, earlier=earlier)


@sensitive_post_parameters()
@page
def credential(request: HttpRequest, actor: Actor, name: str, label: str) -> HttpResponse:
    version = Version.objects.named(name, label)
    permissions.require(actor, "set_credential", version)
    form = CredentialForm(posted(request), version.endpoint)
    if form.is_valid():
        with form.showing_refusals():
            submission.set_credential(actor, version, form.headers(), form.variables())
            messages.success(request, "The credential is saved, and a check with it has been asked for.")
            return redirect(version)
    form.forget_secrets()
    return render_form(request, "web/credential.html", form, version=version)


def suggested_name(url: str) -> str:
    """`https://mcp.example.com/tracker/mcp` gives `com.example/tracker`. No secret becomes part of it."""
    try:
        parts = urlsplit(split_remote({"url": url})[0]["url"].lower())
        host, port = parts.hostname or "", parts.port
    except (BadRemoteError, ValueError):
        return "local/server"  # the URL's own refusal says what is wrong
    labels = re.findall(r"[a-z0-9-]+", host)
    if len(labels) > 1 and labels[-1][0].isalpha() and ":" not in host:
        labels = [label for label in labels[:-2] if not _GENERIC_WORD.fullmatch(label)] + labels[-2:]
        namespace, fallback = ".".join(reversed(labels)), labels[0]
    else:
        namespace, fallback = "local", "-".join([*labels, str(port)] if port else labels) or "server"
    words = [word for word in parts.path.split("/") if re.fullmatch(r"[a-z0-9][a-z0-9._-]*", word)]
    telling = [word for word in words if not _GENERIC_WORD.fullmatch(word)]
    return f"{namespace[:120]}/{(telling[-1] if telling else fallback)[:70]}"


def _launched_package(command: str) -> JsonObject:
    """Its name and endpoint. Nothing is run."""
    try:
        entry = launched("", command, [], {}, keep_paths=True)
    except ScanningError as error:
        raise Invalid.about("url", str(error)) from None
    if problem := documents.obstacle(entry):
        raise Invalid.about("url", problem)
    return {
        key: value
        for key, value in documents.server_json(entry).items()
        if key in ("name", "packages", "remotes")
    }


def _submit(actor: Actor, document: JsonObject) -> submission.Submitted:
    """An admin may name a team that doesn't exist yet. It is kept only if the submission is."""
    team = document["team"]
    is_new_team = actor.is_admin and not Team.objects.filter(name__iexact=team).exists()
    with durable_transaction() if is_new_team else nullcontext():
        if is_new_team:
            accounts.create_team(actor, team)
            user = person(actor)
            accounts.update_user(actor, user, teams=[*user.teams.values_list("name", flat=True), team])
        return submission.submit(actor, document)


def _may_hold_secret(url: str) -> bool:
    """Also for a URL that was refused for its scheme or a stray space."""
    if _COMMAND.match(url):
        return "=" in url or " --" in url or looks_like_secret(url)
    repaired = "https://" + re.sub(r"^\w*:?/+", "", "".join(url.split()))
    try:
        return bool(split_remote({"url": repaired})[1]) or "#" in url
    except BadRemoteError:
        return bool(url.strip())


def _next_version(earlier: Version) -> dict[str, str]:
    return {
        "url": earlier.endpoint.get("url") or shlex.join(command_line(earlier.endpoint)),
        "name": earlier.server.name,
        "version": re.sub(r"\d+(?=\D*$)", lambda digits: str(int(digits[0]) + 1), earlier.label),
        "team": earlier.server.team.name,
        "description": visible(earlier.about.get("description", ""), keep_lines=True),
        **_secret_header(earlier.endpoint),
    }


def _secret_header(endpoint: JsonObject) -> dict[str, str]:
    names = [header["name"] for header in endpoint.get("headers", []) if header.get("isSecret")]
    return {"header_name": names[0]} if names else {}
