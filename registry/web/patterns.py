"""Admins' own lint patterns."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from registry import permissions
from registry.lifecycle import patterns
from registry.models import LintPattern
from registry.permissions import Actor
from registry.web.access import page
from registry.web.forms import Form, posted, render_form
from scanning.lint import LEVELS


class PatternForm(Form):
    name = forms.CharField(help_text="Such as internal-host. Its findings have the rule custom:NAME.")
    expression = forms.CharField(strip=False, help_text="RE2, on every string and key. Case is ignored.")
    level = forms.ChoiceField(choices=[(level, level) for level in LEVELS], initial="warn")
    message = forms.CharField(help_text="Why a match matters, and what the reviewer should do.")


@page
def pattern_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    permissions.require_admin(actor, "change lint patterns")
    if name := request.POST.get("delete"):
        patterns.delete_pattern(actor, name)
        return redirect("patterns")
    form = PatternForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            patterns.add_pattern(actor, **form.cleaned_data)
            messages.success(request, "Added. Every version is being linted again.")
            return redirect("patterns")
    return render_form(request, "web/patterns.html", form, patterns=LintPattern.objects.all())
