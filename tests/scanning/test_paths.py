from itertools import product

from scanning.paths import format_path, walk


def test_a_path_reads_like_code():
    path = ("tools", 3, "inputSchema", "properties", "a b", "description")
    assert format_path(path) == 'tools[3].inputSchema.properties["a b"].description'


def test_different_paths_never_print_alike():
    steps = [0, "0", "", "a", "a.a", "a[0]", '"]["', "\\", "\n", "\\n", "\u200b", "\\u200b", "a\n"]
    paths = [path for length in range(4) for path in product(steps, repeat=length)]
    printed = {format_path(path) for path in paths}
    assert len(printed) == len(paths)
    assert all(text.isprintable() for text in printed)


def test_walk_yields_leaves_and_empty_containers_in_document_order():
    assert list(walk({"z": [1, {}], "a": {"b": None, "c": []}, "m": ""}, ("root",))) == [
        (("root", "z", 0), 1),
        (("root", "z", 1), {}),
        (("root", "a", "b"), None),
        (("root", "a", "c"), []),
        (("root", "m"), ""),
    ]
    assert list(walk("leaf")) == [((), "leaf")]
