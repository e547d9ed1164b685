"""Importing servers, and approving many at once."""

import base64
from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry import permissions
from registry.api.auth import actor_of
from registry.api.requests import ClosedShape, Shape, checked
from registry.errors import Invalid
from registry.lifecycle import bulk, importing
from registry.models import RiskTier
from scanning.text import visible


class ImportFileSerializer(ClosedShape):
    name = s.CharField(default="file", max_length=255)
    content = s.CharField(required=False, trim_whitespace=False, help_text="The file's text.")
    base64 = s.CharField(required=False, help_text="Or its bytes, in any encoding.")


class UpstreamSerializer(ClosedShape):
    url = s.CharField()
    search = s.CharField(default="")
    name = s.CharField(default="")


class ImportSerializer(ClosedShape):
    files = ImportFileSerializer(many=True, required=False)
    upstream = UpstreamSerializer(required=False)
    team = s.CharField(default="", help_text="Without it: a CSV's Team column, or the caller's only team.")
    dryRun = s.BooleanField(default=False, help_text="Reply as an import would, and change nothing.")


class SkippedSerializer(Shape):
    name = s.CharField()
    reason = s.CharField()


class ImportedVersionSerializer(Shape):
    name = s.CharField()
    version = s.CharField()
    team = s.CharField()
    needsCredential = s.BooleanField()


class ImportResultSerializer(Shape):
    servers = s.ListField(child=s.DictField(), help_text="Every endpoint that was read.")
    submitted = ImportedVersionSerializer(many=True, help_text="In a dry run, what would be.")
    skipped = SkippedSerializer(many=True)


class ChoiceSerializer(ClosedShape):
    name = s.CharField()
    version = s.CharField()
    digest = s.CharField()


class BulkApprovalSerializer(ClosedShape):
    versions = ChoiceSerializer(many=True)
    riskTier = s.ChoiceField(RiskTier.values)
    vetting = s.DictField(child=s.CharField(allow_blank=True), help_text="The six answers, shared by all.")


class RefusedChoiceSerializer(ChoiceSerializer):
    reason = s.CharField()


class BulkResultSerializer(Shape):
    approved = ChoiceSerializer(many=True)
    waiting = ChoiceSerializer(many=True, help_text="For a second person.")
    refused = RefusedChoiceSerializer(many=True)


class ImportsView(APIView):
    @extend_schema(operation_id="import", request=ImportSerializer, responses=ImportResultSerializer)
    def post(self, request: Request) -> Response:
        """Submits the servers in client configs, server.json files, CSV inventories or another registry."""
        actor, body = actor_of(request), checked(ImportSerializer, request.data)
        upstream = body.get("upstream", {"url": "", "search": "", "name": ""})
        files = [(visible(file["name"]), _bytes(file)) for file in body.get("files", [])]
        found = importing.gather(files, upstream["url"], upstream["search"], upstream["name"])
        plan = importing.plan(actor, found, body["team"])
        items = plan.items if body["dryRun"] else []
        for progress in () if body["dryRun"] else importing.run(actor, plan):
            items += progress.submitted
            plan.skipped += progress.skipped
        result = {
            "servers": [entry.summary() for entry in found.entries],
            "submitted": [{**item["document"], "needsCredential": item["needsCredential"]} for item in items],
            "skipped": plan.skipped,
        }
        return Response(ImportResultSerializer(result).data)


class BulkApprovalView(APIView):
    @extend_schema(
        operation_id="approve_many", request=BulkApprovalSerializer, responses=BulkResultSerializer
    )
    def post(self, request: Request) -> Response:
        """Approves submissions that have no block or warning, each on its own digest."""
        actor = actor_of(request)
        permissions.require_reviewer(actor, "approve servers")
        body = checked(BulkApprovalSerializer, request.data)
        choices = [bulk.Choice(**choice) for choice in body["versions"]]
        decided = bulk.approve_all(actor, choices, body["riskTier"], body["vetting"])
        refused = [{**asdict(choice), "reason": reason} for choice, reason in decided.refused]
        return Response(BulkResultSerializer({**vars(decided), "refused": refused}).data)


def _bytes(file: dict[str, Any]) -> bytes:
    if ("content" in file) == ("base64" in file):
        raise Invalid.about("files", 'Give each file either its "content" or its "base64".')
    try:
        return file["content"].encode() if "content" in file else base64.b64decode(file["base64"])
    except ValueError:
        raise Invalid.about("files", 'A file\'s "base64" is not valid Base64.') from None
