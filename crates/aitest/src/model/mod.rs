//! What answers a request: a provider over HTTP, a script, or the user's own [`Model`].
//!
//! The providers are listed in `providers`.

mod adapt;
mod address;
mod any;
mod auth;
mod body;
mod chat_or_responses;
mod client;
mod clock;
mod custom;
mod endpoint;
mod failure;
#[cfg(feature = "gateway")]
mod forward;
mod ledger;
mod prices;
mod provider_options;
mod providers;
mod rate;
mod responder;
pub(crate) mod retry;
mod script;

#[cfg(feature = "cli")]
pub(crate) use adapt::portability;
pub use any::AnyModel;
pub(crate) use any::ModelKind;
pub(crate) use client::{ProviderClient, SuiteLimits};
pub(crate) use clock::Clock;
pub use custom::Model;
pub(crate) use failure::http_failure;
#[cfg(feature = "gateway")]
pub(crate) use failure::is_filtered;
#[cfg(feature = "gateway")]
pub(crate) use forward::{PendingResponse, ResponseSink, Upstream};
pub(crate) use ledger::SuiteLedger;
pub use provider_options::{Api, Provider};
pub(crate) use providers::key_variables;
pub(crate) use responder::{ModelCall, Responder};
pub(crate) use script::ScriptPlayer;
pub use script::{Script, ScriptLog, Step};
#[cfg(feature = "bridge")]
pub(crate) use script::{ScriptRoute, StepKind};
