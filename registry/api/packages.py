"""What only packages have: a lock, provenance and newer releases."""

import json

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.auth import HasToken, actor_of, caller_of
from registry.api.catalog import requested_snapshot
from registry.api.prepared import Prepared
from registry.api.replies import VersionDetailSerializer
from registry.errors import NotFound
from registry.lifecycle import packages
from registry.models import Change, PackagePin, Version


class LockView(APIView):
    permission_classes = [HasToken]

    @extend_schema(operation_id="get_lock", responses={200: dict})
    def get(self, request: Request, digest: str) -> HttpResponse:
        """A locked tree, whose `lock` hashes to the digest. A gateway gets only those in its catalog."""
        pins = PackagePin.objects.filter(lock_digest=digest if digest.isprintable() else "?")
        if caller_of(request).is_gateway:
            served = Change.objects.served(requested_snapshot(request).profile_id)
            pins = pins.filter(version__in=served.values("version"))
        record = pins.values_list("record", flat=True).first()
        if record is None:
            raise NotFound("No lock that this token may read has that digest.")
        # Servers can share a lock, so nothing of one submission is given out.
        identity = {key: record["package"][key] for key in ("registryType", "identifier", "version")}
        record |= {"package": identity, "requested": identity["version"]}
        return Prepared(json.dumps(record).encode()).reply_to(request)


class ProvenanceView(APIView):
    @extend_schema(operation_id="upload_provenance", request=dict, responses=VersionDetailSerializer)
    def post(self, request: Request, name: str, version: str) -> Response:
        """The body is a Sigstore bundle, npm's attestations or a PEP 740 provenance document."""
        from registry.checks.packages import verify_bundle  # slow to load

        verify_bundle(
            actor_of(request), Version.objects.named(name, version), json.dumps(request.data).encode()
        )
        return Response(VersionDetailSerializer(Version.objects.named(name, version)).data)


class NewerReleaseView(APIView):
    @extend_schema(
        operation_id="submit_newer_release", request=None, responses={201: VersionDetailSerializer}
    )
    def post(self, request: Request, name: str, version: str) -> Response:
        """Submits the newer release that the index offers. This version stays served."""
        newer = packages.submit_newer(actor_of(request), Version.objects.named(name, version))
        return Response(VersionDetailSerializer(newer).data, 201)
