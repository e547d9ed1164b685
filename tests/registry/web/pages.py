"""Reads a page as a browser would: its text, its elements, and what its form would send."""

import html
import re
from html.parser import HTMLParser

from django.test import Client

from tests.support.world import VETTING

ANSWERS = {"riskTier": "low", **{f"vetting.{key}": answer for key, answer in VETTING.items()}}


def as_text(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def client_of(actor):
    client = Client()
    client.force_login(actor.user)
    return client


def visit(actor, place):
    client = client_of(actor)
    return Page(client, client.get(place if isinstance(place, str) else place.get_absolute_url()))


class Page(HTMLParser):
    def __init__(self, client, response):
        super().__init__()
        self.client, self.response, self.status = client, response, response.status_code
        self.html = response.content.decode()
        self.text, self.elements, self.fields = "", [], {}
        self._open_field = self._select = None
        self.feed(self.html)

    def send(self, **changes):
        """Submits the page's fields to its own address, and follows the redirect."""
        path = self.response.request["PATH_INFO"]
        return Page(self.client, self.client.post(path, {**self.fields, **changes}, follow=True))

    def named(self, prefix):
        return [name for name in self.fields if name.startswith(prefix)]

    @property
    def actions(self):
        return {attrs["value"] for _, attrs in self.elements if attrs.get("name") == "do"}

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.elements.append((tag, attrs))
        name = attrs.get("name")
        if name is None and tag != "option":
            return
        if tag == "input" and (attrs.get("type") not in ("checkbox", "radio") or "checked" in attrs):
            self.fields.setdefault(name, []).append(attrs.get("value", "on" if "checked" in attrs else ""))
        elif tag == "textarea":
            self._open_field, self.fields[name] = name, [""]
        elif tag == "select":
            self._select = name
        elif tag == "option" and "selected" in attrs:
            self.fields[self._select] = [attrs["value"]]

    def handle_endtag(self, tag):
        self._open_field = None

    def handle_data(self, data):
        if self._open_field:
            self.fields[self._open_field] = [data.removeprefix("\n")]
        else:
            self.text += data
