"""A version's OAuth connection. Signing in as a person takes a browser, so that is on the version's page."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry import permissions
from registry.api import requests
from registry.api.auth import actor_of
from registry.lifecycle import oauth
from registry.models import Version


class ClientCredentialsSerializer(requests.ClosedShape):
    issuer = s.CharField(help_text="The secret is sent to this authorization server, or to none.")
    clientId = s.CharField(source="client_id")
    clientSecret = s.CharField(source="client_secret")
    scope = s.CharField(required=False, allow_blank=True, help_text="By default, what the server asks for.")


class OAuthConnectionSerializer(requests.Shape):
    issuer = s.CharField()
    grantType = s.CharField(help_text="authorization_code or client_credentials")
    clientId = s.CharField()
    scope = s.CharField(allow_blank=True)
    renewable = s.BooleanField()
    connectedBy = s.CharField()
    connectedAt = s.DateTimeField()
    lapsedAt = s.DateTimeField(allow_null=True)
    lapse = s.CharField(allow_null=True)


class OAuthView(APIView):
    @extend_schema(
        operation_id="connect_oauth", request=ClientCredentialsSerializer, responses=OAuthConnectionSerializer
    )
    def post(self, request: Request, name: str, version: str) -> Response:
        """Connects with client credentials, and checks with the token. The secret can't be read back."""
        actor, found = actor_of(request), Version.objects.named(name, version)
        permissions.require(actor, "set_credential", found)
        choices = oauth.Choices(**requests.checked(ClientCredentialsSerializer, request.data))
        oauth.connect_machine(actor, found, choices)
        return Response(oauth.connection_of(found))

    @extend_schema(operation_id="disconnect_oauth", responses={204: None})
    def delete(self, request: Request, name: str, version: str) -> Response:
        """Deletes the client's secret and the tokens."""
        oauth.disconnect(actor_of(request), Version.objects.named(name, version))
        return Response(status=204)
