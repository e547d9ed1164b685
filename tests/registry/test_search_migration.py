import json

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from registry.models import StoredDescriptor

BEFORE = ("registry", "0002_cache_table")


@pytest.mark.django_db(transaction=True)
def test_descriptors_stored_before_there_was_search_text_get_it():
    executor = MigrationExecutor(connection)
    latest = executor.loader.graph.leaf_nodes()
    document = {"instructions": "Be BRIEF.", "tools": [{"name": "brew", "description": "CAFÉ\0crème"}, 7]}
    body = json.dumps(document).encode()
    try:
        old = executor.migrate([BEFORE]).apps.get_model("registry", "StoredDescriptor")
        old.objects.create(digest="sha256:old", body=body, tool_count=2)
    finally:
        MigrationExecutor(connection).migrate(latest)
    stored = StoredDescriptor.objects.get()
    assert (stored.search_text, bytes(stored.body)) == ("be brief.\nbrew\ncafé crème", body)
