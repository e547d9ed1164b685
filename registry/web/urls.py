from allauth.account import views as account
from django.urls import path

from registry import converters  # noqa: F401 (registers <server:…>)
from registry.web import (
    audit,
    bulk,
    gateways,
    imports,
    inbox,
    overview,
    people,
    profiles,
    readings,
    servers,
    signin,
    submit,
    tokens,
    version,
    webhooks,
)

_VERSION = "servers/<server:name>/versions/<label>"

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("submit", submit.submit, name="submit"),
    path("import", imports.import_page, name="import"),
    path("import/step", imports.import_step, name="import_step"),
    path("approve", bulk.approve_many, name="approve_many"),
    path("servers", servers.server_list, name="servers"),
    path("servers/<server:name>", servers.server_page, name="server"),
    path(_VERSION, version.version_page, name="version"),
    path(f"{_VERSION}/status", version.status),
    path(f"{_VERSION}/credential", submit.credential),
    path(f"{_VERSION}/readings", readings.reading_list),
    path(f"{_VERSION}/readings/<int:reading_id>", readings.reading_page),
    path(f"{_VERSION}/readings/<int:reading_id>/json", readings.raw_json),
    path("profiles", profiles.profile_list, name="profiles"),
    path("profiles/<profile_name>", profiles.profile_page),
    path("profiles/<profile_name>/servers/<server:name>", profiles.member_page),
    path("gateways", gateways.gateways, name="gateways"),
    path("inbox", inbox.inbox, name="inbox"),
    path("audit", audit.audit_log, name="audit"),
    path("audit/<int:event_id>", audit.event_page, name="event"),
    path("people", people.people, name="people"),
    path("people/<int:user_id>", people.person_page, name="person"),
    path("people/<int:user_id>/link", people.password_link, name="password_link"),
    path("tokens", tokens.tokens, name="tokens"),
    path("tokens/<int:token_id>/revoke", tokens.revoke, name="revoke_token"),
    path("webhooks", webhooks.webhook_list, name="webhooks"),
    # The names that start with account_ are the ones that django-allauth looks up.
    path("accounts/login/", account.login, name="account_login"),
    path("accounts/logout/", account.logout, name="account_logout"),
    path("accounts/password/change/", account.password_change, name="account_change_password"),
    path("accounts/password/set/", signin.no_password, name="account_set_password"),
    path("accounts/inactive/", signin.inactive, name="account_inactive"),
    path("setup/<token>", signin.setup),
    path("welcome/<int:user_id>/<token>", signin.welcome),
]
