//! The providers' wire formats. Each has a folder, with its `client`, `server` and `stream` sides.
//!
//! The files beside those folders dispatch to them, or hold what they share.

mod alias;
mod anthropic;
mod chat;
mod choices;
mod client;
mod converse;
mod custom_calls;
mod decoded;
mod encoding;
mod finish;
mod format;
mod gemini;
#[cfg(feature = "gateway")]
mod incoming;
mod options;
#[cfg(feature = "gateway")]
mod outgoing;
#[cfg(feature = "gateway")]
mod partial;
mod responses;
pub(crate) mod schema;
#[cfg(feature = "gateway")]
pub(crate) mod server;
#[cfg(feature = "gateway")]
mod stream;
mod thinking;
mod unparsed_calls;

pub(crate) use alias::tool_alias;
pub(crate) use choices::wants_alternatives;
pub(crate) use format::WireFormat;
pub(crate) use options::{ImagePlace, RequestOptions};
#[cfg(feature = "gateway")]
pub(crate) use {
    format::ServedFormat,
    incoming::{IncomingRequest, RawRequest},
    outgoing::ResponsePart,
    responses::tools::{EXEC, IN_CODE},
    stream::StreamAssembler,
    unparsed_calls::holds_unparsed_call,
};
