from django.urls import include, path

urlpatterns = [
    path("", include("registry.api.standard.urls")),
    path("", include("registry.api.urls")),
    path("", include("registry.web.urls")),
]

handler400 = "registry.web.errors.bad_request"
handler403 = "registry.web.errors.forbidden"
handler404 = "registry.web.errors.not_found"
handler429 = "registry.web.errors.too_many_requests"  # django-allauth looks for this one
handler500 = "registry.web.errors.server_error"
