//! Sends traces to a collector over OTLP/HTTP, or writes them as OTLP/JSON.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;
use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName};
use serde_json::json;

use super::{attributes, spans};
use crate::results::Suite;
use crate::support::runtime::runtime;
use crate::support::text::{self, regex};
use crate::support::{files, http, secret_names, secrets};
use crate::{Error, ErrorKind, Result};

/// Well under what collectors accept in one request, or in one line of a file.
const BATCH_BYTES: usize = 256 * 1024;
const TIMEOUT: Duration = Duration::from_secs(30);
const ATTEMPTS: u32 = 4;
const FILE_START: &[u8] = br#"{"resourceSpans""#;

#[derive(clap::Args)]
pub(crate) struct TraceOptions {
    /// Send the runs as OpenTelemetry traces to this OTLP/HTTP address, or write them to this file
    #[arg(long, value_name = "URL_OR_FILE")]
    otlp: Option<String>,
    /// Put prompts, replies, arguments and results in the traces
    #[arg(long, requires = "otlp")]
    otlp_content: bool,
}

pub(crate) struct Exporter {
    target: Target,
    with_content: bool,
}

enum Target {
    Collector(Url, HeaderMap),
    File(PathBuf),
}

impl TraceOptions {
    /// Refuses what cannot work before anything is written.
    pub(crate) fn exporter(self) -> Result<Option<Exporter>> {
        let Some(given) = self.otlp else { return Ok(None) };
        let target = if regex!(r"://|^[\w.-]+:\d+(/|$)|^$").is_match(&given) {
            let mut url = http::parse_url(&given, "--otlp")?;
            if url.path() == "/" {
                url.set_path("/v1/traces");
            }
            Target::Collector(url, headers()?)
        } else {
            Target::File(given.into())
        };
        Ok(Some(Exporter { target, with_content: self.otlp_content }))
    }
}

impl Exporter {
    /// Gives a line for the user.
    pub(crate) fn export(&self, suite: &Suite) -> Result<String> {
        let mut count = 0;
        let traces = spans::traces(suite, self.with_content).inspect(|_| count += 1);
        let place = match &self.target {
            Target::File(path) => {
                write(path, traces.flatten())?;
                format!("written to {}", path.display())
            }
            Target::Collector(url, headers) => {
                for batch in batches(traces.flatten(), BATCH_BYTES) {
                    runtime()?.block_on(send(url, headers, batch.encode_to_vec())).map_err(
                        |problem| {
                            Error::new(
                                ErrorKind::Other,
                                format!("the traces were not all sent to {url}: {problem}"),
                            )
                        },
                    )?;
                }
                format!("sent to {url}")
            }
        };
        let estimated =
            suite.tests.iter().flat_map(|test| &test.runs).any(|run| run.0.started_at.is_none());
        let note = if estimated {
            "; runs from an older aitest have no start time, so theirs is estimated"
        } else {
            ""
        };
        Ok(secrets::scrub(&format!("{} {place}{note}", text::count(count, "trace"))).into_owned())
    }
}

/// The `key=value,…` of one of OpenTelemetry's variables.
fn pairs(variable: &str) -> Result<Vec<(String, String)>> {
    let list = std::env::var(variable).unwrap_or_default();
    let pair = |entry: &str| {
        let (key, value) = entry.split_once('=').ok_or_else(|| {
            Error::config(format!(
                "{variable} has an entry with no =; write it as key=value,key=value"
            ))
        })?;
        let value = percent_encoding::percent_decode_str(value.trim()).decode_utf8_lossy();
        Ok((key.trim().to_owned(), value.into_owned()))
    };
    list.split(',').filter(|entry| !entry.trim().is_empty()).map(pair).collect()
}

fn headers() -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for variable in ["OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"] {
        for (name, value) in pairs(variable)? {
            secret_names::register_if_named_so(&name, &value);
            let name = HeaderName::try_from(name).map_err(|_| {
                Error::config(format!(
                    "{variable} has a header with no valid name; use letters, digits and -"
                ))
            })?;
            headers.insert(name, http::header_value(&value, variable)?);
        }
    }
    Ok(headers)
}

/// At least one, which is empty if there are no spans.
fn batches(
    spans: impl Iterator<Item = Span>,
    bytes: usize,
) -> impl Iterator<Item = ExportTraceServiceRequest> {
    let (mut spans, mut is_first) = (spans.peekable(), true);
    std::iter::from_fn(move || {
        let (mut batch, mut size) = (Vec::new(), 0);
        while let Some(span) = spans.next_if(|_| size < bytes) {
            size += span.encoded_len();
            batch.push(span);
        }
        (std::mem::take(&mut is_first) || !batch.is_empty()).then(|| request(batch))
    })
}

fn request(spans: Vec<Span>) -> ExportTraceServiceRequest {
    let mut fields = json!({"service.name": "aitest"});
    let named = std::env::var("OTEL_SERVICE_NAME").ok().filter(|name| !name.is_empty());
    // OpenTelemetry's own SDKs ignore a list that they cannot read, too.
    let given = pairs("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
    for (key, value) in given.into_iter().chain(named.map(|name| ("service.name".into(), name))) {
        fields[key] = value.into();
    }
    let scope = InstrumentationScope {
        name: "aitest".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..InstrumentationScope::default()
    };
    let resource_spans = ResourceSpans {
        resource: Some(Resource { attributes: attributes::of(fields), ..Resource::default() }),
        scope_spans: vec![ScopeSpans { scope: Some(scope), spans, ..ScopeSpans::default() }],
        ..ResourceSpans::default()
    };
    ExportTraceServiceRequest { resource_spans: vec![resource_spans] }
}

/// One document, or for a `.jsonl` file one on each line.
fn write(path: &Path, spans: impl Iterator<Item = Span>) -> Result<()> {
    let mut start = Vec::new();
    if path.is_file() {
        std::fs::File::open(path)?.take(FILE_START.len() as u64).read_to_end(&mut start)?;
    }
    if !FILE_START.starts_with(&start) {
        return Err(Error::config(format!(
            "the traces would overwrite {}, which holds something else; give --otlp a file of its own, such as traces.json",
            path.display()
        )));
    }
    let bytes = if files::extension(path) == "jsonl" { BATCH_BYTES } else { usize::MAX };
    let mut documents = batches(spans, bytes);
    files::write_atomic_with(path, |file| {
        documents.try_for_each(|document| {
            serde_json::to_writer(&mut *file, &document)?;
            file.write_all(b"\n")
        })
    })
}

async fn send(url: &Url, headers: &HeaderMap, body: Vec<u8>) -> Result<(), String> {
    let client = http::client_for(url).map_err(|error| error.to_string())?;
    let mut attempt = 1;
    let response = loop {
        let request = client.post(url.clone()).header(CONTENT_TYPE, "application/x-protobuf");
        let sent =
            request.headers(headers.clone()).timeout(TIMEOUT).body(body.clone()).send().await;
        let response = sent.map_err(|error| {
            format!(
                "{}. Give a collector's address for OTLP over HTTP, whose port is usually 4318",
                http::describe(error)
            )
        })?;
        if attempt == ATTEMPTS || ![429, 502, 503, 504].contains(&response.status().as_u16()) {
            break response;
        }
        let asked = http::header(response.headers(), "retry-after")
            .and_then(|seconds| seconds.parse().ok());
        tokio::time::sleep(Duration::from_secs(asked.unwrap_or(attempt.into())).min(TIMEOUT)).await;
        attempt += 1;
    };
    let (status, redirect) = (response.status(), http::redirect_advice(&response));
    let is_page = http::header(response.headers(), "content-type")
        .is_some_and(|kind| kind.starts_with("text/html"));
    let reply = http::read_bytes(response).await.map_err(|error| error.to_string())?;
    if !status.is_success() {
        let advice = match status.as_u16() {
            401 | 403 => ". Put its credentials in OTEL_EXPORTER_OTLP_HEADERS",
            404 | 405 => ". Give the whole address of its traces, which usually ends in /v1/traces",
            _ => "",
        };
        let said = redirect
            .unwrap_or_else(|| http::page_text(&secrets::scrub(&String::from_utf8_lossy(&reply))));
        return Err(format!("it answered {status}: {said}{advice}"));
    }
    if is_page {
        return Err("it answered with a web page. Give the collector's address, and not that of its user interface".into());
    }
    let partial =
        ExportTraceServiceResponse::decode(&*reply).ok().and_then(|reply| reply.partial_success);
    match partial.filter(|partial| partial.rejected_spans > 0) {
        Some(partial) => Err(format!(
            "it rejected {} of the spans: {}",
            partial.rejected_spans,
            text::brief(&partial.error_message, 400)
        )),
        None => Ok(()),
    }
}
