//! The servers and processes of one scope.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::config::McpServer;
use super::connect::connect;
use super::connection::Connection;
use crate::Result;
use crate::record::Recorder;
use crate::support::runtime::PerProcess;
use crate::tools::process::{ProcessEnvironment, ProcessOwner};

type Slot = Arc<tokio::sync::Mutex<Option<Arc<Connection>>>>;

#[derive(Default)]
pub(crate) struct Pool {
    servers: Mutex<HashMap<String, Slot>>,
    pub(crate) owner: ProcessOwner,
}

static SHARED: PerProcess<Mutex<HashMap<String, Arc<Pool>>>> = PerProcess::new();

impl Pool {
    /// The pool of a scope that is wider than a test.
    pub(crate) fn shared(scope: &str) -> Arc<Self> {
        SHARED.get(Default::default).lock().entry(scope.to_owned()).or_default().clone()
    }

    #[cfg(feature = "bridge")]
    pub(crate) fn take_shared(scope: &str) -> Option<Arc<Self>> {
        SHARED.get(Default::default).lock().remove(scope)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.servers.lock().is_empty() && self.owner.is_empty()
    }

    /// The running server; started if it is new, and replaced if it has died.
    pub(crate) async fn connection(
        &self,
        server: &McpServer,
        environment: &ProcessEnvironment,
        recorder: &Recorder,
    ) -> Result<Arc<Connection>> {
        let slot = self.servers.lock().entry(server.key()).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(running) = slot.as_ref().filter(|running| running.is_alive()) {
            running.take_callbacks_of(server);
            return Ok(running.clone());
        }
        if let Some(dead) = slot.take() {
            let exit_description = dead.process.exit_description().await;
            // If only its stream has broken, it still holds its port.
            if let Some(child) = &dead.process.child {
                child.crash().await;
            }
            recorder.note(format!(
                "the server {:?} had crashed (it {exit_description}), and was restarted without its state",
                server.label()
            ));
        }
        Ok(slot
            .insert(Arc::new(Box::pin(connect(server, environment, &self.owner)).await?))
            .clone())
    }

    /// Returns when every process of the scope is gone.
    pub(crate) async fn close(&self) {
        let slots = std::mem::take(&mut *self.servers.lock());
        let running = slots.into_values().filter_map(|slot| slot.try_lock().ok()?.take());
        futures::future::join_all(running.map(Connection::close)).await;
        self.owner.end().await;
    }
}
