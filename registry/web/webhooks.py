"""Webhooks, for admins."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from registry.lifecycle import webhooks
from registry.models import Webhook
from registry.notifications.webhooks import TOPICS, health
from registry.permissions import Actor
from registry.web.access import page
from registry.web.forms import Form, Secret, posted, render_form


class WebhookForm(Form):
    name = forms.CharField(help_text="What receives it, such as siem.")
    url = Secret(label="URL", help_text="It may hold a secret, so only its host is shown again.")
    topics = forms.ChoiceField(
        label="Send", choices=[(" ".join(TOPICS), "Catalog changes and incidents"), *TOPICS.items()]
    )


@page
def webhook_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    if name := request.POST.get("test"):
        webhooks.send_test(actor, name)
        messages.success(request, f"A test message to {name} is queued.")
        return redirect("webhooks")
    if name := request.POST.get("delete"):
        webhooks.delete_webhook(actor, name)
        messages.success(request, f"The webhook {name} is deleted.")
        return redirect("webhooks")

    form, secret = WebhookForm(posted(request)), None
    if form.is_valid():
        with form.showing_refusals():
            given = form.cleaned_data
            _, secret = webhooks.add_webhook(actor, given["name"], given["url"], given["topics"].split())
            form = WebhookForm()
    rows = (
        [(webhook, health(webhook)) for webhook in Webhook.objects.filter(team=None)]
        if actor.is_admin
        else []
    )
    is_waiting = any(state.waiting for _, state in rows)
    return render_form(request, "web/webhooks.html", form, secret=secret, rows=rows, is_waiting=is_waiting)
