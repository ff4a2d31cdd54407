//! Converts a server's request for sampling, and the reply to it.

use rmcp::model::ErrorData;
use serde_json::{Value, json};

use super::content;
use crate::record::{Run, SamplingRequest, StopReason};

pub(super) fn request(server: &str, params: &Value) -> SamplingRequest {
    let max_tokens = params["maxTokens"].as_u64().and_then(|tokens| tokens.try_into().ok());
    SamplingRequest {
        server: server.to_owned(),
        system_prompt: params["systemPrompt"].as_str().map(str::to_owned),
        messages: content::messages(&params["messages"]),
        max_tokens: max_tokens.filter(|tokens| *tokens > 0),
    }
}

pub(super) fn reply(run: Option<&Run>) -> Result<Value, ErrorData> {
    let run = run.ok_or_else(|| ErrorData::invalid_request("sampling is not offered", None))?;
    let stop_reason = match run.ended_as() {
        StopReason::Done => "endTurn",
        StopReason::Truncated => "maxTokens",
        // The provider's own words are for the test, and no business of the server.
        reason => {
            return Err(ErrorData::internal_error(
                format!("the model gave no reply ({reason})"),
                None,
            ));
        }
    };
    Ok(json!({
        "role": "assistant",
        "content": {"type": "text", "text": run.final_response()},
        "model": run.0.agent.model,
        "stopReason": stop_reason,
    }))
}
