//! Analysis and comparison of suites, and the HTML, Markdown, JSON, terminal and OTLP reports.

mod analysis;
mod changes;
mod compare;
mod html;
mod input;
mod insights;
mod json;
#[cfg(feature = "bridge")]
mod junit;
mod legacy;
mod markdown;
mod namesakes;
mod otlp;
mod publish;
#[cfg(test)]
mod round_trips;
mod terminal;
mod thresholds;
mod tools;
mod unused;
mod upkeep;

pub(crate) use html::write_page;
pub(crate) use otlp::TraceOptions;
pub(crate) use publish::ReportOptions;
pub(crate) use tools::ToolStats;
pub(crate) use unused::unused_cassettes;
#[cfg(feature = "bridge")]
pub(crate) use {insights::ANALYSIS_PROMPT, junit::junit_properties, publish::Published};
