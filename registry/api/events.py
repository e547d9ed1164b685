"""The audit log."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.auth import actor_of
from registry.api.paging import newest_first
from registry.api.replies import EventPageSerializer
from registry.api.requests import EventQuerySerializer, checked
from registry.permissions import visible_events


class EventsView(APIView):
    @extend_schema(
        operation_id="list_events", parameters=[EventQuerySerializer], responses=EventPageSerializer
    )
    def get(self, request: Request) -> Response:
        """Newest first. Members see the events of their teams' servers, and reviewers all."""
        query = checked(EventQuerySerializer, request.query_params)
        filters = {name: name for name in ("server", "version", "action", "actor")}
        page, cursor = newest_first(visible_events(actor_of(request)), query, filters)
        return Response(EventPageSerializer({"events": page, "nextCursor": cursor}).data)
