"""One transaction that holds a state change, its audit events, its serial and its notices."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.utils import timezone

from registry.catalog.publishing import RENEW_AFTER, publish
from registry.models import Event, Ledger, Profile, Server, State, Version, Watch
from registry.models.ledger import durable_transaction
from registry.models.servers import POLLED_STATES
from registry.notifications.notices import notify
from registry.notifications.webhooks import queue_catalog_change
from registry.permissions import WORKER, Actor
from scanning.jsonvalue import Json


class Transition:
    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        self.ledger = Ledger.lock()
        self.now = timezone.now()
        self._needs_serial = False
        self._touched: dict[int, Version] = {}
        self._profiles: set[int] = set()
        self._events_before = self.ledger.event_count

    def load(self, version_id: int) -> Version:
        """The version as it is now that the lock is held. Check preconditions on this copy."""
        return Version.objects.with_details().get(pk=version_id)

    def record(self, action: str, subject: Version | Server | None = None, /, **detail: Json) -> Event:
        """Appends to the audit log."""
        self.ledger.event_count += 1
        event = Event(
            id=self.ledger.event_count,
            at=self.now,
            actor=self.actor.name,
            action=action,
            detail=detail,
            previous_hash=self.ledger.event_head,
        )
        if isinstance(subject, Version):
            event.server, event.version = subject.server.name, subject.label
        elif subject is not None:
            event.server = subject.name
        self.ledger.event_head = event.hash = event.compute_hash()
        event.save(force_insert=True)
        return event

    def set_state(self, version: Version, state: State) -> None:
        """Saves the version, and brings its catalog entry and its checks into line."""
        if state != version.state:
            version.state, version.state_changed_at = state, self.now
        if state != State.SUSPENDED:
            version.causes = []
        version.watch.settled_digest = ""
        changed = ["settled_digest"]
        if state not in POLLED_STATES:
            version.review_opened_at, version.review_reason = None, ""
            version.watch.due_at = None
            changed.append("due_at")
            version.lookup_keys.all().delete()
        version.save()
        version.watch.save(update_fields=changed)
        self.republish(version)

    def republish(self, version: Version) -> None:
        """Rebuilds the version's catalog entry at the end, and takes a serial if it differs."""
        self._touched[version.pk] = version

    def republish_profile(self, profile: Profile) -> None:
        self._profiles.add(profile.pk)

    def take_serial(self) -> None:
        """For a change to what consumers see that is in no entry."""
        self._needs_serial = True

    def _finish(self) -> None:
        serial = self.ledger.serial
        versions = self._touched.values()
        published = publish(self.ledger, versions, self._profiles, self.now, force=self._needs_serial)
        if published.changes and self.ledger.restored_at is None:
            queue_catalog_change(self.ledger.serial, self.now)
        for profile in published.holding_more:
            event = self.record("tools_held_back", profile=profile.name, tools=profile.held_back)
            notify(event, "held_back", path=profile.get_absolute_url(), profile=profile)
        if (self.ledger.serial, self.ledger.event_count) != (serial, self._events_before):
            self.ledger.save()


@contextmanager
def transition(actor: Actor) -> Iterator[Transition]:
    """Keep the network and slow work outside: every other transition waits for this one."""
    with durable_transaction():
        step = Transition(actor)
        yield step
        step._finish()


def schedule_check(version: Version) -> None:
    """Makes a full check due now. If one is running, another follows it."""
    Watch.objects.filter(pk=version.pk).update(due_at=timezone.now(), requested=True, settled_digest="")


def renew_catalog() -> None:
    """Moves the catalog's expiry on, if that is due."""
    if timezone.now() - Ledger.get().issued_at < RENEW_AFTER:
        return
    with transition(WORKER) as step:
        if step.now - step.ledger.issued_at >= RENEW_AFTER:
            step.take_serial()
