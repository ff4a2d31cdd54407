//! Child processes. Each leads its own group, which is ended with its owner on every path.

mod execute;
mod launch;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::process::ExitStatus;
use std::time::Duration;

use process_wrap::tokio::ChildWrapper;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::support::runtime;

pub(crate) use launch::WORKSPACE;
pub(crate) use launch::{Launch, ProcessEnvironment};

/// Time for a server to exit by itself once its input is closed, so that it can write coverage data.
const EXIT_GRACE: Duration = Duration::from_secs(2);
/// Between asking a group to end and killing it.
const TERM_GRACE: Duration = Duration::from_millis(300);

/// The scope that processes belong to.
#[derive(Clone, Default)]
pub(crate) struct ProcessOwner {
    ending: CancellationToken,
    supervisors: TaskTracker,
}

impl ProcessOwner {
    pub(crate) fn is_empty(&self) -> bool {
        self.supervisors.is_empty()
    }

    /// Returns when all of its processes are gone.
    pub(crate) async fn end(&self) {
        self.ending.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }
}

/// A running program. Dropping it ends its group.
pub(crate) struct Child {
    exit: watch::Receiver<Option<ExitStatus>>,
    stop: DropGuard,
    abrupt: CancellationToken,
}

pub(crate) struct Pipes {
    pub(crate) stdin: Option<ChildStdin>,
    pub(crate) stdout: Option<ChildStdout>,
    pub(crate) stderr: Option<ChildStderr>,
}

impl Child {
    fn supervised(mut process: Box<dyn ChildWrapper>, owner: &ProcessOwner) -> (Self, Pipes) {
        let pipes = Pipes {
            stdin: process.stdin().take(),
            stdout: process.stdout().take(),
            stderr: process.stderr().take(),
        };
        let (report, exit) = watch::channel(None);
        let stop = owner.ending.child_token();
        let watched = system::Watched::new(process.id());
        let abrupt = CancellationToken::new();
        owner.supervisors.spawn(supervise(process, watched, report, stop.clone(), abrupt.clone()));
        (Self { exit, stop: stop.drop_guard(), abrupt }, pipes)
    }

    pub(crate) fn status(&self) -> Option<ExitStatus> {
        *self.exit.borrow()
    }

    /// Waits for the program itself, not for its children or for the end of its output.
    pub(crate) fn exited(&self) -> impl Future<Output = Option<ExitStatus>> + Send + use<> {
        let mut exit = self.exit.clone();
        async move { exit.wait_for(Option::is_some).await.ok().and_then(|status| *status) }
    }

    pub(crate) async fn let_exit(&self) {
        let _ = timeout(EXIT_GRACE, self.exited()).await;
    }

    pub(crate) async fn kill(&self) {
        self.stop.token().cancel();
        self.exited().await;
    }

    /// Kills the group without asking it to end first.
    pub(crate) async fn crash(&self) {
        self.abrupt.cancel();
        self.kill().await;
    }

    /// Lets what the program left in the background run until the owner ends.
    pub(crate) fn leave_to_owner(self) {
        self.stop.disarm();
    }
}

async fn supervise(
    mut process: Box<dyn ChildWrapper>,
    _watched: system::Watched,
    report: watch::Sender<Option<ExitStatus>>,
    stop: CancellationToken,
    abrupt: CancellationToken,
) {
    let interruption = runtime::interruption();
    let living = async {
        report.send_replace(process.inner_mut().wait().await.ok());
        // An empty group's id can be reused by another process, so supervision ends once it is empty.
        while system::has_members(&*process) {
            sleep(Duration::from_millis(500)).await;
        }
    };
    tokio::select! {
        () = living => {}
        () = stop.cancelled() => {}
        () = interruption.cancelled() => {}
    }
    if abrupt.is_cancelled() {
        let _ = process.start_kill();
    }
    let asked = system::terminate(&*process);
    let emptied = async {
        let _ = process.inner_mut().wait().await;
        while system::has_members(&*process) {
            sleep(Duration::from_millis(5)).await;
        }
    };
    if timeout(if asked { TERM_GRACE } else { Duration::ZERO }, emptied).await.is_err() {
        let _ = process.start_kill();
    }
    report.send_replace(process.inner_mut().wait().await.ok());
}

/// `exited with status 3`, or `was killed by signal 9`.
pub(crate) fn describe_exit(code: i32) -> String {
    match code {
        code if code < 0 && cfg!(unix) => format!("was killed by signal {}", -code),
        code => format!("exited with status {code}"),
    }
}

/// The exit code, or minus the signal, as Python reports it.
pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status.code().or_else(|| system::signal(status).map(|signal| -signal)).unwrap_or(-1)
}

#[cfg(all(unix, feature = "bridge"))]
pub(crate) use system::release_inherited_watchdog;
