"""Profiles."""

from collections.abc import Iterable, Sequence

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry import permissions
from registry.api.auth import actor_of
from registry.api.requests import ClosedShape, Shape, checked
from registry.catalog import profiles as views
from registry.errors import Invalid
from registry.lifecycle import profiles
from registry.models import Profile
from scanning import trifecta
from scanning.jsonvalue import JsonObject


class MemberSerializer(ClosedShape):
    name = s.CharField()
    tools = s.ListField(
        child=s.CharField(trim_whitespace=False),
        allow_null=True,
        default=None,
        help_text="Null is every approved tool, later ones too. An empty list is none.",
    )


class ProfileBodySerializer(ClosedShape):
    name = s.CharField(required=False)
    description = s.CharField(default="", allow_blank=True)
    servers = MemberSerializer(many=True, default=list)
    allowUnsandboxed = s.BooleanField(default=False)


class ProfileSerializer(ProfileBodySerializer):
    heldBack = s.ListField(child=s.DictField(), help_text="[{server, tool}], until their paths are accepted.")
    paths = s.DictField(help_text="{fingerprint, needsAcceptance, tools: by label, smallestRemoval}")
    acceptance = s.DictField(allow_null=True, help_text="The latest: {by, reason, at}")


class ProfileListSerializer(Shape):
    profiles = ProfileSerializer(many=True)


class AcceptPathsSerializer(Shape):
    fingerprint = s.CharField(help_text="Of the paths that the reviewer saw.")
    reason = s.CharField()


class ProfilesView(APIView):
    @extend_schema(operation_id="list_profiles", responses=ProfileListSerializer)
    def get(self, request: Request) -> Response:
        return Response({"profiles": [_describe(profile) for profile in Profile.objects.all()]})

    @extend_schema(
        operation_id="create_profile", request=ProfileBodySerializer, responses={201: ProfileSerializer}
    )
    def post(self, request: Request) -> Response:
        return Response(_save(request, None), 201)


class ProfileView(APIView):
    @extend_schema(operation_id="get_profile", responses=ProfileSerializer)
    def get(self, request: Request, name: str) -> Response:
        return Response(_describe(Profile.named(name)))

    @extend_schema(operation_id="save_profile", request=ProfileBodySerializer, responses=ProfileSerializer)
    def put(self, request: Request, name: str) -> Response:
        """Creates the profile, or replaces what it holds."""
        return Response(_save(request, name))

    @extend_schema(operation_id="delete_profile", responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        profiles.delete_profile(actor_of(request), Profile.named(name))
        return Response(status=204)


class AcceptPathsView(APIView):
    @extend_schema(operation_id="accept_paths", request=AcceptPathsSerializer, responses=ProfileSerializer)
    def post(self, request: Request, name: str) -> Response:
        """Accepts the exfiltration paths that the profile's tools make now. 409 if they have changed."""
        actor, profile = actor_of(request), Profile.named(name)
        permissions.require_reviewer(actor, "accept a profile's paths")
        body = checked(AcceptPathsSerializer, request.data)
        return Response(_describe(profiles.accept_paths(actor, profile, body["fingerprint"], body["reason"])))


def _save(request: Request, name: str | None) -> JsonObject:
    actor = actor_of(request)
    permissions.require_reviewer(actor, "change profiles")
    body = checked(ProfileBodySerializer, request.data)
    members = {member["name"]: member["tools"] for member in body["servers"]}
    if len(members) < len(body["servers"]):
        raise Invalid.about("servers", "A server is listed twice.")
    profile = profiles.save_profile(
        actor,
        name or body.get("name", ""),
        members,
        description=body["description"],
        allow_unsandboxed=body["allowUnsandboxed"],
        must_be_new=name is None,
    )
    return _describe(profile)


def _describe(profile: Profile) -> JsonObject:
    view = views.ProfileView(profile)
    members = profile.members.order_by("server__name").values_list("server__name", "tools")
    return {
        "name": profile.name,
        "description": profile.description,
        "servers": [{"name": name, "tools": tools} for name, tools in members],
        "allowUnsandboxed": profile.allow_unsandboxed,
        "heldBack": _tools(profile.held_back),
        "paths": {
            "fingerprint": view.fingerprint,
            "needsAcceptance": view.needs_acceptance,
            "tools": {
                label: _tools(role for role in view.roles if role.label == label) for label in trifecta.LABELS
            },
            "smallestRemoval": _tools(trifecta.smallest_removal(view.roles)),
        },
        "acceptance": profile.acceptance or None,
    }


def _tools(pairs: Iterable[Sequence[str]]) -> list[JsonObject]:
    return [{"server": pair[0], "tool": pair[1]} for pair in sorted(map(tuple, pairs))]
