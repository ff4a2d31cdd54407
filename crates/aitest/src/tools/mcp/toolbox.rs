//! Calls the tools of a connected MCP server.

use std::sync::Arc;

use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, ErrorCode, ErrorData};
use serde_json::Value;

use super::client::{Client, ELICIT};
use super::connection::{Caller, Connection};
use super::handlers::RequestHandlers;
use super::{content, http, resources, tasks};
use crate::record::{Call, Content, ToolInfo, ToolOutput, Wording};
use crate::support::json;
use crate::tools::{CallContext, RunServices, Toolbox};
use crate::{BoxFuture, Result};

/// The call may be made again once the user has been to the pages that the error names.
const PAGES_COME_FIRST: ErrorCode = ErrorCode(-32042);

/// A connection as one agent uses it.
pub(crate) struct McpToolbox {
    pub(crate) connection: Arc<Connection>,
    pub(crate) handlers: RequestHandlers,
}

impl McpToolbox {
    async fn call_tool(&self, call: &Call, context: CallContext<'_>) -> Result<ToolOutput> {
        let (connection, CallContext { recorder, services, .. }) = (&self.connection, context);
        if !connection.is_alive() {
            return Ok(ToolOutput { not_run: true, ..connection.gone().await });
        }
        let caller = Caller {
            server: &context.tool.server_name,
            handlers: &self.handlers,
            recorder,
            services,
        };
        let (service, unknown_ids) =
            (connection.service(), connection.process.frame_reader.unknown_ids());
        let mut answer = connection.attend(caller, self.request(call, context)).await?;
        // On streamable HTTP, rmcp has done this itself.
        if matches!(&answer, Err(ServiceError::McpError(error)) if error.code == http::SESSION_NOT_FOUND)
            && connection.renew_session(&service).await
        {
            answer = connection.attend(caller, self.request(call, context)).await?;
        }
        Ok(match answer {
            Ok(result) => as_worded(content::tool_output(result), services),
            Err(ServiceError::McpError(error)) => {
                ToolOutput { value: error.data, ..ToolOutput::error(error.message) }
            }
            Err(
                ServiceError::TransportClosed
                | ServiceError::TransportSend(_)
                | ServiceError::Cancelled { .. },
            ) => match unknown_ids.problem() {
                // Its stream has ended with that reply.
                Some(problem) if connection.is_alive() => ToolOutput::error(problem),
                _ => connection.gone().await,
            },
            Err(error) => {
                ToolOutput::error(format!("the server's reply is not a tool result: {error}"))
            }
        })
    }

    async fn request(&self, call: &Call, context: CallContext<'_>) -> Result<Value, ServiceError> {
        let (service, has_tasks) =
            (self.connection.service(), || context.services.wording() > Wording::V1);
        if context.tool.built_in {
            return resources::call(&service, &self.connection.process.frame_reader, call).await;
        }
        let has_sessions =
            || service.peer_info().is_some_and(|info| info.protocol_version.has_initialize());
        if context.tool.needs_task && has_sessions() && has_tasks() {
            return tasks::call_as_task(&service, call).await;
        }
        let request =
            || CallToolRequestParams::new(call.name.clone()).with_arguments(call.arguments.clone());
        let result = match service.call_tool(request()).await {
            Err(ServiceError::McpError(error))
                if tasks::asks_for_extension(&error) && has_tasks() =>
            {
                return tasks::call_with_extension(&service, call).await;
            }
            Err(ServiceError::McpError(error))
                if error.code == PAGES_COME_FIRST && self.handlers.url.is_some() =>
            {
                open_pages(service.service(), error).await?;
                service.call_tool(request()).await
            }
            result => result,
        };
        result.map(|result| json::value(&result))
    }
}

/// Gives the error back unless the user accepts each of its pages.
async fn open_pages(client: &Client, error: ErrorData) -> Result<(), ServiceError> {
    let data = error.data.clone().unwrap_or_default();
    for page in json::items(&data["elicitations"]) {
        if !client
            .respond(ELICIT, page.clone())
            .await
            .is_ok_and(|reply| reply["action"] == "accept")
        {
            return Err(ServiceError::McpError(error));
        }
    }
    Ok(())
}

/// The first wording shows only a link's URI.
fn as_worded(mut output: ToolOutput, services: &dyn RunServices) -> ToolOutput {
    for block in &mut output.content {
        if let Content::Resource { name, description, .. } = block
            && (name.is_some() || description.is_some())
            && services.wording() == Wording::V1
        {
            (*name, *description) = (None, None);
        }
    }
    output
}

impl Toolbox for McpToolbox {
    fn name(&self) -> String {
        self.connection.name.clone()
    }

    fn list(&self) -> BoxFuture<'_, Result<Vec<ToolInfo>>> {
        Box::pin(self.connection.tools())
    }

    fn call<'a>(
        &'a self,
        call: &'a Call,
        context: CallContext<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput>> {
        Box::pin(async move {
            tokio::select! {
                biased;
                output = self.call_tool(call, context) => output,
                error = self.connection.late_login(context.deadline) => Err(error),
            }
        })
    }

    fn may_have_changed(&self) -> bool {
        self.connection.tools_may_have_changed()
    }
}
