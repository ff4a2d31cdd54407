//! OpenAI Chat Completions, which most other hosts speak too.

pub(super) mod client;
#[cfg(feature = "gateway")]
pub(super) mod server;
#[cfg(feature = "gateway")]
pub(super) mod stream;
