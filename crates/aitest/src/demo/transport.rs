//! Serves a [`Demo`] over each of the three transports. All clients share its one state.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, Sse};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::channel::mpsc;
use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use rmcp::ServiceExt;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::Demo;
use super::server::Server;
use crate::support::http;
use crate::support::text::{self};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Transport {
    Stdio,
    Sse,
    #[value(alias = "http")]
    StreamableHttp,
}

pub(crate) async fn serve(
    demo: Arc<dyn Demo>,
    transport: Transport,
    host: &str,
    port: u16,
) -> Result<()> {
    let server = Server(demo);
    if transport == Transport::Stdio {
        eprintln!("aitest {} server started on stdio", server.0.name());
        return match server.serve(rmcp::transport::stdio()).await {
            Ok(running) => running
                .waiting()
                .await
                .map(drop)
                .map_err(|error| Error::new(ErrorKind::Other, error.to_string())),
            Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(Error::new(
                ErrorKind::Other,
                format!("the client did not greet in MCP: {error}"),
            )),
        };
    }
    let listener = tokio::net::TcpListener::bind((host, port)).await;
    let listener = listener.map_err(|error| {
        Error::config(format!(
            "cannot listen on {host}:{port}: {error}. Choose another --host or --port."
        ))
    })?;
    let address = listener.local_addr()?;
    let local = address.ip().is_loopback();
    let (name, path) = (server.0.name(), if transport == Transport::Sse { "/sse" } else { "/mcp" });
    let router = if transport == Transport::Sse {
        let state = Arc::new(Streams { server, local, sessions: Mutex::default() });
        Router::new()
            .route(path, get(open_stream))
            .route("/messages", post(take_message))
            .with_state(state)
    } else {
        let config = StreamableHttpServerConfig::default();
        let config = if local { config } else { config.disable_allowed_hosts() };
        let sessions = Arc::new(LocalSessionManager::default());
        Router::new().nest_service(
            path,
            StreamableHttpService::new(move || Ok(server.clone()), sessions, config),
        )
    };
    eprintln!("aitest {name} server started on http://{address}{path}");
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, router).await?)
}

struct Streams {
    server: Server,
    local: bool,
    sessions: Mutex<HashMap<String, mpsc::UnboundedSender<ClientJsonRpcMessage>>>,
}

async fn open_stream(
    State(streams): State<Arc<Streams>>,
    headers: HeaderMap,
) -> Result<Sse<impl Stream<Item = Result<Event, axum::Error>>>, StatusCode> {
    // A web page could otherwise reach a loopback server by pointing its own name at 127.0.0.1.
    let host = http::header(&headers, "host").unwrap_or_default();
    if streams.local && !text::regex!(r"^(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$").is_match(host)
    {
        return Err(StatusCode::FORBIDDEN);
    }
    let session = format!("{:032x}", rand::random::<u128>());
    let (to_server, from_client) = mpsc::unbounded();
    let (to_client, from_server) = mpsc::unbounded::<ServerJsonRpcMessage>();
    streams.sessions.lock().insert(session.clone(), to_server);
    let endpoint = Event::default().event("endpoint").data(format!("/messages?session={session}"));
    let server = streams.server.clone();
    tokio::spawn(async move {
        if let Ok(running) = server.serve((to_client, from_client)).await {
            let _ = running.waiting().await;
        }
    });
    let session = Session { streams, id: session };
    let messages = from_server.map(move |message| {
        let _held_while_the_stream_lives = &session;
        Event::default().event("message").json_data(message)
    });
    Ok(Sse::new(futures::stream::iter([Ok(endpoint)]).chain(messages)))
}

struct Session {
    streams: Arc<Streams>,
    id: String,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.streams.sessions.lock().remove(&self.id);
    }
}

async fn take_message(
    State(streams): State<Arc<Streams>>,
    Query(query): Query<HashMap<String, String>>,
    Json(message): Json<ClientJsonRpcMessage>,
) -> StatusCode {
    let sessions = streams.sessions.lock();
    let session = query.get("session").and_then(|id| sessions.get(id));
    if session.is_some_and(|session| session.unbounded_send(message).is_ok()) {
        StatusCode::ACCEPTED
    } else {
        StatusCode::NOT_FOUND
    }
}
