//! Starts a server, performs the MCP handshake, and waits until it is ready.

use rmcp::service::ClientServiceExt;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Url;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientCacheConfig, ClientInitializeError, ClientLifecycleMode};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::FixedInterval;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::time::{Instant, sleep, timeout};

use super::client::Client;
use super::config::{McpServer, Strategy, Transport, Wait};
use super::connection::{Connection, ServerProcess, Service};
use super::http::{ConnectionProblem, Remote};
use super::{port, sse, stdio};
use crate::support::{duration, http, text};
use crate::tools::process::{Launch, ProcessEnvironment, ProcessOwner};
use crate::{Error, ErrorKind, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long an unreachable URL is retried if the server has neither a `wait` nor a command.
const CONNECT_RETRY_TIME: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);

struct Starting<'a> {
    server: &'a McpServer,
    wait: Wait,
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
    let server_process = ServerProcess {
        on_stdio: server.transport == Transport::Stdio,
        ..ServerProcess::default()
    };
    let remote = match &server.url {
        None => None,
        Some(url) => {
            let url = http::parse_url(
                &environment.expand(url, &name)?,
                &format!("the url of the server {name:?}"),
            )?;
            let headers = http::headers(&server.headers, &format!("the server {name:?}"))?;
            let (frame_reader, problem) =
                (server_process.frame_reader.clone(), Arc::clone(&server_process.problem));
            Some((Remote { client: http::client_for(&url)?, headers, frame_reader, problem }, url))
        }
    };
    let wait = server.wait.clone().unwrap_or_default();
    let limit = duration::bounded(wait.timeout.unwrap_or(DEFAULT_TIMEOUT));
    let launch = Some(launch).filter(|launch| !launch.words.is_empty());
    let endpoint =
        if server.transport == Transport::Sse { "sent no endpoint event, or " } else { "" };
    let waiting_for = format!("{endpoint}did not answer the MCP greeting");
    let mut starting = Starting { server, wait, owner, launch, server_process, waiting_for };

    let problem = match timeout(limit + starting.pause(), starting.start(remote)).await {
        Ok(Ok(service)) => return Ok(Connection::new(name, service, starting.server_process)),
        Ok(Err(problem)) => problem,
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
        .filter(|_| server.transport == Transport::Stdio)
        .map(|line| format!("\nIts stdout began with: {line}"))
        .unwrap_or_default();
    let message = format!(
        "the server {name:?} ({}) did not start: {problem}{stray}{}",
        server.place(),
        stderr.quote()
    );
    Err(Error::new(ErrorKind::ServerStart, message))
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

    async fn start(&mut self, remote: Option<(Remote, Url)>) -> Result<Service, String> {
        let service = match remote {
            Some((remote, url)) => self.handshake_remote(&remote, &url).await?,
            None => self.handshake_stdio().await?,
        };
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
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
                let listed = self.server_process.list(&service).await?;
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
        let modern =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        let mut refusals = Vec::new();
        for lifecycle in [ClientLifecycleMode::Initialize, modern] {
            let channels = self.spawn()?.ok_or("its pipes could not be opened")?;
            if refusals.is_empty() && !self.pause().is_zero() {
                self.while_alive(sleep(self.pause())).await?;
            }
            match Client::default().serve_with_lifecycle(channels, lifecycle).await {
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

    async fn handshake_remote(&mut self, remote: &Remote, url: &Url) -> Result<Service, String> {
        let _reservation = if self.launch.is_some() { port::reserve(url).await? } else { None };
        self.spawn()?;
        self.while_alive(sleep(self.pause())).await?;
        let is_starting = self.server.wait.is_some() || self.launch.is_some();
        let since = Instant::now();
        loop {
            match self.while_alive(handshake_url(self.server.transport, remote, url)).await? {
                Ok(service) => return Ok(service),
                Err(problem)
                    if problem.unreachable
                        && (is_starting || since.elapsed() < CONNECT_RETRY_TIME) =>
                {
                    self.waiting_for = format!("could not be reached ({})", problem.words);
                    sleep(POLL).await;
                }
                Err(problem) if problem.unreachable => {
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

async fn handshake_url(
    transport: Transport,
    remote: &Remote,
    url: &Url,
) -> Result<Service, ConnectionProblem> {
    let greeted = if transport == Transport::Sse {
        let channels = sse::open(remote.clone(), url).await?;
        Client::default().serve_with_lifecycle(channels, ClientLifecycleMode::Initialize).await
    } else {
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .reinit_on_expired_session(true);
        // A stream that breaks is resumed once or twice, not for ever, so that a crash fails its call.
        let mut resume = FixedInterval::default();
        resume.max_times = Some(2);
        resume.duration = POLL;
        config.retry_config = Arc::new(resume);
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: None,
        };
        Client::default()
            .serve_with_lifecycle(
                StreamableHttpClientTransport::with_client(remote.clone(), config),
                lifecycle,
            )
            .await
    };
    greeted.map_err(|error| last_problem(&remote.problem, error))
}

fn last_problem(
    seen: &Mutex<Option<ConnectionProblem>>,
    error: ClientInitializeError,
) -> ConnectionProblem {
    let words = match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => {
            return last_problem(seen, *fallback);
        }
        ClientInitializeError::JsonRpcError(error) => error.message.into_owned(),
        ClientInitializeError::NoCompatibleProtocolVersion {
            client_supported,
            server_supported,
        } => no_common_revision(&client_supported, &server_supported),
        other => other.to_string(),
    };
    seen.lock()
        .take()
        .unwrap_or(ConnectionProblem { words: text::brief(&words, 600), unreachable: false })
}

fn no_common_revision(ours: &[ProtocolVersion], theirs: &[ProtocolVersion]) -> String {
    let [ours, theirs] =
        [ours, theirs].map(|revisions| text::list(revisions.iter().map(ToString::to_string)));
    format!("it speaks revision {theirs}, and aitest speaks {ours}. Upgrade the older of the two.")
}
