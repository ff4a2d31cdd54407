//! Runs one command, with a time limit and a limit on its output.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::launch::Launch;
use super::{ProcessOwner, exit_code};
use crate::record::ProgramOutput;
use crate::support::text;

/// How long output is still read after the command has ended. What it left in the background may hold the pipe.
const DRAIN: Duration = Duration::from_millis(200);

impl Launch {
    /// Runs the program to its end, or ends it when `time_is_up`. Each stream keeps its first `limit` bytes.
    pub(crate) async fn execute(
        &self,
        time_is_up: impl Future<Output = ()>,
        limit: usize,
        owner: &ProcessOwner,
    ) -> Result<ProgramOutput, String> {
        let (child, pipes) = self.spawn(Stdio::null(), owner)?;
        let (stdout, stderr) =
            (Capture::start(pipes.stdout, limit), Capture::start(pipes.stderr, limit));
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
        Ok(ProgramOutput {
            exit_code: status.map(exit_code),
            stdout: stdout.finish(drained).await,
            stderr: stderr.finish(drained).await,
        })
    }
}

struct Capture {
    /// The bytes kept, and the number dropped.
    seen: Arc<Mutex<(Vec<u8>, usize)>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(pipe: Option<impl AsyncRead + Unpin + Send + 'static>, limit: usize) -> Self {
        let seen = Arc::new(Mutex::new((Vec::new(), 0)));
        let shared = seen.clone();
        let reader = tokio::spawn(async move {
            let Some(mut pipe) = pipe else { return };
            let mut chunk = vec![0; 64 * 1024];
            while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
                let (kept, dropped) = &mut *shared.lock();
                let room = read.min(limit - kept.len());
                kept.extend_from_slice(&chunk[..room]);
                *dropped += read - room;
            }
        });
        Self { seen, reader }
    }

    async fn finish(self, deadline: Instant) -> String {
        let _ = timeout_at(deadline, self.reader).await;
        let (kept, dropped) = &*self.seen.lock();
        match String::from_utf8_lossy(kept) {
            whole if *dropped == 0 => whole.into_owned(),
            start => format!("{start}\n[cut: {} more bytes]", text::thousands(*dropped as u64)),
        }
    }
}
