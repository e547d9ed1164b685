"""What was being served on that day, and who approved that text?"""

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from registry.catalog import history
from registry.models import Profile
from registry.permissions import Actor
from registry.web.access import page
from registry.web.audit import Day
from registry.web.forms import Form, render_form
from scanning.text import visible

_PAGE_SIZE = 50


class DayForm(Form):
    day = Day()
    profile = forms.ModelChoiceField(
        Profile.objects.only("name"),
        to_field_name="name",
        required=False,
        empty_label="The whole catalog",
        error_messages={"invalid_choice": "No profile has that name. Choose one from the list."},
    )


@page
def served(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Like the audit log, it shows members their teams' servers."""
    day = request.GET.get("day") or timezone.now().date().isoformat()
    form = DayForm({"day": day, "profile": request.GET.get("profile")})
    search = visible(request.GET.get("q", "").strip()[:200])
    if not form.is_valid():
        return render_form(request, "web/history.html", form, search=search)
    changes = history.served_on(**form.cleaned_data)
    if search:
        changes = changes.filter(version__server__name__icontains=search)
    if not actor.is_reviewer:
        changes = changes.filter(version__server__team__in=actor.team_ids)
    rows = Paginator(list(changes.values_list("pk", flat=True)), _PAGE_SIZE).get_page(request.GET.get("page"))
    periods = history.periods(list(rows))
    return render_form(
        request, "web/history.html", form, search=search, rows=rows, periods=periods, **form.cleaned_data
    )
