//! An agent that has its own loop: code of the test, or a program.

use tokio_util::sync::CancellationToken;

use super::address::GatewayAddress;
use super::program::Program;
use super::serve::{GatewayUser, serve};
use super::session::CANNOT_PAUSE;
use crate::agent::{Agent, Stop};
use crate::run::{AgentExecution, ExternalLoop, RunContext, TestContext};
use crate::support::Callback;
use crate::{BoxFuture, Error, Result};

#[derive(Clone)]
pub(crate) enum ExternalAgent {
    /// Is given the address, and returns when the test is done with it: with what the agent raised, if it did.
    Attached(Callback<GatewayAddress, Option<String>>),
    Program(Program),
}

impl ExternalLoop for ExternalAgent {
    fn check(&self, agent: &Agent, _: &TestContext) -> Result<()> {
        match self {
            _ if agent.policy.confirms() => Err(Error::config(CANNOT_PAUSE)),
            _ if agent.tool_search || !agent.skills.is_empty() => Err(Error::config(
                "tool_search and skills need a host or aitest's own loop; leave them out",
            )),
            Self::Program(program) => program.check(),
            Self::Attached(_) => Ok(()),
        }
    }

    fn explain(&self, error: Error) -> Error {
        if !error.names_unknown_tool {
            return error;
        }
        Error::config(format!(
            "{error}\nFaults and policies reach only the tools that the agent gets from the gateway's MCP proxy, \
         not those inside the agent. Give the tool to the Agent, and connect the agent to mcp_url."
        ))
    }

    fn run<'a>(
        &'a self,
        execution: &'a AgentExecution<'a>,
        context: RunContext<'a>,
        _: Option<String>,
    ) -> BoxFuture<'a, Result<Stop>> {
        Box::pin(serve(execution, context, self, None))
    }
}

impl GatewayUser for ExternalAgent {
    async fn work(
        &self,
        address: GatewayAddress,
        agent: &Agent,
        context: RunContext<'_>,
        stopped: &CancellationToken,
    ) -> Result<Option<String>> {
        match self {
            Self::Attached(use_gateway) => {
                Ok(use_gateway(address).await?.map(|raised| format!("the agent raised {raised}")))
            }
            Self::Program(program) => program.run(&address.env, agent, context, stopped).await,
        }
    }
}
