//! Cassettes and snapshots: recordings of a test that later runs replay or are compared with.

mod compared;
mod cursor;
mod format;
mod opening;
mod placeholders;
mod server;
mod session;
mod snapshot;
mod volatile;

pub(crate) use cursor::TrackCursor;
pub(crate) use format::RunLabel;
pub(crate) use placeholders::{PathPlaceholder, PathPlaceholders};
pub(crate) use server::RecordedServer;
pub(crate) use session::CassetteSession;
pub(crate) use snapshot::Snapshots;
pub(crate) use volatile::Volatile;
