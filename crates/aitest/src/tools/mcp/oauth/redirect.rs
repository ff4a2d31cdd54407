//! Takes the redirect that ends a login, on loopback.

use std::net::Ipv4Addr;

use futures::StreamExt;
use futures::future::OptionFuture;
use futures::stream::FuturesUnordered;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, MutexGuard};

const LONGEST_HEAD: u64 = 64 * 1024;

pub(super) struct RedirectListener {
    listener: TcpListener,
    _fixed_port: Option<MutexGuard<'static, ()>>,
    pub(super) uri: String,
}

pub(super) fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

impl RedirectListener {
    pub(super) async fn open(port: Option<u16>) -> Result<Self, String> {
        let failed = |error| {
            format!("cannot listen for the redirect: {error}; free its port, or choose another")
        };
        // Trials log in at the same time.
        static FIXED_PORT: Mutex<()> = Mutex::const_new(());
        let _fixed_port = OptionFuture::from(port.map(|_| FIXED_PORT.lock())).await;
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).await.map_err(failed)?;
        Ok(Self {
            uri: format!("http://{}/callback", listener.local_addr().map_err(failed)?),
            listener,
            _fixed_port,
        })
    }

    /// The address of the first request that carries `state`.
    pub(super) async fn redirect(&self, state: &str) -> Url {
        // A browser also opens connections that it never uses.
        let mut open = FuturesUnordered::new();
        loop {
            tokio::select! {
                Ok((stream, _)) = self.listener.accept() => open.push(self.answer(stream, state)),
                Some(found) = open.next() => if let Some(url) = found { return url },
                else => tokio::task::yield_now().await,
            }
        }
    }

    async fn answer(&self, mut stream: TcpStream, state: &str) -> Option<Url> {
        let mut lines = BufReader::new((&mut stream).take(LONGEST_HEAD)).lines();
        let first = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let url = Url::parse(&self.uri).ok()?.join(first.split(' ').nth(1)?).ok()?;
        let is_ours = parameter(&url, "state").is_some_and(|given| given == state);
        let (status, page) = match is_ours {
            true => ("200 OK", "aitest has the answer. You can close this page."),
            false => ("404 Not Found", "This is not the login that aitest is waiting for."),
        };
        let head = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\nconnection: close\r\ncontent-length: {}",
            page.len()
        );
        let _ = stream.write_all(format!("{head}\r\n\r\n{page}").as_bytes()).await;
        is_ours.then_some(url)
    }
}
