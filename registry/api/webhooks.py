"""Webhooks, for admins."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.auth import actor_of
from registry.api.requests import ClosedShape, Shape, checked
from registry.lifecycle import webhooks
from registry.models import Webhook
from registry.models.ledger import timestamp
from registry.notifications.webhooks import TOPICS, health
from scanning.jsonvalue import JsonObject


class WebhookBodySerializer(ClosedShape):
    name = s.CharField()
    url = s.CharField(help_text="Never shown again, since it may hold a secret.")
    topics = s.ListField(child=s.CharField(), default=list(TOPICS), help_text=f"Any of: {', '.join(TOPICS)}.")


class WebhookSerializer(Shape):
    name = s.CharField()
    origin = s.CharField()
    topics = s.ListField(child=s.CharField())
    waiting = s.IntegerField(help_text="Messages that it hasn't taken yet.")
    error = s.CharField(allow_null=True)
    deliveredAt = s.DateTimeField(allow_null=True)


class NewWebhookSerializer(WebhookSerializer):
    secret = s.CharField(help_text="Verifies its messages. Shown only here.")


class WebhookListSerializer(Shape):
    webhooks = WebhookSerializer(many=True)


class WebhooksView(APIView):
    @extend_schema(operation_id="list_webhooks", responses=WebhookListSerializer)
    def get(self, request: Request) -> Response:
        webhooks.require_manager(actor_of(request))
        return Response({"webhooks": [_describe(webhook) for webhook in Webhook.objects.filter(team=None)]})

    @extend_schema(
        operation_id="add_webhook", request=WebhookBodySerializer, responses={201: NewWebhookSerializer}
    )
    def post(self, request: Request) -> Response:
        actor = actor_of(request)
        webhooks.require_manager(actor)
        webhook, secret = webhooks.add_webhook(actor, **checked(WebhookBodySerializer, request.data))
        return Response({**_describe(webhook), "secret": secret}, 201, headers={"Cache-Control": "no-store"})


class WebhookView(APIView):
    @extend_schema(operation_id="delete_webhook", responses={204: None})
    def delete(self, request: Request, webhook: str) -> Response:
        webhooks.delete_webhook(actor_of(request), webhook)
        return Response(status=204)


class WebhookTestView(APIView):
    @extend_schema(operation_id="test_webhook", request=None, responses={202: None})
    def post(self, request: Request, webhook: str) -> Response:
        """Queues a test message. The list of webhooks shows how it went."""
        webhooks.send_test(actor_of(request), webhook)
        return Response(status=202)


def _describe(webhook: Webhook) -> JsonObject:
    state = health(webhook)
    return {
        "name": webhook.name,
        "origin": webhook.origin,
        "topics": webhook.topics,
        "waiting": state.waiting,
        "error": state.error or None,
        "deliveredAt": state.delivered_at and timestamp(state.delivered_at),
    }
