//! The crate's public interface, against real servers.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod checks;
mod control;
mod gateway;
mod harness;
mod judges;
mod program;
mod properties;
mod providers;
mod public_names;
mod replay;
mod runs;
mod support;
mod tools;
mod trials;
