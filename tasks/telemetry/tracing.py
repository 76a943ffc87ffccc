"""OpenTelemetry spans, if the standard variables name a receiver. They hold names and counts, never content."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from opentelemetry.trace import INVALID_SPAN, Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from models.codec import Json
from models.settings import SettingError

_propagator, _nothing = TraceContextTextMapPropagator(), nullcontext(INVALID_SPAN)
_tracer: Tracer | None = None  # like the logs, set up once for the whole process


def configure() -> None:
    """The provider is not made the global one, which would also switch on the SDKs' own spans."""
    global _tracer
    variable = os.environ.get
    is_off = variable("OTEL_SDK_DISABLED", "").strip().lower() == "true" or variable("OTEL_TRACES_EXPORTER") == "none"
    if is_off or not (variable("OTEL_EXPORTER_OTLP_ENDPOINT") or variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return
    if variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", variable("OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc":
        raise SettingError("OTEL_EXPORTER_OTLP_PROTOCOL: must be http/protobuf, which receivers take on port 4318")
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise SettingError("OTEL_EXPORTER_OTLP_ENDPOINT: needs turnkeep installed with its `otel` extra") from None
    os.environ.setdefault("OTEL_SERVICE_NAME", "turnkeep")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("turnkeep")


def span(
    name: str, attributes: dict[str, Any], kind: SpanKind = SpanKind.INTERNAL, parent: str | None = None
) -> AbstractContextManager[Span]:
    """A child of `parent`, which is a traceparent header, or else of the present span."""
    return _span(_tracer, name, attributes, kind, parent) if _tracer else _nothing


@contextmanager
def _span(tracer: Tracer, name: str, attributes: dict[str, Any], kind: SpanKind, parent: str | None) -> Iterator[Span]:
    context = _propagator.extract({"traceparent": parent}) if parent else None
    quiet: Json = {"record_exception": False, "set_status_on_exception": False}  # an exception's text could be content
    with tracer.start_as_current_span(name, context, kind, attributes, **quiet) as started:
        try:
            yield started
        except BaseException as error:
            mark_failed(started, getattr(error, "kind", type(error).__name__))
            raise


def mark_failed(failed: Span, kind: str) -> None:
    failed.set_attribute("error.type", kind)
    failed.set_status(StatusCode.ERROR)


def tool_span(name: str, call_id: str, parent: str | None = None) -> AbstractContextManager[Span]:
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": call_id}
    return span(f"execute_tool {name}", attributes, parent=parent)


def traceparent() -> str | None:
    """Of the present span, for work that continues in another process."""
    carrier: dict[str, str] = {}
    if _tracer:
        _propagator.inject(carrier)
    return carrier.get("traceparent")
