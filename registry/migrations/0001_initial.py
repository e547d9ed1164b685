import uuid

import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import registry.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                ("username", models.CharField(max_length=150, unique=True)),
                ("email", models.EmailField(max_length=254)),
                (
                    "role",
                    models.CharField(
                        choices=[("admin", "Admin"), ("reviewer", "Reviewer"), ("member", "Member")],
                        default="member",
                        max_length=16,
                    ),
                ),
                ("is_active", models.BooleanField(default=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["username"],
            },
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("label", models.CharField(max_length=255)),
                ("about", registry.models.fields.EscapedJSONField(default=dict)),
                (
                    "kind",
                    models.CharField(
                        choices=[("remote", "Remote"), ("package", "Package")],
                        default="remote",
                        max_length=16,
                    ),
                ),
                ("endpoint", registry.models.fields.EscapedJSONField()),
                ("endpoint_key", models.TextField(db_index=True)),
                ("submitted_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("submitted", "Submitted"),
                            ("staged", "Staged"),
                            ("approved", "Approved"),
                            ("suspended", "Suspended"),
                            ("superseded", "Superseded"),
                            ("rejected", "Rejected"),
                            ("removed", "Removed"),
                        ],
                        db_index=True,
                        default="submitted",
                        max_length=16,
                    ),
                ),
                ("state_changed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("causes", registry.models.fields.EscapedJSONField(default=list)),
                ("decisions", models.PositiveIntegerField(default=0)),
                ("review_opened_at", models.DateTimeField(null=True)),
                ("review_reason", models.TextField(blank=True)),
                ("review_due_at", models.DateTimeField(null=True)),
                ("reminders_sent", models.PositiveSmallIntegerField(default=0)),
                ("summary", models.TextField(blank=True)),
                ("confirmed_at", models.DateTimeField(null=True)),
                ("expiry_warned", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="DailyCount",
            fields=[
                ("day", models.DateField(primary_key=True, serialize=False)),
                ("checks", models.BigIntegerField(default=0)),
                ("failures", models.BigIntegerField(default=0)),
                ("drifts", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("bound_url", models.TextField(blank=True)),
                ("worker_seen_at", models.DateTimeField(null=True)),
                ("cut_off_since", models.DateTimeField(null=True)),
                ("reach_measured_at", models.DateTimeField(null=True)),
                ("advisories_imported", registry.models.fields.EscapedJSONField(default=dict)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Ledger",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("serial", models.BigIntegerField(default=0)),
                ("issued_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("issued_audit_head", models.CharField(blank=True, max_length=100)),
                ("event_count", models.BigIntegerField(default=0)),
                ("event_head", models.CharField(blank=True, max_length=71)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="LintPattern",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
                ("expression", registry.models.fields.EscapedJSONField()),
                ("level", models.CharField(max_length=8)),
                ("message", registry.models.fields.EscapedJSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Profile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
                ("description", registry.models.fields.EscapedJSONField(default=str)),
                ("allow_unsandboxed", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("created_after_serial", models.BigIntegerField()),
                ("accepted_roles", registry.models.fields.EscapedJSONField(default=list)),
                ("served_roles", registry.models.fields.EscapedJSONField(default=list)),
                ("has_served", models.BooleanField(default=False)),
                ("held_back", registry.models.fields.EscapedJSONField(default=list)),
                ("acceptance", registry.models.fields.EscapedJSONField(default=dict)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("probe", "Probe"),
                            ("sandbox", "Sandbox"),
                            ("upload", "Upload"),
                            ("gateway", "Gateway"),
                        ],
                        default="probe",
                        max_length=16,
                    ),
                ),
                ("reporter", models.CharField(blank=True, max_length=200)),
                ("complete", models.BooleanField(default=True)),
                ("problem", registry.models.fields.EscapedJSONField(default=str)),
                ("echoes_secret", models.BooleanField(default=False)),
                ("context", registry.models.fields.EscapedJSONField(default=dict)),
                ("findings", registry.models.fields.EscapedJSONField(default=list)),
                ("blocks", models.PositiveIntegerField(default=0)),
                ("warnings", models.PositiveIntegerField(default=0)),
                ("rules_version", models.CharField(max_length=64)),
                ("first_seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("decisions_before", models.PositiveIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Server",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="SigningKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public", registry.models.fields.EscapedJSONField()),
                ("key_id", models.CharField(max_length=32)),
                ("ciphertext", models.BinaryField()),
                ("endorsement", models.TextField(blank=True)),
                ("signs_from", models.DateTimeField()),
                ("published_until", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="StoredDescriptor",
            fields=[
                ("digest", models.CharField(max_length=71, primary_key=True, serialize=False)),
                ("recipe", models.PositiveSmallIntegerField(default=1)),
                ("body", models.BinaryField()),
                ("tool_count", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="AdvisoryRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ecosystem", models.CharField(max_length=16)),
                ("package", models.CharField(max_length=255)),
                ("advisory_id", models.CharField(max_length=255)),
                ("body", models.BinaryField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("ecosystem", "package", "advisory_id"), name="advisory_unique"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "risk_tier",
                    models.CharField(
                        choices=[("low", "Low"), ("medium", "Medium"), ("high", "High")], max_length=8
                    ),
                ),
                ("vetting", registry.models.fields.EscapedJSONField()),
                ("tools", registry.models.fields.EscapedJSONField(default=dict)),
                ("waivers", registry.models.fields.EscapedJSONField(default=dict)),
                ("grants", registry.models.fields.EscapedJSONField(default=None)),
                ("signer", registry.models.fields.EscapedJSONField(default=None)),
                ("reason", registry.models.fields.EscapedJSONField(default=str)),
                ("is_own", models.BooleanField(default=False)),
                ("decisions_before", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("in_force_at", models.DateTimeField(null=True)),
                (
                    "reviewer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="approvals",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "seconds",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.approval",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Credential",
            fields=[
                (
                    "version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="credential",
                        serialize=False,
                        to="registry.version",
                    ),
                ),
                ("key_id", models.CharField(max_length=32)),
                ("ciphertext", models.BinaryField()),
                ("changed_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="OAuthGrant",
            fields=[
                (
                    "version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="oauth",
                        serialize=False,
                        to="registry.version",
                    ),
                ),
                ("facts", registry.models.fields.EscapedJSONField(default=dict)),
                ("key_id", models.CharField(max_length=32)),
                ("ciphertext", models.BinaryField()),
                ("expires_at", models.DateTimeField(null=True)),
                ("refreshing_until", models.DateTimeField(null=True)),
                ("lapsed_at", models.DateTimeField(null=True)),
                ("changed_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="PackagePin",
            fields=[
                (
                    "version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="pin",
                        serialize=False,
                        to="registry.version",
                    ),
                ),
                ("requested", models.CharField(blank=True, max_length=255)),
                ("artifact_digest", models.CharField(max_length=140)),
                ("lock_digest", models.CharField(blank=True, db_index=True, max_length=71)),
                ("record", registry.models.fields.EscapedJSONField(default=None)),
                ("own_files", models.BinaryField(null=True)),
                ("provenance", registry.models.fields.EscapedJSONField(default=None)),
                ("advisories", registry.models.fields.EscapedJSONField(default=list)),
                ("advisories_checked_at", models.DateTimeField(null=True)),
                ("advisories_problem", registry.models.fields.EscapedJSONField(default=str)),
                ("artifact_problem", registry.models.fields.EscapedJSONField(default=str)),
                ("newer_version", models.CharField(blank=True, max_length=255)),
            ],
        ),
        migrations.CreateModel(
            name="Watch",
            fields=[
                (
                    "version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="watch",
                        serialize=False,
                        to="registry.version",
                    ),
                ),
                ("host", models.CharField(blank=True, max_length=255)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("leased_until", models.DateTimeField(null=True)),
                ("requested", models.BooleanField(default=False)),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("listed", "Listed"),
                            ("matched", "Matched"),
                            ("drifted", "Drifted"),
                            ("needs_auth", "Needs Auth"),
                            ("unreachable", "Unreachable"),
                            ("incomplete", "Incomplete"),
                        ],
                        max_length=16,
                    ),
                ),
                ("detail", registry.models.fields.EscapedJSONField(default=str)),
                ("checked_at", models.DateTimeField(null=True)),
                ("verified_at", models.DateTimeField(null=True)),
                ("transport", models.CharField(blank=True, max_length=32)),
                ("protocol_version", models.CharField(blank=True, max_length=32)),
                ("settled_digest", models.CharField(blank=True, max_length=71)),
                ("posture", registry.models.fields.EscapedJSONField(default=dict)),
                ("short_since", models.DateTimeField(null=True)),
                ("failing_since", models.DateTimeField(null=True)),
                ("failed_seconds", models.FloatField(default=0)),
                ("owners_warned", models.BooleanField(default=False)),
            ],
        ),
        migrations.AddField(
            model_name="version",
            name="approval",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="registry.approval",
            ),
        ),
        migrations.AddField(
            model_name="version",
            name="submitter",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="submissions",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", registry.models.fields.EscapedJSONField()),
                ("asks_changes", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="comments",
                        to="registry.version",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="approval",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="approvals", to="registry.version"
            ),
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("actor", models.CharField(max_length=200)),
                ("action", models.CharField(max_length=64)),
                ("server", models.CharField(blank=True, max_length=200)),
                ("version", models.CharField(blank=True, max_length=255)),
                ("detail", registry.models.fields.EscapedJSONField(default=dict)),
                ("previous_hash", models.CharField(blank=True, max_length=71)),
                ("hash", models.CharField(max_length=71)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["server", "id"], name="registry_ev_server_9d6fac_idx"),
                    models.Index(fields=["at", "id"], name="registry_ev_at_808eb0_idx"),
                    models.Index(
                        fields=["actor", "id", "action", "version"], name="registry_ev_actor_dc4390_idx"
                    ),
                    models.Index(
                        fields=["action", "id", "actor", "version"], name="registry_ev_action_f58245_idx"
                    ),
                    models.Index(
                        fields=["version", "id", "actor", "action"], name="registry_ev_version_8aebb8_idx"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="MachineSighting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("machine", models.CharField(db_index=True, max_length=255)),
                ("client", models.CharField(max_length=100)),
                ("name", registry.models.fields.EscapedJSONField()),
                ("endpoint_key", models.TextField(db_index=True)),
                ("endpoint", registry.models.fields.EscapedJSONField()),
                ("seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "reporter",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("subject", models.TextField()),
                ("body", models.TextField()),
                ("path", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("read_at", models.DateTimeField(null=True)),
                (
                    "event",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="notices",
                        to="registry.event",
                    ),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="notices",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Change",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("serial", models.BigIntegerField(db_index=True)),
                ("at", models.DateTimeField()),
                ("entry", models.BinaryField(null=True)),
                ("replaced_at_serial", models.BigIntegerField(db_index=True, null=True)),
                (
                    "version",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="changes",
                        to="registry.version",
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="registry.profile",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="version",
            name="reading",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="registry.reading",
            ),
        ),
        migrations.AddField(
            model_name="reading",
            name="version",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="readings", to="registry.version"
            ),
        ),
        migrations.AddField(
            model_name="version",
            name="server",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="versions", to="registry.server"
            ),
        ),
        migrations.CreateModel(
            name="ProfileServer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("tools", registry.models.fields.EscapedJSONField(default=None)),
                (
                    "profile",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="members",
                        to="registry.profile",
                    ),
                ),
                (
                    "server",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="memberships",
                        to="registry.server",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="reading",
            name="descriptor",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="readings",
                to="registry.storeddescriptor",
            ),
        ),
        migrations.AddField(
            model_name="reading",
            name="unstable_against",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="registry.storeddescriptor",
            ),
        ),
        migrations.AddField(
            model_name="approval",
            name="accepted",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="registry.storeddescriptor",
            ),
        ),
        migrations.AddField(
            model_name="approval",
            name="descriptor",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="approvals",
                to="registry.storeddescriptor",
            ),
        ),
        migrations.CreateModel(
            name="Team",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"), name="team_name_unique"
                    )
                ],
            },
        ),
        migrations.AddField(
            model_name="server",
            name="team",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="servers", to="registry.team"
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="teams",
            field=models.ManyToManyField(blank=True, related_name="members", to="registry.team"),
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hash", models.CharField(max_length=64, unique=True)),
                ("prefix", models.CharField(max_length=12)),
                ("name", models.CharField(blank=True, max_length=100)),
                ("is_link", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("revoked_at", models.DateTimeField(null=True)),
                ("pulled_serial", models.BigIntegerField(null=True)),
                ("pulled_at", models.DateTimeField(null=True)),
                (
                    "profile",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to="registry.profile",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ToolPolicy",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("tool", registry.models.fields.EscapedJSONField()),
                (
                    "access",
                    models.CharField(
                        choices=[("allow", "Allow"), ("sensitive", "Sensitive"), ("deny", "Deny")],
                        default="allow",
                        max_length=16,
                    ),
                ),
                ("labels", registry.models.fields.EscapedJSONField(default=list)),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tool_policies",
                        to="registry.version",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Waiver",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("finding_id", models.CharField(max_length=64)),
                ("finding", registry.models.fields.EscapedJSONField()),
                ("reason", registry.models.fields.EscapedJSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="waivers",
                        to="registry.version",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("origin", models.TextField()),
                ("topics", registry.models.fields.EscapedJSONField(default=list)),
                ("key_id", models.CharField(max_length=32)),
                ("ciphertext", models.BinaryField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "team",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="channels",
                        to="registry.team",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "channel",
                    models.CharField(
                        choices=[("mail", "Mail"), ("webhook", "Webhook"), ("chat", "Chat")],
                        default="mail",
                        max_length=16,
                    ),
                ),
                ("message_id", models.UUIDField(default=uuid.uuid4)),
                ("payload", registry.models.fields.EscapedJSONField(default=None)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now, null=True)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("sent_at", models.DateTimeField(null=True)),
                (
                    "notice",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="registry.notice",
                    ),
                ),
                (
                    "webhook",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="registry.webhook",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LookupKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=128)),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="lookup_keys",
                        to="registry.version",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["key", "version"], name="registry_lo_key_a0044a_idx")],
            },
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(fields=["recipient", "-created_at"], name="registry_no_recipie_fa6491_idx"),
        ),
        migrations.AddConstraint(
            model_name="notice",
            constraint=models.UniqueConstraint(fields=("event", "recipient"), name="notice_unique"),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(fields=("server", "label"), name="version_label_unique"),
        ),
        migrations.AddConstraint(
            model_name="profileserver",
            constraint=models.UniqueConstraint(fields=("profile", "server"), name="profile_server_unique"),
        ),
        migrations.AddIndex(
            model_name="reading",
            index=models.Index(fields=["version", "descriptor"], name="registry_re_version_5781eb_idx"),
        ),
        migrations.AddConstraint(
            model_name="server",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("name"), name="server_name_unique"
            ),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("username"), name="username_unique"
            ),
        ),
        migrations.AddConstraint(
            model_name="waiver",
            constraint=models.UniqueConstraint(fields=("version", "finding_id"), name="waiver_unique"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="delivery_due"
            ),
        ),
    ]
