"""Asking the person, through the client, in both protocol eras."""

import json
import secrets
from dataclasses import dataclass
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from scanning.guard.refusals import Refusal
from scanning.guard.upstream import Offer
from scanning.jsonvalue import JsonObject
from scanning.text import visible

_KEY = "confirmation"
_NO_FIELDS: JsonObject = {"type": "object", "properties": {}}  # accepting is the answer
_MAX_OPEN = 256


@dataclass
class InputRequired(Exception):
    """Not yet decided: a modern client asks the person, and then repeats the call."""

    result: JsonObject


class Confirmations:
    def __init__(self) -> None:
        self._open: dict[str, str] = {}  # questions, by the state that their answer must bring back

    def is_answer(self, context: ServerRequestContext[Any, Any]) -> bool:
        return (context.params or {}).get("requestState") in self._open

    async def require(
        self, context: ServerRequestContext[Any, Any], offer: Offer, arguments: JsonObject, why: str
    ) -> None:
        """Return once the person has accepted exactly this call. Raises Refusal or InputRequired."""
        capabilities = context.session.client_capabilities
        elicitation = capabilities.elicitation if capabilities else None
        unavailable = Refusal(
            "confirmation_unavailable",
            f"{why} A person must confirm the call, and this client can't ask. Use one with elicitation.",
        )
        if elicitation is None or (elicitation.form is None and elicitation.url is not None):
            raise unavailable
        shown = visible(json.dumps(arguments, indent=2, ensure_ascii=False), keep_lines=True)
        question = f"Allow {offer.name}, of {offer.upstream.entry.name}? {why}\n\nArguments:\n{shown}"
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            action = self._answer(context, question, json.dumps([offer.item.hash, offer.name, arguments]))
        else:
            try:
                action = (await context.session.elicit_form(question, _NO_FIELDS, context.request_id)).action
            except (MCPError, ValidationError):
                raise unavailable from None
        if action != "accept":
            raise Refusal("declined", "The person did not confirm this call. Don't try it another way.")

    def _answer(self, context: ServerRequestContext[Any, Any], question: str, call: str) -> str:
        params = context.params or {}
        answer = (params.get("inputResponses") or {}).get(_KEY)
        if self._open.pop(params.get("requestState") or "", None) == call and answer:
            return str(answer.get("action"))
        if len(self._open) >= _MAX_OPEN:
            del self._open[next(iter(self._open))]
        self._open[state := secrets.token_urlsafe()] = call
        form = {"mode": "form", "message": question, "requestedSchema": _NO_FIELDS}
        requests = {_KEY: {"method": "elicitation/create", "params": form}}
        raise InputRequired(
            {"resultType": "input_required", "inputRequests": requests, "requestState": state}
        )
