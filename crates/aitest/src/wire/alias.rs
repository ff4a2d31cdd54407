//! A name for a tool that every provider accepts.

use crate::support::json;
use crate::support::text::{self, regex};

/// The hash keeps it apart from every other tool's name.
pub(crate) fn tool_alias(name: &str) -> String {
    if regex!(r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$").is_match(name) {
        return name.to_owned();
    }
    let lead = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "_" };
    let stem: String = format!("{lead}{}", text::identifier(name)).chars().take(57).collect();
    format!("{stem}_{}", &json::digest(name)[..6])
}
