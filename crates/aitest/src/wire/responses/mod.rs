//! OpenAI Responses, used without server-side storage.

pub(super) mod client;
#[cfg(feature = "gateway")]
pub(super) mod server;
#[cfg(feature = "gateway")]
pub(super) mod stream;
#[cfg(feature = "gateway")]
pub(super) mod tools;
