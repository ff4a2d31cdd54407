//! The MCP proxy: each of the agent's servers under its own name, and all of them as one.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ErrorData, GetPromptRequestParams,
    GetPromptResponse, GetPromptResult, Implementation, ListPromptsResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{RoleServer, ServerHandler, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::request::{GatewayRequest, RequestSender};
use super::token::Token;
use crate::Result;
use crate::record::{Content, ToolInfo, ToolOutput, call};
use crate::support::big_integers;
use crate::support::{json, limits};
use crate::tools::mcp::Forwarded;

/// Gives `aitest proxy` the port and the token, which other users could read in a command line.
pub(crate) const STDIO_VARIABLE: &str = "AITEST_PROXY";
const LONGEST_GREETING: u64 = 100;

/// What the proxy is at one of its addresses.
pub(super) struct ProxiedServer {
    /// `None` for all servers as one.
    pub(super) name: Option<String>,
    /// From `Connection::greeting`.
    pub(super) greeting: Value,
    pub(super) instructions: Option<String>,
    /// False under the first wording, whose proxy passed on only what a model is shown of tools.
    pub(super) is_whole: bool,
}

#[derive(Clone)]
pub(super) struct Proxy {
    pub(super) sender: RequestSender,
    pub(super) server: Arc<ProxiedServer>,
}

pub(super) type HttpProxy = StreamableHttpService<Proxy, NeverSessionManager>;

impl Proxy {
    pub(super) fn over_http(self, ending: &CancellationToken) -> HttpProxy {
        let mut config = StreamableHttpServerConfig::default();
        config.legacy_session_mode = false;
        config.json_response = true;
        config.cancellation_token = ending.clone();
        config.max_request_body_bytes = limits::FRAME_BYTES;
        StreamableHttpService::new(move || Ok(self.clone()), Arc::default(), config)
    }

    pub(super) async fn serve_relays(
        self,
        listener: TcpListener,
        token: Token,
        ending: CancellationToken,
    ) {
        while let Some(Ok((stream, _))) = ending.run_until_cancelled(listener.accept()).await {
            let serving = self.clone().serve_relay(stream, token.clone());
            tokio::spawn(ending.clone().run_until_cancelled_owned(serving));
        }
    }

    /// A relay sends the token as its first line, and its client's messages after that.
    async fn serve_relay(self, stream: TcpStream, token: Token) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let (reader, writer) = stream.into_split();
        let (mut reader, mut greeting) = (BufReader::new(reader), String::new());
        (&mut reader).take(LONGEST_GREETING).read_line(&mut greeting).await.ok()?;
        if token.is(&greeting) {
            self.serve((reader, writer)).await.ok()?.waiting().await.ok()?;
        }
        Some(())
    }

    fn tool(&self, info: &ToolInfo) -> Tool {
        let mut schema = info.input_schema.as_object().cloned().unwrap_or_default();
        schema.entry("type").or_insert(json!("object"));
        let name = if self.server.name.is_some() { info.shown_by_server() } else { info.shown() };
        let mut tool = Tool::new(name.to_owned(), info.description.clone(), schema);
        let marked = info.read_only.then(|| json!({"readOnlyHint": true}));
        let annotations =
            Some(info.annotations.clone()).filter(|given| !given.is_null()).or(marked);
        tool.annotations = annotations.and_then(|annotations| json::read(annotations).ok());
        if !self.server.is_whole {
            return tool;
        }
        // Before the revision 2026-07-28, clients accept no other output schema.
        tool.output_schema = info
            .output_schema
            .as_object()
            .filter(|_| info.output_schema["type"] == "object")
            .cloned()
            .map(Arc::new);
        json::read(json::with(&json::value(&tool), info.extras.clone().into())).unwrap_or(tool)
    }

    async fn forward(&self, request: Forwarded) -> Result<Value, ErrorData> {
        self.request(|reply| GatewayRequest::Forward(self.server.name.clone(), request, reply))
            .await?
    }

    async fn list<T: DeserializeOwned>(
        &self,
        method: &'static str,
        key: &'static str,
    ) -> Result<Vec<T>, ErrorData> {
        Ok(each(&self.forward(Forwarded::List(method, key)).await?))
    }

    async fn request<T>(
        &self,
        request: impl FnOnce(oneshot::Sender<T>) -> GatewayRequest,
    ) -> Result<T, ErrorData> {
        let (reply, answer) = oneshot::channel();
        self.sender.send(request(reply));
        match answer.await {
            Ok(answer) => Ok(answer),
            Err(_) => Err(ErrorData::internal_error(self.sender.why_closed().await, None)),
        }
    }
}

impl ServerHandler for Proxy {
    fn get_info(&self) -> ServerConfig {
        let ProxiedServer { name, greeting, instructions, .. } = &*self.server;
        let offered = |kind: &str| (greeting[kind] == true).then(|| json!({}));
        let capabilities = json::compact(
            json!({"tools": {}, "resources": offered("resources"), "prompts": offered("prompts")}),
        );
        let mut info = ServerConfig::new(json::read(capabilities).unwrap_or_default());
        let ours =
            || Implementation::new(name.as_deref().unwrap_or("aitest"), env!("CARGO_PKG_VERSION"));
        info.server_info = json::read(greeting["serverInfo"].clone()).unwrap_or_else(|_| ours());
        info.instructions = instructions.clone();
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (tools, server) = (self.request(GatewayRequest::List).await?, &self.server);
        let own = tools
            .iter()
            .filter(|info| server.name.as_ref().is_none_or(|name| *name == info.server_name));
        Ok(ListToolsResult::with_all_items(own.map(|info| self.tool(info)).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = call(request.name, request.arguments.unwrap_or_default().into());
        let output = self
            .request(|reply| GatewayRequest::Call(self.server.name.clone(), call, reply))
            .await?;
        Ok(result(ToolOutput {
            original: output.original.clone().filter(|_| self.server.is_whole),
            ..output
        })
        .into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.list("resources/list", "resources").await.map(ListResourcesResult::with_all_items)
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        self.list("resources/templates/list", "resourceTemplates")
            .await
            .map(ListResourceTemplatesResult::with_all_items)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let read = self.forward(Forwarded::ReadResource(request.uri)).await?;
        Ok(ReadResourceResult::new(each(&read["contents"])).into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        self.list("prompts/list", "prompts").await.map(ListPromptsResult::with_all_items)
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let params = json::compact(json!({"name": request.name, "arguments": request.arguments}));
        let given = self.forward(Forwarded::GetPrompt(params)).await?;
        let mut prompt = GetPromptResult::new(each(&given["messages"]));
        prompt.description = given["description"].as_str().map(str::to_owned);
        Ok(prompt.into())
    }
}

/// Those of the items that are valid.
fn each<T: DeserializeOwned>(items: &Value) -> Vec<T> {
    json::items(items).iter().filter_map(|item| json::read(item.clone()).ok()).collect()
}

/// rmcp reads and writes the JSON, so big integers are marked before it and unmarked after.
pub(super) async fn handle(proxy: &HttpProxy, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, limits::FRAME_BYTES).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    head.headers.remove(CONTENT_LENGTH);
    let body = big_integers::mark(&String::from_utf8_lossy(&body)).into_owned();
    let response = proxy.handle(Request::from_parts(head, Body::from(body))).await;
    response.map(|body| {
        let unmark =
            |message: Bytes| big_integers::unmark(String::from_utf8_lossy(&message)).into_owned();
        Body::from_stream(Body::new(body).into_data_stream().map_ok(unmark))
    })
}

fn result(output: ToolOutput) -> CallToolResult {
    let blocks = output.content.into_iter().map(|content| match content {
        Content::Text { text } => json!({"type": "text", "text": text}),
        Content::Image(image) => {
            json!({"type": "image", "data": image.base64, "mimeType": image.media_type})
        }
        Content::Resource { uri, text: None, name, description } => {
            let name = name.unwrap_or_else(|| uri.clone());
            json!({"type": "resource_link", "uri": uri, "name": name, "description": description})
        }
        Content::Resource { uri, text, .. } => {
            json!({"type": "resource", "resource": {"uri": uri, "text": text}})
        }
    });
    let original = output.original.as_deref().unwrap_or(&Value::Null);
    let blocks = each(&original.get("content").cloned().unwrap_or_else(|| blocks.collect()));
    let mut result = match output.error {
        Some(_) => CallToolResult::error(blocks),
        None => CallToolResult::success(blocks),
    };
    result.meta = json::read(original["_meta"].clone()).ok();
    // Before the revision 2026-07-28, clients accept nothing else here.
    result.structured_content = output.value.filter(|value| value.is_object());
    result
}
