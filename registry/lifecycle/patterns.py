"""Admins' own lint patterns. After a change, workers lint every version again."""

from typing import cast

from registry import permissions
from registry.errors import Conflict, Invalid, NotFound
from registry.lifecycle.transition import transition
from registry.models import LintPattern
from registry.permissions import Actor
from scanning.lint import Level, Pattern, PatternError, validate_pattern

MAX_PATTERNS = 200


def current_patterns() -> list[Pattern]:
    return [
        Pattern(row.name, row.expression, cast(Level, row.level), row.message)
        for row in LintPattern.objects.all()
    ]


def add_pattern(actor: Actor, name: str, expression: str, level: str, message: str) -> LintPattern:
    permissions.require_admin(actor, "change lint patterns")
    try:
        validate_pattern(Pattern(name, expression, cast(Level, level), message))
    except PatternError as error:
        raise Invalid.about(error.field, str(error)) from None
    with transition(actor) as step:
        if LintPattern.objects.filter(name=name).exists():
            raise Conflict.about("name", f"A pattern named {name} already exists.")
        if LintPattern.objects.count() >= MAX_PATTERNS:
            raise Invalid(f"There can be at most {MAX_PATTERNS} patterns.")
        step.record("pattern_added", pattern=name, expression=expression, level=level)
        return LintPattern.objects.create(
            name=name, expression=expression, level=level, message=message.strip()
        )


def delete_pattern(actor: Actor, name: str) -> None:
    permissions.require_admin(actor, "change lint patterns")
    with transition(actor) as step:
        if not (name.isprintable() and LintPattern.objects.filter(name=name).delete()[0]):
            raise NotFound(f"No pattern is named {name[:64]!r}.")
        step.record("pattern_deleted", pattern=name)
