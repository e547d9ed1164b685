"""An MCP server behind the SDK's own authorization server, whose person consents at once."""

import asyncio
import secrets
import threading
import time
from contextlib import contextmanager

from mcp.server.auth.middleware.client_auth import AuthenticationError, ClientAuthenticator
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.support.sdk_servers import serve


class Provider:
    """Refresh tokens rotate. `replies` scripts a path's answer, as (status, JSON)."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh, self.replies = {}, {}, {}, {}, {}
        self.lifetime, self.gives_refresh_token, self.token_delay = 3600, True, 0
        self.token_requests, self.built = 0, threading.Event()

    def add_client(self, client_id, secret, method, redirect_uri="http://testserver/oauth/callback"):
        self.clients[client_id] = OAuthClientInformationFull(
            client_id=client_id,
            client_secret=secret,
            token_endpoint_auth_method=method,
            redirect_uris=[redirect_uri],
            scope="read",
        )

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_urlsafe()
        fields = params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 60, **fields
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client, authorization_code.scopes, authorization_code.resource)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self._issue(client, scopes, refresh_token.resource)

    async def load_access_token(self, token):
        return self.access.get(token)

    def _issue(self, client, scopes, resource):
        access, refresh = secrets.token_urlsafe(), secrets.token_urlsafe()
        facts = {"client_id": client.client_id, "scopes": scopes, "resource": resource}
        self.access[access] = AccessToken(token=access, **facts)
        self.refresh[refresh] = RefreshToken(token=refresh, **facts)
        refresh = refresh if self.gives_refresh_token else None
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime)

    async def __call__(self, scope, receive, send):
        if scope["type"] == "lifespan":
            await asyncio.to_thread(self.built.wait, 10)  # the app needs to know its port
            return await self.app(scope, receive, send)
        request, app = Request(scope, receive), self.app
        body = await request.body()
        if scope["path"] == "/token":
            self.token_requests += 1
            await asyncio.sleep(self.token_delay)
        if scope["path"] in self.replies:
            status, document = self.replies[scope["path"]]
            app = JSONResponse(document, status)
        elif b"grant_type=client_credentials" in body:
            app = await self._client_credentials(request)
        unread = [{"type": "http.request", "body": body}]

        async def replay():
            return unread.pop() if unread else await receive()

        return await app(scope, replay, send)

    async def _client_credentials(self, request):
        """The SDK authenticates the client, but has no handler for this grant."""
        try:
            client = await ClientAuthenticator(self).authenticate_request(request)
        except AuthenticationError:
            return JSONResponse({"error": "invalid_client"}, 401)
        form = await request.form()
        token = self._issue(client, form["scope"].split(), form["resource"])
        return JSONResponse(token.model_dump(exclude={"refresh_token"}))


@contextmanager
def oauth_server(*, registers=True):
    provider = Provider()
    with serve(provider) as provider.url:
        provider.issuer = provider.url.removesuffix("/mcp")
        auth = AuthSettings(
            issuer_url=provider.issuer,
            resource_server_url=provider.url,
            validate_token_resource=True,
            required_scopes=["read"],
            client_registration_options=ClientRegistrationOptions(enabled=registers),
        )
        provider.mcp = MCPServer("guarded", auth=auth, auth_server_provider=provider, log_level="ERROR")
        provider.mcp.add_tool(lambda: "", name="whoami", description="Names the caller.")
        provider.app = provider.mcp.streamable_http_app()
        provider.built.set()
        yield provider
