//! A suite's runs as OpenTelemetry traces, under the conventions for GenAI and MCP.

mod attributes;
mod content;
mod export;
mod spans;

pub(crate) use export::TraceOptions;
