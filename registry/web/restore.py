"""How far the checks after a restore have come, and an admin's confirmation."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from registry.lifecycle import restore
from registry.permissions import Actor
from registry.web.access import page


@page
def restore_page(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        restore.confirm(actor, unchecked="unchecked" in request.POST)
        messages.success(request, "The catalog is served again. Gateways pick it up by themselves.")
        return redirect("gateways")
    return render(request, "web/restore.html", {"hold": restore.current_hold()})
