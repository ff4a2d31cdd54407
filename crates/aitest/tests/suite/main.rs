//! The crate's public interface, against real servers.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]
#![allow(
    clippy::disallowed_methods,
    reason = "the list is for the engine, and these are its users"
)]

mod checks;
mod control;
mod gateway;
mod harness;
mod hosts;
mod judges;
mod program;
mod properties;
mod providers;
mod public_names;
mod replay;
mod runs;
mod support;
mod to_mend;
mod to_sweep;
mod tools;
mod trials;
mod whole_server;
