//! Keeps a test from reaching another program in place of the server that it starts.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Url;
use tokio::net::TcpStream;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{sleep, timeout};

use crate::Result;
use crate::support::runtime::PerProcess;

/// How long to wait for a server that is shutting down to free the port.
const PORT_FREE_TIMEOUT: Duration = Duration::from_secs(1);

type PortLock = Arc<tokio::sync::Mutex<()>>;

/// Held while a server starts, so that two of ours cannot both find one port free.
pub(super) type Reservation = OwnedMutexGuard<()>;

/// Waits for the URL's port to be free. `None` for a remote host, where our command does not listen.
pub(super) async fn reserve(url: &Url) -> Result<Option<Reservation>, String> {
    static PORT_LOCKS: PerProcess<Mutex<HashMap<u16, PortLock>>> = PerProcess::new();
    let (Some(host), Some(port)) =
        (url.host_str().filter(|host| is_local(host)), url.port_or_known_default())
    else {
        return Ok(None);
    };
    let turn = PORT_LOCKS.get(Default::default).lock().entry(port).or_default().clone();
    let reservation = turn.lock_owned().await;
    let mut is_taken = false;
    let until_free = async {
        while TcpStream::connect(format!("{host}:{port}")).await.is_ok() {
            is_taken = true;
            sleep(Duration::from_millis(50)).await;
        }
    };
    if timeout(PORT_FREE_TIMEOUT, until_free).await.is_err() && is_taken {
        return Err(format!(
            "the port {port} is in use already. Stop what listens there, or leave the command out \
             to test that. Trials need concurrency=1, or a server of wider scope."
        ));
    }
    Ok(Some(reservation))
}

fn is_local(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
}
