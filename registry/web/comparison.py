"""What a reading is compared with."""

from dataclasses import dataclass

from registry.lifecycle import review
from registry.models import Approval, Reading, StoredDescriptor, Version
from registry.web.display.changes import Diff, lay_out
from registry.web.display.marks import NO_MARKS, Marks


@dataclass(frozen=True)
class Comparison:
    approval: Approval  # of this version, or else of its server's last approved one
    diff: Diff | None  # None if the text is the approved one


def against_approved(version: Version, reading: Reading, marks: Marks) -> Comparison | None:
    approval = review.previous_approval(version)
    if approval is None:
        return None
    return Comparison(approval, between(approval.descriptor, reading, marks))


def between(older: StoredDescriptor, reading: Reading, marks: Marks = NO_MARKS) -> Diff | None:
    changes = review.changes(reading.version, reading, older)
    if changes is None:
        return None
    earlier = older.readings.filter(version__server=reading.version.server_id).order_by("-pk")
    known = {finding["id"] for finding in earlier.values_list("findings", flat=True).first() or ()}
    return lay_out(changes, marks, known)
