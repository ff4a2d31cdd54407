//! A crate that has aitest as its only dev-dependency.

/// The command of the server under test.
pub const SERVER: [&str; 3] = ["aitest", "serve", "kv"];
