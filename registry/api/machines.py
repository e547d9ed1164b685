"""What `pinledger audit` asks and tells."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.api.auth import actor_of
from registry.api.requests import Shape, checked
from registry.lifecycle import machines
from registry.models import State


class EndpointSerializer(Shape):
    name = s.CharField()
    version = s.CharField()
    state = s.ChoiceField(State.values)
    endpoint = s.DictField(help_text="A server.json remote or package.")


class EndpointsSerializer(Shape):
    versions = EndpointSerializer(many=True)


class ConfiguredServerSerializer(Shape):
    client = s.CharField()
    name = s.CharField()
    url = s.CharField(required=False)
    transport = s.CharField(required=False)
    registry = s.CharField(required=False, max_length=20)
    package = s.CharField(required=False)
    version = s.CharField(required=False, allow_null=True)
    command = s.CharField(required=False, help_text="The program alone, without arguments.")


class MachineReportSerializer(Shape):
    machine = s.CharField(max_length=255)
    servers = s.ListField(child=ConfiguredServerSerializer(), max_length=machines.MAX_SERVERS)


class RecordedSerializer(Shape):
    recorded = s.IntegerField()


class EndpointsView(APIView):
    @extend_schema(operation_id="list_endpoints", responses=EndpointsSerializer)
    def get(self, request: Request) -> Response:
        """Every version's endpoint and state, oldest first, so that a machine can compare without telling."""
        return Response({"versions": machines.registered_endpoints()})


class MachinesView(APIView):
    @extend_schema(
        operation_id="report_machine", request=MachineReportSerializer, responses=RecordedSerializer
    )
    def post(self, request: Request) -> Response:
        """Replaces the caller's last report from this machine."""
        body = checked(MachineReportSerializer, request.data)
        return Response({"recorded": machines.report(actor_of(request), body["machine"], body["servers"])})
