"""The banner that every page shows while a restore waits."""

from django import template

from registry.models import Ledger

register = template.Library()


@register.inclusion_tag("web/parts/restore.html")
def restore_banner() -> dict[str, object]:
    return {"restored_at": Ledger.objects.values_list("restored_at", flat=True).first()}
