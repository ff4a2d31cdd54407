//! One test: its runs, conversations, judges and trials, and how it ends.

mod api;
#[cfg(feature = "gateway")]
mod attach;
mod conversation;
mod direct_call;
mod findings;
mod judge;
mod plan;
mod series;
mod state;
mod trials;

pub use api::Lab;
#[cfg(feature = "gateway")]
pub use attach::AttachPlan;
pub use conversation::Conversation;
#[cfg(feature = "bridge")]
pub(crate) use findings::Findings;
pub use judge::Judge;
pub use plan::RunPlan;
pub(crate) use series::TrialSeries;
pub(crate) use state::{TestState, Turns};
pub use trials::{Trials, TrialsPlan, Verdict};
