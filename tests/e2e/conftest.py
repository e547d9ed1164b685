import pytest

from tests.support.deployment import Cluster, Embedded


@pytest.fixture(params=["embedded", "cluster"])
def deployment(request, smtp):
    """A running registry with nobody in it. It checks every 2 s, and mails the `smtp` fixture."""
    settings = {"CHECK_INTERVAL": 2, "EMAIL_URL": smtp.url}
    if request.param == "cluster":
        chosen = Cluster(request.getfixturevalue("postgres"), **settings)
    else:
        chosen = Embedded(**settings)
    with chosen:
        yield chosen
