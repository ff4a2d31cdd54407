//! Gemini's generateContent, also as Vertex AI serves it.

pub(super) mod client;
#[cfg(feature = "gateway")]
pub(super) mod server;
#[cfg(feature = "gateway")]
pub(super) mod stream;
