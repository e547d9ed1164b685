"""Admins manage people here."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from registry import permissions
from registry.lifecycle import accounts, invitations
from registry.models import Role, User
from registry.permissions import Actor
from registry.web.access import page
from registry.web.forms import Form, posted, render_form


class PersonForm(Form):
    email = forms.CharField(widget=forms.EmailInput)
    role = forms.ChoiceField(
        choices=Role.choices,
        initial=Role.MEMBER,
        help_text="Members submit for their teams, reviewers decide, and admins also manage people.",
    )
    teams = forms.CharField(required=False, help_text="Separated by commas. A new name makes a new team.")

    def clean_teams(self) -> list[str]:
        return [name for name in self.cleaned_data["teams"].split(",") if name.strip()]


class AddForm(PersonForm):
    username = forms.CharField()
    field_order = ["username"]


class EditForm(PersonForm):
    is_active = forms.BooleanField(
        label="Active", required=False, help_text="Turning this off stops their sessions and tokens."
    )


@page
def people(request: HttpRequest, actor: Actor) -> HttpResponse:
    permissions.require_admin(actor, "manage people")
    form = AddForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            return _show_link(request, actor, accounts.add_user(actor, **form.cleaned_data))
    everyone = User.objects.prefetch_related("teams").order_by("-is_active", "username")
    rows = Paginator(everyone, 100).get_page(request.GET.get("page"))
    return render_form(request, "web/people.html", form, rows=rows)


@page
def person_page(request: HttpRequest, actor: Actor, user_id: int) -> HttpResponse:
    permissions.require_admin(actor, "manage people")
    user = get_object_or_404(User, pk=user_id)
    teams = ", ".join(team.name for team in user.teams.all())
    initial = {"email": user.email, "role": user.role, "teams": teams, "is_active": user.is_active}
    form = EditForm(posted(request), initial=initial)
    if form.is_valid():
        with form.showing_refusals():
            accounts.update_user(actor, user, **form.cleaned_data)
            messages.success(request, f"Saved {user}.")
            return redirect("overview" if user == actor.user else "people")
    return render_form(request, "web/person.html", form, person=user)


@require_POST
@page
def password_link(request: HttpRequest, actor: Actor, user_id: int) -> HttpResponse:
    return _show_link(request, actor, get_object_or_404(User, pk=user_id))


def _show_link(request: HttpRequest, actor: Actor, user: User) -> HttpResponse:
    context = {"link": invitations.password_link(actor, user), "person": user}
    return render(request, "web/password_link.html", context)
