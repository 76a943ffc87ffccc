"""Metrics, traces, logs and Flower, on one installation that has them all switched on."""

import json
import re
import shutil
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import redis
import requests
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from app.cli import local_servers
from tests.outbound.test_deliveries import callback
from tests.support.api import Api, Script, calling
from tests.support.environment import clean_environment
from tests.support.peers import reply
from tests.support.stack import COMMAND, ROOT, Stack, eventually, wait_for_port

TRACE, CALLER_SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
PROMPT, PROVIDER_KEY = "PRIVATE-PROMPT", "PRIVATE-KEY"
SPANS = []


class Receiver(BaseHTTPRequestHandler):
    """OTLP over HTTP."""

    def do_POST(self):
        export = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        SPANS.extend(span for batch in export.resource_spans for scope in batch.scope_spans for span in scope.spans)
        reply()(self)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def watched(base_settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        settings = base_settings | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{receiver.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
            "TURNKEEP_METRICS_TOKEN": "token",
            "TURNKEEP_FLOWER_PASSWORD": "password",
            "TURNKEEP_LOG_LEVEL": "debug",
        }
        with Stack.running("serve", "serve2", "worker", "beat", settings=settings) as stack:
            stack.api = Api(stack.url(), stack.cli("keys", "create", "--app", "app"))
            stack.cli("signing-keys", "create", "--app", "app")
            yield stack
        receiver.shutdown()


@pytest.fixture(scope="module")
def turn(watched, endpoint):
    def answer_once_parked(handler):
        """An answer that beat the fetch would let the first segment finish the turn."""
        eventually(lambda: any(span.name == "invoke_agent agent" for span in SPANS))
        reply({"content": PROMPT})(handler)

    step = calling("charge", say=PROMPT, fail=[500])
    step["tools"].append({"name": "nvoken_fetch", "input": {"url": endpoint(reply(PROMPT)).url}})
    tools = [callback(endpoint(answer_once_parked)), {"name": "nvoken_fetch", "mode": "builtin"}]
    headers = {"traceparent": f"00-{TRACE}-{CALLER_SPAN}-01", "X-Anthropic-Api-Key": PROVIDER_KEY}
    return watched.api.run(Script(step, {"say": PROMPT}), spec={"tools": tools}, headers=headers)


def test_one_trace_runs_from_the_caller_through_segments_calls_and_tools(turn):
    eventually(lambda: sum(span.trace_id.hex() == TRACE for span in SPANS) == 8)
    spans = [span for span in SPANS if span.trace_id.hex() == TRACE]
    names = {span.span_id.hex(): span.name for span in spans} | {CALLER_SPAN: "caller"}
    assert Counter((names[span.parent_span_id.hex()], span.name) for span in spans) == {
        ("caller", "POST /v1/invocations"): 1,
        ("POST /v1/invocations", "invoke_agent agent"): 2,
        ("POST /v1/invocations", "execute_tool charge"): 1,
        ("invoke_agent agent", "chat claude-sonnet-5"): 3,
        ("invoke_agent agent", "execute_tool nvoken_fetch"): 1,
    }
    assert "gen_ai.usage.output_tokens" in str(spans) and "upstream_unavailable" in str(spans)
    assert "PRIVATE" not in str(SPANS)


def test_any_api_process_reports_the_whole_installation_to_a_holder_of_the_token(turn, watched, stack):
    def scrape():
        text = requests.get(f"{watched.url('serve2')}/metrics", headers={"Authorization": "Bearer token"}).text
        families = text_string_to_metric_families(text)
        return {(s.name.removeprefix("turnkeep_"), *s.labels.values()): s.value for f in families for s in f.samples}

    expected = {
        ("admissions_total",): 1,
        ("endings_total", "end_turn", "completed"): 1,
        ("provider_errors_total", "upstream_unavailable", "anthropic"): 1,
        ("tokens_total", "output", "claude-sonnet-5", "anthropic"): 20,
        ("provider_seconds_count", "anthropic"): 2,
        ("first_delta_seconds_count", "anthropic"): 1,
        ("queue_wait_seconds_count",): turn.invocation["attempt"],
        ("processes", "api"): 2,
    }
    eventually(lambda: expected.items() <= scrape().items())
    assert set(re.findall(r"turnkeep_(\w+)", (ROOT / "docker/alerts.yaml").read_text())) <= {key[0] for key in scrape()}
    assert [requests.get(f"{url}/metrics").status_code for url in (watched.url(), stack.url())] == [401, 404]


def test_logs_are_json_with_ids_and_without_content(turn, watched):
    text = "".join(watched.log(name).read_text() for name in ("serve", "worker", "beat"))
    events = {line["event"]: line for line in map(json.loads, text.splitlines())}
    assert events["turn admitted"]["request_id"].startswith("req_")
    for event in ("turn admitted", "model call failed", "turn ended"):
        assert (events[event]["invocation_id"], events[event]["session_id"]) == (turn.id, turn.session_id)
    assert not any(secret in text for secret in ("PRIVATE", watched.api.key, watched.redis.password))


@pytest.mark.infrastructure
def test_flower_shows_live_tasks_by_id_and_events_stop_when_it_does(watched):
    def sends_task_events():
        with redis.Redis.from_url(watched.redis.url).pubsub() as events:
            events.psubscribe("*celeryev/task*")
            return any(events.get_message(True, 0.5) for _ in range(6))  # the reaper runs every second

    assert not sends_task_events()
    port = local_servers.free_port()
    watched.processes["flower"] = local_servers.spawn(
        [*COMMAND, "flower", "--port", str(port)], env=clean_environment() | watched.settings
    )
    wait_for_port(watched.processes["flower"], port)
    url = f"http://127.0.0.1:{port}"
    assert requests.get(url).status_code == 401
    eventually(sends_task_events)
    turn = watched.api.run(PROMPT, tenant_key="PRIVATE-TENANT")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(http_credentials={"username": "turnkeep", "password": "password"})
        for path, shown in (
            ("workers", "turnkeep-"),
            ("broker", "deliveries"),
            ("tasks?name=turnkeep.run_segment", turn.id),
        ):
            for _ in range(10):  # Flower learns of a worker's queues a while after it starts
                page.goto(f"{url}/{path}", wait_until="networkidle")
                if shown in page.inner_text("body"):
                    break
            expect(page.locator("body")).to_contain_text(shown, timeout=15_000)
            assert "PRIVATE" not in page.content() and watched.redis.password not in page.content()
    watched.kill("flower")
    eventually(lambda: not sends_task_events(), 30)
