from registry.models.decisions import Access, Approval, Label, RiskTier, ToolPolicy, Waiver
from registry.models.evidence import Outcome, Reading, Source, StoredDescriptor, Watch
from registry.models.ledger import Change, Event, Installation, Ledger
from registry.models.notices import Delivery, Notice
from registry.models.people import Role, Team, Token, User
from registry.models.servers import Cause, Credential, EndpointKind, Server, State, Version

__all__ = [
    "Access",
    "Approval",
    "Cause",
    "Change",
    "Credential",
    "Delivery",
    "EndpointKind",
    "Event",
    "Installation",
    "Label",
    "Ledger",
    "Notice",
    "Outcome",
    "Reading",
    "RiskTier",
    "Role",
    "Server",
    "Source",
    "State",
    "StoredDescriptor",
    "Team",
    "Token",
    "ToolPolicy",
    "User",
    "Version",
    "Waiver",
    "Watch",
]
