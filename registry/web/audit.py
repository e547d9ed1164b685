"""The audit log."""

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from registry import permissions
from registry.errors import TooLarge
from registry.lifecycle import audit
from registry.models import Event
from registry.permissions import Actor
from registry.web import audit_export
from registry.web.access import number, page
from registry.web.display.events import TITLES, line
from registry.web.display.painter import Painter
from registry.web.forms import Form, render_form
from scanning.limits import MIB
from scanning.text import visible

_PAGE_SIZE = 50


class Day(forms.DateField):
    input_formats = ["%Y-%m-%d"]
    default_error_messages = {"invalid": "Write a date as YYYY-MM-DD."}

    def __init__(self) -> None:
        super().__init__(required=False, widget=forms.DateInput({"type": "date"}))


class FilterForm(Form):
    server = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "com.example/tracker"}))
    version = forms.CharField(required=False, widget=forms.TextInput({"size": 5}))
    actor = forms.CharField(required=False, widget=forms.TextInput({"size": 8}))
    action = forms.CharField(required=False)
    since = Day()
    until = Day()


@page
def audit_log(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Paged by id, so that an old page costs no more than the first."""
    asked = {name: visible(request.GET.get(name, "").strip()) for name in FilterForm.base_fields}
    form, before, rows = FilterForm(asked), number(request.GET.get("before")), []
    if form.is_valid():
        with form.showing_refusals():
            events = audit.matching(actor, form.cleaned_data)
            if (format_name := request.GET.get("format", "")) in audit_export.FORMATS:
                return _download(events, format_name)
            rows = list(
                (events.filter(pk__lt=before) if before else events).order_by("-pk")[: _PAGE_SIZE + 1]
            )
    actions = TITLES | ({asked["action"]: asked["action"]} if asked["action"] not in ("", *TITLES) else {})
    return render_form(
        request,
        "web/audit.html",
        form,
        lines=[line(event) for event in rows[:_PAGE_SIZE]],
        older=rows[_PAGE_SIZE - 1].pk if len(rows) > _PAGE_SIZE else None,
        before=before,
        actions=sorted(actions.items(), key=lambda action: action[1].lower()),
        is_filtered=any(asked.values()),
        most_events=f"{audit_export.MOST_EVENTS:,}",
    )


def _download(events: QuerySet[Event], format_name: str) -> HttpResponse:
    """All of them or none: a file can't say that it was cut short."""
    if not events[audit_export.MOST_EVENTS :].exists():
        response, cursor = audit_export.download(events, format_name)
        if cursor is None:
            return response
    raise TooLarge(
        f"A download holds up to {audit_export.MOST_EVENTS:,} events or {audit_export.MOST_BYTES // MIB} "
        "MiB, and more match. Narrow the dates, page through the REST API, or run: pinledger export-log"
    )


@page
def event_page(request: HttpRequest, actor: Actor, event_id: int) -> HttpResponse:
    event = get_object_or_404(permissions.visible_events(actor), pk=event_id)
    context = {"event": event, "line": line(event), "detail": Painter().value(event.detail)}
    return render(request, "web/event.html", context)
