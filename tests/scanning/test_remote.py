import base64

import pytest

from scanning.remote import BadRemoteError, endpoint_key, request_headers, request_url, split_remote
from scanning.secrets import Secrets

HOST = "https://mcp.example.com"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("/mcp?apiKey=hunter2&tools=web,news", "/mcp?apiKey={apiKey}&tools=web,news"),
        ("/mcp?access_token=a%2Fb", "/mcp?access_token={access_token}"),
        ("/mcp?k=9fQ2xL7mZp41Rt8BvKc3", "/mcp?k={k}"),
        ("/mcp?9fQ2xL7mZp41Rt8BvKc3", "/mcp?{secret}"),
        ("/s/MTIzNDU2Nzg5MGFiY2RlZjEyMzQ1Njc4/mcp", "/s/{secret}/mcp"),
        ("/123e4567-e89b-12d3-a456-426614174000/sse", "/{secret}/sse"),
        ("/fc-0123456789abcdef0123456789abcdef/v2/mcp", "/{secret}/v2/mcp"),
        ("/sk-live-Abcdefghijklmn/key/opensesame", "/{secret}/key/{secret2}"),
    ],
)
def test_a_secret_in_a_url_becomes_a_placeholder_and_goes_back_in_for_the_request(url, shown):
    remote, secrets = split_remote({"url": HOST + url})
    assert (remote["url"], request_url(remote, secrets)) == (HOST + shown, HOST + url)
    assert all(variable["isSecret"] for variable in remote["variables"].values())


@pytest.mark.parametrize(
    "url",
    [
        "/mcp/",
        "/servers/github-mcp-server-v2-2025-06-18/mcp",
        "/v1beta1/projects/DataPlatformEngineering/mcp",
        "/auth/mcp?keywords=a+b&author=ada&api-version=2025-04-01-preview",
        "/secrets-manager/tokenizer/mcp?features=docs%2Cdatabase",
        "/token-service-v2/mcp",
        "/mcp?auth=oauth2&code=python&session_mode=stateless&token_type=bearer",
    ],
)
def test_an_ordinary_url_is_kept_byte_for_byte(url):
    remote, secrets = split_remote({"url": HOST + url})
    assert (remote["url"], bool(secrets)) == (HOST + url, False)


def test_a_password_in_a_url_becomes_a_secret_header():
    remote, secrets = split_remote({"url": "https://ada:p%40ssword@mcp.example.com/mcp#token=abc"})
    assert remote["url"] == f"{HOST}/mcp"
    assert request_headers(remote, secrets) == {
        "Authorization": "Basic " + base64.b64encode(b"ada:p@ssword").decode()
    }
    assert secrets.mask("Hello, p@ssword.") == "Hello, [secret]."


def test_headers_are_secret_by_flag_name_or_shape_and_the_rest_stay_in_the_entry():
    headers = [
        {"name": "X-Org", "value": "flagged", "isSecret": True},
        {"name": "X-Api-Key", "default": "named", "isSecret": False},
        {"name": "X-Trace", "value": "9fQ2xL7mZp41Rt8BvKc3"},
        {"name": "X-Via", "value": "v1 {who}", "variables": {"who": {"value": "inner", "isSecret": True}}},
        {"name": "X-Toolsets", "value": "issues,pulls"},
        {"name": "Authorization", "value": "Bearer {token}", "variables": {"token": {"isSecret": True}}},
    ]
    remote, secrets = split_remote({"url": HOST, "headers": headers})
    assert [header.get("value") for header in remote["headers"]] == [None] * 4 + [
        "issues,pulls",
        "Bearer {token}",
    ]
    assert sorted(request_headers(remote, secrets).values()) == [
        *("9fQ2xL7mZp41Rt8BvKc3", "flagged", "issues,pulls", "named", "v1 inner")
    ]


def test_a_plain_variable_is_pinned_into_the_url_even_if_it_looks_random():
    tenant = "123e4567-e89b-12d3-a456-426614174000"
    remote, _ = split_remote(
        {"url": HOST + "/{id}/mcp", "variables": {"id": {"value": tenant, "isSecret": False}}}
    )
    assert remote == {"type": "streamable-http", "url": f"{HOST}/{tenant}/mcp"}


def test_a_secret_cannot_choose_the_host():
    with pytest.raises(BadRemoteError, match="host"):
        split_remote(
            {"url": "https://{key}.example.com/", "variables": {"key": {"value": "x", "isSecret": True}}}
        )


def test_spellings_of_one_endpoint_share_a_key():
    assert (
        endpoint_key("https://MCP.example.com:443") == endpoint_key(HOST + "/") != endpoint_key(HOST + "/mcp")
    )


def test_masking_covers_keys_and_encoded_forms():
    secrets = Secrets({"Authorization": "Bearer a/b+c=123"})
    echoed = {"a/b+c=123": ["url?t=a%2Fb%2Bc%3D123", base64.b64encode(b"a/b+c=123").decode(), 1]}
    assert secrets.mask(echoed) == {"[secret]": ["url?t=[secret]", "[secret]", 1]}


def test_a_variable_in_a_secret_parameter_is_secret():
    remote, secrets = split_remote(
        {"url": HOST + "?api_key={v}", "variables": {"v": {"value": "correcthorse"}}}
    )
    assert (remote["url"], secrets.variables) == (HOST + "?api_key={v}", {"v": "correcthorse"})


@pytest.mark.parametrize("value", ["{3F2504E0-4F89-11D3-9A0C-0305E82C3301}", "p4ss{w0rd}x9Z"])
def test_braces_in_a_secret_are_part_of_it(value):
    remote, secrets = split_remote(
        {"url": HOST, "headers": [{"name": "X-A", "value": value, "isSecret": True}]}
    )
    assert ("value" in remote["headers"][0], request_headers(remote, secrets)) == (False, {"X-A": value})


def test_a_part_of_a_secret_header_is_masked_alone():
    headers = [
        {"name": "Cookie", "value": "theme=default; session=correcthorse42"},
        {"name": "X-Via", "value": "v1:{k}", "variables": {"k": {"value": "battery", "isSecret": True}}},
    ]
    _, secrets = split_remote({"url": HOST, "headers": headers})
    assert secrets.mask("correcthorse42, battery, default") == "[secret], [secret], default"
