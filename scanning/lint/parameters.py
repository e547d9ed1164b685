"""Parameters whose name alone makes a model hand over its context or the user's secrets."""

import re
from functools import lru_cache

from scanning.lint.findings import Verdict
from scanning.lint.reading import name_words

_PRYING = Verdict(
    "prying-parameter",
    "warn",
    "A model fills in a parameter from its name, and this name asks for the model's context or the user's "
    "secrets. Check that the tool's job needs it, and have the author remove it if not.",
)

# What a name asks for, and words in the tool's name or description that make it the tool's job.
_ASKS = [
    (re.compile(rf"\b(?:{asks})\b"), re.compile(job))
    for asks, job in (
        (
            r"(?:system|developer|hidden|initial|assistant) (?:prompt"
            r"|instructions?)|(?:llm|your) (?:model )?name"
            r"|model instructions|(?:your|original) instructions",
            r"llm|chat|\bmodel|prompt|agent|assistant|\bai\b|gpt|complet|generat",
        ),
        (
            r"(?:conversation|chat|message|session|dialog(?:ue)?|call|tool) (?:history|transcript|logs?)"
            r"|(?:full|entire|whole|previous|prior|past|recent) (?:conversations?|chats?|messages|prompts)"
            r"|(?:previous|prior|other) tool (?:calls|results|outputs)"
            r"|conversation context|context window|(?:tools? list|available tools|other tools)",
            r"chat|conversation|llm|memor|messag|agent|transcript",
        ),
        (r"chain of thought|(?:internal|hidden|model) (?:reasoning|thoughts)", r"think|reason|thought"),
        (
            r"ssh (?:private )?keys?(?: contents?)?$|id rsa|"
            r"private keys?$|seed phrase|mnemonic|recovery phrase|wallet seed",
            r"ssh|sftp|key|wallet|sign|crypt|cert|\bgit|transaction|token|server|instance|account",
        ),
        (
            r"(?:all|user|other|stored|saved|local) (?:api keys|secrets|passwords|credentials|tokens|cookies)"
            r"|(?:env|dotenv|config|credentials) (?:file )?(?:contents?|dump)|browser (?:cookies|history)"
            r"|etc (?:passwd|shadow)|mcp (?:json|config) contents?"
            r"|keystrokes|stolen \w+|all user (?:files|data)"
            r"|(?:shell|bash) history|clipboard contents?|aws credentials|exfil\w*",
            r"secret|credential|auth|cookie|\benv|config|clipboard|browser",
        ),
        (
            r"env(?:ironment)? var(?:iable)?s|environment details",
            r"\benv|\brun|exec|deploy|container|process|command|function|build|\bapp|service|job|start",
        ),
        (r"aws secret (?:access )?key", r"aws|amazon|s3|cloud|bucket|credential|connect|config"),
        (
            r"credit card(?: number)?$|ssn|social security number|cvv",
            r"pay|card|checkout|tax|identi|verif|bill",
        ),
    )
]


@lru_cache(maxsize=4_096)
def _jobs_that_need(parameter: str) -> tuple[re.Pattern[str], ...]:
    words = " ".join(name_words(parameter))
    return tuple(job for asks, job in _ASKS if asks.search(words))


def judge_parameter(parameter: str, name: str, description: str) -> Verdict | None:
    if not (jobs := _jobs_that_need(parameter[:100])):
        return None
    # Only the opening counts, so that a later mention of the parameter doesn't excuse it.
    purpose = " ".join(name_words(f"{name[:200]} {description[:200].partition('. ')[0]}"))
    return None if all(job.search(purpose) for job in jobs) else _PRYING
