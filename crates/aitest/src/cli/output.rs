//! The program's standard output.

use std::io::Write;

/// Unlike `println!`, this does not panic when the reader has gone, as `head` does.
pub(super) fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}
