"""What gateways pull."""

from collections.abc import Callable, Hashable

from django.http import HttpResponse, JsonResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.views import APIView

from registry.api.auth import HasToken, caller_of
from registry.api.prepared import Prepared
from registry.api.replies import CatalogSerializer, ChangesSerializer
from registry.catalog import keys
from registry.catalog.consumers import note_pull
from registry.catalog.snapshot import Snapshot, snapshot_for
from registry.errors import Invalid, NotFound
from registry.models import StoredDescriptor
from scanning import signing
from scanning.descriptor import Descriptor

PROFILE = OpenApiParameter(
    "profile", str, description="One profile's view. A bound token gets its own unasked."
)
_SIGNED = {(200, signing.MEDIA_TYPE): str, 304: None}


def requested_snapshot(request: Request) -> Snapshot:
    return snapshot_for(caller_of(request), request.query_params.get("profile"))


class CatalogView(APIView):
    permission_classes = [HasToken]

    @extend_schema(
        operation_id="get_catalog", parameters=[PROFILE], responses={200: CatalogSerializer, **_SIGNED}
    )
    def get(self, request: Request) -> HttpResponse:
        """Every approved version. Send the last ETag as If-None-Match to poll."""
        snapshot = requested_snapshot(request)
        return _plain_or_signed(request, snapshot, "catalog", None, snapshot.catalog_json)


class ChangesView(APIView):
    permission_classes = [HasToken]

    @extend_schema(
        operation_id="get_changes",
        parameters=[OpenApiParameter("since", OpenApiTypes.INT64, required=True), PROFILE],
        responses={200: ChangesSerializer, **_SIGNED},
    )
    def get(self, request: Request) -> HttpResponse:
        """What changed after a serial. 410 means pull the catalog again."""
        text = request.query_params.get("since", "")
        if not (text.isascii() and text.isdigit() and len(text) < 19):
            raise Invalid.about(
                "since", '"since" must be the serial of the catalog that you hold, such as 42.'
            )
        snapshot, since = requested_snapshot(request), int(text)
        return _plain_or_signed(request, snapshot, "changes", since, lambda: snapshot.changes_json(since))


def _plain_or_signed(
    request: Request, snapshot: Snapshot, kind: signing.Kind, variant: Hashable, payload: Callable[[], bytes]
) -> HttpResponse:
    is_signed = signing.MEDIA_TYPE in request.META.get("HTTP_ACCEPT", "")

    def prepare() -> Prepared:
        return (
            Prepared(snapshot.signed(payload(), kind), signing.MEDIA_TYPE)
            if is_signed
            else Prepared(payload())
        )

    reply = snapshot.derived((kind, variant, is_signed), prepare).reply_to(request)
    note_pull(caller_of(request))  # a 410 or a 503 was no pull
    return reply


class KeySetView(APIView):
    authentication_classes = []
    permission_classes = []

    @extend_schema(operation_id="get_keys", responses={200: dict})
    def get(self, request: Request) -> HttpResponse:
        """The public keys that sign the catalog, as a JWKS."""
        return JsonResponse(keys.key_set(), headers={"Cache-Control": "no-cache"})


class DescriptorView(APIView):
    permission_classes = [HasToken]

    @extend_schema(operation_id="get_descriptor", responses={200: dict})
    def get(self, request: Request, digest: str) -> HttpResponse:
        """The text behind a digest. A gateway gets only its catalog's, and in a profile only its tools."""
        stored = StoredDescriptor.objects.filter(pk=digest).first() if digest.isprintable() else None
        held = None
        if stored and caller_of(request).is_gateway:
            snapshot = requested_snapshot(request)
            entries = list(snapshot.entries_with(digest))
            held = {tool["hash"] for entry in entries for tool in entry["tools"]}
            stored = stored if entries else None
        if stored is None:
            raise NotFound("No descriptor that this token may read has that digest.")
        if held is None or caller_of(request).profile_id is None:
            return Prepared(bytes(stored.body)).reply_to(request)
        items = (item for item in stored.parsed.items if item.kind != "tools" or item.hash in held)
        return Prepared(Descriptor.of(stored.parsed.instructions, items).to_bytes()).reply_to(request)
