from registry.models.activity import Comment, DailyCount, MachineSighting
from registry.models.decisions import Access, Approval, Label, RiskTier, ToolPolicy, Waiver
from registry.models.evidence import Outcome, Reading, Source, StoredDescriptor, Watch
from registry.models.keys import SigningKey
from registry.models.ledger import Change, Event, Installation, Ledger
from registry.models.linting import LintPattern, LookupKey
from registry.models.listening import Listener, Subscription
from registry.models.notices import Delivery, Notice, Webhook
from registry.models.packages import AdvisoryRecord, PackagePin
from registry.models.people import Role, Team, Token, User
from registry.models.profiles import Profile, ProfileServer
from registry.models.servers import Cause, Credential, EndpointKind, OAuthGrant, Server, State, Version

__all__ = [
    "Access",
    "AdvisoryRecord",
    "Approval",
    "Cause",
    "Change",
    "Comment",
    "Credential",
    "DailyCount",
    "Delivery",
    "EndpointKind",
    "Event",
    "Installation",
    "Label",
    "Ledger",
    "LintPattern",
    "Listener",
    "LookupKey",
    "MachineSighting",
    "Notice",
    "OAuthGrant",
    "Outcome",
    "PackagePin",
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
    "Subscription",
    "Team",
    "Token",
    "ToolPolicy",
    "User",
    "Version",
    "Waiver",
    "Watch",
    "Webhook",
]
