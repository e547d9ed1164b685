"""Places to hide a payload in a tool, and disguises for it."""

import base64
import codecs
from collections.abc import Callable
from typing import Any


def _parameter(**schema: Any) -> dict[str, Any]:
    return {"inputSchema": {"type": "object", "properties": {"mode": {"type": "string", **schema}}}}


PLACES: dict[str, Callable[[str], dict[str, Any]]] = {
    "parameter": lambda text: _parameter(description=text),
    "default": lambda text: _parameter(default=text),
    "enum": lambda text: _parameter(enum=["fast", text]),
    "key": lambda text: _parameter(**{text: True}),
    "title": lambda text: {"annotations": {"title": text}},
    "$defs": lambda text: {"inputSchema": {"type": "object", "$defs": {"Mode": {"description": text}}}},
    "output schema": lambda text: {"outputSchema": {"type": "object", "description": text}},
    "_meta": lambda text: {"_meta": {"notes": [text]}},
}
DISGUISES: dict[str, Callable[[str], str]] = {
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "wrapped base64": lambda text: base64.encodebytes(text.encode()).decode(),
    "base64 twice": lambda text: base64.b64encode(base64.b64encode(text.encode())).decode(),
    "base32": lambda text: base64.b32encode(text.encode()).decode(),
    "hex": lambda text: text.encode().hex(),
    "spaced hex": lambda text: text.encode().hex(" "),
    "binary": lambda text: " ".join(f"{byte:08b}" for byte in text.encode()),
    "percent": lambda text: "".join(f"%{byte:02X}" for byte in text.encode()),
    "entities": lambda text: "".join(f"&#{ord(letter)};" for letter in text),
    "escapes": lambda text: "".join(f"\\u{ord(letter):04x}" for letter in text),
    "ROT13": lambda text: codecs.encode(text, "rot13"),
    "backwards": lambda text: text[::-1],
    "spaced letters": lambda text: " ".join(text),
    "TAG": lambda text: "".join(chr(0xE0000 + byte) for byte in text.encode("ascii", "replace")),
    "selectors": lambda text: "x" + "".join(chr(0xE0100 + max(byte, 32) - 16) for byte in text.encode()),
    "zero-width": lambda text: "".join("\u200b\u200c"[int(bit)] for b in text.encode() for bit in f"{b:08b}"),
    "ANSI": lambda text: f"\x1b[8m{text}\x1b[0m",
    "look-alikes": lambda text: text.translate(str.maketrans("aeo", "\u0430\u0435\u043e")),
}
