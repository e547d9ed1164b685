"""Forms only carry what was typed. `registry.lifecycle` judges it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from registry.errors import Refusal


def typed(text: str) -> str:
    """Browsers send a text area's line breaks as CRLF."""
    return text.replace("\r\n", "\n").strip()


def field_key(name: str) -> str:
    """Stands for outside text, such as a tool's name, in a field's name or value."""
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:24]


class Paragraph(forms.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(widget=forms.Textarea({"rows": 2}), **options)

    def to_python(self, value: Any) -> str:
        return typed(super().to_python(value) or "")


class Secret(forms.CharField):
    """Never written back into a page."""

    def __init__(self, **options: Any) -> None:
        super().__init__(widget=forms.PasswordInput({"autocomplete": "new-password"}), **options)


class Form(forms.Form):
    aliases: ClassVar[dict[str, str]] = {}  # from the lifecycle's name for a field to this form's
    refusal_status = 400

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Puts a refusal beside the fields that it names, and carries on after the block."""
        try:
            yield
        except Refusal as refusal:
            self.refusal_status = refusal.status
            for key, message in (refusal.fields or {"": str(refusal)}).items():
                name = self.aliases.get(key, key)
                self.add_error(name if name in self.fields else None, message)


def posted(request: HttpRequest) -> Any:
    """A form's data: None, which leaves it unbound, unless this is a POST."""
    return request.POST if request.method == "POST" else None


def render_form(request: HttpRequest, template: str, form: Form, **context: object) -> HttpResponse:
    status = form.refusal_status if form.errors else 200
    return render(request, template, {"form": form, **context}, status=status)
