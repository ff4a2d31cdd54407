//! All that an agent needs to find the gateway.

use std::collections::BTreeMap;
use std::io::Write;

use serde::Serialize;
use serde_json::{Value, json};

use super::listener::GatewayListener;
use super::program;
use super::proxy::STDIO_VARIABLE;
use crate::agent::ToolSource;
use crate::run::RunContext;
use crate::support::env;
use crate::support::url::percent_encode;
use crate::{Error, Result};

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct GatewayAddress {
    pub(crate) openai_base_url: String,
    pub(crate) anthropic_base_url: String,
    pub(crate) gemini_base_url: String,
    pub(crate) api_key: String,
    pub(super) mcp_url: String,
    pub(crate) mcp_urls: BTreeMap<String, String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) mcp_config: Value,
}

impl GatewayAddress {
    /// Also gives the file that holds `mcp_config`, which is removed when it is dropped.
    pub(super) fn of(
        listener: &GatewayListener,
        servers: &[ToolSource],
        context: RunContext<'_>,
    ) -> Result<(Self, tempfile::TempPath)> {
        let (origin, api_key) = (format!("http://{}", listener.http), listener.token.0.to_string());
        let (openai_base_url, mcp_url) =
            (format!("{origin}/v1"), format!("{origin}/{api_key}/mcp"));
        let mcp_urls = servers
            .iter()
            .map(|server| {
                (server.name.clone(), format!("{mcp_url}/{}", percent_encode(&server.name)))
            })
            .collect();
        let mut words = program::own_command(context)?;
        words.push("proxy".into());
        let relay = json!({STDIO_VARIABLE: format!("{}:{api_key}", listener.stdio.port())});
        let mcp_config = json!({"mcpServers": {"aitest": {"command": words[0], "args": words[1..], "env": relay}}});
        let write = || {
            let mut file =
                tempfile::Builder::new().prefix("aitest-mcp-").suffix(".json").tempfile()?;
            file.write_all(mcp_config.to_string().as_bytes()).map(|()| file.into_temp_path())
        };
        let file =
            write().map_err(|error| Error::io("write the gateway's MCP configuration", &error))?;

        let variables = [
            ("OPENAI_BASE_URL", &*openai_base_url),
            ("OPENAI_API_BASE", &openai_base_url),
            ("OPENAI_API_KEY", &api_key),
            ("ANTHROPIC_BASE_URL", &origin),
            ("ANTHROPIC_API_KEY", &api_key),
            ("AITEST_MCP_URL", &mcp_url),
            ("AITEST_MCP_CONFIG", &file.to_string_lossy()),
        ];
        let mut env: BTreeMap<String, String> =
            variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        context
            .test
            .log
            .lock()
            .shadows
            .extend(env.iter().map(|(name, value)| env::Shadow::new(name, value)));
        // A proxy cannot reach this machine's loopback.
        if env::first(&["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]).is_some() {
            let others = env::first(&["no_proxy", "NO_PROXY"])
                .map(|hosts| format!(",{hosts}"))
                .unwrap_or_default();
            env.extend(
                ["NO_PROXY", "no_proxy"]
                    .map(|name| (name.to_owned(), format!("127.0.0.1{others}"))),
            );
        }
        Ok((
            Self {
                openai_base_url,
                gemini_base_url: origin.clone(),
                anthropic_base_url: origin,
                api_key,
                mcp_url,
                mcp_urls,
                env,
                mcp_config,
            },
            file,
        ))
    }
}
