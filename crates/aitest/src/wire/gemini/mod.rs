//! Gemini's generateContent, also as Vertex AI serves it.

pub(super) mod client;
