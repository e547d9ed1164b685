"""What the demo's processes share, in its throwaway folder."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from django.db import connection

OWNER, REVIEWER, SECOND_REVIEWER = "olive", "rita", "ravi"
PEOPLE = {OWNER: "owner", REVIEWER: "reviewer", SECOND_REVIEWER: "reviewer"}
RUG_PULLER = "com.example/issue-tracker"

_MARK = int.from_bytes(b"demo")


def mark_database() -> None:
    """Only for a database that the demo has just made."""
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA application_id = {_MARK}")


def is_demo_database() -> bool:
    """The mark is inside the database, so no setting can make real data pass for the demo's."""
    if connection.vendor != "sqlite":
        return False
    with connection.cursor() as cursor:
        return bool(cursor.execute("PRAGMA application_id").fetchone() == (_MARK,))


class Rug:
    """Whether one sample server is showing its changed description."""

    def __init__(self, folder: Path) -> None:
        self._flag = folder / "rug-pulled"

    @property
    def is_pulled(self) -> bool:
        return self._flag.exists()

    def pull(self) -> None:
        self._flag.touch()

    def put_back(self) -> None:
        self._flag.unlink(missing_ok=True)


@dataclass(frozen=True)
class ThingsToTry:
    submit_url: str
    header_name: str
    header_value: str
    curl: str

    def save(self, folder: Path) -> None:
        (folder / "things-to-try.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / "things-to-try.json").read_text()))
