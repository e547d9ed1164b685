import hashlib
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from scanning.packages import limits
from scanning.packages.cache import finish_cleaning
from scanning.packages.pinning import install, installed, recheck, resolve
from scanning.packages.records import (
    DigestMismatchError,
    IndexUnavailableError,
    PackageError,
    PackageMissingError,
    Pin,
)
from tests.support.package_index import KINDS, PackageIndex, needs_npm

each_kind = pytest.mark.parametrize("kind", KINDS)


@each_kind
def test_a_range_is_pinned_with_its_whole_tree(kind, index, indexes, cache):
    index.publish(kind, "helper", "1.0.0")
    for version in ("1.0.0", "1.1.0", "2.0.0"):
        package = index.publish(kind, "mailer", version, dependencies={"helper": ">=1"})
    pin = resolve(package | {"version": "<2"}, indexes, cache)
    algorithm = "sha512" if kind == "npm" else "sha256"
    digest = hashlib.new(algorithm, index.release(kind, "mailer", "1.1.0").data).hexdigest()
    assert (pin.version, pin.requested, pin.artifact_digest) == ("1.1.0", "<2", f"{algorithm}:{digest}")
    assert [(each.name, each.version) for each in pin.dependencies] == [
        ("helper", "1.0.0"),
        ("mailer", "1.1.0"),
    ]
    assert Pin.from_json(json.loads(json.dumps(pin.to_json()))) == pin
    assert resolve(pin.package, indexes, cache).lock == pin.lock

    index.publish(kind, "helper", "1.5.0")
    install(pin, indexes, cache)
    assert not any("1.5.0" in path for path, _ in index.requests)


@needs_npm
def test_npm_itself_installs_the_lock_from_a_mirror(index, indexes, cache, tmp_path):
    index.publish("npm", "helper", "1.0.0")
    package = index.publish("npm", "@corp/mailer", "1.0.0", dependencies={"alias": "npm:helper@^1"})
    pin = resolve(package, indexes, cache)
    (tmp_path / "package-lock.json").write_bytes(pin.lock)
    (tmp_path / "package.json").write_text(json.dumps(json.loads(pin.lock)["packages"][""]))
    variables = index.environment | {"HOME": str(tmp_path)}
    subprocess.run(
        ["npm", "ci", "--no-audit", "--no-update-notifier"], cwd=tmp_path, env=variables, check=True
    )

    def files(tree):
        return {path.relative_to(tree): path.read_bytes() for path in tree.glob("node_modules/**/*.js")}

    assert files(tmp_path) == files(install(pin, indexes, cache)) != {}


@each_kind
def test_a_missing_package_or_version_is_named_and_leaves_nothing(kind, index, indexes, cache):
    package = index.publish(kind, "mailer", "1.0.0")
    for change, text in (({"identifier": "absent"}, "named absent"), ({"version": "9.0.0"}, "9.0.0")):
        with pytest.raises(PackageMissingError, match=text):
            resolve(package | change, indexes, cache)
    assert list(cache.iterdir()) == []


@each_kind
def test_an_outage_for_one_dependency_gives_no_partial_lock(kind, index, indexes, cache):
    optional = {"manifest": {"optionalDependencies": {"helper": "*"}}}
    package = index.publish(
        kind, "mailer", "1.0.0", **(optional if kind == "npm" else {"dependencies": {"helper": ""}})
    )
    index.broken.add("helper")
    with pytest.raises(IndexUnavailableError, match="503"):
        resolve(package, indexes, cache)


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        *(
            pytest.param("npm", source, marks=needs_npm)
            for source in ("URL/x.tgz", "git+URL/x.git", "file:../x")
        ),
        ("pypi", " @ URL/helper-1-py3-none-any.whl"),
        ("pypi", " @ git+URL/x.git"),
    ],
)
def test_a_dependency_from_outside_the_index_is_refused_and_not_fetched(kind, source, index, indexes, cache):
    with PackageIndex() as other:
        package = index.publish(
            kind, "mailer", "1.0.0", dependencies={"helper": source.replace("URL", other.url)}
        )
        with pytest.raises(PackageError, match="git repository, a URL or a file"):
            resolve(package, indexes, cache)
        assert other.requests == []


@needs_npm
def test_a_shrinkwrap_and_bundled_dependencies_are_in_the_tree(index, indexes, cache):
    for version in ("1.0.0", "1.1.0"):
        index.publish("npm", "helper", version)
    places = {"": {"dependencies": {"helper": "^1"}}, "node_modules/helper": {"version": "1.0.0"}}
    index.publish(
        "npm",
        "wrapped",
        "1.0.0",
        dependencies={"helper": "^1"},
        manifest={"_hasShrinkwrap": True},
        files={"npm-shrinkwrap.json": json.dumps({"lockfileVersion": 3, "packages": places})},
    )
    package = index.publish(
        "npm",
        "mailer",
        "1.0.0",
        dependencies={"inner": "3", "wrapped": "1"},
        manifest={"bundleDependencies": ["inner"]},
        files={"node_modules/inner/package.json": '{"name": "inner", "version": "3.0.0"}'},
    )
    pin = resolve(package, indexes, cache)
    assert {("inner", "3.0.0"), ("helper", "1.0.0")} <= {(d.name, d.version) for d in pin.dependencies}
    tree = install(pin, indexes, cache)
    assert {"inner", "helper"} <= {path.parent.name for path in tree.rglob("package.json")}
    assert recheck(pin, indexes, whole_lock=True).state == "same"


@each_kind
def test_nothing_of_a_package_runs_while_it_is_installed(kind, index, indexes, cache, tmp_path):
    marker = tmp_path / "ran"
    scripts = dict.fromkeys(("preinstall", "install", "postinstall", "prepare"), f"touch {marker}")
    files = {"start.pth": f"import os; open({str(marker)!r}, 'w')\n"}
    package = index.publish(kind, "mailer", "1.0.0", manifest={"scripts": scripts}, files=files)
    tree = install(resolve(package, indexes, cache), indexes, cache)
    assert list(tree.rglob("start.pth"))
    assert not marker.exists()


def test_a_package_with_only_source_is_not_built(index, indexes, cache):
    package = index.publish("pypi", "mailer", "1.0.0")
    index.release("pypi", "mailer", "1.0.0").filename = "mailer-1.0.0.tar.gz"
    with pytest.raises(PackageError, match="no source is built"):
        resolve(package, indexes, cache)


@each_kind
def test_other_bytes_for_a_dependency_are_not_installed(kind, index, indexes, cache):
    index.publish(kind, "helper", "1.0.0")
    pin = resolve(index.publish(kind, "mailer", "1.0.0", dependencies={"helper": ">=1"}), indexes, cache)
    index.release(kind, "helper", "1.0.0").served = index.release(kind, "mailer", "1.0.0").data
    with pytest.raises(DigestMismatchError, match="helper"):
        install(pin, indexes, cache)
    assert list(cache.iterdir()) == []


@each_kind
@pytest.mark.parametrize(
    ("files", "text"),
    [({"zeros": bytes(3_000_000)}, "archive bomb"), ({"../../out": "x"}, "leads out of its folder")],
)
def test_a_harmful_archive_is_refused_and_leaves_nothing(
    kind, files, text, index, indexes, cache, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**21)
    with pytest.raises(PackageError, match=text):
        install(resolve(index.publish(kind, "mailer", "1.0.0", files=files), indexes, cache), indexes, cache)
    assert list(cache.parent.rglob("*")) == [cache]


def test_the_cache_drops_the_oldest_tree_that_is_not_in_use(index, indexes, cache, monkeypatch):
    pins = [resolve(index.publish("pypi", name, "1.0.0"), indexes, cache) for name in "abc"]
    monkeypatch.setattr(limits, "MAX_CACHE_BYTES", 45_000)  # two of them
    (cache / "work-of-a-killed-process").mkdir()
    with installed(pins[0], indexes, cache) as held:
        trees = [held, *(install(pin, indexes, cache) for pin in pins[1:])]
    assert [tree.exists() for tree in trees] == [True, False, True]
    finish_cleaning()
    assert len(list(cache.iterdir())) == 2


def test_installs_at_once_share_one_tree_which_then_needs_no_index(index, indexes, cache):
    pin = resolve(index.publish("pypi", "mailer", "1.0.0"), indexes, cache)
    with ThreadPoolExecutor(4) as pool:
        (tree,) = set(pool.map(lambda _: install(pin, indexes, cache), range(4)))
    index.down = True
    assert install(pin, indexes, cache) == tree
    finish_cleaning()
    assert list(cache.iterdir()) == [tree.parent]


@pytest.mark.parametrize(
    ("kind", "html"), [pytest.param("npm", False, marks=needs_npm), ("pypi", False), ("pypi", True)]
)
def test_a_recheck_tells_change_withdrawal_and_outage_apart(kind, html, index, indexes, cache, monkeypatch):
    index.html = html
    pin = resolve(index.publish(kind, "mailer", "1.9.0"), indexes, cache)
    monkeypatch.delattr(subprocess, "Popen")

    def status():
        found = recheck(pin, indexes)
        return found.state, found.newer_version

    assert status() == ("same", None)
    index.publish(kind, "mailer", "1.10.0")
    assert status() == ("same", "1.10.0")
    for answer in (
        (503, {}, b""),
        (403, {}, b""),
        b"<html><a href='/login'>Sign in</a>",
        b'{"error": "busy"}',
    ):
        index.routes = dict.fromkeys(("/npm/mailer", "/simple/mailer/"), answer)
        with pytest.raises(IndexUnavailableError):
            status()
    index.routes.clear()
    index.replace(kind, "mailer", "1.9.0")
    assert status()[0] == "changed"
    index.withdraw(kind, "mailer", "1.9.0")
    assert status() == ("withdrawn", "1.10.0")
    index.withdraw(kind, "mailer", "1.10.0")
    assert status() == ("withdrawn", None)


@pytest.mark.parametrize(
    ("tag", "state"),
    [("1-py3-none-any", "changed"), ("py3-none-win_amd64", "changed"), ("py30-none-any", "same")],
)
def test_a_late_wheel_is_a_change_if_an_installer_would_prefer_it(tag, state, index, indexes, cache):
    pin = resolve(index.publish("pypi", "mailer", "1.0.0"), indexes, cache)
    index.publish("pypi", "mailer", "1.0.0", tag=tag)
    assert recheck(pin, indexes).state == state


def test_a_yanked_release_is_withdrawn(index, indexes, cache):
    pin = resolve(index.publish("pypi", "mailer", "1.0.0"), indexes, cache)
    index.release("pypi", "mailer", "1.0.0").yanked = True
    assert recheck(pin, indexes).state == "withdrawn"
    with pytest.raises(PackageMissingError, match="yanked"):
        resolve(pin.package, indexes, cache)


@each_kind
def test_a_recheck_of_the_whole_lock_finds_a_changed_or_vanished_dependency(kind, index, indexes, cache):
    for name in ("aide", "helper"):
        index.publish(kind, name, "2.0.0")
    package = index.publish(kind, "mailer", "1.0.0", dependencies={"aide": ">=1", "helper": ">=1"})
    pin = resolve(package, indexes, cache)
    index.release(kind, "helper", "2.0.0").yanked = True
    assert recheck(pin, indexes, whole_lock=True).state == "same"
    index.broken.add("aide")
    with pytest.raises(IndexUnavailableError):
        recheck(pin, indexes, whole_lock=True)
    index.replace(kind, "helper", "2.0.0")
    assert (recheck(pin, indexes).state, recheck(pin, indexes, whole_lock=True).state) == ("same", "changed")
    index.withdraw(kind, "helper", "2.0.0")
    assert recheck(pin, indexes, whole_lock=True).state == "withdrawn"


@pytest.mark.parametrize("html", [False, True])
@pytest.mark.parametrize("reason", ["{}", "#sha256={}", '"sha256": "{}"', ' href="#sha256={}"'])
def test_a_pinned_digest_in_a_publishers_text_hides_no_change(html, reason, index, indexes, cache):
    index.html = html
    index.publish("pypi", "helper", "2.0.0")
    pin = resolve(index.publish("pypi", "mailer", "1.0.0", dependencies={"helper": ">=1"}), indexes, cache)
    index.replace("pypi", "helper", "2.0.0")
    index.release("pypi", "helper", "2.0.0").yanked = reason.format(pin.dependencies[0].digest[7:])
    assert recheck(pin, indexes, whole_lock=True).state == "changed"


@each_kind
def test_a_404_is_a_withdrawal_only_from_an_index_that_is_up(kind, index, indexes, cache):
    alone = resolve(index.publish(kind, "helper", "2.0.0"), indexes, cache)
    pin = resolve(index.publish(kind, "mailer", "1.0.0", dependencies={"helper": ">=1"}), indexes, cache)
    page = 404, {"Content-Type": "text/html"}, b"<html>Not found</html>"
    index.routes = dict.fromkeys(("/npm/mailer", "/simple/mailer/"), page)
    assert recheck(pin, indexes).state == "withdrawn"
    index.routes |= dict.fromkeys(("/npm/helper", "/simple/helper/"), page)
    for each in (pin, alone):
        with pytest.raises(IndexUnavailableError, match="404"):
            recheck(each, indexes)


@pytest.mark.parametrize(("description_bytes", "downloads"), [(1, 1), (400_000, 2)])
def test_a_wheels_dependencies_are_read_from_its_end_if_they_lie_there(
    description_bytes, downloads, index, indexes, cache
):
    index.ranges = True
    index.publish("pypi", "helper", "1.0.0")
    metadata = "mailer-1.0.0.dist-info/METADATA"  # naming it here puts it before the description
    files = {"model": os.urandom(400_000), metadata: "", "description": os.urandom(description_bytes)}
    package = index.publish("pypi", "mailer", "1.0.0", files=files, dependencies={"helper": ">=1"})
    assert [each.name for each in resolve(package, indexes, cache).dependencies] == ["helper", "mailer"]
    assert sum("mailer-1.0.0" in path for path, _ in index.requests) == downloads


def test_each_dependency_is_asked_about_once_in_a_round(index, indexes, cache):
    for name in "abcd":
        index.publish("pypi", name, "1.0.0")
    package = index.publish("pypi", "mailer", "1.0.0", dependencies=dict.fromkeys("abcd", ""))
    pin, asked = resolve(package, indexes, cache), []
    for start in (7.1, 7.6):
        index.requests.clear()
        recheck(pin, indexes, rounds=(start, start + 0.5))
        asked.append(sorted(path.split("/")[2] for path, _ in index.requests))
    assert asked == [["c", "d", "mailer"], ["a", "b", "mailer"]]


@needs_npm
def test_a_long_listing_is_read_only_if_the_releases_own_document_does_not_confirm_it(index, indexes, cache):
    pin = resolve(index.publish("npm", "mailer", "1.0.0"), indexes, cache)
    index.publish("npm", "mailer", "1.1.0", manifest={"readme": "x" * 600_000})

    def status():
        index.requests.clear()
        found = recheck(pin, indexes)
        is_read_whole = index.requests[-1][0] == "/npm/mailer"
        return found.state, found.newer_version, is_read_whole

    def serve_documents():
        own = json.loads(index.answer("/npm/mailer")[2])["versions"]["1.0.0"]
        index.routes["/npm/mailer/1.0.0"] = json.dumps(own).encode()
        index.routes["/npm/mailer/latest"] = b'{"version": "1.1.0"}'

    assert status() == ("same", "1.1.0", True)
    serve_documents()
    assert status() == ("same", "1.1.0", False)
    index.replace("npm", "mailer", "1.0.0")
    serve_documents()
    assert status() == ("changed", "1.1.0", True)
    index.withdraw("npm", "mailer", "1.0.0")
    del index.routes["/npm/mailer/1.0.0"]
    assert status() == ("withdrawn", "1.1.0", True)
