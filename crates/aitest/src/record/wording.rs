//! The version of the engine's built-in prompts and default models.

use serde::{Deserialize, Serialize};

/// The model that judges, improves instructions and writes summaries when none is named.
pub(crate) const DEFAULT_MODEL: &str = "openai/gpt-6.1-terra";

/// A cassette stores this version and replays with it, since the prompts must match the recorded ones.
///
/// To change a prompt or a default, add a version and leave the existing ones as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub(crate) enum Wording {
    V1 = 1,
    /// Judges are asked for an `explanation`, default to [`DEFAULT_MODEL`], and see all that a run
    /// said and its sub-agents did. Integers past 64 bits are exact. A replay holds a server to its
    /// whole contract, and rebinds a value by where it came from. A model is shown a server's
    /// instructions, the names of its links and all files of a skill, but no tool that is kept for
    /// an app. A form's defaults are filled in, and a tool that needs a task gets one.
    V2 = 2,
}

impl Wording {
    pub(crate) const CURRENT: Self = Self::V2;

    /// The version of a cassette that has no `wording_version`.
    pub(crate) fn first() -> Self {
        Self::V1
    }

    pub(crate) fn default_judge(self) -> &'static str {
        match self {
            Self::V1 => "openai/gpt-5-mini",
            Self::V2 => DEFAULT_MODEL,
        }
    }

    pub(crate) fn default_optimizer(self) -> &'static str {
        match self {
            Self::V1 => "azure/gpt-5.2-chat",
            Self::V2 => DEFAULT_MODEL,
        }
    }

    /// The field in which a judge says why. Claude may refuse to fill one that is named `reasoning`.
    pub(crate) fn explanation_field(self) -> &'static str {
        match self {
            Self::V1 => "reasoning",
            Self::V2 => "explanation",
        }
    }
}

impl TryFrom<u32> for Wording {
    type Error = String;

    fn try_from(number: u32) -> Result<Self, String> {
        match number {
            1 => Ok(Self::V1),
            2 => Ok(Self::V2),
            _ => Err(format!(
                "it has wording {number}, and this aitest knows 1 to {}; upgrade aitest",
                u32::from(Self::CURRENT)
            )),
        }
    }
}

impl From<Wording> for u32 {
    fn from(wording: Wording) -> Self {
        wording as Self
    }
}
