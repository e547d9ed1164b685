"""What an identity provider's claims say about a person: who they are, their role and their teams."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from registry.errors import Forbidden

Claims = Mapping[str, object]


class GroupsUnknown(Forbidden):
    """The provider didn't say which groups the person is in."""


@dataclass(frozen=True)
class Rights:
    role: str
    teams: list[str] | None  # None where teams are kept by hand


@dataclass(frozen=True)
class Oidc:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: tuple[str, ...]
    claim: str
    roles: Mapping[str, tuple[str, ...]]  # the groups that give each role, the highest role first
    teams: tuple[tuple[str, str], ...]  # a group and its team, or a prefix with * and ""

    def rights(self, claims: Claims) -> Rights:
        """Raises Forbidden unless the claims let the person in."""
        groups = self._groups(claims)
        teams = sorted(set(self._teams(groups)))
        held = [role for role, wanted in self.roles.items() if not groups.isdisjoint(wanted)]
        if not (held or teams or "*" in self.roles["member"]):
            raise Forbidden(
                f"None of the {len(groups)} values in your {self.claim!r} claim gives access to Pinledger. "
                "Ask to be added to a group that does, or ask an admin to list yours in "
                "PINLEDGER_OIDC_MEMBERS, _REVIEWERS, _ADMINS or _TEAMS."
            )
        return Rights(held[0] if held else "member", teams if self.teams else None)

    def claimed(self, claims: Claims) -> object:
        """A name with dots is taken whole, as Auth0's URLs are, or else as a path, as Keycloak nests them."""
        if self.claim in claims:
            return claims[self.claim]
        value: object = claims
        for key in self.claim.split("."):
            value = value.get(key) if isinstance(value, Mapping) else None
        return value

    def _groups(self, claims: Claims) -> set[str]:
        value = self.claimed(claims)
        if isinstance(value, str):  # some providers send a single value bare
            return {value}
        if isinstance(value, list):
            return {str(group) for group in value if isinstance(group, str | int)}
        if value is not None:
            raise GroupsUnknown(
                f"Your identity provider's {self.claim!r} claim is not a list of names. "
                "An admin can name another claim in PINLEDGER_OIDC_CLAIM."
            )
        elsewhere = claims.get("_claim_names")
        if (isinstance(elsewhere, Mapping) and self.claim in elsewhere) or (
            self.claim == "groups" and claims.get("hasgroups")
        ):
            raise GroupsUnknown(
                "You are in too many groups for your identity provider to list them (group overage). "
                "An admin can have it send only the groups assigned to this application, "
                "or use app roles and set PINLEDGER_OIDC_CLAIM=roles."
            )
        raise GroupsUnknown(
            f"Your identity provider sent no {self.claim!r} claim, so your role is unknown. "
            "Either you are in no group that it sends, or an admin must add the claim at the provider, "
            "or correct PINLEDGER_OIDC_CLAIM or PINLEDGER_OIDC_SCOPES. "
            f"It sent: {', '.join(sorted(claims))[:400]}."
        )

    def _teams(self, groups: set[str]) -> Iterator[str]:
        for wanted, team in self.teams:
            if team and wanted in groups:
                yield team
            elif not team:
                prefix = wanted.removesuffix("*")
                yield from (g.removeprefix(prefix) for g in groups - {prefix} if g.startswith(prefix))


def email_in(claims: Claims) -> str:
    """Entra leaves `email` out for people with no mailbox, whose sign-in name is an address."""
    names = (claims.get(key) for key in ("email", "preferred_username", "upn"))
    return next((name.strip() for name in names if isinstance(name, str) and "@" in name), "")
