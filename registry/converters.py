"""Path converters that the API and the pages share."""

from django.urls import register_converter
from django.urls.converters import StringConverter


class ServerName(StringConverter):
    """`namespace/name`. WSGI servers decode %2F before routing, so both spellings arrive as this one."""

    regex = "[^/]+/[^/]+"


register_converter(ServerName, "server")
