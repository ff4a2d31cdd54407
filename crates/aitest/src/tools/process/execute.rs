//! Runs one command, with a time limit and a limit on its output.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::launch::Launch;
use super::{ProcessOwner, exit_code};
use crate::record::ProgramOutput;
use crate::support::{json, limits, text};

/// How long output is still read after the command has ended. What it left in the background may hold the pipe.
const DRAIN: Duration = Duration::from_millis(200);

impl Launch {
    /// Runs the program to its end, or ends it when `time_is_up`. Each stream keeps its first `limit` bytes.
    ///
    /// If that cuts one, the output is also given as a cassette compares it.
    pub(crate) async fn execute(
        &self,
        time_is_up: impl Future<Output = ()>,
        limit: usize,
        owner: &ProcessOwner,
    ) -> Result<(ProgramOutput, Option<ProgramOutput>), String> {
        let input = self
            .input
            .as_ref()
            .map(std::fs::File::open)
            .transpose()
            .map_err(|error| format!("its input cannot be read: {error}"))?;
        let (child, pipes) = self.spawn(input.map_or_else(Stdio::null, Stdio::from), owner)?;
        let kept = limit.max(limits::COMPARED_OUTPUT_BYTES);
        let (stdout, stderr) =
            (Capture::start(pipes.stdout, kept), Capture::start(pipes.stderr, kept));
        let status = tokio::select! {
            biased;
            status = child.exited() => status,
            () = time_is_up => None,
        };
        match status {
            Some(_) => child.leave_to_owner(),
            None => child.kill().await,
        }
        let drained = Instant::now() + DRAIN;
        let (stdout, stderr) = (stdout.finish(drained).await, stderr.finish(drained).await);
        let output = |of: &dyn Fn(&Stream) -> String| ProgramOutput {
            exit_code: status.map(exit_code),
            stdout: of(&stdout),
            stderr: of(&stderr),
        };
        let is_cut = stdout.length.max(stderr.length) > limit;
        Ok((output(&|stream| stream.cut(limit)), is_cut.then(|| output(&Stream::whole))))
    }
}

#[derive(Default)]
struct Stream {
    kept: Vec<u8>,
    length: usize,
    dropped: Sha256,
}

impl Stream {
    fn cut(&self, limit: usize) -> String {
        let start = String::from_utf8_lossy(&self.kept[..limit.min(self.kept.len())]);
        match self.length.saturating_sub(limit) {
            0 => start.into_owned(),
            more => format!("{start}\n[cut: {} more bytes]", text::thousands(more as u64)),
        }
    }

    fn whole(&self) -> String {
        let start = String::from_utf8_lossy(&self.kept);
        match self.length > self.kept.len() {
            true => format!(
                "{start}\n[the rest has the hash {}]",
                json::digest(self.dropped.clone().finalize())
            ),
            false => start.into_owned(),
        }
    }
}

struct Capture {
    seen: Arc<Mutex<Stream>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(pipe: Option<impl AsyncRead + Unpin + Send + 'static>, limit: usize) -> Self {
        let seen = Arc::<Mutex<Stream>>::default();
        let shared = seen.clone();
        let reader = tokio::spawn(async move {
            let Some(mut pipe) = pipe else { return };
            let mut chunk = vec![0; 64 * 1024];
            while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
                let stream = &mut *shared.lock();
                let (kept, dropped) = chunk[..read].split_at(read.min(limit - stream.kept.len()));
                stream.kept.extend_from_slice(kept);
                stream.dropped.update(dropped);
                stream.length += read;
            }
        });
        Self { seen, reader }
    }

    async fn finish(self, deadline: Instant) -> Stream {
        let _ = timeout_at(deadline, self.reader).await;
        std::mem::take(&mut *self.seen.lock())
    }
}
