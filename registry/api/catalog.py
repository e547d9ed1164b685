"""What gateways pull."""

from collections.abc import Callable, Hashable

from django.http import HttpResponse, JsonResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.views import APIView

from registry.api.auth import HasToken, caller_of
from registry.api.prepared import Prepared
from registry.api.replies import CatalogSerializer, ChangesSerializer
from registry.catalog import keys
from registry.catalog.snapshot import Snapshot, snapshot_for
from registry.errors import Invalid, NotFound
from registry.models import StoredDescriptor
from scanning import signing
from scanning.jsonvalue import JsonObject

PROFILE = OpenApiParameter(
    "profile", str, description="One profile's view. A bound token gets its own unasked."
)
_SIGNED = {(200, signing.MEDIA_TYPE): str, 304: None}


def requested_snapshot(request: Request, *, is_pull: bool = True) -> Snapshot:
    return snapshot_for(caller_of(request), request.query_params.get("profile"), is_pull=is_pull)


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
        parameters=[OpenApiParameter("since", int, required=True), PROFILE],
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

    return snapshot.derived((kind, variant, is_signed), prepare).reply_to(request)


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
        """The text behind a digest. A gateway gets only those in its catalog."""
        stored = StoredDescriptor.objects.filter(pk=digest).first() if digest.isprintable() else None
        if stored and caller_of(request).is_gateway:
            snapshot = requested_snapshot(request, is_pull=False)
            stored = (
                stored if digest in snapshot.derived("digests", lambda: _digests(snapshot.entries)) else None
            )
        if stored is None:
            raise NotFound("No descriptor that this token may read has that digest.")
        return Prepared(bytes(stored.body)).reply_to(request)


def _digests(entries: list[JsonObject]) -> set[str]:
    return {entry[key] for entry in entries for key in ("digest", "acceptedDigest") if entry[key]}
