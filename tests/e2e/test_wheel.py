"""The wheel, installed away from the checkout. TEST_RUNTIME_PYTHON names a Python without the dev tools."""

import os
import re
import subprocess
import sys
import zipfile

import httpx2
import pytest

from tests.support.deployment import CHECKOUT, Embedded


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, as `build` does by default."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT], check=True
    )
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_two_packages_with_every_template(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == {"registry", "scanning"}
    templates = [path.relative_to(CHECKOUT) for path in (CHECKOUT / "templates").rglob("*.html")]
    assert templates
    assert {f"registry/{path}" for path in templates} <= set(names)


def test_the_installed_wheel_serves_pages_and_static_files(wheel, tmp_path, monkeypatch):
    python = os.environ.get("TEST_RUNTIME_PYTHON", sys.executable)
    install = ["uv", "pip", "install", "--offline", "--no-cache", "--no-deps", "--python", python]
    subprocess.run([sys.executable, "-m", *install, "--target", tmp_path, wheel], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))  # ahead of any editable install
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)

    deployment = Embedded()
    deployment.command = (str(tmp_path / "bin" / "pinledger"), "serve")
    with deployment, httpx2.Client(base_url=deployment.url, follow_redirects=True, trust_env=False) as client:
        assert list((tmp_path / "registry").glob("__pycache__/wsgi.*")), "it ran from somewhere else"
        page = client.get(deployment.setup_link)
        assert (page.status_code, 'type="password"' in page.text) == (200, True)
        assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page.text)
        assert assets
        assert [client.get(asset).status_code for asset in assets] == [200] * len(assets)
