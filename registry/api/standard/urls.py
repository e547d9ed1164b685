"""`registry.api.express` has already dropped doubled and trailing slashes."""

from django.urls import include, path, re_path

from registry import converters  # noqa: F401 (registers <server:…>)
from registry.api.standard import publishing, reads

_READS = [
    path("servers", reads.servers),
    path("servers/<server:name>/versions/<str:label>", reads.version),
    path("servers/<server:name>/versions", reads.versions),
]
_WRITES = [
    path("publish", publishing.PublishView.as_view()),
    path("validate", publishing.ValidateView.as_view()),
]

urlpatterns = [
    re_path(r"^v0(?:\.1)?/", include(_READS + _WRITES)),
    # Some clients add no version to the base URL.
    re_path(r"^link/(?P<link>[^/]+)/(?:v0(?:\.1)?/)?", include(_READS)),
    re_path(r"^(?:link/(?P<link>[^/]+)/)?openapi\.yaml$", reads.openapi),
    re_path(r"^(?:link|v0(?:\.1)?)(?:/|\Z)", reads.unknown_route),
]
