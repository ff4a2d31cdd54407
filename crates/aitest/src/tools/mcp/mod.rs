//! MCP servers, over stdio, streamable HTTP and the older SSE transport.

mod client;
mod config;
mod config_file;
mod connect;
mod connection;
pub(crate) mod content;
mod frames;
mod http;
mod pool;
mod port;
mod sse;
mod stderr;
mod stdio;

pub use config::{McpServer, Scope, Wait};
pub(crate) use connection::{Connection, McpToolbox};
pub(crate) use pool::Pool;

#[cfg(feature = "bridge")]
pub(crate) use config::Transport;
pub(crate) use stderr::STDERR_HEADING;
