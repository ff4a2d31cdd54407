//! What the proxy passes on of a server beside its tools: its greeting, resources and prompts.

use rmcp::model::ErrorData;
use serde_json::{Value, json};

use super::proxy::ProxiedServer;
use super::session::GatewaySession;
use crate::Result;
use crate::agent::ServerKind;
use crate::record::Wording;
use crate::support::json;
use crate::tools::McpServer;
use crate::tools::mcp::{Caller, Forwarded};

impl GatewaySession<'_> {
    /// All servers as one, and then each by itself.
    pub(super) async fn proxied_servers(&self) -> Result<Vec<ProxiedServer>> {
        let prepared = self.execution.prepared;
        let is_whole = self.mcp_servers(None).next().is_none()
            || self.execution.test.cassette.wording() > Wording::V1;
        let mut servers = Vec::new();
        for source in &prepared.servers {
            let name = &source.name;
            let greeting = match is_whole && self.mcp_servers(Some(name)).next().is_some() {
                true => {
                    self.through_cassette("the greeting", name, async {
                        Ok(prepared
                            .connections
                            .get(name)
                            .map(|connection| connection.greeting())
                            .unwrap_or_default())
                    })
                    .await?
                }
                false => Value::Null,
            };
            let instructions = prepared.for_cassette.offer.instructions.get(name).cloned();
            servers.push(ProxiedServer {
                name: Some(name.clone()),
                greeting,
                instructions,
                is_whole,
            });
        }
        let any = |kind: &str| servers.iter().any(|server| server.greeting[kind] == true);
        let greeting = json!({"resources": any("resources"), "prompts": any("prompts")});
        let instructions =
            Vec::from_iter(servers.iter().filter_map(|server| server.instructions.as_deref()))
                .join("\n\n");
        servers.insert(
            0,
            ProxiedServer {
                name: None,
                greeting,
                instructions: Some(instructions).filter(|all| !all.is_empty()),
                is_whole,
            },
        );
        Ok(servers)
    }

    /// Without a `server`, lists are joined, and of other answers the first that is no error counts.
    pub(super) async fn forward(
        &self,
        server: Option<&str>,
        request: &Forwarded,
    ) -> Result<Result<Value, ErrorData>> {
        let is_list = matches!(request, Forwarded::List(..));
        let (mut listed, mut refusal) =
            (Vec::new(), ErrorData::invalid_params("no server has that", None));
        let cassette = &self.execution.test.cassette;
        for (name, settings) in
            self.mcp_servers(server).filter(|_| cassette.wording() > Wording::V1)
        {
            let asking = async {
                let caller = Caller {
                    server: name,
                    handlers: &settings.handlers,
                    recorder: self.root,
                    services: &self.layers,
                };
                match self.execution.prepared.connections.get(name) {
                    Some(connection) => connection.forward(request, caller).await,
                    None => Ok(Err(ErrorData::internal_error("the server is not connected", None))),
                }
            };
            match self.through_cassette(&format!("the answer to {request}"), name, asking).await? {
                Ok(items) if is_list => listed.extend_from_slice(json::items(&items)),
                Ok(result) => return Ok(Ok(result)),
                Err(error) if server.is_some() => return Ok(Err(error)),
                Err(error) => refusal = error,
            }
        }
        Ok(if is_list { Ok(listed.into()) } else { Err(refusal) })
    }

    /// The one of that name, or all.
    fn mcp_servers<'s>(
        &'s self,
        only: Option<&'s str>,
    ) -> impl Iterator<Item = (&'s str, &'s McpServer)> {
        let prepared = self.execution.prepared;
        prepared.agent.servers.iter().zip(&prepared.servers).filter_map(move |(server, source)| {
            match server {
                ServerKind::Mcp(server) if only.is_none_or(|name| name == source.name) => {
                    Some((&*source.name, &**server))
                }
                _ => None,
            }
        })
    }

    async fn through_cassette<T: serde::Serialize + serde::de::DeserializeOwned>(
        &self,
        what: &str,
        server: &str,
        fetch: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let prepared = self.execution.prepared;
        if prepared.for_cassette.served.contains(server) && !prepared.agent.model.is_script() {
            return self
                .execution
                .test
                .cassette
                .server_reply(&format!("{what} of the server {server:?}"), fetch)
                .await;
        }
        fetch.await
    }
}
