//! The plain attributes of a result whose reading bears on whether a test has proved anything.

use serde::{Deserialize, Serialize};

use crate::record::Run;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(super) enum Reading {
    /// Whether it succeeded, or why not.
    Ending,
    Calls,
    Response,
    Usage,
    Cost,
    CostKnown,
}

impl Reading {
    pub(super) const ALL: [Self; 6] =
        [Self::Ending, Self::Calls, Self::Response, Self::Usage, Self::Cost, Self::CostKnown];

    pub(super) fn matters_for(self, run: &Run) -> bool {
        match self {
            Self::Ending => !run.is_success(),
            Self::Calls => run.was_cut_short(),
            Self::Response => run.was_cut_short() && run.final_response().is_empty(),
            Self::Usage => !run.is_usage_known(),
            Self::Cost | Self::CostKnown => run.cost_usd().is_none(),
        }
    }

    pub(super) fn note(self, run: &Run) {
        match self {
            Self::Ending => run.note_ending_seen(false),
            Self::Calls => run.note_absence_relied_on("the list of calls or of files"),
            Self::Response => run.note_absence_relied_on("the empty final response"),
            Self::Usage => run.note_usage_read(),
            Self::CostKnown => run.0.cost_known_seen.set(),
            Self::Cost => {
                let message = "the run's cost is unknown, and cost_usd read as 0. Use \
                    expect(…).within(cost_usd=…), which refuses to pass on that, or check cost_known.";
                let audit = run.0.audit.iter();
                audit.for_each(|audit| audit.weak_check(message, Some(&run.0.cost_known_seen)));
            }
        }
    }
}
