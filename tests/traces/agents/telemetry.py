"""Sends spans to the collector that COLLECTOR_URL names. Without that variable they go nowhere."""

import os

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.requests import RequestsInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor


def start() -> None:
    provider = TracerProvider()
    if url := os.environ.get("COLLECTOR_URL"):
        provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    trace.set_tracer_provider(provider)
    RequestsInstrumentor().instrument()
