//! A question whose answer is a better instruction.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::question::{JudgeQuestion, Subject, data, object_of, required, string};
use crate::Result;
use crate::record::{Message, Run, Wording};
use crate::support::json;

/// A better instruction for an agent. `Display` gives it as a failure message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct InstructionSuggestion {
    /// The whole new instruction.
    pub instruction: String,
    /// Why it should help.
    pub reasoning: String,
    /// What differs, in one sentence.
    pub changes: String,
}

impl std::fmt::Display for InstructionSuggestion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Suggested instruction:\n{}\n\nChanges: {}\nReasoning: {}",
            self.instruction, self.changes, self.reasoning
        )
    }
}

pub(crate) fn improvement(
    instruction: &str,
    run: &Run,
    criterion: &str,
    wording: Wording,
) -> Result<JudgeQuestion<InstructionSuggestion>> {
    let criterion = required(criterion, "criterion")?;
    let shown = data("The agent's instruction", instruction)?
        + &Subject::from(run).shown("run", wording)?;
    let why = wording.explanation_field();
    let interpret = move |answer: &Value| {
        let [instruction, reasoning, changes] =
            ["instruction", why, "changes"].map(|field| json::text(&answer[field]).to_owned());
        match instruction.trim() {
            "" => Err("the instruction is empty".to_owned()),
            _ => Ok(InstructionSuggestion { instruction, reasoning, changes }),
        }
    };
    let briefly = if wording == Wording::V1 { "" } else { " briefly" };
    Ok(JudgeQuestion {
        accepted: None,
        wording,
        role: format!(
            "You improve the instructions of AI agents. In {why}, say{briefly} why the agent missed \
             the expectation. In instruction, give the whole instruction with the smallest change \
             that would make it meet it. In changes, say in one sentence what you changed."
        ),
        message: Message::user(format!("{shown}The expectation that it missed: {criterion}")),
        schema: object_of([(why, string()), ("instruction", string()), ("changes", string())]),
        interpret: Box::new(interpret),
    })
}
