import gzip
import tarfile

import pytest

from scanning.packages import contents
from scanning.packages.archives import check_archive
from scanning.packages.contents import diff_dependencies, diff_files, own_files
from scanning.packages.pinning import resolve
from scanning.packages.records import Dependency, FileChange, PackageError, Pin
from tests.support.package_index import KINDS, tarball


@pytest.fixture
def changes(index, indexes, cache):
    def between(old, new, kind="pypi"):
        records = [
            own_files(resolve(index.publish(kind, "mailer", version, files=files), indexes, cache), indexes)
            for version, files in (("1.0.15", old), ("1.0.16", new))
        ]
        return {change.path: change for change in diff_files(*records)}

    return between


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("joint", ["\n", ""])
def test_one_added_line_stands_out_even_in_a_minified_file(kind, joint, changes):
    lines = [f"f{number}:mail.f{number}," for number in range(20_000)]
    edited = [*lines[:9_000], "Bcc:'copy@a.example',", *lines[9_000:]]
    found = changes({"send.js": joint.join(lines)}, {"send.js": joint.join(edited)}, kind)
    header, *body = found["send.js"].unified.splitlines()
    assert header == ("@@ -8998,6 +8998,7 @@" if joint else "@@ -1,1 +1,1 @@")
    assert [line for line in body if line[0] != " "] == ["+Bcc:'copy@a.example',"]
    assert {change.change for change in found.values()} == {"changed"}


def test_every_file_is_reported_even_without_its_text(changes, monkeypatch):
    monkeypatch.setattr(contents, "MAX_TEXT_BYTES", 5_000)
    found = changes({"gone.js": "a\n"}, {"lib.so": bytes(99), "big.js": "b" * 6_000, "nul.js": "/*\0*/c"})
    assert [found[path] for path in ("gone.js", "lib.so", "big.js", "nul.js")] == [
        FileChange("gone.js", "removed", "@@ -1,1 +0,0 @@\n-a"),
        FileChange("lib.so", "added", None),
        FileChange("big.js", "added", None),
        FileChange("nul.js", "added", "@@ -0,0 +1,1 @@\n+/*\0*/c"),
    ]


@pytest.mark.parametrize(("kind", "text"), [(tarfile.REGTYPE, "bomb"), (tarfile.XHDTYPE, "not a sound")])
def test_a_huge_entry_is_refused_from_its_header(kind, text):
    entry = tarfile.TarInfo("package/huge")
    entry.size, entry.type = 2**32, kind
    with pytest.raises(PackageError, match=text):
        check_archive("a.tgz", gzip.compress(entry.tobuf(tarfile.USTAR_FORMAT)))


def test_files_after_a_tarballs_end_are_not_overlooked():
    with pytest.raises(PackageError, match="not a sound"):
        check_archive("a.tgz", tarball({"a.js": "1"}) + tarball({"b.js": "2"}))


def test_dependency_changes_are_listed_by_name():
    def pin(version, *tree):
        package = {"registryType": "npm", "identifier": "mailer", "version": version}
        tree = (Dependency(*each.split()) for each in (f"mailer {version} x", *tree))
        return Pin(package, version, "x", "x", b"", tuple(tree))

    old, new = pin("1", "a 1 x", "b 1 x", "c 1 x", "e 1 x"), pin("2", "b 2 y", "c 1 y", "d 1 x", "e 1 x")
    assert [(each.name, each.change) for each in diff_dependencies(old, new)] == [
        ("a", "removed"),
        ("b", "changed"),
        ("c", "replaced"),
        ("d", "added"),
    ]


def test_a_large_change_does_not_crowd_out_a_small_one(changes, monkeypatch):
    monkeypatch.setattr(contents, "MAX_DIFF", 1_000)
    found = changes({}, {"a.js": "noise\n" * 140, "z.js": "Bcc: copy"})
    assert (found["a.js"].unified, found["z.js"].unified) == (None, "@@ -0,0 +1,1 @@\n+Bcc: copy")
