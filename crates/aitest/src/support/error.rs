//! Failures of the harness.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{big_integers, secrets, text};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the harness, as opposed to a failure of the agent, which is data on the [`Run`](crate::Run).
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// A `Run`, which this layer cannot name.
    pub(crate) run: Option<Arc<dyn Any + Send + Sync>>,
    /// Whether a setting named a tool that the agent does not have.
    #[cfg_attr(not(feature = "gateway"), expect(dead_code))]
    pub(crate) names_unknown_tool: bool,
}

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting or an argument is wrong.
    Config,
    /// A file that was asked for does not exist.
    NotFound,
    /// A server did not start or did not answer.
    ServerStart,
    /// The provider rejected the credentials, or does not know the model.
    Provider,
    /// The provider's quota is used up.
    RateLimit,
    /// The suite has spent its cost limit.
    CostLimit,
    /// A script ran out, or has no route for the request.
    Script,
    /// A cassette is missing, damaged or stale.
    Replay,
    /// A judge gave no usable verdict.
    Judge,
    /// A skill could not be loaded.
    Skill,
    /// The run holds no evidence for or against a check.
    NoEvidence,
    /// Something that the test required did not happen, such as a fault firing.
    Unmet,
    /// The test was not carried out: a dry run, or a rate limit under `skip_on_rate_limit`.
    Skipped,
    /// The operating system refused something, or the test's own code returned an error.
    Other,
}

impl Error {
    /// An error of the given kind. Known secrets are removed from the message.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = secrets::scrub(&big_integers::unmark(message.into())).into_owned();
        Self { kind, message, run: None, names_unknown_tool: false }
    }

    pub(crate) fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    pub(crate) fn io(action: impl fmt::Display, error: &std::io::Error) -> Self {
        let missing = error.kind() == std::io::ErrorKind::NotFound;
        let kind = if missing { ErrorKind::NotFound } else { ErrorKind::Other };
        Self::new(kind, format!("cannot {action}: {error}"))
    }

    pub(crate) fn unknown_tool(name: &str, setting: &str, known: &[&String]) -> Self {
        let message = match known {
            [] => format!("{setting} names the tool {name:?}, but the agent has no tools."),
            _ => format!(
                "{setting} names {name:?}, but there is no such tool.{} The tools are: {}",
                text::did_you_mean(name, known),
                text::list(known)
            ),
        };
        Self { names_unknown_tool: true, ..Self::config(message) }
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `cargo test` and `unwrap` print errors with `Debug`, and the message is written for that reader.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Other, error.to_string())
    }
}
