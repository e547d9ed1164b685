"""The audit log."""

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.auth import actor_of
from registry.api.paging import newest_first
from registry.api.replies import EventPageSerializer
from registry.api.requests import EventQuerySerializer, checked
from registry.lifecycle import audit
from registry.web import audit_export

_DOWNLOADS = {(200, each.media_type): bytes for each in audit_export.FORMATS.values()}


class EventsView(APIView):
    @extend_schema(
        operation_id="list_events",
        parameters=[EventQuerySerializer],
        responses={200: EventPageSerializer, **_DOWNLOADS},
    )
    def get(self, request: Request) -> HttpResponse:
        """Newest first. Members see the events of their teams' servers, and reviewers all.

        As `csv` or `jsonl`: oldest first, up to 20,000 events or 16 MiB whatever the `limit`. If more follow,
        the `Link` header names the next part.
        """
        query = checked(EventQuerySerializer, request.query_params)
        events = audit.matching(actor_of(request), query)
        if query["format"] not in audit_export.FORMATS:
            page, cursor = newest_first(events, query, {})
            return Response(EventPageSerializer({"events": page, "nextCursor": cursor}).data)
        response, last_id = audit_export.download(events, query["format"], query.get("cursor", 0))
        if last_id is not None:
            following = request.query_params.copy()
            following["cursor"] = str(last_id)
            response["Link"] = f'<{request.path}?{following.urlencode()}>; rel="next"'
        return response
