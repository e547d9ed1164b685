"""The tables as some set of migrations leaves them, which need not be this release's."""

from collections.abc import Collection, Iterable
from typing import TypeAlias

from django.apps.registry import Apps
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

Migration: TypeAlias = tuple[str, str]  # app and name

_LEFT_OUT = {"django_session"}  # its keys would sign anyone in


def unknown_migrations(loader: MigrationLoader, migrations: Iterable[Migration]) -> set[Migration]:
    squashed = {key for migration in loader.disk_migrations.values() for key in migration.replaces}
    return set(migrations) - loader.disk_migrations.keys() - squashed


def latest(loader: MigrationLoader, migrations: Collection[Migration]) -> list[Migration]:
    """Those that none of the others follows. They imply the rest."""
    nodes = [node for key, node in loader.graph.node_map.items() if key in migrations]
    return sorted(node.key for node in nodes if not any(child.key in migrations for child in node.children))


def backed_up_models(apps: Apps) -> dict[str, type[Model]]:
    """By table."""
    models = apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in models if model._meta.db_table not in _LEFT_OUT}


def column_types(model: type[Model]) -> dict[str, str]:
    """Django's name for each column's type. A foreign key has that of what it points to."""
    types = {}
    for field in model._meta.concrete_fields:
        target = field
        while target.is_relation:
            target = target.target_field  # type: ignore[attr-defined]
        types[str(field.column)] = target.get_internal_type()
    return types
