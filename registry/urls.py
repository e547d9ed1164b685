from django.urls import include, path

urlpatterns = [
    path("", include("registry.api.urls")),
    path("", include("registry.web.urls")),
]
