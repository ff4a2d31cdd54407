//! The token that stands in for the key of a run.

use std::sync::Arc;

use axum::http::HeaderMap;
use sha2::{Digest, Sha256};

use crate::support::http;

#[derive(Clone)]
pub(crate) struct Token(pub(crate) Arc<str>);

impl Token {
    /// Compares hashes, so that the time taken says nothing about the token.
    pub(super) fn is(&self, given: &str) -> bool {
        Sha256::digest(given.trim()) == Sha256::digest(&*self.0)
    }

    pub(super) fn is_among(&self, headers: &HeaderMap) -> bool {
        let given = ["authorization", "x-api-key", "api-key", "x-goog-api-key"]
            .iter()
            .filter_map(|name| http::header(headers, name));
        given.filter_map(|value| value.split_whitespace().last()).any(|value| self.is(value))
    }
}
