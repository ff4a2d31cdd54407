//! MCP servers, over stdio, streamable HTTP and the older SSE transport.

mod client;
mod config;
pub(crate) mod config_file;
mod connect;
mod connection;
pub(crate) mod content;
#[cfg(feature = "gateway")]
mod forward;
mod frames;
mod handlers;
mod handshake;
mod http;
pub(crate) mod oauth;
mod pool;
mod port;
mod prompts;
mod requests;
mod resources;
mod sampling;
mod server_process;
mod sse;
mod stderr;
mod stdio;
mod tasks;
mod toolbox;
mod wait;

pub use config::{Instructions, McpServer, Scope};
pub(crate) use connection::{Caller, Connection};
#[cfg(feature = "gateway")]
pub(crate) use forward::Forwarded;
pub(crate) use handlers::RequestHandlers;
pub use oauth::OAuth;
pub(crate) use pool::Pool;
pub use prompts::ServerPrompt;
pub(crate) use resources::add_resource_tools;
pub(crate) use toolbox::McpToolbox;
pub use wait::Wait;

#[cfg(feature = "bridge")]
pub(crate) use config::Transport;
pub(crate) use stderr::STDERR_HEADING;
