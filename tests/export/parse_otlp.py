"""Reads an OTLP/JSON request into the official message, refusing unknown fields, and prints what
is left after a trip through the binary encoding. Runs in the environment that has the definitions.
"""

import sys

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

request = json_format.Parse(sys.stdin.buffer.read(), ExportLogsServiceRequest())
again = ExportLogsServiceRequest.FromString(request.SerializeToString())
print(json_format.MessageToJson(again, use_integers_for_enums=True))
