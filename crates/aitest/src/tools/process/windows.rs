//! Ending a group of processes on Windows.

use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};

/// The system ends a job when its last handle closes, so no watchdog is needed.
pub(super) fn isolate(command: &mut CommandWrap) {
    command.wrap(KillOnDrop).wrap(JobObject);
}

pub(super) fn append_verbatim(command: &mut tokio::process::Command, text: &str) {
    command.raw_arg(text);
}

/// A job's handle cannot be mistaken for another job's, so it is simply kept until its owner ends.
pub(super) fn has_members(_: &dyn ChildWrapper) -> bool {
    true
}

pub(super) fn terminate(_: &dyn ChildWrapper) -> bool {
    false
}

pub(super) fn signal(_: ExitStatus) -> Option<i32> {
    None
}

pub(super) struct Watched;

impl Watched {
    pub(super) fn new(_: Option<u32>) -> Self {
        Self
    }
}
