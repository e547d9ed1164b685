from collections.abc import Callable

from django.http import HttpResponseBase
from django.urls import path, re_path
from drf_spectacular.views import SpectacularJSONAPIView

from registry import converters  # noqa: F401 (registers <server:…>)
from registry.api import (
    catalog,
    comments,
    events,
    exports,
    imports,
    machines,
    oauth,
    observations,
    packages,
    patterns,
    problems,
    profiles,
    servers,
    webhooks,
)

_VERSION = "servers/<server:name>/versions/<str:version>"
_ROUTES: dict[str, Callable[..., HttpResponseBase]] = {
    "catalog": catalog.CatalogView.as_view(),
    "changes": catalog.ChangesView.as_view(),
    "descriptors/<str:digest>": catalog.DescriptorView.as_view(),
    "servers": servers.ServersView.as_view(),
    "servers/<server:name>/suspend": servers.KillSwitchView.as_view(),
    _VERSION: servers.VersionView.as_view(),
    f"{_VERSION}/approve": servers.ApproveView.as_view(),
    f"{_VERSION}/reject": servers.RejectView.as_view(),
    f"{_VERSION}/withdraw": servers.WithdrawView.as_view(),
    f"{_VERSION}/suspend": servers.SuspendView.as_view(),
    f"{_VERSION}/check": servers.CheckView.as_view(),
    f"{_VERSION}/comments": comments.CommentsView.as_view(),
    f"{_VERSION}/credential": servers.CredentialView.as_view(),
    f"{_VERSION}/oauth": oauth.OAuthView.as_view(),
    f"{_VERSION}/descriptor": servers.UploadView.as_view(),
    f"{_VERSION}/provenance": packages.ProvenanceView.as_view(),
    f"{_VERSION}/newer": packages.NewerReleaseView.as_view(),
    "locks/<str:digest>": packages.LockView.as_view(),
    f"{_VERSION}/observations": observations.ObservationsView.as_view(),
    "servers/<server:name>/tools": servers.ToolPolicyView.as_view(),
    "profiles": profiles.ProfilesView.as_view(),
    "profiles/<str:name>": profiles.ProfileView.as_view(),
    "profiles/<str:name>/accept": profiles.AcceptPathsView.as_view(),
    "exports": exports.ExportsView.as_view(),
    "exports/<str:format_name>": exports.ExportView.as_view(),
    "exports/<str:format_name>/left-out": exports.LeftOutView.as_view(),
    "webhooks": webhooks.WebhooksView.as_view(),
    "webhooks/<str:webhook>": webhooks.WebhookView.as_view(),
    "webhooks/<str:webhook>/test": webhooks.WebhookTestView.as_view(),
    "imports": imports.ImportsView.as_view(),
    "approvals": imports.BulkApprovalView.as_view(),
    "patterns": patterns.PatternsView.as_view(),
    "patterns/<str:name>": patterns.PatternView.as_view(),
    "endpoints": machines.EndpointsView.as_view(),
    "machines": machines.MachinesView.as_view(),
    "events": events.EventsView.as_view(),
    "openapi.json": SpectacularJSONAPIView.as_view(authentication_classes=[]),
}

urlpatterns = [
    *(path(f"api/v1/{route}", view) for route, view in _ROUTES.items()),
    *(path(f"api/v1/{route}/", view) for route, view in _ROUTES.items()),  # served, not redirected
    path(".well-known/jwks.json", catalog.KeySetView.as_view()),
    re_path("^api/", problems.unknown_route),
]
