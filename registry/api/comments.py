"""The discussion of a version between its owners and the reviewers."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.auth import actor_of
from registry.api.paging import newest_first
from registry.api.requests import ClosedShape, PageQuerySerializer, Shape, checked
from registry.lifecycle import comments
from registry.models import Version


class NewCommentSerializer(ClosedShape):
    text = s.CharField()
    asksChanges = s.BooleanField(source="asks_changes", default=False, help_text="Only reviewers can.")


class CommentSerializer(Shape):
    id = s.IntegerField()
    author = s.CharField(source="author.username")
    text = s.CharField()
    asksChanges = s.BooleanField(source="asks_changes")
    at = s.DateTimeField(source="created_at")


class CommentPageSerializer(Shape):
    comments = CommentSerializer(many=True)
    nextCursor = s.CharField(allow_null=True)


class CommentsView(APIView):
    @extend_schema(
        operation_id="list_comments", parameters=[PageQuerySerializer], responses=CommentPageSerializer
    )
    def get(self, request: Request, name: str, version: str) -> Response:
        """Newest first. Only the version's owners and the reviewers can read them."""
        found = Version.objects.named(name, version)
        comments.require_part(actor_of(request), found)
        query = checked(PageQuerySerializer, request.query_params)
        page, cursor = newest_first(found.comments.select_related("author"), query, {})
        return Response(CommentPageSerializer({"comments": page, "nextCursor": cursor}).data)

    @extend_schema(
        operation_id="add_comment", request=NewCommentSerializer, responses={201: CommentSerializer}
    )
    def post(self, request: Request, name: str, version: str) -> Response:
        """Sending the latest comment again adds nothing, so a retry is safe."""
        actor, found = actor_of(request), Version.objects.named(name, version)
        comments.require_part(actor, found)
        comment = comments.add_comment(actor, found, **checked(NewCommentSerializer, request.data))
        return Response(CommentSerializer(comment).data, 201)
