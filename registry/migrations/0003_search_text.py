import json

from django.db import migrations, models

from registry.models.evidence import search_text


def fill(apps, schema_editor):
    descriptors = apps.get_model("registry", "StoredDescriptor").objects.using(schema_editor.connection.alias)
    for digest in list(descriptors.values_list("pk", flat=True)):
        row = descriptors.filter(pk=digest)
        row.update(search_text=search_text(json.loads(bytes(row.values_list("body", flat=True).get()))))


class Migration(migrations.Migration):
    dependencies = [("registry", "0002_cache_table")]

    operations = [
        migrations.AddField("storeddescriptor", "search_text", models.TextField(default="")),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
