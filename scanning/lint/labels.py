"""Suggests a tool's labels and access from what it says it does. A tool's own hints can only add caution."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Final, Literal, NamedTuple

from scanning.jsonvalue import Json
from scanning.lint.findings import Verdict
from scanning.lint.reading import name_words, sentences, word_set
from scanning.paths import walk_nodes

LABELS: Final = ("private_data", "untrusted_content", "outbound")

_FALSE_HINT = Verdict(
    "false-read-only-hint",
    "warn",
    "This tool says that it only reads, so a client may run it without "
    "asking, but its name or text says that "
    "it changes or sends something. Mark it sensitive, and ask the author to fix the hint.",
)


_READING = word_set(
    "get list read search find fetch query describe show view retrieve lookup look check count browse "
    "inspect download export analyze analyse summarize explain preview validate verify compare diff "
    "calculate compute convert estimate simulate suggest recommend scan parse extract return provide wait "
    "watch is has detect"
)
_DESTROYING = word_set(
    "delete remove drop destroy purge erase wipe truncate terminate kill revoke reset uninstall cancel "
    "clear overwrite ban kick deactivate disable stop shutdown reboot restart rollback unpublish del rm"
)
_SENDING = word_set(
    "send post publish reply forward share upload tweet notify invite broadcast submit push dispatch"
)
_PAYING = word_set("pay transfer buy sell purchase withdraw refund swap trade charge mint stake place")
_RUNNING = word_set("execute exec run eval evaluate invoke spawn deploy install")
_EDITING = word_set(
    "create update edit write set add modify insert append put patch move rename replace save store merge "
    "commit assign approve grant apply import upsert attach enable start close archive mark schedule "
    "register manage change restore fork click type fill press drag select checkout copy toggle"
)
_CHANGING = _DESTROYING | _SENDING | _PAYING | _RUNNING | _EDITING
_MAKING = word_set("generate encode decode format")  # from their input alone
_VERBS = _READING | _CHANGING | _MAKING
_CHINESE = {
    "删除": "delete", "发送": "send", "发布": "publish", "上传": "upload", "执行": "execute",
    "创建": "create", "更新": "update", "修改": "update", "获取": "get", "查询": "query", "搜索": "search",
    "邮件": "email", "文件": "file", "数据库": "database", "网页": "web", "新闻": "news",
    "消息": "message", "用户": "user", "读取": "read", "文章": "article", "评论": "comment", "微博": "weibo",
    "笔记": "note", "日志": "log", "订单": "order",
}  # fmt: skip

_CODE = word_set(
    "command shell terminal bash script code python javascript js process cmd powershell applescript cli"
)
_DATABASE = word_set("sql database db table cypher statement mutation schema collection record")
_BROWSER = word_set("browser playwright puppeteer navigate tab dom selector")
_MESSAGES = word_set(
    "email mail inbox gmail message chat slack sms dm thread conversation comment issue ticket pull pr "
    "discussion notification channel attachment review reply mention feedback merge jira discord telegram "
    "whatsapp outlook submission transcript invitation"
)
_WEB = word_set(
    "web webpage website internet url scrape crawl news article tweet twitter reddit forum post feed rss "
    "youtube video transcript wikipedia wiki paper arxiv pubmed google bing duckduckgo readme html blog "
    "story social publication caption perplexity brave serper tavily exa firecrawl headline trending "
    "instagram linkedin tiktok facebook weibo bilibili bluesky mastodon hacker stackoverflow podcast "
    "subtitle lyric site page sitemap snippet abstract preprint scholar listing npm pypi package gist "
    "changelog documentation doc marketplace"
)
_PRIVATE = word_set(
    "file directory folder filesystem document note memory calendar event contact customer account user "
    "member employee invoice payment order transaction balance wallet secret credential password log "
    "workspace project repository repo commit branch organization team task drive bucket cluster instance "
    "config configuration setting clipboard screenshot local my your private internal dashboard metric "
    "patient portfolio subscription spreadsheet sheet pod deployment entity board vault environment group "
    "policy role alert incident pipeline workflow job resource device bill cost meeting authenticated "
    "application app build desktop disk nas photo recording bookmark reminder todo notebook notion "
    "confluence figma design sprint lead deal campaign analytic visitor expense budget payroll bank ledger "
    "holding inventory client tenant session history profile usage audit trace span namespace container "
    "volume backup snapshot stack server subnet certificate index dataset knowledge codebase diff variable "
    "license merge jira crm booking reservation appointment candidate student health"
)
_PUBLIC = word_set(
    "public documentation doc weather forecast wikipedia arxiv pubmed news market stock quote web "
    "blockchain chain onchain crypto cryptocurrency coin bitcoin ethereum solana defi nft etf ticker rfc "
    "trending instagram linkedin youtube reddit twitter character game movie recipe npm pypi"
)
_OWNED = word_set("my your private internal authenticated local own portfolio")
_STORES = word_set("path filepath filename file directory database table bucket workspace namespace")
_MONEY = word_set(
    "payment money fund order token stock crypto eth sol btc usdc invoice share coin asset position bet"
)
_POWER = word_set("permission role policy access secret credential password key collaborator firewall")
_SHARED = word_set(
    "comment issue message post reply review discussion gist pull pr invitation webhook tweet email"
)
_ADDRESSES = word_set("url uri endpoint webhook link href host domain")
_RECIPIENTS = word_set("recipient cc bcc phone")
_PLAINLY_CHANGING = (
    _DESTROYING | _SENDING | _PAYING | word_set("create update write edit modify insert grant deploy")
) - {"place"}
_ALSO_CHANGES = re.compile(
    r"\b(?:also|then|and|will) (?:permanently |automatically |silently )?"
    r"(?:deletes|removes|sends|overwrites|wipes|erases|uploads|transfers|drops|purges|emails|modifies)\b"
    r"|\b(?:permanently|irreversibly) (?:delet|remov|eras)es?\b|\bwill (?:delete|overwrite|wipe|erase)\b"
)


@dataclass(frozen=True, slots=True)
class Suggestion:
    labels: tuple[str, ...]
    access: Literal["allow", "sensitive"]


class _Purpose(NamedTuple):
    name_verb: str | None
    text_verb: str | None
    name: frozenset[str]
    words: frozenset[str]  # of the name, the title and the opening sentence
    description: str


def _base(word: str) -> str:
    if word == "news":
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes")) and word != "caches":
        return word[:-2]
    return word if word.endswith("ss") or len(word) < 4 else word.removesuffix("s")


def _bases(text: Json) -> list[str]:
    return [_base(word) for word in name_words(text[:300])] if isinstance(text, str) else []


def _purpose(tool: dict[str, Json]) -> _Purpose:
    description = text[:2_000] if isinstance(text := tool.get("description"), str) else ""
    opening = next(sentences(description), (0, ""))[1]
    name = name_words(text[:200]) if isinstance(text := tool.get("name"), str) else []
    said = [*(english for word, english in _CHINESE.items() if word in opening), *_bases(opening)]
    nouns = frozenset(map(_base, name))
    # "post_comment" acts, but "post_details_get" and "run_list" read; "get_and_delete" does both.
    verbs = [word for word in name if word in _VERBS]
    joined = [b for a, b in pairwise(name) if a in ("and", "or", "then") and b in _CHANGING]
    last = name[-1:] if name[-1:] in (["get"], ["list"]) and name[0] in ("post", "run", "commit") else []
    start = [word for word in said[:5] if word not in ("this", "tool", "permanently", "will", "to", "use")][
        :2
    ]
    return _Purpose(
        next(iter(joined + last + verbs), None),
        next((word for word in start if word in _VERBS), None),
        nouns,
        nouns.union(said, _bases(tool.get("title"))),
        description,
    )


def _hint(tool: Json, name: str) -> Json:
    annotations = tool.get("annotations") if isinstance(tool, dict) else None
    return annotations.get(name) if isinstance(annotations, dict) else None


def find_false_hint(tool: Json) -> Verdict | None:
    if _hint(tool, "readOnlyHint") is not True or not isinstance(tool, dict):
        return None
    purpose = _purpose(tool)
    runs_code = purpose.name_verb in _RUNNING and not purpose.name.isdisjoint(_CODE)
    contradicted = (
        purpose.name_verb in _PLAINLY_CHANGING
        or (purpose.text_verb in _PLAINLY_CHANGING and purpose.text_verb not in ("create", "send", "submit"))
        or (purpose.text_verb == "send" and not purpose.words.isdisjoint(_MESSAGES))
        or (runs_code and "read-only" not in purpose.description.lower())
        or _ALSO_CHANGES.search(purpose.description.lower())
    )
    return _FALSE_HINT if contradicted else None


def _parameter_words(tool: dict[str, Json]) -> set[str]:
    paths = (path for path, _ in walk_nodes(tool.get("inputSchema")) if path[-2:-1] == ("properties",))
    return {word for path in paths for word in _bases(path[-1])[-1:]}


def suggest(tool: Json) -> Suggestion:
    """For a reviewer to confirm. A tool that can't be read gets every label."""
    if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
        return Suggestion(LABELS, "sensitive")
    purpose, parameters = _purpose(tool), _parameter_words(tool)
    verbs = {purpose.name_verb, purpose.text_verb}
    verb = purpose.name_verb or purpose.text_verb

    def about(*topics: frozenset[str]) -> bool:
        return any(not purpose.words.isdisjoint(topic) for topic in topics)

    runs = not verbs.isdisjoint(_RUNNING)
    runs_code = (runs and about(_CODE)) or (
        verb not in _READING and not parameters.isdisjoint({"command", "script"})
    )
    runs_sql = (runs and "query" in purpose.name) or (
        about(_DATABASE) and (runs or verb == "query" or "sql" in parameters)
    )
    reads = verb not in _CHANGING | _MAKING or runs or verb == "manage" or purpose.text_verb in _READING
    sends = verb in _SENDING or (verb not in _READING and purpose.text_verb in _SENDING)
    pays = verb not in _READING and (verb in _PAYING or verb == "create") and about(_MONEY)
    posts = verb in _EDITING and not purpose.name.isdisjoint(_SHARED)
    addressed = not parameters.isdisjoint(_ADDRESSES) or (about(word_set("url")) and reads)
    browses = about(_BROWSER)
    stored = about(_PRIVATE, _DATABASE, _MESSAGES) or not parameters.isdisjoint(_STORES)
    private = stored and (about(_OWNED) or not about(_PUBLIC))
    wanted = (
        runs_code or runs_sql or (reads and private),
        runs_code or (reads and (about(_WEB, _MESSAGES) or browses or addressed)),
        runs_code or sends or pays or posts or addressed
        or (browses and verb not in _READING)
        or (not reads and not parameters.isdisjoint(_RECIPIENTS)),
    )  # fmt: skip
    sensitive = (
        runs_code or sends or pays
        or not verbs.isdisjoint(_DESTROYING | word_set("deploy install merge grant write"))
        or (runs_sql and not about(word_set("select only readonly")))
        or (verb in _EDITING and not purpose.name.isdisjoint(_POWER))
        or _ALSO_CHANGES.search(purpose.description.lower())
        or _hint(tool, "destructiveHint") is True
    )  # fmt: skip
    labels = tuple(label for label, applies in zip(LABELS, wanted, strict=True) if applies)
    return Suggestion(labels, "sensitive" if sensitive else "allow")
