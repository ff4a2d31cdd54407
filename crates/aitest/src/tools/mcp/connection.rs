//! The connection to a running MCP server.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::ServiceError;
use rmcp::model::ProtocolVersion;

use super::client::{ELICIT, ServerRequest, Service};
use super::config::McpServer;
use super::handlers::{self, RequestHandlers};
use super::handshake::Endpoint;
use super::server_process::ServerProcess;
use super::{http, sampling};
use crate::record::{ErrorCode, EventKind, Recorder, ToolInfo, ToolOutput};
use crate::support::limits;
use crate::tools::RunServices;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Connection {
    pub(super) name: String,
    /// Replaced when a session is lost.
    service: Mutex<Arc<Service>>,
    renewing: tokio::sync::Mutex<()>,
    call_lock: Arc<tokio::sync::Mutex<()>>,
    /// `None` on stdio.
    endpoint: Option<Endpoint>,
    pub(super) process: ServerProcess,
}

/// The run that a request is made for, and that answers the server's own requests meanwhile.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    /// What the run calls the server.
    pub(crate) server: &'a str,
    pub(crate) handlers: &'a RequestHandlers,
    pub(crate) recorder: &'a Recorder,
    pub(crate) services: &'a dyn RunServices,
}

impl Connection {
    pub(super) fn new(
        name: String,
        service: Service,
        endpoint: Option<Endpoint>,
        process: ServerProcess,
    ) -> Self {
        Self {
            name,
            service: Mutex::new(service.into()),
            renewing: Default::default(),
            call_lock: Arc::default(),
            endpoint,
            process,
        }
    }

    pub(super) fn service(&self) -> Arc<Service> {
        self.service.lock().clone()
    }

    pub(crate) fn revision(&self) -> String {
        self.service().peer_info().map(|info| info.protocol_version.to_string()).unwrap_or_default()
    }

    pub(crate) fn instructions(&self) -> Option<String> {
        self.service().peer_info()?.instructions.clone()
    }

    /// For calls to take turns, where only that tells whose sampling a request is.
    pub(crate) fn call_lock(
        &self,
        handlers: &RequestHandlers,
    ) -> Option<Arc<tokio::sync::Mutex<()>>> {
        let is_ambiguous = || {
            self.service().peer_info().is_some_and(|info| info.protocol_version.has_initialize())
        };
        (handlers.sampling.is_some() && is_ambiguous()).then(|| self.call_lock.clone())
    }

    /// Ends at `deadline` if a login is under way then, since that is no failure of the tool.
    pub(super) async fn late_login(&self, deadline: tokio::time::Instant) -> Error {
        if let Some(endpoint) = &self.endpoint {
            tokio::time::sleep_until(deadline).await;
            if endpoint.remote.authorizer.is_busy() {
                return self.unusable("a call had to wait for a new token, which did not come in time; raise tool_timeout, or ask for all scopes at the start");
            }
        }
        std::future::pending().await
    }

    pub(super) fn is_alive(&self) -> bool {
        let service = self.service();
        !service.is_transport_closed()
            && !service.is_closed()
            && self.process.child.as_ref().is_none_or(|child| child.status().is_none())
    }

    /// A front end's function can be called only during the run that it came with.
    pub(super) fn take_callbacks_of(&self, server: &McpServer) {
        if let Some((endpoint, auth)) = self.endpoint.as_ref().zip(server.auth.as_ref()) {
            endpoint.remote.authorizer.take_callback_of(auth);
        }
    }

    pub(crate) async fn tools(&self) -> Result<Vec<ToolInfo>> {
        let service = self.service();
        let mut listed = self.process.list(&service).await;
        // Servers have many ways to say that they no longer know a session.
        if listed.as_ref().is_err_and(|failure| failure.new_session_may_help)
            && self.renew_session(&service).await
        {
            listed = self.process.list(&self.service()).await;
        }
        listed.map_err(|failure| self.unusable(&failure.words))
    }

    /// Whether there is now another session than `lost`.
    pub(super) async fn renew_session(&self, lost: &Arc<Service>) -> bool {
        let Some(endpoint) = &self.endpoint else { return false };
        let _alone = self.renewing.lock().await;
        if !Arc::ptr_eq(lost, &self.service()) {
            return true;
        }
        let limit = limits::TOOL_LIST_TIME;
        let Ok(Ok(fresh)) =
            tokio::time::timeout(limit, endpoint.greet(lost.service(), limit)).await
        else {
            return false;
        };
        lost.cancellation_token().cancel();
        *self.service.lock() = fresh.into();
        self.process.frame_reader.note(http::SESSION_LOST.into());
        true
    }

    fn unusable(&self, problem: &str) -> Error {
        let (name, stderr) = (&self.name, self.process.stderr.quote());
        Error::new(
            ErrorKind::ServerStart,
            format!("the server {name:?} cannot be used: {problem}{stderr}"),
        )
    }

    /// Awaits `request`, and answers what the server asks meanwhile.
    pub(super) async fn attend<T>(
        &self,
        caller: Caller<'_>,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<Result<T, ServiceError>> {
        let (request, mut asked) = self.service().service().with_requests(request);
        let mut misaddressed = std::pin::pin!(self.process.frame_reader.misaddressed_reply());
        // Dropping this future is what tells the server that the request is cancelled.
        let mut request = std::pin::pin!(request);
        let answer = loop {
            tokio::select! {
                biased;
                answer = &mut request => break answer,
                Some(asked) = asked.recv() => self.respond(asked, caller).await?,
                error = &mut misaddressed => break Err(ServiceError::McpError(error)),
            }
        };
        self.hand_over_notes(caller.recorder);
        match answer {
            Err(ServiceError::McpError(error)) if http::is_rejection(&error) => {
                Err(self.unusable(&error.message))
            }
            answer => Ok(answer),
        }
    }

    async fn respond(&self, asked: ServerRequest, caller: Caller<'_>) -> Result<()> {
        let Caller { server, handlers, recorder, services } = caller;
        let reply = if asked.method == ELICIT {
            let answered =
                handlers.answer(handlers::question(server, &asked.params), services).await?;
            let reply = handlers::reply(&answered);
            recorder.push(EventKind::Elicitation(answered));
            Ok(reply)
        } else {
            let run = handlers
                .sample(sampling::request(server, &asked.params), recorder, services)
                .await?;
            sampling::reply(run.as_ref())
        };
        let _ = asked.reply.send(reply);
        Ok(())
    }

    /// A `list_changed` notification can arrive late, or need a subscription. So a server
    /// that says its list can change is asked every time, which keeps runs repeatable.
    pub(super) fn tools_may_have_changed(&self) -> bool {
        let can_change = self.service().peer_info().is_some_and(|info| {
            info.protocol_version == ProtocolVersion::V_2026_07_28
                || info
                    .capabilities
                    .tools
                    .as_ref()
                    .is_some_and(|tools| tools.list_changed == Some(true))
        });
        let frame_reader = &self.process.frame_reader;
        // A server that is stuck in a call would not answer.
        self.is_alive()
            && !frame_reader.last_call_is_open()
            && (can_change || frame_reader.tools_changed.load(Ordering::Relaxed))
    }

    /// Ends the server at once, as a crash would. A remote one only loses its connection.
    pub(crate) async fn crash(&self) -> ToolOutput {
        if let Some(child) = &self.process.child {
            child.crash().await;
        }
        self.service().cancellation_token().cancel();
        self.gone().await
    }

    /// Closes the server's input or session, and gives it a moment to end by itself.
    pub(super) async fn close(self: Arc<Self>) {
        self.service().cancellation_token().cancel();
        if let Some(child) = self.process.child.as_ref().filter(|_| self.process.on_stdio) {
            child.let_exit().await;
        } else if let Some(this) = Arc::into_inner(self)
            && let Some(mut service) = Arc::into_inner(this.service.into_inner())
        {
            let _ = service.close_with_timeout(Duration::from_secs(1)).await;
        }
    }

    /// Moves what the connection has noticed into the run's record.
    pub(crate) fn hand_over_notes(&self, recorder: &Recorder) {
        for note in self.process.frame_reader.take_notes() {
            recorder.note(format!("the server {:?} {note}", self.name));
        }
    }

    pub(super) async fn gone(&self) -> ToolOutput {
        let (name, exit_description) = (&self.name, self.process.exit_description().await);
        let message =
            format!("the server {name:?} {exit_description}{}", self.process.stderr.quote());
        ToolOutput::failed(ErrorCode::ServerExited, message)
    }
}
