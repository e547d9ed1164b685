"""Admins' own lint patterns."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry import permissions
from registry.api.auth import actor_of
from registry.api.requests import ClosedShape, Shape, checked
from registry.lifecycle import patterns
from registry.models import LintPattern
from scanning.lint import LEVELS


class PatternSerializer(ClosedShape):
    name = s.CharField()
    expression = s.CharField(trim_whitespace=False, help_text="RE2. Case is ignored unless it says (?-i).")
    level = s.ChoiceField(LEVELS)
    message = s.CharField(help_text="Why a match matters, and what to do.")


class PatternListSerializer(Shape):
    patterns = PatternSerializer(many=True)


class PatternsView(APIView):
    @extend_schema(operation_id="list_patterns", responses=PatternListSerializer)
    def get(self, request: Request) -> Response:
        permissions.require_reviewer(actor_of(request), "read lint patterns")
        return Response(PatternListSerializer({"patterns": LintPattern.objects.all()}).data)

    @extend_schema(operation_id="add_pattern", request=PatternSerializer, responses={201: PatternSerializer})
    def post(self, request: Request) -> Response:
        """Every version is then linted again."""
        actor = actor_of(request)
        permissions.require_admin(actor, "change lint patterns")
        return Response(
            PatternSerializer(patterns.add_pattern(actor, **checked(PatternSerializer, request.data))).data,
            201,
        )


class PatternView(APIView):
    @extend_schema(operation_id="delete_pattern", responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        patterns.delete_pattern(actor_of(request), name)
        return Response(status=204)
