"""The catalog as other programs' configuration files."""

from textwrap import shorten

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.auth import HasToken, caller_of
from registry.api.catalog import PROFILE, requested_snapshot
from registry.api.prepared import Prepared
from registry.api.requests import Shape
from registry.catalog.consumers import note_pull
from registry.catalog.exports import FORMATS, Format, format_named
from registry.catalog.snapshot import Snapshot

_Built = tuple[Prepared, list[str]]  # the file, and what it leaves out

_HEADER_BUDGET = 2_000  # proxies refuse a reply whose headers pass 4 KiB
_FILES = {(200, each.syntax.media_type): OpenApiTypes.ANY for each in FORMATS.values()}


class ExportFormatSerializer(Shape):
    name = s.CharField()
    title = s.CharField()
    fileName = s.CharField(source="file_name")
    mediaType = s.CharField(source="syntax.media_type")
    location = s.CharField()
    enforces = s.CharField()


class ExportListSerializer(Shape):
    formats = ExportFormatSerializer(many=True)


class LeftOutSerializer(Shape):
    leftOut = s.ListField(child=s.CharField())


class ExportsView(APIView):
    permission_classes = [HasToken]

    @extend_schema(operation_id="list_exports", responses=ExportListSerializer)
    def get(self, request: Request) -> Response:
        return Response(ExportListSerializer({"formats": FORMATS.values()}).data)


class ExportView(APIView):
    permission_classes = [HasToken]

    @extend_schema(operation_id="get_export", parameters=[PROFILE], responses={**_FILES, 304: None})
    def get(self, request: Request, format_name: str) -> HttpResponse:
        """The file. Pinledger-Left-Out has the first of the Pinledger-Left-Out-Count omissions."""
        chosen = format_named(format_name)
        prepared, left_out = _built(chosen, requested_snapshot(request))
        response = prepared.reply_to(request)
        response["Content-Disposition"] = f'attachment; filename="{chosen.file_name}"'
        response["Pinledger-Left-Out-Count"] = len(left_out)
        if left_out:
            response["Pinledger-Left-Out"] = shorten(" ".join(left_out[:30]), _HEADER_BUDGET)
        note_pull(caller_of(request))
        return response


class LeftOutView(APIView):
    permission_classes = [HasToken]

    @extend_schema(operation_id="get_export_omissions", parameters=[PROFILE], responses=LeftOutSerializer)
    def get(self, request: Request, format_name: str) -> Response:
        """Each approved server or tool that the file leaves out, and why."""
        _, left_out = _built(format_named(format_name), requested_snapshot(request))
        return Response({"leftOut": left_out})


def _built(chosen: Format, snapshot: Snapshot) -> _Built:
    def build() -> _Built:
        export = chosen.export(snapshot)
        return Prepared(export.content, chosen.syntax.media_type), export.left_out

    return snapshot.derived(("export", chosen.name), build)
