//! The engine's own threads. Servers live here, so they outlast any test's event loop.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

use crate::{Error, Result};

/// A lazy static that a forked child builds afresh, since threads do not survive a fork.
pub(crate) struct PerProcess<T: 'static>(Mutex<Option<(u32, &'static T)>>);

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// In a forked child, the value that its parent had.
    #[cfg(all(unix, feature = "bridge"))]
    pub(crate) fn inherited(&self) -> Option<&'static T> {
        let (owner, value) = (*self.0.try_lock()?)?;
        (owner != std::process::id()).then_some(value)
    }

    pub(crate) fn get(&self, build: impl FnOnce() -> T) -> &'static T {
        let pid = std::process::id();
        let mut slot = self.0.lock();
        match *slot {
            Some((owner, value)) if owner == pid => value,
            _ => slot.insert((pid, Box::leak(Box::new(build())))).1,
        }
    }
}

/// Set by a front end that runs its users' code on threads of its own.
pub(crate) static USER_CODE_RUNS_ELSEWHERE: AtomicBool = AtomicBool::new(false);

pub(crate) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: PerProcess<std::io::Result<Runtime>> = PerProcess::new();
    let threads = || {
        let cores = std::thread::available_parallelism().map_or(2, NonZero::get);
        match USER_CODE_RUNS_ELSEWHERE.load(Ordering::Relaxed) {
            // Python needs a core too, and waking a second thread costs more than the work it would take.
            true => (cores - 1).clamp(1, 4),
            // At least two, since a Rust test's closure may block one thread.
            false => cores.clamp(2, 4),
        }
    };
    RUNTIME
        .get(|| {
            Builder::new_multi_thread()
                .worker_threads(threads())
                .thread_name("aitest")
                // A debug build has large frames, and each level of sub-agents adds to them.
                .thread_stack_size(8 * 1024 * 1024)
                .enable_all()
                .build()
        })
        .as_ref()
        .map_err(|error| Error::io("start the engine's threads", error))
}

/// Waits for `work` on the engine's threads. Unlike `block_on`, this is allowed inside another runtime.
pub(crate) fn wait_for(work: impl Future<Output = ()> + Send + 'static) {
    let Ok(runtime) = runtime() else { return };
    let (done, finished) = std::sync::mpsc::channel::<()>();
    runtime.spawn(async move {
        work.await;
        drop(done);
    });
    let _ = finished.recv();
}

static INTERRUPTION: Mutex<Option<CancellationToken>> = Mutex::new(None);

/// Is cancelled at the next Ctrl-C.
pub(crate) fn interruption() -> CancellationToken {
    INTERRUPTION.lock().get_or_insert_default().clone()
}

/// Cancels all work at once on Ctrl-C, without the usual grace period.
#[cfg(feature = "bridge")]
pub(crate) fn interrupt() {
    if let Some(interruption) = INTERRUPTION.lock().take() {
        interruption.cancel();
    }
}
