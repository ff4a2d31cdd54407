//! The crate's public interface, against real servers.

mod checks;
mod control;
mod harness;
mod judges;
mod program;
mod providers;
mod replay;
mod runs;
mod support;
mod tools;
