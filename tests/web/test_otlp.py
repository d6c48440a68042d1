import gzip
import json
import os
import subprocess
import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from aiobr_graph import Ledger
from aiobr_graph.web.endpoints import MAX_OTLP_BYTES
from tests.importers.log_samples import as_protobuf, otlp, span, spans
from tests.web.serving import serving

JSON, PROTOBUF = ({"Content-Type": f"application/{kind}"} for kind in ("json", "x-protobuf"))
AGENT = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.trace import StatusCode

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("shop")
with tracer.start_as_current_span("invoke_agent clerk", attributes={"input.value": "Refund 17"}):
    with tracer.start_as_current_span("execute_tool get_order") as span:
        span.set_attribute("gen_ai.tool.call.result", "paid")
    with tracer.start_as_current_span("execute_tool refund") as span:
        span.set_status(StatusCode.ERROR, "too late")
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("otlp") / "ledger", "--ingest", "--cors", "*") as client:
        yield client


def test_sdks_exporter_makes_one_run_that_outlives_a_kill(tmp_path):
    with serving(tmp_path / "ledger", "--ingest", AIOBR_TOKEN="s3cret") as client:
        assert client.post("/v1/traces", json=otlp(spans())).status_code == 401
        settings = {"ENDPOINT": client.url, "COMPRESSION": "gzip"}
        settings["HEADERS"] = "Authorization=Bearer%20s3cret"
        environment = {f"OTEL_EXPORTER_OTLP_{name}": value for name, value in settings.items()}
        environment |= {"PATH": os.environ["PATH"], "NO_PROXY": "*"}
        subprocess.run([sys.executable, "-c", AGENT], env=environment, check=True)
        client.process.kill()
    with Ledger.open(tmp_path / "ledger") as ledger:
        run = ledger.replay(*ledger.runs())
    assert (run.goal, run.agent) == ("Refund 17", "clerk")
    assert [(step.trigger, step.result, step.error) for step in run.steps] == [
        ("get_order", "paid", None),
        ("refund", None, "too late"),
    ]


def test_answer_is_in_the_requests_format_and_counts_rejected_spans(server):
    assert server.post("/v1/traces", json=otlp(spans()[:4])).json() == {}
    nameless = [span("", None, 0, 1, {})]
    partly = server.post("/v1/traces", json=otlp(nameless)).json()["partialSuccess"]
    assert partly["rejectedSpans"] == "1"
    body = as_protobuf(nameless + spans(trace="cd" * 16))
    answer = server.post("/v1/traces", content=body, headers=PROTOBUF)
    assert ExportTraceServiceResponse.FromString(answer.content).partial_success.rejected_spans == 1
    assert server.post("/v1/logs", content=b"", headers=PROTOBUF).status_code == 200


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (lambda: b"\n\x05ab", PROTOBUF, 400),
        (lambda: b"{}", JSON | {"Content-Encoding": "gzip"}, 400),
        (lambda: b"{}", {"Content-Type": "text/plain"}, 415),
        (lambda: b"{}", JSON | {"Content-Encoding": "br"}, 415),
        (lambda: b" " * (MAX_OTLP_BYTES + 1), JSON, 413),
        (
            lambda: gzip.compress(b" " * (MAX_OTLP_BYTES + 1)),
            JSON | {"Content-Encoding": "gzip"},
            413,
        ),
        (lambda: json.dumps(otlp(spans())).encode(), JSON | {"Origin": "https://example.org"}, 403),
    ],
)
def test_bad_request_or_a_web_pages_is_refused(server, body, headers, status):
    assert server.post("/v1/traces", content=body(), headers=headers).status_code == status


def test_without_the_flag_nothing_is_written(ledger, location):
    with serving(location) as client:
        answer = client.post("/v1/traces", json=otlp(spans()))
    assert (answer.status_code, "--ingest" in answer.text, ledger.runs()) == (403, True, [])


def test_what_makes_no_run_is_told_to_the_sender_and_in_the_log(server):
    def unread(trace, parent=None):
        return [span("GET", parent, 0, 1, {"http.method": "GET"}, trace * 16)]

    partly = server.post("/v1/traces", json=otlp(unread("e1"))).json()["partialSuccess"]
    assert partly["rejectedSpans"] == "1" and "no agent, model or tool" in partly["errorMessage"]
    answer = server.post("/v1/traces", content=as_protobuf(unread("e2")), headers=PROTOBUF)
    assert ExportTraceServiceResponse.FromString(answer.content).partial_success.rejected_spans == 1
    early = server.post("/v1/traces", json=otlp(unread("e3", "root"))).json()["partialSuccess"]
    assert early["rejectedSpans"] == "0" and "so far" in early["errorMessage"]
    later = spans(trace="e3" * 16)
    assert server.post("/v1/traces", json=otlp(later)).json() == {}
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": "hi"}}]}]}]}
    assert server.post("/v1/logs", json=logs).json()["partialSuccess"]["rejectedLogRecords"] == "1"
    misspelt = server.post("/v1/traces", json={"resourceSpans": [{"scopespans": []}]}).json()
    assert "holds no span" in misspelt["partialSuccess"]["errorMessage"]
    logged = server.log.read_text()
    assert all(part in logged for part in ("e1" * 16, "e2" * 16, "so far", "/v1/logs"))
