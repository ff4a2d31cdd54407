//! The engine's functions that need no lab.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::fields::{Fields, parse};
use super::suite::SuiteHandle;

use crate::prompt::{self, Prompt, SkillMetadata};
use crate::report::TestRecord;
use crate::support::json;
use crate::tools::McpServer;
use crate::{Error, ErrorKind, Result};

/// Calls the function of that name.
pub fn call(function: &str, argument: &str) -> Result<String> {
    let argument = parse(argument)?;
    let fields = |owner| Fields::of(owner, argument.clone());
    let answer = match function {
        "check_settings" => {
            SuiteHandle::from_fields(fields("options"))?.check().map(|()| Value::Null)?
        }
        "load_prompt" => json!(prompt::load_prompt(locate(fields("load_prompt"))?)?),
        "load_prompts" => json!(prompt::load_prompts(locate(fields("load_prompts"))?)?),
        "load_system_prompts" => {
            json!(prompt::load_system_prompts(locate(fields("load_system_prompts"))?)?)
        }
        "load_skill" => json::value(&prompt::load_skill(locate(fields("load_skill"))?)?),
        "prompt_from_dict" => json!(Prompt::from_value(argument.clone())?),
        "servers_from_config" => McpServer::from_config(locate(fields("from_config"))?)?
            .into_iter()
            .map(|(name, server)| (name, server_view(&server)))
            .collect(),
        "test_record" => return Ok(fields("test").rest::<TestRecord>()?.stored()),
        "validate_skill" => {
            match fields("SkillMetadata").rest::<SkillMetadata>()?.problems().join("; ") {
                problems if problems.is_empty() => Value::Null,
                problems => {
                    return Err(Error::new(ErrorKind::Skill, format!("invalid skill: {problems}")));
                }
            }
        }
        other => return Err(Error::config(format!("the engine has no function {other:?}"))),
    };
    Ok(answer.to_string())
}

/// A relative path is tried from the working directory, then from the calling file's folder.
fn locate(mut given: Fields) -> Result<PathBuf> {
    let path: PathBuf = given.required("path")?;
    let beside_caller = given.optional::<PathBuf>("near")?.map(|near| near.join(&path));
    Ok(beside_caller.filter(|other| !path.exists() && other.exists()).unwrap_or(path))
}

fn server_view(server: &McpServer) -> Value {
    let (program, arguments) = server.command.split_at(server.command.len().min(1));
    json!({
        "name": server.name,
        "command": program,
        "args": arguments,
        "env": server.env,
        "cwd": server.cwd,
        "transport": server.transport,
        "url": server.url,
        "headers": server.headers,
    })
}
