"""Submitting, reading, deciding and checking."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry import permissions
from registry.api import replies, requests
from registry.api.auth import actor_of
from registry.api.paging import newest_first
from registry.lifecycle import approval, policy, submission, suspension, uploads
from registry.models import Server, ToolPolicy, Version
from registry.permissions import Action, Actor

_VERSION = replies.VersionDetailSerializer


class ServersView(APIView):
    @extend_schema(
        operation_id="list_versions",
        parameters=[requests.VersionQuerySerializer],
        responses=replies.VersionPageSerializer,
    )
    def get(self, request: Request) -> Response:
        """Every version of every server, newest first."""
        query = requests.checked(requests.VersionQuerySerializer, request.query_params)
        versions = Version.objects.with_details().select_related(
            "approval__reviewer", "approval__seconds__reviewer"
        )
        filters = {"name": "server__name", "team": "server__team__name", "state": "state"}
        page, cursor = newest_first(versions, query, filters)
        return Response(replies.VersionPageSerializer({"servers": page, "nextCursor": cursor}).data)

    @extend_schema(
        operation_id="submit",
        request=requests.SubmissionSerializer,
        responses={201: replies.SubmittedSerializer},
    )
    def post(self, request: Request) -> Response:
        """Submits a version for review. Its first check starts at once."""
        submitted = submission.submit(actor_of(request), request.data)
        body = replies.SubmittedSerializer(submitted.version, context={"notes": submitted.notes}).data
        return Response(body, 201, headers={"Location": f"/api/v1{submitted.version.get_absolute_url()}"})


class VersionView(APIView):
    @extend_schema(operation_id="get_version", responses=_VERSION)
    def get(self, request: Request, name: str, version: str) -> Response:
        return Response(_VERSION(Version.objects.named(name, version)).data)


class ApproveView(APIView):
    @extend_schema(
        operation_id="approve", request=requests.ApproveSerializer, responses={200: _VERSION, 202: _VERSION}
    )
    def post(self, request: Request, name: str, version: str) -> Response:
        """202 means that a second person is needed, and 409 that the digest is not the latest reading's."""
        actor, found = _permitted(request, "approve", name, version)
        decision = approval.approve(actor, found, requests.approval_terms(request.data))
        return _current(found, 200 if decision.in_force_at else 202)


class RejectView(APIView):
    @extend_schema(operation_id="reject", request=requests.ReasonSerializer, responses=_VERSION)
    def post(self, request: Request, name: str, version: str) -> Response:
        """Rejects a submission, or removes a version that was approved."""
        return _current(suspension.reject(*_permitted(request, "reject", name, version), _reason(request)))


class WithdrawView(APIView):
    @extend_schema(operation_id="withdraw", request=requests.ReasonSerializer, responses=_VERSION)
    def post(self, request: Request, name: str, version: str) -> Response:
        """The owner takes back a submission."""
        return _current(
            suspension.withdraw(*_permitted(request, "withdraw", name, version), _reason(request))
        )


class SuspendView(APIView):
    @extend_schema(operation_id="suspend", request=requests.ReasonSerializer, responses=_VERSION)
    def post(self, request: Request, name: str, version: str) -> Response:
        return _current(suspension.suspend(*_permitted(request, "suspend", name, version), _reason(request)))


class CheckView(APIView):
    @extend_schema(operation_id="check", request=None, responses={202: _VERSION})
    def post(self, request: Request, name: str, version: str) -> Response:
        """Checks now. The result shows in the version's `check`."""
        found = Version.objects.named(name, version)
        submission.request_check(actor_of(request), found)
        return Response(_VERSION(found).data, 202)


class CredentialView(APIView):
    @extend_schema(operation_id="set_credential", request=requests.CredentialSerializer, responses=_VERSION)
    def post(self, request: Request, name: str, version: str) -> Response:
        """Replaces the named secrets and checks with them. They can't be read back."""
        actor, found = _permitted(request, "set_credential", name, version)
        body = requests.checked(requests.CredentialSerializer, request.data)
        submission.set_credential(actor, found, body.get("headers", {}), body.get("variables", {}))
        return _current(found)


class UploadView(APIView):
    @extend_schema(operation_id="upload_descriptor", request=requests.UploadSerializer, responses=_VERSION)
    def post(self, request: Request, name: str, version: str) -> Response:
        """For a server that the registry can't read. It renews an approval, or suspends if it differs."""
        actor, found = _permitted(request, "upload", name, version)
        uploads.upload_descriptor(
            actor, found, requests.checked(requests.UploadSerializer, request.data)["descriptor"]
        )
        return _current(found)


class KillSwitchView(APIView):
    @extend_schema(
        operation_id="kill_switch", request=requests.ReasonSerializer, responses=replies.KillReportSerializer
    )
    def post(self, request: Request, name: str) -> Response:
        """Suspends every version at once, and says where the server may still be in use."""
        actor, server = actor_of(request), Server.named(name)
        permissions.require_role(actor, "suspend", server)
        return Response(
            replies.KillReportSerializer(suspension.suspend_server(actor, server, _reason(request))).data
        )


class ToolPolicyView(APIView):
    @extend_schema(
        operation_id="set_tool_policy",
        request=requests.ToolPolicySerializer,
        responses=replies.ToolPoliciesSerializer,
    )
    def post(self, request: Request, name: str) -> Response:
        """Sets tools' access or labels in every version at once."""
        actor, server = actor_of(request), Server.named(name)
        permissions.require_role(actor, "suspend", server)
        body = requests.checked(requests.ToolPolicySerializer, request.data)
        policy.set_tool_policy(actor, server, body["tools"], body["reason"])
        policies = ToolPolicy.objects.filter(version__server=server).select_related("version").order_by("pk")
        return Response(replies.ToolPoliciesSerializer({"tools": policies}).data)


def _permitted(request: Request, action: Action, name: str, label: str) -> tuple[Actor, Version]:
    """Refuses before the body is read. The lifecycle asks again under its lock."""
    actor, version = actor_of(request), Version.objects.named(name, label)
    permissions.require(actor, action, version)
    return actor, version


def _reason(request: Request) -> str:
    return str(requests.checked(requests.ReasonSerializer, request.data)["reason"])


def _current(version: Version, status: int = 200) -> Response:
    return Response(_VERSION(Version.objects.with_details().get(pk=version.pk)).data, status)
