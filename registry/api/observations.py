"""What consumers report."""

from typing import get_args

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.auth import HasToken, caller_of
from registry.api.requests import Shape, checked
from registry.errors import Invalid
from registry.lifecycle import observations
from registry.models import Token
from scanning.errors import UnpinnableError
from scanning.observation import View


class ObservationSerializer(Shape):
    descriptor = s.JSONField(help_text="What the consumer was served. Part of the lists is fine.")
    view = s.ChoiceField(get_args(View), default="raw", help_text="core: an SDK has stripped unknown keys.")


class ObservationResultSerializer(Shape):
    result = s.ChoiceField(get_args(observations.Result))


class ObservationsView(APIView):
    permission_classes = [HasToken]

    @extend_schema(
        operation_id="observe", request=ObservationSerializer, responses=ObservationResultSerializer
    )
    def post(self, request: Request, name: str, version: str) -> Response:
        """A gateway's report of an unapproved item suspends the version, and a person's opens a review."""
        token = Token.objects.select_related("user").filter(pk=caller_of(request).token_id or 0).get()
        found = observations.version_held_by(token, name, version)
        try:
            body = checked(ObservationSerializer, request.data)
        except Invalid as refusal:
            if not isinstance(refusal.__cause__, UnpinnableError):
                raise
            return Response({"result": observations.observe_unpinnable(token, found, refusal.__cause__)})
        return Response({"result": observations.observe(token, found, body["descriptor"], body["view"])})
