"""Approving a selection of clean submissions in one step."""

from itertools import islice

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from registry.errors import Invalid
from registry.lifecycle import bulk, review
from registry.models import RiskTier, State, Version
from registry.permissions import Actor
from registry.web.access import page
from registry.web.forms import typed

_REFUSALS_SHOWN = 10


@page
def approve_many(request: HttpRequest, actor: Actor) -> HttpResponse:
    is_post, data = request.method == "POST", request.POST
    answers = {key: typed(data.get(f"vetting.{key}", text)) for key, text in bulk.SHARED_ANSWERS.items()}
    problem = ""
    if is_post:
        words = (value.split(" ") for value in data.getlist("versions"))
        choices = [bulk.Choice(*parts) for parts in words if len(parts) == 3]
        try:
            _report(request, bulk.approve_all(actor, choices, data.get("riskTier", ""), answers))
            return redirect("approve_many")
        except Invalid as error:
            problem = str(error)

    versions = list(islice(bulk.candidates(actor), bulk.MAX_SELECTION))
    values = [f"{version.server.name} {version.label} {version.observed_digest}" for version in versions]
    selected = set(data.getlist("versions") if is_post else values if "all" in request.GET else ())
    context = {
        "rows": [
            (version, value, value in selected) for version, value in zip(versions, values, strict=True)
        ],
        "others": Version.objects.filter(state=State.SUBMITTED).count() - len(versions),
        "questions": [(key, text, answers[key]) for key, text in review.VETTING_QUESTIONS.items()],
        "tiers": RiskTier.values,
        "tier": data.get("riskTier"),
        "problem": problem,
    }
    return render(request, "web/bulk.html", context, status=400 if problem else 200)


def _report(request: HttpRequest, decided: bulk.Decided) -> None:
    if decided.approved:
        messages.success(request, f"Approved {len(decided.approved):,}.")
    if decided.waiting:
        messages.info(request, f"Waiting for a second reviewer: {len(decided.waiting):,}.")
    for choice, reason in decided.refused[:_REFUSALS_SHOWN]:
        messages.error(request, f"{choice.name[:200]} {choice.version[:100]} was not approved. {reason}")
    if (more := len(decided.refused) - _REFUSALS_SHOWN) > 0:
        messages.error(request, f"Nor were {more:,} more.")
