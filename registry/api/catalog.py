"""What gateways pull."""

from django.http import HttpResponse, HttpResponseBase
from django.utils.cache import get_conditional_response
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.views import APIView

from registry.api.auth import HasToken, token_of
from registry.api.replies import CatalogSerializer
from registry.catalog.consumers import note_pull
from registry.catalog.snapshot import current_snapshot
from registry.errors import NotFound
from registry.models import State, StoredDescriptor, Version

_REVALIDATE = "private, no-cache"


class CatalogView(APIView):
    permission_classes = [HasToken]

    @extend_schema(operation_id="get_catalog", responses={200: CatalogSerializer, 304: None})
    def get(self, request: Request) -> HttpResponseBase | None:
        """Every approved version. Send the last ETag as If-None-Match to poll."""
        snapshot, token = current_snapshot(), token_of(request)
        if token.is_gateway:
            note_pull(token, snapshot.serial)
        headers = {"ETag": snapshot.etag, "Cache-Control": _REVALIDATE}
        response = HttpResponse(snapshot.body, content_type="application/json", headers=headers)
        return get_conditional_response(request, etag=snapshot.etag, response=response)


class DescriptorView(APIView):
    permission_classes = [HasToken]

    @extend_schema(operation_id="get_descriptor", responses={200: dict})
    def get(self, request: Request, digest: str) -> HttpResponse:
        """The text behind a digest. A gateway gets only those in its catalog."""
        stored = StoredDescriptor.objects.filter(pk=digest).first() if digest.isprintable() else None
        served = Version.objects.filter(state=State.APPROVED, approval__descriptor=stored)
        if stored is None or (token_of(request).is_gateway and not served.exists()):
            raise NotFound("No descriptor that this token may read has that digest.")
        return HttpResponse(
            stored.body, content_type="application/json", headers={"Cache-Control": _REVALIDATE}
        )
