"""The texts that a version has shown, each in full and as a diff."""

from django.core.paginator import Paginator
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache

from registry.lifecycle import review
from registry.lifecycle.readings import linted_document
from registry.models import Reading, Version
from registry.permissions import Actor
from registry.web import comparison
from registry.web.access import page
from registry.web.display import cards
from registry.web.display.marks import Marks
from registry.web.display.painter import Painter


def other_texts(version: Version) -> QuerySet[Reading]:
    """The unapproved ones besides the latest, the worst first."""
    others = review.worst_first(review.unapproved_readings(version)).exclude(pk=version.reading_id or 0)
    return others.defer("findings", "context").annotate(tool_count=F("descriptor__tool_count"))


@page
def reading_list(request: HttpRequest, actor: Actor, name: str, label: str) -> HttpResponse:
    version = Version.objects.named(name, label)
    rows = Paginator(other_texts(version), 50).get_page(request.GET.get("page"))
    return render(request, "web/readings.html", {"version": version, "rows": rows})


@page
def reading_page(request: HttpRequest, actor: Actor, name: str, label: str, reading_id: int) -> HttpResponse:
    version = Version.objects.named(name, label)
    reading = get_object_or_404(version.readings, pk=reading_id)
    marks, painter = Marks.of(reading.findings), Painter()
    compared = comparison.against_approved(version, reading, marks)
    context: dict[str, object] = {
        "version": version,
        "reading": reading,
        "comparison": compared,
        "sections": cards.sections(linted_document(reading), marks, painter),
        "painter": painter,
    }
    if compared is None and version.reading and version.reading != reading:
        context["against_latest"] = comparison.between(reading.descriptor, version.reading)
    return render(request, "web/reading.html", context)


@never_cache
@page
def raw_json(request: HttpRequest, actor: Actor, name: str, label: str, reading_id: int) -> HttpResponse:
    reading = get_object_or_404(Version.objects.named(name, label).readings, pk=reading_id)
    return HttpResponse(bytes(reading.descriptor.body), content_type="application/json")
