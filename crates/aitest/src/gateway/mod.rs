//! A model endpoint and an MCP proxy on loopback, for an agent that brings its own loop.
//!
//! `listener` and `proxy` speak the protocols, `conversations` follows what is said, and `session` takes
//! each request and call through the same layers as those of our own loop.

mod address;
mod conversations;
mod external;
mod handle;
mod host_changes;
mod hosted;
mod known_host;
mod listener;
mod model_requests;
mod program;
mod proxied_servers;
mod proxy;
#[cfg(feature = "cli")]
mod relay;
mod request;
mod scripted;
mod serve;
mod session;
mod token;
mod tool_calls;
mod tools;
mod tracked;

pub(crate) use address::GatewayAddress;
pub(crate) use external::ExternalAgent;
pub use handle::Gateway;
pub(crate) use known_host::{KnownHost, OwnTools};
pub use program::Program;
pub(crate) use program::run_program;
#[cfg(feature = "cli")]
pub(crate) use relay::relay_stdio;
pub(crate) use serve::{GatewayUser, serve};
pub(crate) use session::CANNOT_PAUSE;
pub(crate) use tools::name_in_host;
