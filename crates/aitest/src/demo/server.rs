//! A [`Demo`] as an MCP server.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorData,
    Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler};
use serde_json::Value;

use super::Demo;
use crate::support::json;

#[derive(Clone)]
pub(super) struct Server(pub(super) Arc<dyn Demo>);

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info =
            Implementation::new(format!("aitest-{}", self.0.name()), env!("CARGO_PKG_VERSION"));
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.0.tools().iter().map(|spec| {
            let schema = spec.schema().as_object().cloned().unwrap_or_default();
            Tool::new(spec.name, spec.description, schema)
                .annotate(ToolAnnotations::new().read_only(spec.read_only))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let spec = self.0.tools().iter().find(|spec| spec.name == request.name);
        let spec = spec.ok_or_else(|| {
            ErrorData::invalid_params(format!("unknown tool {}", request.name), None)
        })?;
        let arguments = Value::from(request.arguments.unwrap_or_default());
        let call = async {
            spec.check(&arguments)?;
            self.0.call(spec.name, &arguments).await
        };
        let result = match context
            .ct
            .run_until_cancelled(call)
            .await
            .unwrap_or_else(|| Err("cancelled".into()))
        {
            Ok(value) if value.is_object() => CallToolResult::structured(value),
            Ok(value) => CallToolResult::success(vec![ContentBlock::text(json::plain(&value))]),
            Err(message) => CallToolResult::error(vec![ContentBlock::text(message)]),
        };
        Ok(result.into())
    }
}
