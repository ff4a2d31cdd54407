//! Cassettes and snapshots: recordings of a test that later runs replay or are compared with.

mod claim;
mod compared;
mod comparison;
mod cursor;
mod drift;
mod format;
mod opening;
mod own_calls;
mod placeholders;
mod prune;
mod renamed;
mod replies;
mod saving;
mod server;
mod server_replies;
mod server_requests;
mod session;
mod setup;
mod snapshot;
mod snapshot_calls;
mod tool_calls;
mod tool_list;
mod unchanged;
mod values;

pub(crate) use cursor::{AgentServers, TrackCursor};
pub(crate) use format::RunLabel;
#[cfg(feature = "gateway")]
pub(crate) use opening::HostOpening;
pub(crate) use placeholders::{PathPlaceholder, PathPlaceholders};
#[cfg(feature = "bridge")]
pub(crate) use prune::Collection;
pub(crate) use prune::prune_by_source;
pub(crate) use server::RecordedServer;
pub(crate) use session::CassetteSession;
pub(crate) use setup::ReplaySetup;
pub(crate) use snapshot::Snapshots;
