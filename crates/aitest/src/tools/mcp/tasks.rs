//! Calls a tool that works only as a task, and waits for its result.

use std::collections::HashSet;
use std::time::Duration;

use rmcp::model::{ErrorData, TASKS_EXTENSION_ID};
use rmcp::service::Peer;
use rmcp::{RoleClient, ServiceError};
use serde_json::{Value, json};

use super::client::{Client, Service};
use super::requests;
use crate::record::Call;
use crate::support::json::{self, Object};

/// Cancels the task when its call is given up.
struct OpenTask {
    peer: Peer<RoleClient>,
    params: Option<Value>,
    meta: Option<Value>,
}

impl Drop for OpenTask {
    fn drop(&mut self) {
        let (peer, meta) = (self.peer.clone(), self.meta.take());
        if let (Some(params), Ok(runtime)) =
            (self.params.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { requests::send(&peer, "tasks/cancel", params, meta).await });
        }
    }
}

/// For revision 2025-11-25, in which the tool's definition asks for a task.
pub(super) async fn call_as_task(service: &Service, call: &Call) -> Result<Value, ServiceError> {
    let params = json!({"name": call.name, "arguments": call.arguments, "task": {}});
    let created = requests::send(service, "tools/call", params, None).await?;
    let Some(id) = created["task"]["taskId"].as_str() else { return Ok(created) };
    let params = json!({"taskId": id});
    let mut task =
        OpenTask { peer: service.peer().clone(), params: Some(params.clone()), meta: None };
    // This answers once the task has ended, and carries its questions meanwhile.
    let result = requests::send(service, "tasks/result", params, None).await;
    task.params = None;
    result
}

/// Whether a server of revision 2026-07-28 has refused a call for want of the tasks extension.
pub(super) fn asks_for_extension(error: &ErrorData) -> bool {
    let mentions = |words: &str| words.contains(TASKS_EXTENSION_ID);
    error.code == rmcp::model::ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY
        && (mentions(&error.message) || mentions(&json::write(&error.data)))
}

/// The extension is declared for this call alone, so that no other tool becomes a task.
pub(super) async fn call_with_extension(
    service: &Service,
    call: &Call,
) -> Result<Value, ServiceError> {
    let client = service.service();
    let capabilities =
        json::with(&client.capabilities, json!({"extensions": {TASKS_EXTENSION_ID: {}}}));
    let meta = Some(json!({"io.modelcontextprotocol/clientCapabilities": capabilities}));
    let send = |method, params| requests::send(service, method, params, meta.clone());

    let params = json!({"name": call.name, "arguments": call.arguments});
    let mut task = send("tools/call", params.clone()).await?;
    while task["resultType"] == "input_required" {
        let responses = respond(client, &task, &mut HashSet::new()).await?;
        pause(&task).await;
        let retry = json!({"inputResponses": responses, "requestState": task["requestState"]});
        task = send("tools/call", json::with(&params, json::compact(retry))).await?;
    }
    if task["resultType"] != "task" {
        return Ok(task);
    }
    let params = json!({"taskId": task["taskId"]});
    let mut open =
        OpenTask { peer: service.peer().clone(), params: Some(params.clone()), meta: meta.clone() };
    let mut answered = HashSet::new();
    loop {
        task = send("tasks/get", params.clone()).await?;
        if !matches!(json::text(&task["status"]), "working" | "input_required") {
            open.params = None;
            return ending(task);
        }
        let responses = respond(client, &task, &mut answered).await?;
        if !responses.is_empty() {
            send("tasks/update", json::with(&params, json!({"inputResponses": responses}))).await?;
        }
        pause(&task).await;
    }
}

fn ending(task: Value) -> Result<Value, ServiceError> {
    if task["status"] == "completed" {
        return Ok(task["result"].clone());
    }
    let said =
        format!("the task ended as {}. {}", task["status"], json::text(&task["statusMessage"]));
    let error = json::read(task["error"].clone());
    Err(ServiceError::McpError(
        error.unwrap_or_else(|_| ErrorData::internal_error(said.trim_end().to_owned(), None)),
    ))
}

/// A task repeats a request until it has taken the answer in.
async fn respond(
    client: &Client,
    task: &Value,
    answered: &mut HashSet<String>,
) -> Result<Object, ServiceError> {
    let mut responses = Object::new();
    for (key, request) in task["inputRequests"].as_object().into_iter().flatten() {
        if answered.insert(key.clone()) {
            let response =
                client.respond(json::text(&request["method"]), request["params"].clone()).await;
            responses.insert(key.clone(), response.map_err(ServiceError::McpError)?);
        }
    }
    Ok(responses)
}

async fn pause(task: &Value) {
    let asked = task["pollIntervalMs"].as_u64().unwrap_or(0);
    tokio::time::sleep(Duration::from_millis(asked.clamp(50, 5_000))).await;
}
