//! Checks on a run. Each gives a verdict with its explanation, for Python and Rust alike.

mod calls;
mod evidence;
mod expect;
mod expected;
mod kinds;
mod limits;
mod matcher;
mod outcome;
mod pairing;
mod predicates;
mod resources_and_skills;
mod result;

pub use expect::Expect;
pub use expected::ExpectedCall;
pub use limits::Limits;
pub use matcher::Matcher;

#[cfg(feature = "cli")]
pub(crate) use kinds::Check;
