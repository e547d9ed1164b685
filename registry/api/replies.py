"""The shapes of replies."""

import dataclasses
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from registry.api.oauth import OAuthConnectionSerializer
from registry.api.requests import Shape
from registry.catalog.entries import pinned_endpoint, self_approval
from registry.checks.posture import posture_of
from registry.lifecycle import package_review, reported, review
from registry.lifecycle.oauth import connection_of
from registry.models import Access, Cause, EndpointKind, Outcome, RiskTier, Source, State, Version
from scanning.jsonvalue import JsonObject


class CheckSerializer(Shape):
    outcome = s.ChoiceField(Outcome.values)
    at = s.DateTimeField(source="checked_at")
    detail = s.CharField(allow_blank=True)
    verifiedAt = s.DateTimeField(source="verified_at", allow_null=True)
    transport = s.CharField(allow_blank=True)
    protocolVersion = s.CharField(source="protocol_version", allow_blank=True)


class CauseSerializer(Shape):
    cause = s.ChoiceField(Cause.values)
    reason = s.CharField()
    at = s.DateTimeField()


class SuspensionSerializer(CauseSerializer):
    causes = CauseSerializer(many=True, help_text="All that hold it, oldest first.")


class ReadingSerializer(Shape):
    digest = s.CharField(source="descriptor_id")
    source = s.ChoiceField(Source.values)  # type: ignore[assignment]
    reporter = s.CharField(allow_blank=True)
    complete = s.BooleanField()
    at = s.DateTimeField(source="last_seen_at")


class ApprovalSerializer(Shape):
    digest = s.CharField(source="descriptor_id")
    riskTier = s.ChoiceField(RiskTier.values, source="risk_tier")
    reviewer = s.CharField(source="reviewer.username")
    firstReviewer = s.CharField(source="seconds.reviewer.username", allow_null=True)
    vetting = s.DictField(child=s.CharField())
    at = s.DateTimeField(source="created_at")


class VersionSerializer(Shape):
    name = s.CharField(source="server.name")
    version = s.CharField(source="label")
    team = s.CharField(source="server.team.name")
    state = s.ChoiceField(State.values)
    title = s.CharField(source="about.title", allow_null=True)
    description = s.CharField(source="about.description", allow_null=True)
    remote = s.SerializerMethodField()
    package = s.SerializerMethodField(help_text="With its exact version and digests, once it is pinned.")
    submitter = s.CharField(source="submitter.username")
    submittedAt = s.DateTimeField(source="submitted_at")
    approvedDigest = s.CharField(source="approved_digest", allow_null=True)
    observedDigest = s.CharField(source="observed_digest", allow_null=True)
    riskTier = s.ChoiceField(RiskTier.values, source="approval.risk_tier", allow_null=True)
    reading = ReadingSerializer(allow_null=True)
    approval = ApprovalSerializer(allow_null=True)
    selfApproval = s.SerializerMethodField()
    check = s.SerializerMethodField()
    suspension = s.SerializerMethodField()
    review = s.SerializerMethodField(help_text="Why a version that is still served needs another look.")
    findings = s.SerializerMethodField()
    changes = s.SerializerMethodField(help_text="How the latest reading differs from the approved text.")

    def get_remote(self, version: Version) -> JsonObject | None:
        return pinned_endpoint(version) if version.kind == EndpointKind.REMOTE else None

    def get_package(self, version: Version) -> JsonObject | None:
        return pinned_endpoint(version) if version.kind == EndpointKind.PACKAGE else None

    def get_selfApproval(self, version: Version) -> JsonObject | None:
        return self_approval(version.approval) if version.approval else None

    @extend_schema_field(CheckSerializer(allow_null=True))
    def get_check(self, version: Version) -> Any:
        return _CHECK.to_representation(version.watch) if version.watch.checked_at else None

    @extend_schema_field(SuspensionSerializer(allow_null=True))
    def get_suspension(self, version: Version) -> JsonObject | None:
        return version.suspension and {**version.suspension, "causes": version.causes}

    def get_review(self, version: Version) -> JsonObject | None:
        opened_at = version.review_opened_at
        return {"reason": version.review_reason, "at": opened_at} if opened_at else None

    def get_findings(self, version: Version) -> list[JsonObject] | None:
        return self._findings(version) or ([] if version.reading else None)

    def _findings(self, version: Version) -> list[JsonObject]:
        return review.findings(version, across_catalog=version.state == State.SUBMITTED)

    def get_changes(self, version: Version) -> list[JsonObject] | None:
        if version.observed_digest == version.approved_digest:  # spares a list each row's descriptor
            return None
        changes = review.changes(version)
        return None if changes is None else [change.to_json() for change in changes]


_CHECK = CheckSerializer()


class VersionDetailSerializer(VersionSerializer):
    waitingApproval = s.SerializerMethodField(help_text="The first of two people.")
    unapprovedReadings = s.SerializerMethodField(help_text="The newest 100 seen since the last approval.")

    tools = s.SerializerMethodField(help_text="Each one's access and labels: as decided, or as suggested.")
    evidence = s.SerializerMethodField(help_text="A package's provenance, advisories and newer release.")
    reportedItems = s.SerializerMethodField(
        help_text="What consumers were served beyond the registry's reading."
    )

    def _findings(self, version: Version) -> list[JsonObject]:
        return review.findings(version)

    def get_tools(self, version: Version) -> list[JsonObject]:
        policies = review.standing_policies(version).values()
        return [
            {"name": p.tool, "access": p.access, "labels": p.labels, "suggested": p.pk is None}
            for p in policies
        ]

    def get_evidence(self, version: Version) -> JsonObject | None:
        pin = package_review.pin_of(version)
        if pin is None:
            return None
        return {
            "requested": pin.requested,
            "provenance": pin.provenance,
            "advisories": {
                "state": "not_checked" if pin.advisories_problem else "checked",
                "detail": pin.advisories_problem,
                "at": pin.advisories_checked_at,
                "found": pin.advisories,
            },
            "newerVersion": pin.newer_version or None,
        }

    oauth = s.SerializerMethodField()
    posture = s.SerializerMethodField(help_text="See docs/oauth.md.")

    @extend_schema_field(OAuthConnectionSerializer(allow_null=True))
    def get_oauth(self, version: Version) -> JsonObject | None:
        return connection_of(version)

    def get_posture(self, version: Version) -> JsonObject | None:
        return posture_of(version)

    def get_reportedItems(self, version: Version) -> list[JsonObject]:
        return [dataclasses.asdict(item) for item in reported.reported_items(version)]

    @extend_schema_field(ApprovalSerializer(allow_null=True))
    def get_waitingApproval(self, version: Version) -> Any:
        waiting = review.waiting_approval(version)
        return waiting and ApprovalSerializer(waiting).data

    @extend_schema_field(ReadingSerializer(many=True))
    def get_unapprovedReadings(self, version: Version) -> Any:
        readings = review.unapproved_readings(version).defer("findings", "context")[:100]
        return ReadingSerializer(readings, many=True).data


class SubmittedSerializer(VersionDetailSerializer):
    notes = s.SerializerMethodField(help_text="What was changed or left out.")

    def get_notes(self, version: Version) -> list[str]:
        return list(self.context["notes"])


class VersionPageSerializer(Shape):
    servers = VersionSerializer(many=True)
    nextCursor = s.CharField(allow_null=True)


@extend_schema_field(OpenApiTypes.INT64)
class SerialField(s.IntegerField):
    """Client generators read a plain integer as 32 bits, and a restore takes the serial past that."""


class VersionNameSerializer(Shape):
    name = s.CharField(source="server.name")
    version = s.CharField(source="label")


class ConsumerSerializer(Shape):
    name = s.CharField()
    pulledSerial = SerialField(source="pulled_serial", allow_null=True)
    pulledAt = s.DateTimeField(source="pulled_at", allow_null=True)


class KillReportSerializer(Shape):
    suspended = VersionNameSerializer(many=True)
    sameEndpoint = VersionNameSerializer(source="same_endpoint", many=True, help_text="Still served.")
    consumersBehind = ConsumerSerializer(source="gateways_behind", many=True)


class ToolPolicyRowSerializer(Shape):
    version = s.CharField(source="version.label")
    name = s.CharField(source="tool")
    access = s.ChoiceField(Access.values)
    labels = s.ListField(child=s.CharField())


class ToolPoliciesSerializer(Shape):
    tools = ToolPolicyRowSerializer(many=True)


class EventSerializer(Shape):
    id = s.IntegerField()
    at = s.DateTimeField()
    actor = s.CharField()
    action = s.CharField()
    server = s.CharField(allow_blank=True)
    version = s.CharField(allow_blank=True)
    detail = s.DictField()
    previousHash = s.CharField(source="previous_hash", allow_blank=True)
    hash = s.CharField()


class EventPageSerializer(Shape):
    events = EventSerializer(many=True)
    nextCursor = s.CharField(allow_null=True)


class SignedPartSerializer(Shape):
    serial = SerialField()
    issuedAt = s.DateTimeField()
    expiresAt = s.DateTimeField()
    profile = s.CharField(allow_null=True)
    auditHead = s.DictField(help_text="{events, hash}: the audit chain when this serial was taken.")


class CatalogSerializer(SignedPartSerializer):
    servers = s.ListField(child=s.DictField(), help_text="See docs/catalog.md.")


class ChangesSerializer(SignedPartSerializer):
    since = SerialField()
    upserts = s.ListField(child=s.DictField(), help_text="Whole entries.")
    removals = VersionNameSerializer(many=True)
