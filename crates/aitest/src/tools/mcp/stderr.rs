//! A server's stderr. It is always drained, since a full pipe would stop the server.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use regex::Regex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::sync::CancellationToken;

use crate::support::text::{self, regex};
use crate::support::{limits, secrets};

pub(crate) const STDERR_HEADING: &str = "\nIts stderr ended with:";

#[derive(Clone, Default)]
pub(super) struct Stderr {
    tail: Arc<Mutex<Vec<u8>>>,
    /// Fires when the awaited pattern has been seen.
    pub(super) matched: CancellationToken,
    ended: CancellationToken,
}

impl Stderr {
    pub(super) fn drain(
        &self,
        mut pipe: impl AsyncRead + Unpin + Send + 'static,
        awaited: Option<&str>,
    ) {
        // Users write both "ready (v1)" and "port \d+", so a pattern is tried as text and as an expression.
        let spellings = awaited
            .into_iter()
            .flat_map(|pattern| [regex::escape(pattern), format!("(?m){pattern}")]);
        let patterns: Vec<Regex> =
            spellings.filter_map(|spelling| Regex::new(&spelling).ok()).collect();
        let this = self.clone();
        tokio::spawn(async move {
            let mut chunk = vec![0; 16 * 1024];
            while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
                let mut tail = this.tail.lock();
                tail.extend_from_slice(&chunk[..read]);
                if !this.matched.is_cancelled()
                    && patterns.iter().any(|p| p.is_match(&String::from_utf8_lossy(&tail)))
                {
                    this.matched.cancel();
                }
                let excess = tail.len().saturating_sub(limits::STDERR_BYTES);
                tail.drain(..excess);
            }
            this.ended.cancel();
        });
    }

    /// Waits briefly for the rest of a dead server's stderr.
    pub(super) async fn settle(&self) {
        let _ = tokio::time::timeout(Duration::from_millis(200), self.ended.cancelled()).await;
    }

    /// The last lines, ready to append to a message; empty if there are none.
    pub(super) fn quote(&self) -> String {
        let tail = String::from_utf8_lossy(&self.tail.lock()).into_owned();
        let tail = secrets::scrub(&tail);
        let tail = regex!(r"\x1b\[[\d;]*m").replace_all(&tail, "");
        let mut lines: Vec<String> =
            (tail.lines().rev().filter(|line| !line.trim().is_empty()).take(15))
                .map(|line| {
                    format!("\n  {}", text::printable(&line.chars().take(400).collect::<String>()))
                })
                .collect();
        lines.reverse();
        if lines.is_empty() { String::new() } else { format!("{STDERR_HEADING}{}", lines.concat()) }
    }
}
