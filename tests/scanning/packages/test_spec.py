import json

import pytest

from scanning.packages.records import BadPackageError
from scanning.packages.spec import arguments, command_line, environment, package_key, split_package


def split(kind="npm", identifier="mailer", **more):
    return split_package({"registryType": kind, "identifier": identifier, **more})


@pytest.mark.parametrize("kind", ["npm", "pypi"])
@pytest.mark.parametrize(
    "name",
    ["--help", "-e", "https://a.example/x.tgz", "git+ssh://a.example/x", "user/repo", "../x", "x.tgz", "", 7],
)
def test_a_name_that_is_not_in_an_index_is_refused(kind, name):
    with pytest.raises(BadPackageError, match="identifier"):
        split(kind, name)


@pytest.mark.parametrize("kind", ["npm", "pypi"])
@pytest.mark.parametrize("version", ["file:..", "user/repo", "npm:other@1", "1\n-e .", "1.tgz", "..", 1.2])
def test_a_version_that_names_another_source_is_refused(kind, version):
    with pytest.raises(BadPackageError, match="version"):
        split(kind, version=version)


@pytest.mark.parametrize(
    "more",
    [
        {"runtimeArguments": [{"type": "named", "name": "--registry", "value": "https://a.example"}]},
        {"runtimeArguments": ["-p", "another", "mailer"]},
        {"runtimeArguments": ["-p", "mailer", "../../sh"]},
        {"transport": {"type": "sse"}},
        {"environmentVariables": [{"name": "NODE_OPTIONS", "value": "--require=x"}]},
        {"environmentVariables": [{"name": "A=B"}]},
        {"environmentVariables": {"A": "b"}},
        {"packageArguments": [{"value": "a\0"}]},
        {"packageArguments": [{"value": "{a}", "variables": []}]},
        {"packageArguments": ["x"] * 101},
    ],
)
def test_what_could_change_the_program_or_is_malformed_is_refused(more):
    with pytest.raises(BadPackageError):
        split(**more)


@pytest.mark.parametrize(
    ("package", "line"),
    [
        (("npm", "@a/b@1.2.3", {"runtimeArguments": ["-y"]}), "npx -y @a/b@1.2.3"),
        (("npm", "b", {"runtimeArguments": ["-p", "b@2.0.0", "c"]}), "npx -y --package b@2.0.0 c"),
        (("pypi", "b==1.0", {"packageArguments": [{"name": "--x", "value": 5}]}), "uvx b==1.0 --x 5"),
        (("pypi", "b[cli]", {"version": ">=1,<2"}), "uvx --from b[cli]>=1,<2 b"),
        (("pypi", "b", {"runtimeArguments": ["--from"], "packageArguments": ["c", "d"]}), "uvx --from b c d"),
        (("oci", "r.example:5000/a/b", {"version": "1"}), "docker run -i --rm r.example:5000/a/b:1"),
    ],
)
def test_the_command_line_is_what_a_user_would_run(package, line):
    public, _ = split(*package[:2], **package[2])
    assert " ".join(command_line(public)) == line
    assert split_package(public)[0] == public


def test_the_oldest_schema_is_read():
    old = {
        "registry_name": "pypi",
        "name": "A_b",
        "environment_variables": [{"name": "X", "is_secret": True}],
    }
    public, _ = split_package(old)
    assert package_key(public) == "pypi:a-b"
    assert public["environmentVariables"] == [{"name": "X", "isRequired": False, "isSecret": True}]


@pytest.mark.parametrize(
    "words",
    [
        ["--api-key", "hunter22"],
        ["--token=hunter22"],
        ["postgres://app:hunter22@db.example/main"],
        ["https://a.example/mcp?page=1&api_key=hunter22"],
        ["--header", "Authorization: Bearer hunter22"],
        ['{"apiKey": "hunter22"}'],
        ["ghp_hunter22Abcdefgh1234"],
    ],
)
def test_a_secret_in_an_argument_becomes_a_placeholder(words):
    public, secrets = split(packageArguments=words)
    assert "hunter22" not in json.dumps([public, command_line(public), arguments(public)])
    assert arguments(public, secrets.variables) == words
    assert split_package(public)[0] == public


def test_plain_arguments_stay_as_they_are():
    words = ["--no-token", "--port=80", "/srv/a1B2c3D4e5F6g7H8i9", "https://a.example/x?y=1", '{"a": 1}', ""]
    public, secrets = split(packageArguments=words)
    assert (arguments(public), bool(secrets)) == (words, False)


def test_required_inputs_get_stand_ins_and_optional_ones_are_left_out():
    public, secrets = split(
        environmentVariables=[
            {"name": "API_KEY", "value": "hunter22", "description": "Such as hunter22"},
            {"name": "OTHER", "value": "${OTHER_TOKEN}"},
            {"name": "REGION", "default": "eu"},
            {"name": "DEBUG"},
        ],
        packageArguments=[
            {"type": "positional", "valueHint": "root", "format": "filepath", "isRequired": True},
            {"type": "named", "name": "--port", "format": "number"},
            {"type": "named", "name": "--slim"},
        ],
    )
    assert "hunter22" not in json.dumps(public)
    assert environment(public) == {"API_KEY": "placeholder", "OTHER": "placeholder", "REGION": "eu"}
    assert arguments(public) == ["/tmp", "--slim"]
    assert environment(public, secrets.variables | {"OTHER_TOKEN": "x"})["API_KEY"] == "hunter22"
    assert split_package(public)[0] == public
    with pytest.raises(BadPackageError, match="needs a value for root"):
        arguments(public, {})
