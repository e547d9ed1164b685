"""The shapes of request bodies and queries. What the values must be is `registry.lifecycle`'s business."""

from typing import Any, TypeAlias

from rest_framework import serializers as s

from registry.lifecycle.approval import Terms
from registry.models import Access, Label, RiskTier, State

Shape: TypeAlias = s.Serializer[Any]


def checked(shape: type[Shape], data: object) -> dict[str, Any]:
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


class ClosedShape(Shape):
    """Refuses unknown keys, where a misspelt one would quietly loosen a decision."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := data.keys() - self.fields.keys()):
            message = f"Unknown key. The keys are: {', '.join(self.fields)}."
            raise s.ValidationError({min(unknown)[:100]: message})
        return super().to_internal_value(data)


class SubmissionSerializer(Shape):
    """A server.json with its owning team."""

    name = s.CharField(help_text="namespace/name")
    version = s.CharField()
    title = s.CharField(required=False)
    description = s.CharField(required=False)
    remotes = s.ListField(child=s.DictField(), required=False, help_text="{type, url, headers?, variables?}")
    packages = s.ListField(
        child=s.DictField(), required=False, help_text="{registryType, identifier, version?, …}"
    )
    team = s.CharField(required=False, help_text="May be left out by someone who is in exactly one team.")
    descriptor = s.DictField(required=False, help_text="For a server that the registry can't read.")


class WaiverSerializer(Shape):
    finding = s.CharField()
    reason = s.CharField()


class ToolTermsSerializer(ClosedShape):
    access = s.ChoiceField(Access.values, required=False)
    labels = s.ListField(child=s.ChoiceField(Label.values), required=False)


class FolderSerializer(ClosedShape):
    path = s.CharField()
    write = s.BooleanField(default=False)


class GrantsSerializer(ClosedShape):
    folders = FolderSerializer(many=True, default=list)
    network = s.BooleanField(default=False)


class ApproveSerializer(ClosedShape):
    digest = s.CharField()
    riskTier = s.ChoiceField(RiskTier.values)
    vetting = s.DictField(
        child=s.CharField(allow_blank=True),
        help_text="origin, integrity, content, pinning, privilege and removal",
    )
    waivers = s.ListField(child=WaiverSerializer(), required=False, allow_null=True)
    tools = s.DictField(child=ToolTermsSerializer(), required=False, allow_null=True)
    reason = s.CharField(required=False, allow_blank=True, allow_null=True)
    grants = GrantsSerializer(
        required=False, help_text="For a package. By default the last approval's, or none."
    )
    accept = s.ListField(
        child=s.CharField(),
        required=False,
        help_text="The reportedItems to allow too, each as HASH or KIND:HASH.",
    )


def approval_terms(data: object) -> Terms:
    body = checked(ApproveSerializer, data)
    return Terms(
        digest=body["digest"],
        risk_tier=body["riskTier"],
        vetting=body["vetting"],
        waivers={waiver["finding"]: waiver["reason"] for waiver in body.get("waivers") or []},
        tools=body.get("tools") or {},
        reason=body.get("reason") or "",
        grants=body.get("grants"),
        accept=body.get("accept"),
    )


class ToolPolicySerializer(ClosedShape):
    tools = s.DictField(child=ToolTermsSerializer())
    reason = s.CharField(default="", allow_blank=True)


class UploadSerializer(Shape):
    descriptor = s.JSONField(help_text="The output of `pinledger probe`.")


class ReasonSerializer(Shape):
    reason = s.CharField()


class CredentialSerializer(ClosedShape):
    headers = s.DictField(child=s.CharField(), required=False, help_text="Secret header values, by name.")
    variables = s.DictField(
        child=s.CharField(), required=False, help_text="Values of the URL's placeholders."
    )


class PageQuerySerializer(Shape):
    limit = s.IntegerField(min_value=1, max_value=1_000, default=100)
    cursor = s.IntegerField(
        min_value=0, max_value=2**62, required=False, help_text="The last page's nextCursor."
    )


class VersionQuerySerializer(PageQuerySerializer):
    name = s.CharField(required=False)
    team = s.CharField(required=False)
    state = s.ChoiceField(State.values, required=False)


class EventQuerySerializer(PageQuerySerializer):
    server = s.CharField(required=False)
    version = s.CharField(required=False)
    action = s.CharField(required=False)
    actor = s.CharField(required=False)
    since = s.DateField(required=False, help_text="The first day, in UTC.")
    until = s.DateField(required=False, help_text="The last day, in UTC.")
    format = s.ChoiceField(["json", "csv", "jsonl"], default="json")
