//! The protocol between the engine and a front end in another language.
//!
//! A front end sends a `request::Request` as JSON and gets a `response::Response`. What lives in the
//! engine travels beside the JSON, as a [`Handle`]. `schema/` has the JSON Schema of both.
//!
//! This is not a part of the crate's interface, and changes with the front ends.

mod checks;
mod dispatch;
mod files;
mod handle;
mod invalid;
mod job;
mod lab;
mod mailbox;
mod readings;
mod records;
mod request;
mod response;
#[cfg(test)]
mod schema;
mod series;
mod socket;
mod spec;
mod suite;
mod trials;
mod typescript;
mod view;

pub use dispatch::{send, send_waking};
pub use handle::{Handle, Waker};
pub use spec::Matchers;

/// Ends every server, and the summary, at once.
pub fn interrupt() {
    crate::support::runtime::interrupt();
}

/// For a front end to call in the child of a fork.
pub fn after_fork() {
    #[cfg(unix)]
    crate::tools::process::release_inherited_watchdog();
}
