import pytest

from tests.support.package_index import PackageIndex


@pytest.fixture(scope="module")
def running_index():
    with PackageIndex() as index:
        yield index, index.indexes()


@pytest.fixture
def index(running_index):
    index = running_index[0]
    for state in (index.releases, index.broken, index.routes, index.requests):
        state.clear()
    index.down = index.html = False
    return index


@pytest.fixture
def indexes(running_index):
    return running_index[1]


@pytest.fixture
def cache(tmp_path):
    (tmp_path / "data").mkdir(mode=0o700)
    return tmp_path / "data" / "cache"
