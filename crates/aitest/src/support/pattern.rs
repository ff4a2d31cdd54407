//! Regular expressions that are compiled once.

/// A pattern that is compiled once.
macro_rules! regex {
    ($pattern:literal) => {{
        static COMPILED: std::sync::LazyLock<::regex::Regex> =
            std::sync::LazyLock::new(|| ::regex::Regex::new($pattern).expect("a valid literal"));
        &*COMPILED
    }};
}
pub(crate) use regex;
