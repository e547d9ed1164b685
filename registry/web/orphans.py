"""Admins hand over the servers whose team has nobody left."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from registry import permissions
from registry.lifecycle import ownership
from registry.permissions import Actor
from registry.web.access import number, page
from registry.web.forms import Form, posted, render_form


class TransferForm(Form):
    team = forms.ModelChoiceField(
        ownership.staffed_teams(),
        label="New team",
        empty_label="Choose…",
        help_text="Approvals and stored credentials stay as they are.",
    )


@page
def orphan_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    permissions.require_admin(actor, "transfer servers")
    form, selected = TransferForm(posted(request)), set(map(number, request.POST.getlist("servers")))
    if form.is_valid():
        with form.showing_refusals():
            team = form.cleaned_data["team"]
            moved = ownership.transfer(actor, selected, team)
            messages.success(request, f"Moved {moved} server{pluralize(moved)} to team {team}.")
            return redirect("orphans")
    rows = ownership.orphans()
    if not form.is_bound:
        of_team = number(request.GET.get("team"))
        selected = {server.pk for server in rows if "all" in request.GET or server.team_id == of_team}
    return render_form(request, "web/orphans.html", form, rows=rows, selected=selected)
