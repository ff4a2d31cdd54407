//! Starts a server, performs the MCP handshake, and waits until it is ready.

use rmcp::service::ClientServiceExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rmcp::service::{ClientCacheConfig, ClientInitializeError, ClientLifecycleMode};
use tokio::time::{Instant, sleep, timeout};

use super::client::{Client, Service};
use super::config::{McpServer, Transport};
use super::connection::Connection;
use super::handshake::{Endpoint, modern, no_common_revision};
use super::http::{Cause, Remote};
use super::oauth::Authorizer;
use super::server_process::ServerProcess;
use super::wait::{Strategy, Wait};
use super::{port, stdio};
use crate::support::{duration, http, text};
use crate::tools::process::{Launch, ProcessEnvironment, ProcessOwner};
use crate::{Error, ErrorKind, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long an unreachable URL is retried if the server has neither a `wait` nor a command.
const CONNECT_RETRY_TIME: Duration = Duration::from_secs(2);
const ROOTS_TIME: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_millis(50);

struct Starting<'a> {
    server: &'a McpServer,
    client: Client,
    wait: Wait,
    limit: Duration,
    owner: &'a ProcessOwner,
    launch: Option<Launch>,
    server_process: ServerProcess,
    /// What the server has not done yet, worded for the timeout message.
    waiting_for: String,
}

pub(super) async fn connect(
    server: &McpServer,
    environment: &ProcessEnvironment,
    owner: &ProcessOwner,
) -> Result<Connection> {
    let name = server.label();
    let mut launch = Launch::new(&name, &server.env, server.cwd.as_deref(), environment)?;
    launch.words =
        server.command.iter().map(|word| environment.expand(word, &name)).collect::<Result<_>>()?;
    let server_process =
        ServerProcess { on_stdio: server.url.is_none(), ..ServerProcess::default() };
    let endpoint = server
        .url
        .as_ref()
        .map(|url| endpoint(server, url, environment, &server_process))
        .transpose()?;
    let wait = server.wait.clone().unwrap_or_default();
    let limit = duration::bounded(wait.timeout.unwrap_or(DEFAULT_TIMEOUT));
    let launch = Some(launch).filter(|launch| !launch.words.is_empty());
    let is_sse = endpoint.as_ref().is_some_and(|endpoint| endpoint.transport == Transport::Sse);
    let waiting_for = format!(
        "{}did not answer the MCP greeting",
        if is_sse { "sent no endpoint event, or " } else { "" }
    );
    let client = Client::new(server, environment)?;
    let mut starting =
        Starting { server, client, wait, limit, owner, launch, server_process, waiting_for };

    let problem = match timeout(limit + starting.pause(), starting.start(endpoint.as_ref())).await {
        Ok(Ok(service)) => {
            return Ok(Connection::new(name, service, endpoint, starting.server_process));
        }
        Ok(Err(problem)) => problem,
        Err(_) if endpoint.is_some_and(|endpoint| endpoint.remote.authorizer.awaits_redirect()) => {
            format!(
                "its login did not come back within {}. on_authorize must open the page that it gets, and \
             follow each redirect; if that is only slow, raise the timeout of the server's wait.",
                duration::show(limit)
            )
        }
        Err(_) => format!(
            "it {} within {}. Check that it is an MCP server on this transport; if it is only slow, \
             raise the timeout of its wait.",
            starting.waiting_for,
            duration::show(limit)
        ),
    };
    let ServerProcess { child, stderr, frame_reader, .. } = starting.server_process;
    if let Some(child) = child {
        child.kill().await;
    }
    let stray = frame_reader
        .stray()
        .filter(|_| server.url.is_none())
        .map(|line| format!("\nIts stdout began with: {line}"))
        .unwrap_or_default();
    let message = format!(
        "the server {name:?} ({}) did not start: {problem}{stray}{}",
        server.place(),
        stderr.quote()
    );
    Err(Error::new(ErrorKind::ServerStart, message))
}

fn endpoint(
    server: &McpServer,
    url: &str,
    environment: &ProcessEnvironment,
    process: &ServerProcess,
) -> Result<Endpoint> {
    let name = server.label();
    let url = http::parse_url(
        &environment.expand(url, &name)?,
        &format!("the url of the server {name:?}"),
    )?;
    let auth = server.auth.as_ref().map(|auth| auth.expanded(&name)).transpose()?;
    let remote = Remote {
        client: http::client_for(&url)?,
        headers: http::headers(&server.headers, &format!("the server {name:?}"))?,
        cookies: Arc::default(),
        authorizer: Authorizer::new(url.clone(), auth, server.has_authorization_header()).into(),
        frame_reader: process.frame_reader.clone(),
        problem: process.problem.clone(),
    };
    Ok(Endpoint { transport: server.transport_at(Some(url.as_str())), remote, url })
}

impl Starting<'_> {
    fn pause(&self) -> Duration {
        duration::bounded(
            self.server
                .server_delay
                .unwrap_or_default()
                .saturating_add(self.wait.seconds.unwrap_or_default()),
        )
    }

    async fn start(&mut self, endpoint: Option<&Endpoint>) -> Result<Service, String> {
        let service = match endpoint {
            Some(endpoint) => self.handshake_remote(endpoint).await?,
            None => self.handshake_stdio().await?,
        };
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        self.let_roots_settle(&service).await;
        match self.wait.strategy {
            Strategy::Ready | Strategy::Seconds => {}
            Strategy::Log => {
                self.waiting_for = format!(
                    "did not write {:?} to stderr",
                    self.wait.pattern.as_deref().unwrap_or_default()
                );
                self.while_alive(self.server_process.stderr.matched.cancelled()).await?;
            }
            Strategy::Tools => loop {
                let listed =
                    self.server_process.list(&service).await.map_err(|failure| failure.words)?;
                let names = || listed.iter().map(|tool| &tool.name);
                let missing: Vec<_> = self
                    .wait
                    .tools
                    .iter()
                    .filter(|wanted| !names().any(|name| name == *wanted))
                    .collect();
                let Some(first) = missing.first() else { break };
                let hint = Some(text::did_you_mean(first, names())).filter(|hint| !hint.is_empty());
                let hint = hint.map(|hint| format!(".{hint}")).unwrap_or_default();
                self.waiting_for = format!(
                    "did not list {} (it lists {}{hint})",
                    text::list(&missing),
                    text::list(names())
                );
                sleep(POLL).await;
            },
        }
        Ok(service)
    }

    /// Many servers ask for the roots right after the greeting, and nothing tells when they have taken them in.
    async fn let_roots_settle(&self, service: &Service) {
        let may_ask =
            service.peer_info().is_some_and(|info| info.protocol_version.has_initialize());
        if self.server.roots.is_some()
            && may_ask
            && timeout(ROOTS_TIME, self.client.roots_were_read.cancelled()).await.is_ok()
        {
            sleep(ROOTS_TIME).await;
        }
    }

    /// The result of `work`, unless the server's process ends first.
    async fn while_alive<T>(&self, work: impl Future<Output = T>) -> Result<T, String> {
        let Some(child) = &self.server_process.child else { return Ok(work.await) };
        tokio::select! {
            biased;
            done = work => Ok(done),
            _ = child.exited() => Err(self.died().await),
        }
    }

    async fn died(&self) -> String {
        format!(
            "it {}. Run its command by hand to see why.",
            self.server_process.exit_description().await
        )
    }

    fn spawn(&mut self) -> Result<Option<stdio::Channels>, String> {
        let Some(launch) = &self.launch else { return Ok(None) };
        let (child, pipes) = launch.spawn(
            if self.server_process.on_stdio { Stdio::piped() } else { Stdio::null() },
            self.owner,
        )?;
        let pattern = self.wait.pattern.as_deref();
        self.server_process.stderr = Default::default();
        if let Some(pipe) = pipes.stderr {
            self.server_process.stderr.drain(pipe, pattern);
        }
        let channels = match (pipes.stdin, pipes.stdout) {
            (Some(stdin), Some(stdout)) => {
                Some(stdio::open(&child, stdin, stdout, &self.server_process.frame_reader))
            }
            // A server on HTTP logs to either stream.
            (_, stdout) => {
                if let Some(pipe) = stdout {
                    self.server_process.stderr.drain(pipe, pattern);
                }
                None
            }
        };
        self.server_process.child = Some(child);
        Ok(channels)
    }

    /// `initialize` comes first, against the specification's advice: many older servers exit or hang on the
    /// newer probe, while a newer server refuses `initialize` cleanly and can be started again.
    async fn handshake_stdio(&mut self) -> Result<Service, String> {
        let mut refusals = Vec::new();
        for lifecycle in [ClientLifecycleMode::Initialize, modern()] {
            let channels = self.spawn()?.ok_or("its pipes could not be opened")?;
            if refusals.is_empty() && !self.pause().is_zero() {
                self.while_alive(sleep(self.pause())).await?;
            }
            let misaddressed = self.server_process.frame_reader.misaddressed_reply();
            let greeted = tokio::select! {
                biased;
                greeted = self.client.clone().serve_with_lifecycle(channels, lifecycle) => greeted,
                error = misaddressed => return Err(error.message.into_owned()),
            };
            match greeted {
                Ok(service) => return Ok(service),
                Err(ClientInitializeError::JsonRpcError(error)) => {
                    refusals.push(error.message.into_owned())
                }
                Err(_) if !refusals.is_empty() => break,
                Err(ClientInitializeError::NoCompatibleProtocolVersion {
                    client_supported,
                    server_supported,
                }) => {
                    return Err(no_common_revision(&client_supported, &server_supported));
                }
                Err(ClientInitializeError::ConnectionClosed(_)) => return Err(self.died().await),
                Err(error) => {
                    return Err(format!(
                        "its greeting is not MCP: {}",
                        text::brief(&error.to_string(), 400)
                    ));
                }
            }
        }
        refusals.dedup();
        Err(format!("it refused the greeting: {}", text::brief(&refusals.join("; "), 600)))
    }

    async fn handshake_remote(&mut self, endpoint: &Endpoint) -> Result<Service, String> {
        let _reservation =
            if self.launch.is_some() { port::reserve(&endpoint.url).await? } else { None };
        self.spawn()?;
        self.while_alive(sleep(self.pause())).await?;
        let is_starting = self.server.wait.is_some() || self.launch.is_some();
        let since = Instant::now();
        loop {
            match self.while_alive(endpoint.greet(&self.client, self.limit)).await? {
                Ok(service) => return Ok(service),
                Err(problem)
                    if problem.cause == Cause::Unreachable
                        && (is_starting || since.elapsed() < CONNECT_RETRY_TIME) =>
                {
                    self.waiting_for = format!("could not be reached ({})", problem.words);
                    sleep(POLL).await;
                }
                Err(problem) if problem.cause == Cause::Unreachable => {
                    return Err(format!(
                        "{}. Check the URL, and that the server runs; if it is still starting, give it a wait.",
                        problem.words
                    ));
                }
                Err(problem) => return Err(problem.words),
            }
        }
    }
}
