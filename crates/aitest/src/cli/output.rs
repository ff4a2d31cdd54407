//! The program's standard output.

use std::io::Write;

use crate::support::{json, secrets};

/// Unlike `println!`, this does not panic when the reader has gone, as `head` does.
pub(super) fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// In ASCII, so that no text in it can steer a terminal.
pub(super) fn say_json(value: &impl serde::Serialize) {
    say(json::ascii(secrets::scrub(&json::write_pretty(value)).into_owned()));
}
