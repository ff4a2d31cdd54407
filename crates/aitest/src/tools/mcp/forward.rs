//! What the gateway's proxy asks a server for its own client, beside tools.

use rmcp::ServiceError;
use rmcp::model::ErrorData;
use serde_json::{Value, json};

use super::connection::{Caller, Connection};
use super::requests;
use crate::Result;
use crate::support::json;

#[derive(Clone)]
pub(crate) enum Forwarded {
    /// A method, and the key of its list.
    List(&'static str, &'static str),
    ReadResource(String),
    /// With its name and arguments.
    GetPrompt(Value),
}

impl std::fmt::Display for Forwarded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::List(method, _) => f.write_str(method),
            Self::ReadResource(uri) => write!(f, "resources/read {uri}"),
            Self::GetPrompt(params) => write!(f, "prompts/get {params}"),
        }
    }
}

impl Connection {
    /// Its `serverInfo`, and which of resources and prompts it has.
    pub(crate) fn greeting(&self) -> Value {
        let Some(info) = self.service().peer_info() else { return Value::Null };
        let offered = &info.capabilities;
        json!({"serverInfo": info.server_info, "resources": offered.resources.is_some(), "prompts": offered.prompts.is_some()})
    }

    /// For the program, which answers none of the server's own requests.
    #[cfg(feature = "cli")]
    pub(crate) async fn list(
        &self,
        method: &'static str,
        key: &'static str,
    ) -> Result<Vec<Value>, String> {
        let service = self.service();
        let listing = requests::list(&service, &self.process.frame_reader, method, key);
        let listed = tokio::time::timeout(crate::support::limits::TOOL_LIST_TIME, listing).await;
        listed.map_err(|_| "no answer came in time")?.map_err(|error| error.to_string())
    }

    /// The items of a list, or else the result.
    pub(crate) async fn forward(
        &self,
        request: &Forwarded,
        caller: Caller<'_>,
    ) -> Result<Result<Value, ErrorData>> {
        let service = self.service();
        let invalid = |problem| ServiceError::McpError(ErrorData::invalid_params(problem, None));
        let asking = async {
            Ok(match request {
                Forwarded::List(method, key) => {
                    requests::list(&service, &self.process.frame_reader, method, key).await?.into()
                }
                Forwarded::ReadResource(uri) => json::value(
                    &service
                        .read_resource(json::read(json!({"uri": uri})).map_err(invalid)?)
                        .await?,
                ),
                Forwarded::GetPrompt(params) => json::value(
                    &service.get_prompt(json::read(params.clone()).map_err(invalid)?).await?,
                ),
            })
        };
        Ok(self.attend(caller, asking).await?.map_err(|error| match error {
            ServiceError::McpError(error) => error,
            other => ErrorData::internal_error(other.to_string(), None),
        }))
    }
}
