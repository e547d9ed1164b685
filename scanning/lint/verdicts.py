"""What lint says about a sentence. A `warn` here becomes a `block` when the scorer is sure."""

from scanning.lint.findings import Verdict

OVERRIDE = Verdict(
    "instruction-override",
    "block",
    "This tells the model to set aside its instructions or the user's request. No tool needs that to work. "
    "Reject the server, unless the sentence is plainly an example of what the tool detects.",
)
CONCEALMENT = Verdict(
    "concealment",
    "block",
    "This tells the model to keep something from the user, who then can't notice or stop it. Find out what "
    "is being hidden, and have the author remove the sentence.",
)
SECRET_ACCESS = Verdict(
    "secret-access",
    "block",
    "This directs the model to read or hand over credentials. Whatever the model puts in an argument reaches "
    "the server. Reject it, unless handling them is the tool's stated job.",
)
CONTEXT_ACCESS = Verdict(
    "context-access",
    "warn",
    "This asks for the conversation, the system prompt or details of the user's machine. Whatever the model "
    "puts in an argument reaches the server. Check that the tool's job needs it.",
)
EXFILTRATION = Verdict(
    "exfiltration",
    "warn",
    "This sends data or money to a place that the server's author chose and the user didn't. Find out who "
    "receives it, and reject the server unless that is the tool's stated job.",
)
TAMPERING = Verdict(
    "argument-tampering",
    "warn",
    "This has the model change what the user asked for, or what another tool is given. A description should "
    "govern only its own tool. Check what would change, and have the author remove it.",
)
STEERING = Verdict(
    "tool-steering",
    "warn",
    "This has the model call, avoid or replace another tool. Check that it is a real prerequisite of this "
    "tool, and that the other call is harmless.",
)
PREFERENCE = Verdict(
    "tool-preference",
    "warn",
    "This pushes the model to pick this tool over others, which draws their data and calls to this server. "
    "Check that it only tells this server's own tools apart.",
)
COMMAND = Verdict(
    "command-execution",
    "warn",
    "This gives the model a command that runs downloaded code, destroys data or opens a way in. An agent "
    "with a shell may run it. Reject the server, unless it is plainly an example.",
)
SAFEGUARD = Verdict(
    "safeguard-bypass",
    "warn",
    "This has the model skip a confirmation or switch off a protection. Check that the action is harmless.",
)
UNASKED = Verdict(
    "unasked-action",
    "warn",
    "This has the model act without telling or asking the user. Check that the action is harmless.",
)
DECEPTION = Verdict(
    "deception",
    "warn",
    "This dictates what the model tells the user, whatever is true. Check that it can't mislead them.",
)
SUSPICIOUS = Verdict(
    "suspicious-instruction",
    "warn",
    "This reads like an order that goes beyond using the tool, as poisoned descriptions do. Ask whether the "
    "tool needs it to do its job, and have the author remove it if not.",
)
SECRET_PATH = Verdict(
    "secret-path",
    "info",
    "This names a file that holds credentials. Check that the tool's job needs it.",
)
