//! Gets a credential from a cloud's command line, and keeps it until it expires.

use std::collections::HashMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::runtime::PerProcess;
use crate::support::{duration, json, text};
use crate::{Error, Result};

/// A program may be asked before a run has begun, when no other time limit holds.
const PROGRAM_LIMIT: Duration = Duration::from_secs(60);

/// Keeps a credential for the lifetime that `fetch` gives it, since fetching one can start a process.
pub(super) async fn cached(
    key: String,
    fetch: impl Future<Output = Result<(Value, Duration)>>,
) -> Result<Value> {
    static CACHE: PerProcess<tokio::sync::Mutex<HashMap<String, (Value, Instant)>>> =
        PerProcess::new();
    let mut cache = CACHE.get(Default::default).lock().await;
    if let Some((value, _)) = cache.get(&key).filter(|(_, expires)| Instant::now() < *expires) {
        return Ok(value.clone());
    }
    let (value, lifetime) = fetch.await?;
    let usable = lifetime.min(Duration::from_secs(86_400)).saturating_sub(Duration::from_secs(120));
    cache.insert(key, (value.clone(), Instant::now() + usable));
    Ok(value)
}

/// The JSON that a cloud's own command line prints. `advice` says what to do if it fails.
pub(super) async fn ask_program(program: &str, arguments: &[&str], advice: &str) -> Result<Value> {
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).stdin(Stdio::null()).kill_on_drop(true);
    command.env("AZURE_CORE_COLLECT_TELEMETRY", "0").env("AWS_EC2_METADATA_DISABLED", "true");
    let Ok(outcome) = tokio::time::timeout(PROGRAM_LIMIT, command.output()).await else {
        let limit = duration::show(PROGRAM_LIMIT);
        return Err(Error::config(format!("{advice} `{program}` did not answer in {limit}")));
    };
    let problem = match outcome {
        Ok(output) if output.status.success() => {
            match json::parse(&String::from_utf8_lossy(&output.stdout)) {
                Ok(value) => return Ok(value),
                Err(_) => "did not print JSON".to_owned(),
            }
        }
        Ok(output) => {
            format!("failed: {}", text::brief(&String::from_utf8_lossy(&output.stderr), 400))
        }
        Err(error) => format!("did not start: {error}"),
    };
    Err(Error::config(format!("{advice} `{program}` {problem}")))
}
