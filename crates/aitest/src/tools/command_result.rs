//! Runs a program for a tool call, and makes the call's result of how it ended.

use serde_json::json;

use super::CallContext;
use super::process::{Launch, ProcessOwner};
use crate::record::{Call, ErrorCode, ProgramOutput, ToolOutput};
use crate::support::{duration, json, limits, text};

impl Launch {
    pub(super) async fn answer(
        &self,
        call: &Call,
        context: CallContext<'_>,
        owner: &ProcessOwner,
    ) -> ToolOutput {
        let time_is_up = tokio::time::sleep_until(context.deadline);
        let (ProgramOutput { exit_code, stdout, stderr }, uncut) =
            match self.execute(time_is_up, limits::COMMAND_OUTPUT_BYTES, owner).await {
                Ok(finished) => finished,
                Err(problem) => return ToolOutput::refused(ErrorCode::ToolError, problem),
            };
        let mut result = json!({"exit_code": exit_code, "stdout": stdout, "stderr": stderr});
        let (error, error_summary) = match exit_code {
            Some(0) => (None, None),
            Some(code) => {
                let said = Some(text::brief(&stderr, 300))
                    .filter(|said| !said.is_empty())
                    .map(|said| format!(": {said}"));
                (
                    Some(ErrorCode::ToolError),
                    Some(format!("exit code {code}{}", said.unwrap_or_default())),
                )
            }
            None => {
                let summary =
                    format!("{} timed out after {}", call.name, duration::show(context.limit));
                result["error"] = json!(summary);
                (Some(ErrorCode::Timeout), Some(summary))
            }
        };
        let uncut = uncut.map(|whole| json::value(&whole).into());
        ToolOutput { error, error_summary, uncut, ..ToolOutput::json(result) }
    }
}
