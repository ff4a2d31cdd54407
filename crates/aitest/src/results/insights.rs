//! A model's summary of a suite, as reports store it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Insights {
    pub(crate) markdown_summary: String,
    pub(crate) model: String,
    pub(crate) tokens: u64,
    pub(crate) cost_usd: Option<f64>,
}
