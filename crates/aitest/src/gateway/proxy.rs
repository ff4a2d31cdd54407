//! The agent's tools as one MCP server, over streamable HTTP and for `aitest proxy`.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ErrorData, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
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

/// Gives `aitest proxy` the port and the token, which other users could read in a command line.
pub(crate) const STDIO_VARIABLE: &str = "AITEST_PROXY";
const LONGEST_GREETING: u64 = 100;

#[derive(Clone)]
pub(super) struct Proxy(pub(super) RequestSender);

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

    async fn request<T>(
        &self,
        request: impl FnOnce(oneshot::Sender<T>) -> GatewayRequest,
    ) -> Result<T, ErrorData> {
        let (reply, answer) = oneshot::channel();
        self.0.send(request(reply));
        match answer.await {
            Ok(answer) => Ok(answer),
            Err(_) => Err(ErrorData::internal_error(self.0.why_closed().await, None)),
        }
    }
}

impl ServerHandler for Proxy {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new("aitest", env!("CARGO_PKG_VERSION"));
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.request(GatewayRequest::List).await?.iter().map(tool).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = call(request.name, request.arguments.unwrap_or_default().into());
        Ok(result(self.request(|reply| GatewayRequest::Call(call, reply)).await?).into())
    }
}

fn tool(info: &ToolInfo) -> Tool {
    let mut schema = info.input_schema.as_object().cloned().unwrap_or_default();
    schema.entry("type").or_insert(json!("object"));
    let mut tool = Tool::new(info.name.clone(), info.description.clone(), schema);
    let marked = info.read_only.then(|| json!({"readOnlyHint": true}));
    let annotations = Some(info.annotations.clone()).filter(|given| !given.is_null()).or(marked);
    tool.annotations = annotations.and_then(|annotations| json::read(annotations).ok());
    tool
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
    let blocks = blocks.filter_map(|block| json::read(block).ok()).collect();
    let mut result = match output.error {
        Some(_) => CallToolResult::error(blocks),
        None => CallToolResult::success(blocks),
    };
    // Before the revision 2026-07-28, clients accept nothing else here.
    result.structured_content = output.value.filter(|value| value.is_object());
    result
}

/// Copies this process's input to the gateway, and the gateway's answers to its output.
#[cfg(feature = "cli")]
pub(crate) fn relay_stdio() -> crate::Result<()> {
    use std::io::Write;
    use std::net::{Ipv4Addr, Shutdown, TcpStream};

    let setting = crate::support::env::var(STDIO_VARIABLE).unwrap_or_default();
    let given =
        setting.split_once(':').and_then(|(port, token)| Some((port.parse::<u16>().ok()?, token)));
    let (port, token) = given.ok_or_else(|| {
        crate::Error::config(format!(
            "{STDIO_VARIABLE} is not set. Start this server with the env \
             of the gateway's mcp_config."
        ))
    })?;
    let connected = TcpStream::connect((Ipv4Addr::LOCALHOST, port));
    let mut gateway = connected
        .map_err(|error| crate::Error::io("reach the gateway, whose run may have ended", &error))?;
    gateway.set_nodelay(true)?;
    gateway.write_all(format!("{token}\n").as_bytes())?;
    let mut outgoing = gateway.try_clone()?;
    std::thread::spawn(move || {
        let _ = copy_lines(std::io::stdin().lock(), &mut outgoing, big_integers::mark);
        let _ = outgoing.shutdown(Shutdown::Write);
    });
    Ok(copy_lines(std::io::BufReader::new(gateway), &mut std::io::stdout(), |line| {
        big_integers::unmark(line)
    })?)
}

#[cfg(feature = "cli")]
fn copy_lines(
    from: impl std::io::BufRead,
    to: &mut impl std::io::Write,
    convert: fn(&str) -> std::borrow::Cow<'_, str>,
) -> std::io::Result<()> {
    from.split(b'\n').try_for_each(|line| {
        to.write_all(format!("{}\n", convert(&String::from_utf8_lossy(&line?))).as_bytes())
    })
}
