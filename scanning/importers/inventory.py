"""A spreadsheet of servers, saved as CSV. Only the columns named here are read: a note may hold a key."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace

from scanning.importers.clients import transport_named
from scanning.importers.entries import BadFileError, Entry, Skipped, UnusableError
from scanning.importers.launchers import launched, named_package, with_version
from scanning.importers.parsing import parse_jsonc, text_of
from scanning.importers.redaction import client_remote, public_title
from scanning.importers.shell import is_known_program

_LAUNCH = r"(url|uri|endpoint|address|command|cmd)"
_COLUMNS = {
    "name": r"(name|server|title|service|tool|integration)?",
    "launch": rf"(remote|launch|start|run|install|base|package(or)?)?"
    rf"{_LAUNCH}(line|(or)?({_LAUNCH}|package))*|remote",
    "link": r"link|location",
    "arguments": r"args|arguments",
    "package": r"(package|identifier|(docker|container|oci)?image|(npm|pypi)(package)?)(name|id)?",
    "registry": r"(package)?(registry|ecosystem)(type|name)?|packagetype",
    "transport": r"transport(type)?|type|protocol",
    "version": r"(package|pinned)?version|tag",
    "team": r"(owning|owner)?team(name)?",
}
_REGISTRIES = {
    **dict.fromkeys(("npm", "npmjs", "npx", "node"), "npm"),
    **dict.fromkeys(("pypi", "pip", "python", "uvx"), "pypi"),
    **dict.fromkeys(("oci", "docker", "docker hub", "docker.io", "ghcr.io", "container", "image"), "oci"),
}
_BLANK = re.compile(r"(?i)n/?a|none|null|tb[dc]|unknown|[-\u2013\u2014?]*")
_REPOSITORY = re.compile(r"(?i)<?https?://(www\.)?(github\.com|gitlab\.com|bitbucket\.org)/(?!api/)")
_MAX_TITLE_LINES = 30


def read_inventory(text: str) -> Iterator[Entry | Skipped]:
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _find_header(lines)
    columns = [_column(title) for title in header]
    if "launch" in columns:  # then a link is to its documentation, and a location is a place
        columns = [None if column == "link" else column for column in columns]
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    line = start + 2
    try:
        for cells in reader:
            if cells != header and any(
                column and cell.strip() for column, cell in zip(columns, cells, strict=False)
            ):
                yield _row(header, columns, cells, line)
            row_start, line = line, start + 2 + reader.line_num
            if line > len(lines) and line - row_start > 1 and "".join(lines[row_start - 1 :]).count('"') % 2:
                raise BadFileError(f"line {row_start} opens a quote that is never closed")
    except csv.Error:
        raise BadFileError(f"line {line} is not valid CSV: look for a quote that is never closed") from None


def _column(title: str) -> str | None:
    letters = re.sub(r"\(.*\)|[^a-z]", "", title[:100].lower())
    word = re.sub(r"^(mcp)?(server)?", "", letters)
    return next((key for key, pattern in _COLUMNS.items() if letters and re.fullmatch(pattern, word)), None)


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The first line with a column that says where a server is. Titles may stand above it."""
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        try:
            delimiter = csv.Sniffer().sniff(line[:2_000], ",;\t|").delimiter
        except csv.Error:
            delimiter = ","
        header = next(csv.reader([line[:2_000]], delimiter=delimiter, skipinitialspace=True), [])
        if {"launch", "package", "link"} & set(map(_column, header)):
            return number, delimiter, header
    raise BadFileError(
        "line 1 starts neither JSON, TOML nor an inventory: a CSV needs a header row with a URL, "
        "Command or Package column"
    )


def _row(header: list[str], columns: list[str | None], cells: list[str], line: int) -> Entry | Skipped:
    row: dict[str, str] = {}
    # "Name" says more than "Service" or "Title", wherever it stands.
    for title, column, cell in sorted(zip(header, columns, cells, strict=False), key=_is_vague):
        if column and column not in row and not _BLANK.fullmatch(cell.strip()):
            row[column] = cell.strip()
            if column == "package" and (implied := re.search("npm|pypi|image", title.lower())):
                row["registry"] = implied[0]
            elif (
                column == "launch"
                and _is_package(row[column])
                and re.search("(?i)package|^@", row[column][0] + title)
            ):
                row.setdefault("package", row.pop(column))
    name = public_title(row.get("name", "")) or f"line {line}"
    try:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UnusableError(
                f"Line {line} has more cells than the header. Quote any cell with a separator in it."
            )
        entry = _entry(name, row)
    except UnusableError as error:
        return Skipped(name, str(error))
    package = entry.package and with_version(entry.package, row.get("version", ""))
    return replace(entry, package=package, team=row.get("team", "")[:100])


def _is_vague(cell: tuple[str, str | None, str]) -> bool:
    return not re.search("name|transport|version", cell[0].lower())


def _is_package(cell: str) -> bool:
    return bool(re.fullmatch(r"(?!\w+://|\w:)[@\w]\S*", cell)) and ("/" in cell or not is_known_program(cell))


def _entry(name: str, row: dict[str, str]) -> Entry:
    spec = row.get("package", "")
    launch = row.get("launch") or ("" if spec else row.get("link", ""))
    kinds = (_REGISTRIES.get(row.get(column, "").lower()) for column in ("registry", "transport"))
    registry = next(filter(None, kinds), "npm" if spec.startswith("@") else None)
    if _REPOSITORY.match(launch):
        if not spec:
            raise UnusableError("Its URL is a repository's. Give its package, or the URL that it serves on.")
        launch = ""
    if re.match(r"<?\w+://", launch):
        url = launch.split()[0].strip("<>")
        return Entry(name, remote=client_remote(url, transport_named(row.get("transport", "")), {}, {}))
    if launch and "launch" not in row and _is_package(launch) and registry:
        spec, launch = launch, ""
    if re.fullmatch(r"[\w-]+(\.[\w-]+)+(:\d+)?/\S*", launch):
        raise UnusableError("Its URL must start with https:// or http://.")
    if spec and not launch:
        if registry:
            return named_package(name, registry, spec)
        raise UnusableError("Say where its package is, in a Registry column: npm, pypi or oci.")
    if not launch:
        raise UnusableError("It has no URL, command or package. Find out where it runs, and fill that in.")
    arguments = row.get("arguments", "")
    if arguments.startswith("["):
        return launched(name, launch, _listed(arguments), {})
    if re.fullmatch(r"(\S+, )+\S+", arguments):
        return launched(name, launch, arguments.split(", "), {})
    return launched(name, f"{launch} {arguments}".strip(), [], {})


def _listed(cell: str) -> list[str]:
    """Arguments that were copied from a config."""
    try:
        return [text_of(word) for word in parse_jsonc(cell)]
    except BadFileError:
        raise UnusableError(
            'Its arguments start a list that is not valid. Write it as ["-y", "name"].'
        ) from None
