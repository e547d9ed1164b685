from registry.models.decisions import Access, Approval, Label, RiskTier, ToolPolicy, Waiver
from registry.models.evidence import Outcome, Reading, Source, StoredDescriptor, Watch
from registry.models.keys import SigningKey
from registry.models.ledger import Change, Event, Installation, Ledger
from registry.models.linting import LintPattern, LookupKey
from registry.models.notices import Delivery, Notice, Webhook
from registry.models.people import Role, Team, Token, User
from registry.models.profiles import Profile, ProfileServer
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
    "LintPattern",
    "LookupKey",
    "Notice",
    "Outcome",
    "Profile",
    "ProfileServer",
    "Reading",
    "RiskTier",
    "Role",
    "Server",
    "SigningKey",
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
    "Webhook",
]
