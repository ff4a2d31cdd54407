//! An agent's configuration, and the one loop that runs it.

mod agent_loop;
mod budget;
mod call_handler;
mod catalog;
mod config;
mod host;
mod policy;
mod stop;

pub(crate) use agent_loop::{AgentLoop, Opening};
pub use budget::Budget;
pub(crate) use budget::BudgetTracker;
#[cfg(feature = "gateway")]
pub(crate) use call_handler::CallHandler;
pub(crate) use call_handler::Dispatcher;
pub(crate) use catalog::{Target, ToolCatalog, ToolSource, ToolSourceKind};
pub use config::{Agent, AnyServer, ClarificationDetection};
pub(crate) use config::{SUBAGENT_CANNOT_ASK, ServerKind};
pub use host::Host;
pub use policy::Policy;
pub(crate) use stop::Stop;
