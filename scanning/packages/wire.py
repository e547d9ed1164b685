"""What passes between the registry and its sandbox service, as JSON."""

from dataclasses import asdict

from scanning.descriptor import Descriptor
from scanning.errors import ScanningError
from scanning.jsonvalue import JsonObject
from scanning.packages.records import PackageError
from scanning.probe.records import Dialect, Failure, ProbeResult

_ERRORS = {kind.__name__: kind for kind in PackageError.__subclasses__()}


def result_to_json(result: ProbeResult) -> JsonObject:
    return {
        "descriptor": result.descriptor and result.descriptor.to_json(),
        "failure": result.failure and asdict(result.failure),
        "dialect": result.dialect and asdict(result.dialect),
        "context": result.context,
    }


def result_from_json(data: JsonObject) -> ProbeResult:
    """The digest is computed here, and not taken from the sender."""
    return ProbeResult(
        data["descriptor"] and Descriptor.from_json(data["descriptor"]),
        data["failure"] and Failure(**data["failure"]),
        data["dialect"] and Dialect(**data["dialect"]),
        data["context"],
    )


def error_to_json(error: ScanningError) -> JsonObject:
    kind = next((name for name, kind in _ERRORS.items() if isinstance(error, kind)), PackageError.__name__)
    return {"error": kind, "detail": str(error)}


def error_from_json(data: JsonObject) -> PackageError:
    return _ERRORS.get(data["error"], PackageError)(data["detail"])
