//! All that a server says of itself.

use std::path::Path;

use serde_json::Value;

use crate::Result;
use crate::record::{Recorder, RunData, StopReason, ToolInfo};
use crate::run::workspace;
use crate::support::strings;
use crate::tools::McpServer;
use crate::tools::mcp::Pool;
use crate::tools::process::ProcessEnvironment;

pub(crate) struct Inventory {
    pub(crate) name: String,
    pub(crate) revision: String,
    pub(crate) tools: Vec<ToolInfo>,
    pub(crate) instructions: String,
    pub(crate) resources: Vec<Value>,
    pub(crate) resource_templates: Vec<Value>,
    pub(crate) prompts: Vec<Value>,
    pub(crate) notes: Vec<String>,
}

impl Inventory {
    /// Starts the server with a workspace that holds a copy of `files`, and calls no tool.
    pub(crate) async fn of(server: &McpServer, files: Option<&Path>) -> Result<Self> {
        let (pool, folder) = (Pool::default(), tempfile::tempdir()?);
        files.map(|files| workspace::copy_into(folder.path(), files)).transpose()?;
        let environment = ProcessEnvironment {
            workspace: Some(folder.path().into()),
            withheld: strings(crate::model::key_variables()),
            program_dirs: Vec::new(),
        };
        let inventory = Self::read(server, &pool, &environment).await;
        pool.close().await;
        inventory
    }

    async fn read(
        server: &McpServer,
        pool: &Pool,
        environment: &ProcessEnvironment,
    ) -> Result<Self> {
        let (recorder, name) = (Recorder::new(RunData::default(), None), server.label());
        let connection = pool.connection(server, environment, &recorder).await?;
        let listed = connection.tools().await?.into_iter().filter(|tool| !tool.app_only);
        let list = async |kind: &str, method, key| match connection.greeting()[kind] == true {
            true => connection.list(method, key).await.unwrap_or_else(|problem| {
                recorder.note(format!("{method} failed: {problem}"));
                Vec::new()
            }),
            false => Vec::new(),
        };
        let resources = list("resources", "resources/list", "resources").await;
        let resource_templates =
            list("resources", "resources/templates/list", "resourceTemplates").await;
        let prompts = list("prompts", "prompts/list", "prompts").await;
        connection.hand_over_notes(&recorder);
        Ok(Self {
            tools: listed.map(|tool| ToolInfo { server_name: name.clone(), ..tool }).collect(),
            name,
            revision: connection.revision(),
            instructions: connection.instructions().unwrap_or_default(),
            resources,
            resource_templates,
            prompts,
            notes: strings(recorder.finish(StopReason::Done, None).notes()),
        })
    }
}
