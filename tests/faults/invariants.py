"""What must hold after any faults. Each check yields a sentence for every breach."""

import json
import uuid
from collections import Counter, defaultdict
from itertools import groupby, pairwise

TOLD = ("ada", "olive", "rita")  # of a suspension: the admin, the owner and the reviewer


class Evidence:
    """What the registry has on record, beside what the servers, the gateway and the recipients saw."""

    def __init__(self, stage, fleet, gateway, admin):
        self.drifts, self.gateway, self.smtp = fleet.drifts, gateway, stage.smtp
        self.events = _audit_log(admin)
        self.suspensions = [event for event in self.events if event["action"] == "suspended"]
        rows = stage.deployment.sql(
            "SELECT event_id, username, notice.id FROM registry_notice notice"
            " JOIN registry_user person ON person.id = recipient_id"
        )
        self.inbox = {(event, name): uuid.UUID(str(notice)) for event, name, notice in rows}
        self.posted, self.accepted = list(stage.receiver.requests), list(stage.receiver.accepted)

    def webhooks(self, kind):
        messages = map(json.loads, {body for body, _ in self.accepted})
        return [message["data"] for message in messages if message["type"] == kind]

    def served_after(self, event_count):
        served = {}
        for event in self.events[:event_count]:
            if event["action"] == "approved":
                served[event["server"]] = event["detail"]["digest"]
            elif event["action"] == "suspended":
                served.pop(event["server"], None)
        return served


def _audit_log(admin):
    events, query = [], {"limit": 1000}
    while query.get("cursor", True):
        page = admin.get("/events", params=query).raise_for_status().json()
        events += page["events"]
        query["cursor"] = page["nextCursor"]
    return events[::-1]


def _suspended_for(event):
    return event["server"], event["detail"].get("observedDigest")


def missed_drift(evidence):
    caught = set(map(_suspended_for, evidence.suspensions))
    for drift in evidence.drifts:
        if (drift.name, drift.digest) not in caught:
            kind = "A fleeting" if drift.is_fleeting else "A lasting"
            yield f"{kind} drift of {drift.name} suspended nothing ({drift.during})."


def wrong_suspensions(evidence):
    deserved = {(drift.name, drift.digest) for drift in evidence.drifts}
    for event in evidence.suspensions:
        if _suspended_for(event) not in deserved:
            yield f"Event {event['id']} suspended {event['server']}, which hadn't drifted: {event['detail']}"
        deserved.discard(_suspended_for(event))  # once for each drift


def lost_notices(evidence):
    mailed = {(message["To"], _notice_id(message)) for message in evidence.smtp.messages}
    posted = {data["event"] for data in evidence.webhooks("incident.suspended")}
    for event in (suspension["id"] for suspension in evidence.suspensions):
        if event not in posted:
            yield f"No webhook told of event {event}."
        for name in TOLD:
            if (event, name) not in evidence.inbox:
                yield f"Event {event} is not in {name}'s inbox."
            elif (f"{name}@example.com", str(evidence.inbox[event, name])) not in mailed:
                yield f"No mail told {name} of event {event}."

    announced, logged = defaultdict(list), defaultdict(list)  # whether each change put the server in
    for data in sorted(evidence.webhooks("catalog.changed"), key=lambda data: data["serial"]):
        for key in ("upserts", "removals"):
            for entry in data[key]:
                announced[entry["name"]].append(key == "upserts")
    for event in evidence.events:
        if event["action"] in ("approved", "suspended"):
            logged[event["server"]].append(event["action"] == "approved")
    for name in logged:  # an approval whose reply was lost may have been given twice
        if [key for key, _ in groupby(announced[name])] != [key for key, _ in groupby(logged[name])]:
            yield f"The catalog's webhooks left out a change of {name}."


def unstable_ids(evidence):
    known = set(map(str, evidence.inbox.values()))
    for message in (*evidence.smtp.messages, *evidence.smtp.deferred):
        if _notice_id(message) not in known:
            yield f"The Message-ID {message['Message-ID']} is that of no notice."
    sent = {(body, headers["webhook-id"]) for body, headers in evidence.posted}
    for body, count in Counter(body for body, _ in sent).items():
        if count > 1:
            yield f"One webhook message came under {count} ids: {body.decode()}"


def _notice_id(message):
    return message["Message-ID"].strip("<>").partition("@")[0]


def skipped_changes(evidence):
    """Each copy that the gateway held must be what the audit log says was served at that serial."""
    copies = evidence.gateway.copies
    yield from evidence.gateway.refusals
    for earlier, later in pairwise(copies):
        if later.serial < earlier.serial:
            yield f"The serial went back from {earlier.serial} to {later.serial}."
    for copy in copies:
        if wrong := copy.digests.items() ^ evidence.served_after(copy.audit_head["events"]).items():
            yield f"At serial {copy.serial} the gateway was wrong about {sorted(dict(wrong))}."
    if copies[-1].digests != evidence.served_after(len(evidence.events)):
        yield "The gateway never caught up."


def rewritten_history(evidence):
    hashes = {event["id"]: event["hash"] for event in evidence.events}
    for copy in evidence.gateway.copies:
        if hashes.get(copy.audit_head["events"]) != copy.audit_head["hash"]:
            yield f"The event that serial {copy.serial} vouched for is no longer in the log."


CHECKS = {
    "no drift missed": missed_drift,
    "no honest server suspended": wrong_suspensions,
    "no notice lost": lost_notices,
    "ids are stable": unstable_ids,
    "no change skipped": skipped_changes,
    "audit chain intact": rewritten_history,
}
