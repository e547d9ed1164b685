"""Uploading what the registry can't fetch: a descriptor, or a package's provenance."""

import shlex

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from registry import permissions
from registry.errors import Invalid
from registry.lifecycle import uploads
from registry.models import EndpointKind, Version
from registry.permissions import Actor
from registry.web.access import page
from registry.web.forms import Form, posted, render_form
from scanning.errors import ScanningError
from scanning.files import as_utf8
from scanning.jsonvalue import parse
from scanning.packages import spec


class UploadForm(Form):
    descriptor = forms.FileField(required=False, help_text="The JSON that the command above prints.")
    bundle = forms.FileField(
        label="Provenance",
        required=False,
        help_text="A Sigstore bundle, npm's attestations, or a PEP 740 file.",
    )


@page
def upload(request: HttpRequest, actor: Actor, name: str, label: str) -> HttpResponse:
    version = Version.objects.named(name, label)
    permissions.require(actor, "upload", version)
    form = UploadForm(posted(request), request.FILES or None)
    is_package = version.kind == EndpointKind.PACKAGE
    if not is_package:
        del form.fields["bundle"]
    if form.is_valid():
        with form.showing_refusals():
            _take(actor, version, {key: file.read() for key, file in form.cleaned_data.items() if file})
            messages.success(request, "Uploaded.")
            return redirect(version)
    target = ["--", *spec.command_line(version.endpoint)] if is_package else [version.endpoint["url"]]
    command = f"{shlex.join(['pinledger', 'probe', *target])} > descriptor.json"
    return render_form(request, "web/upload.html", form, version=version, command=command)


def _take(actor: Actor, version: Version, files: dict[str, bytes]) -> None:
    if len(files) != 1:
        raise Invalid("Choose one file at a time.")
    if "bundle" in files:
        from registry.checks.packages import verify_bundle  # slow to load

        return verify_bundle(actor, version, files["bundle"])
    try:
        document = parse(as_utf8(files["descriptor"]))
    except ScanningError as error:
        raise Invalid.about("descriptor", f"The file can't be read: {error}.") from None
    return uploads.upload_descriptor(actor, version, document)
