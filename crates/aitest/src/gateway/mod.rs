//! A model endpoint and an MCP proxy on loopback, for an agent that brings its own loop.
//!
//! `listener` and `proxy` speak the protocols, `conversations` follows what is said, and `session` takes
//! each request and call through the same layers as those of our own loop.

mod address;
mod conversations;
mod external;
mod handle;
mod listener;
mod model_requests;
mod program;
mod proxy;
mod request;
mod session;
mod token;
mod tool_calls;
mod tools;
mod tracked;

pub(crate) use address::GatewayAddress;
pub(crate) use external::ExternalAgent;
pub use handle::Gateway;
pub use program::Program;
#[cfg(feature = "cli")]
pub(crate) use proxy::relay_stdio;
