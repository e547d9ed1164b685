"""Filters and tags that every template has."""

from datetime import datetime

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.timesince import timesince

from registry.models import Event, User, Version
from registry.notifications.links import absolute_url
from registry.web import advice, health, listing
from registry.web.display import events
from registry.web.display.painter import Painter

register = template.Library()

_CHIPS_IN_A_LINE = 100
_SHORT_DIGEST = 12


@register.filter
def text(value: object, longest: int | None = None) -> SafeString:
    """For all text that a server or a person wrote. The result is element content, never an attribute."""
    whole = "" if value is None else str(value)
    shown = f"{whole[:longest]}…" if longest and len(whole) > longest else whole
    return format_html("<bdi>{}</bdi>", Painter(_CHIPS_IN_A_LINE).text(shown))


@register.filter
def ago(moment: datetime | str | None) -> str:
    """Relative, and exact on hover."""
    if not moment:
        return "never"
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    seconds = int((timezone.now() - moment).total_seconds())
    words = f"{timesince(moment, depth=1)} ago" if seconds >= 60 else f"{seconds} s ago"
    exact = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(timespec="seconds"),
        exact,
        words if seconds >= 5 else "just now",
    )


@register.filter
def digest(value: str) -> SafeString:
    """Shortened, and copied whole on a click."""
    return format_html(
        '<button type="button" class="digest" data-copy="{0}" title="Copy {0}">{1}</button>',
        value,
        value.removeprefix("sha256:")[:_SHORT_DIGEST],
    )


@register.filter
def words(name: str) -> str:
    """`needs_auth` as "needs auth"."""
    return name.replace("_", " ")


@register.filter
def badge(name: str) -> SafeString:
    """A state, an outcome or a level: one word and one colour everywhere."""
    return format_html('<span class="badge {}">{}</span>', name, words(name))


@register.filter
def address(version: Version) -> str:
    return listing.address(version.endpoint)


@register.filter
def event_title(event: Event) -> str:
    return events.line(event).title


register.filter(advice.next_step)
register.filter(advice.is_overdue)
register.simple_tag(health.sight)


@register.simple_tag(takes_context=True)
def nav_link(context: template.Context, route: str, title: str) -> str:
    """Marked on that page, and on the pages below it."""
    href, here = reverse(route), context["request"].path
    is_current = here == href or here.startswith(f"{href}/")
    return format_html('<a href="{}"{}>{}</a>', href, SafeString(' aria-current="page"' * is_current), title)


@register.simple_tag
def unread_count(user: User) -> int:
    return user.notices.filter(read_at=None).count()


@register.simple_tag
def catalog_url() -> str:
    return absolute_url("/api/v1/catalog")
