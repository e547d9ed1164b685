"""A version's page, which is also its review. It is all one form, so no button loses what was typed."""

from django.contrib import messages
from django.db.models import Value
from django.db.models.functions import Concat
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils import timezone
from django_htmx.http import HttpResponseClientRedirect

from registry import permissions
from registry.errors import Conflict, Forbidden, Invalid, Refusal
from registry.lifecycle import approval, comments, policy, review, submission, suspension
from registry.lifecycle.readings import linted_document
from registry.models import Access, Comment, Label, Reading, RiskTier, Source, State, ToolPolicy, Version
from registry.models.evidence import ANSWERED_OUTCOMES
from registry.models.servers import PINNED_STATES, RETIRED_STATES
from registry.permissions import Actor
from registry.web import comparison, review_form
from registry.web.access import is_htmx, page
from registry.web.display import cards
from registry.web.display.marks import Marks
from registry.web.display.painter import Painter
from registry.web.forms import field_key, typed
from registry.web.measured import measured
from registry.web.readings import other_texts
from registry.web.reports import reports

_WAYS_OUT = {"reject": suspension.reject, "withdraw": suspension.withdraw, "suspend": suspension.suspend}
_OTHER_TEXTS = 5
_TIMELINE = 15


@page
def version_page(request: HttpRequest, actor: Actor, name: str, label: str) -> HttpResponse:
    version, refusal = Version.objects.named(name, label), None
    data: QueryDict = request.POST
    action, seen = data.get("do"), None
    if request.method == "POST" and action != "refresh":
        seen = data.get("stamp")
        try:
            if "switch_off" in data:
                was_current = seen == review.stamp(version)
                data = _switch_off(request, actor, version)
                seen = None if was_current else seen  # their own decision is no news to them
            elif "say" in data:
                data = _comment(request, actor, version)
            else:
                return _act(request, actor, version, action)
        except Refusal as error:
            refusal = error
        version = Version.objects.named(name, label)
    if is_htmx(request):
        return _status(request, version, request.POST.get("stamp", ""))

    errors = refusal.fields if refusal else {}
    if action in _WAYS_OUT:
        errors = {f"{action}_{key}": message for key, message in errors.items()}
    form = review_form.ReviewForm(version, data, errors)
    allowed = permissions.allowed_actions(actor, version)
    # As an expression, or SQLite would search by the label's index, which thousands of servers share.
    events = permissions.visible_events(actor).alias(label=Concat("version", Value("")))
    events = events.filter(server=version.server.name, label=version.label)
    thread = version.comments.select_related("author").order_by("pk")
    said = list(thread) if comments.takes_part(actor, version) else None
    current = _status_context(version)
    context = {
        **current,
        # A comment or a refusal redraws the page, and the next approval would cover what it now shows.
        "missed_news": seen not in (None, current["stamp"]) and not isinstance(refusal, Conflict),
        "form": form,
        "refusal": refusal,
        "typed": data,
        "text_changed": request.POST.get("digest") not in (None, "", version.observed_digest),
        "allowed": allowed,
        "why_not": _why_not(actor, version),
        "is_own": actor.owns(version),
        "is_pinned": version.state in PINNED_STATES,
        "is_retired": version.state in RETIRED_STATES,
        "can_submit": permissions.teams_to_submit_for(actor).contains(version.server.team),
        "comments": said,
        "last_word": _last_word(version, said) if said else None,
        "events": events.order_by("-pk")[:_TIMELINE],
    }
    if version.reading:
        context |= _review_context(version, version.reading, form)
    return render(request, "web/version/page.html", context, status=refusal.status if refusal else 200)


@page
def status(request: HttpRequest, actor: Actor, name: str, label: str) -> HttpResponse:
    """Polled by an open page."""
    return _status(request, Version.objects.named(name, label), request.GET.get("stamp", ""))


def _act(request: HttpRequest, actor: Actor, version: Version, action: str | None) -> HttpResponse:
    if action == "check":
        submission.request_check(actor, version)
        if is_htmx(request):
            return _status(
                request,
                Version.objects.named(version.server.name, version.label),
                request.POST.get("stamp", ""),
            )
    elif action == "approve":
        if approval.approve(actor, version, review_form.terms(version, request.POST)).in_force_at:
            version.refresh_from_db(fields=["state"])
            when = (
                "enters the catalog once it is released"
                if version.state == State.STAGED
                else "is in the catalog"
            )
            messages.success(request, f"Approved. It {when}.")
        else:
            messages.info(request, "Your approval is recorded. It takes effect once a second person agrees.")
    elif action in _WAYS_OUT:
        version = _WAYS_OUT[action](actor, version, typed(request.POST.get(f"{action}_reason", "")))
        messages.success(request, f"This version is now {version.state}.")
    else:
        raise Invalid("The form named no action. Use one of its buttons.")
    return redirect(version)


def _switch_off(request: HttpRequest, actor: Actor, version: Version) -> QueryDict:
    """Returns what was typed, without that tool's old access."""
    key, data = request.POST["switch_off"], request.POST.copy()
    names = ToolPolicy.objects.filter(version__server=version.server_id).values_list("tool", flat=True)
    name = next((name for name in names if field_key(name) == key), None)
    if name is None:
        raise Invalid("This server has no such approved tool. Reload the page.")
    policy.set_tool_policy(actor, version.server, {name: {"access": Access.DENY}})
    messages.success(request, f"The tool {name[:100]} is switched off in every version and every profile.")
    data.pop(f"access.{key}", None)
    return data


def _comment(request: HttpRequest, actor: Actor, version: Version) -> QueryDict:
    """Returns what else was typed."""
    data, asks_changes = request.POST.copy(), request.POST["say"] == "ask"
    comments.add_comment(actor, version, typed(data.get("comment", "")), asks_changes=asks_changes)
    messages.success(
        request, "The owners are asked for changes." if asks_changes else "Your comment is added."
    )
    del data["comment"]
    return data


def _status(request: HttpRequest, version: Version, stamp: str) -> HttpResponse:
    """Text is never swapped under a reader: a page that shows some is only told that it is out of date."""
    context = _status_context(version)
    if stamp != context["stamp"] and stamp.startswith(review.UNREAD):
        return HttpResponseClientRedirect(version.get_absolute_url())
    if request.GET.get("told") == context["stamp"]:
        return HttpResponse(status=204)
    context["opened_at"] = stamp
    context["is_stale"] = stamp != context["stamp"]
    context["has_new_text"] = not stamp.startswith(f"{version.reading_id}-")
    return render(request, "web/version/status.html", context)


def _status_context(version: Version) -> dict[str, object]:
    watch = version.watch
    return {
        "version": version,
        "stamp": review.stamp(version),
        "is_checking": watch.due_at is not None and watch.due_at <= timezone.now(),
        "is_failing": watch.outcome not in ("", *ANSWERED_OUTCOMES),
    }


def _last_word(version: Version, said: list[Comment]) -> Comment | None:
    """The latest comment, unless an approval has settled it."""
    return None if version.approval and version.approval.created_at > said[-1].created_at else said[-1]


def _why_not(actor: Actor, version: Version) -> str | None:
    """Why this person has no approval form, if the state would allow one."""
    try:
        permissions.require(actor, "approve", version)
    except Forbidden as refusal:
        return str(refusal) if version.state in (State.SUBMITTED, State.SUSPENDED) else None
    except Conflict:
        pass
    return None


def _review_context(version: Version, reading: Reading, form: review_form.ReviewForm) -> dict[str, object]:
    findings, painter = review.findings(version), Painter()
    marks = Marks.of(findings)
    sections = cards.sections(linted_document(reading), marks, painter)
    tools = [card for section in sections if section.kind == "tools" for card in section.cards]
    # Of two tools with one name, the first carries the controls for both.
    for name, card in {card.name: card for card in reversed(tools)}.items():
        if name is not None:
            card.controls = form.controls(name)
    compared = comparison.against_approved(version, reading, marks)
    reported = reports(form, reading.descriptor.parsed, painter)
    changed = compared.diff.cards if compared and compared.diff else []
    # A new tool's access is part of the change, so it is set there.
    by_anchor = {card.anchor: card for card in tools}
    for change in changed:
        if change.verb == "added" and (in_full := by_anchor.get(change.in_full or "")):
            change.controls, in_full.controls = in_full.controls, None
    form.waivers.place(changed)
    form.waivers.place(card for section in sections for card in section.cards)
    form.waivers.place(report.card for report in reported)
    groups = form.waivers.groups(findings)
    others, unstable = other_texts(version), reading.unstable_against
    return {
        "reading": reading,
        "sections": sections,
        "painter": painter,
        "findings": groups,
        "unwaived_blocks": sum(g.finding["level"] == "block" and not g.is_waived for g in groups),
        "fold_findings": compared
        and not version.review_opened_at
        and not any(g.needs_a_look for g in groups),
        "comparison": compared,
        "reports": reported,
        "unstable": comparison.between(unstable, reading) if unstable else None,
        "other_texts": others[:_OTHER_TEXTS],
        "other_count": others.count(),
        "changed_back": others.exclude(source=Source.GATEWAY).exists(),
        "questions": form.questions(measured(version, reading, findings)),
        "needs_two": review.is_high_tier(version),
        "rivals": review.rivals(version),
        "tiers": RiskTier.choices,
        "accesses": Access.choices,
        "labels": Label.choices,
    }
