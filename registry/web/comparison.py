"""What a reading is compared with."""

from dataclasses import dataclass

from registry.lifecycle import review
from registry.models import Approval, Reading, StoredDescriptor, Version
from registry.web.display.changes import Diff, lay_out
from registry.web.display.marks import NO_MARKS, Marks
from scanning.diff import diff


@dataclass(frozen=True)
class Comparison:
    approval: Approval  # of this version, or else of its server's last approved one
    diff: Diff | None  # None if the text is the approved one


def against_approved(version: Version, reading: Reading, marks: Marks) -> Comparison | None:
    approval = review.previous_approval(version)
    if approval is None:
        return None
    if reading.descriptor_id == approval.descriptor_id:
        return Comparison(approval, None)
    changes = review.changes(version, reading)
    if changes is None:
        return Comparison(approval, between(approval.descriptor, reading, marks))
    return Comparison(approval, lay_out(changes, marks))


def between(older: StoredDescriptor, reading: Reading, marks: Marks = NO_MARKS) -> Diff:
    return lay_out(diff(older.parsed, reading.descriptor.parsed), marks)
