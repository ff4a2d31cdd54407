//! Process groups and signals on Unix.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, Stdio};

use parking_lot::Mutex;
use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessGroup};

use crate::support::runtime::PerProcess;

pub(super) fn isolate(command: &mut CommandWrap) {
    command.wrap(ProcessGroup::leader());
}

pub(super) fn append_verbatim(command: &mut tokio::process::Command, text: &str) {
    command.arg(text);
}

/// SIGCONT does nothing to a running process, and fails for an empty group.
pub(super) fn has_members(group: &dyn ChildWrapper) -> bool {
    group.signal(libc::SIGCONT).is_ok()
}

pub(super) fn terminate(group: &dyn ChildWrapper) -> bool {
    group.signal(libc::SIGTERM).is_ok()
}

pub(super) fn signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// Reads the list of live groups each time it changes. Its input ends when this process does, however
/// that happens: Ctrl-C under `cargo test`, SIGKILL, `os._exit`. It then ends the groups on the last list.
const WATCHDOG: &str = r#"
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
for group in $groups; do kill -s TERM -- "-$group"; done
sleep 0.3
for group in $groups; do kill -s KILL -- "-$group"; done
"#;

struct Watchdog {
    shell: Option<std::process::Child>,
    groups: BTreeSet<u32>,
}

static WATCHING: PerProcess<Mutex<Watchdog>> = PerProcess::new();

/// For a forked child, whose copy of the watchdog's input would hide the death of its parent.
#[cfg(feature = "bridge")]
pub(crate) fn release_inherited_watchdog() {
    if let Some(mut watchdog) = WATCHING.inherited().and_then(Mutex::try_lock) {
        watchdog.shell = None;
    }
}

fn tell_watchdog(change: impl FnOnce(&mut BTreeSet<u32>)) {
    let start = || {
        let mut shell = std::process::Command::new("/bin/sh");
        shell
            .args(["-c", WATCHDOG, "aitest-watchdog"])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir("/");
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        // Without a shell there is no watchdog, and groups are ended only by an orderly shutdown.
        Mutex::new(Watchdog { shell: shell.spawn().ok(), groups: BTreeSet::new() })
    };
    let mut watchdog = WATCHING.get(start).lock();
    change(&mut watchdog.groups);
    let line = watchdog.groups.iter().map(u32::to_string).collect::<Vec<_>>().join(" ") + "\n";
    if let Some(input) = watchdog.shell.as_mut().and_then(|shell| shell.stdin.as_mut()) {
        let _ = input.write_all(line.as_bytes());
    }
}

/// Keeps a group on the watchdog's list.
pub(super) struct Watched(Option<u32>);

impl Watched {
    pub(super) fn new(group: Option<u32>) -> Self {
        tell_watchdog(|groups| groups.extend(group));
        Self(group)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        tell_watchdog(|groups| groups.retain(|group| Some(*group) != self.0));
    }
}
