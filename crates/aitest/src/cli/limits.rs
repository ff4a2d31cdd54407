//! The arguments of each command that asks a model.

use crate::Result;
use crate::experiment::Experiment;

#[derive(clap::Args)]
pub(super) struct ModelArguments {
    /// The model to ask; the default is AITEST_MODEL
    #[arg(long)]
    model: Option<String>,
    /// Stop once this many dollars are spent
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Stop after this many requests to models
    #[arg(long, value_name = "N")]
    max_requests: Option<u64>,
}

impl ModelArguments {
    pub(super) fn begin(self) -> Result<Experiment> {
        Experiment::begin(self.model, self.max_cost, self.max_requests)
    }
}
