"""Teams' chat channels, for admins, and the deliveries that keep failing."""

from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from registry.lifecycle import chat
from registry.models import Delivery, Team, Webhook
from registry.notifications.webhooks import health
from registry.permissions import Actor
from registry.web.access import number, page
from registry.web.forms import Form, Secret, posted, render_form

_FAILING_AFTER = 3  # attempts


class ChannelForm(Form):
    team = forms.ModelChoiceField(Team.objects.all(), empty_label="Choose…")
    url = Secret(
        label="URL",
        help_text="The webhook address from Slack, Teams, Discord or Google Chat, or an Apprise URL. "
        "It replaces the team's current one, and is never shown again.",
    )


@page
def channel_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    chat.require_manager(actor)
    for button, act, done in (
        ("test", chat.send_test, "A test message to team {} is queued."),
        ("remove", chat.remove_channel, "Team {} gets no more chat notices."),
    ):
        if button in request.POST:
            act(actor, team := get_object_or_404(Team, pk=number(request.POST[button])))
            messages.success(request, done.format(team))
            return redirect("chat")

    form = ChannelForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            chat.set_channel(actor, **form.cleaned_data)
            messages.success(request, "Saved. Press Test to try it.")
            return redirect("chat")
    channels = Webhook.objects.exclude(team=None).select_related("team").order_by("team__name")
    rows = [(channel, health(channel)) for channel in channels]
    is_waiting = any(state.waiting for _, state in rows)
    return render_form(request, "web/chat.html", form, rows=rows, is_waiting=is_waiting)


def failing_receivers(actor: Actor) -> QuerySet[Webhook]:
    """Chat channels and webhooks. Admins hear of them all, and others of their own teams' channels."""
    stuck = Delivery.objects.filter(due_at__isnull=False, attempts__gte=_FAILING_AFTER).exclude(error="")
    visible = Q() if actor.is_admin else Q(team__in=actor.team_ids)
    return Webhook.objects.filter(visible, pk__in=stuck.values("webhook")).select_related("team")
