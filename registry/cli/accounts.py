"""`user` and `token`. Whoever can run these holds the database, and so acts as an admin."""

import click

from registry.cli import BadInput
from registry.cli.startup import open_registry
from registry.cli.table import format_option, print_rows

_ROLE = click.Choice(["admin", "reviewer", "member"], case_sensitive=False)


@click.group("user")
def user_command() -> None:
    """Add, list and change people."""


@user_command.command("add")
@click.argument("name")
@click.option("--email", required=True, help="Where notices go.")
@click.option("--role", required=True, type=_ROLE)
@click.option("--team", "teams", multiple=True, help="Created if it is new. Repeat for more teams.")
def add_user(name: str, email: str, role: str, teams: tuple[str, ...]) -> None:
    """Add a person, and print the link at which they choose a password."""
    with open_registry():
        from registry.lifecycle import accounts
        from registry.permissions import COMMAND_LINE

        user = accounts.add_user(COMMAND_LINE, name, email, role, teams)
        _print_password_link(user.username)


@user_command.command("list")
@format_option
def list_users(output_format: str) -> None:
    """List everyone."""
    with open_registry():
        from registry.models import User

        rows = [
            {
                "name": user.username,
                "email": user.email,
                "role": user.role,
                "teams": [team.name for team in user.teams.all()],
                "active": user.is_active,
            }
            for user in User.objects.prefetch_related("teams")
        ]
    print_rows(rows, output_format, "Nobody yet. Add someone with: pinledger user add")


@user_command.command("change")
@click.argument("name")
@click.option("--email")
@click.option("--role", type=_ROLE)
@click.option("--team", "teams", multiple=True, help="Replaces their teams. Repeat for more teams.")
@click.option("--no-teams", is_flag=True, help="Take them out of every team.")
@click.option(
    "--activate/--deactivate", "active", default=None, help="Deactivating stops sessions and tokens."
)
def change_user(
    name: str,
    email: str | None,
    role: str | None,
    teams: tuple[str, ...],
    no_teams: bool,
    active: bool | None,
) -> None:
    """Change a person's address, role or teams, or deactivate them."""
    if teams and no_teams:
        raise BadInput("Give --team or --no-teams, not both.")
    new_teams = teams if teams or no_teams else None
    if all(value is None for value in (email, role, new_teams, active)):
        raise BadInput("Say what to change: --email, --role, --team, --no-teams, --activate or --deactivate.")
    with open_registry():
        from registry.lifecycle import accounts
        from registry.permissions import COMMAND_LINE

        user = accounts.update_user(
            COMMAND_LINE, accounts.find_user(name), email=email, role=role, teams=new_teams, is_active=active
        )
        team_names = ", ".join(team.name for team in user.teams.all()) or "none"
    state = "active" if user.is_active else "deactivated"
    click.echo(f"{user} <{user.email}>: {user.role}, {state}. Teams: {team_names}.")


@user_command.command("link")
@click.argument("name")
def link_user(name: str) -> None:
    """Print a new link at which a person chooses a password."""
    with open_registry():
        _print_password_link(name)


def _print_password_link(name: str) -> None:
    from registry.lifecycle import accounts, invitations
    from registry.permissions import COMMAND_LINE

    user = accounts.find_user(name)
    if not user.is_active:
        raise BadInput(f"{user} is deactivated. First run: pinledger user change {user} --activate")
    link = invitations.password_link(COMMAND_LINE, user)
    click.echo(f"{user} can choose a password at this link. It works once, within three days.", err=True)
    click.echo(link)


@click.group("token")
def token_command() -> None:
    """Create, list and revoke API tokens."""


@token_command.command("create")
@click.option("--user", metavar="NAME", help="The token acts as this person.")
@click.option("--gateway", metavar="NAME", help="The token reads the catalog, for a gateway of this name.")
@click.option("--profile", metavar="NAME", help="Binds a gateway's token: it sees only this profile.")
@click.option(
    "--link", is_flag=True, help="Print a registry URL for IDEs, which send no header, with the token in it."
)
@click.option("--name", default="", help="A label for a person's token.")
def create_token(user: str | None, gateway: str | None, profile: str | None, link: bool, name: str) -> None:
    """Print a new token. It can't be shown again."""
    if (user is None) == (gateway is None):
        raise BadInput("Give either --user NAME or --gateway NAME.")
    if gateway is not None and name:
        raise BadInput("--name labels a person's token. A gateway's token has the name after --gateway.")
    if user is not None and (profile is not None or link):
        raise BadInput("--profile and --link go with --gateway.")
    with open_registry():
        from registry.lifecycle import accounts, tokens
        from registry.models import Profile
        from registry.notifications.links import link_url
        from registry.permissions import COMMAND_LINE

        if user is not None:
            click.echo(tokens.create_person_token(COMMAND_LINE, accounts.find_user(user), name))
        elif gateway is not None:
            bound_to = None if profile is None else Profile.named(profile)
            secret = tokens.create_gateway_token(COMMAND_LINE, gateway, bound_to, is_link=link)
            click.echo(link_url(secret) if link else secret)


@token_command.command("list")
@format_option
def list_tokens(output_format: str) -> None:
    """List the tokens that haven't been revoked."""
    with open_registry():
        from registry.models import Token

        rows = [
            {
                "id": token.pk,
                "prefix": token.prefix,
                "kind": "gateway" if token.is_gateway else "person",
                "link": token.is_link,
                "user": token.user.username if token.user else None,
                "name": token.name,
                "created": token.created_at.isoformat(timespec="seconds"),
            }
            for token in Token.objects.filter(revoked_at=None).select_related("user").order_by("pk")
        ]
    print_rows(rows, output_format, "No tokens. Make one with: pinledger token create")


@token_command.command("revoke")
@click.argument("token")
def revoke_token(token: str) -> None:
    """Revoke a token at once.

    TOKEN is its id or prefix from `token list`, or the token itself.
    """
    token = token.strip()
    with open_registry():
        from django.db.models import Q

        from registry.lifecycle import tokens
        from registry.models import Token
        from registry.permissions import COMMAND_LINE

        is_id = token.isdecimal() and len(token) < 19
        named = Q(pk=int(token)) if is_id else Q(prefix=token) | Q(hash=Token.hash_of(token))
        found = list(Token.objects.filter(named)) if token.isprintable() else []
        if len(found) != 1:
            problem = "More than one token has that prefix" if found else "No token matches that"
            raise BadInput(f"{problem}. Give an id from: pinledger token list")
        tokens.revoke_token(COMMAND_LINE, found[0])
    click.echo(f"Token {found[0].pk} ({found[0].prefix}) is revoked.")
