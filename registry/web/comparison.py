"""What a reading is compared with."""

from dataclasses import dataclass

from registry.lifecycle import review
from registry.models import Approval, Reading, StoredDescriptor, Version
from registry.web.display.changes import Diff, lay_out
from registry.web.display.marks import NO_MARKS, Marks
from scanning.descriptor import Descriptor, Item
from scanning.diff import diff

_MOST_VALUES = 300_000  # in one descriptor; comparing more field by field would hold a web process too long


@dataclass(frozen=True)
class Comparison:
    approval: Approval  # of this version, or else of its server's last approved one
    diff: Diff | None  # None if the text is the approved one


def against_approved(version: Version, reading: Reading, marks: Marks) -> Comparison | None:
    approval = review.previous_approval(version)
    if approval is None:
        return None
    is_same = reading.descriptor_id == approval.descriptor_id
    return Comparison(approval, None if is_same else between(approval.descriptor, reading, marks))


def between(older: StoredDescriptor, reading: Reading, marks: Marks = NO_MARKS) -> Diff:
    old, new = older.parsed, reading.descriptor.parsed
    by_item = _is_too_large(older) or _is_too_large(reading.descriptor)
    changes = diff(_outline(old), _outline(new)) if by_item else diff(old, new)
    # What a partial reading lacks may only be unread.
    known = [change for change in changes if reading.complete or change.change != "removed"]
    return lay_out(known, marks, names_only=by_item)


def _is_too_large(descriptor: StoredDescriptor) -> bool:
    body = bytes(descriptor.body)
    return sum(map(body.count, b",[{")) > _MOST_VALUES  # one of these comes before each value


def _outline(descriptor: Descriptor) -> Descriptor:
    """Only each item's name and hash, so it differs from another outline in the same items."""
    items = (Item.of(item.kind, {"name": item.name, "hash": item.hash}) for item in descriptor.items)
    return Descriptor(descriptor.instructions_hash, tuple(items), descriptor.digest)
