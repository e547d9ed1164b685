import pytest
from django.conf import settings
from django.db import connection

from tests.settings import ON_POSTGRESQL
from tests.support.services import Postgres, Smtp


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if ON_POSTGRESQL:
        port = request.getfixturevalue("postgres").port
        settings.DATABASES["default"]["PORT"] = connection.settings_dict["PORT"] = port


@pytest.fixture
def smtp():
    with Smtp() as server:
        yield server
