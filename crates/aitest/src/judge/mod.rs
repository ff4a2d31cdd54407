//! The questions that judges are asked, and the strict reading of their answers. No I/O.

mod advice;
#[cfg(feature = "cli")]
mod aftermath;
mod question;
mod score;
mod thresholds;
mod user;
mod verdict;

pub use advice::InstructionSuggestion;
pub(crate) use advice::improvement;
pub(crate) use question::JudgeQuestion;
pub use question::Subject;
pub(crate) use score::{JudgeVerdicts, rating, rubric};
pub use score::{Rubric, ScoreResult, ScoringDimension};
pub use thresholds::{Thresholds, assert_score};
pub use verdict::AssertionResult;
pub(crate) use verdict::{clarification, criterion, image_criterion};

#[cfg(feature = "cli")]
pub(crate) use aftermath::aftermath;
#[cfg(feature = "cli")]
pub(crate) use question::{data, object_of, string};
pub(crate) use user::Dialogue;
pub use user::{ConversationEnd, User};
