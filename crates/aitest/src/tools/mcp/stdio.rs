//! The stdio transport: one JSON-RPC message per line, over a child's pipes.

use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc;
use futures::{SinkExt, StreamExt};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};

use super::frames::FrameReader;
use crate::support::{json, limits};
use crate::tools::process::Child;

/// The two ends that rmcp takes as a transport.
pub(super) type Channels =
    (mpsc::UnboundedSender<ClientJsonRpcMessage>, mpsc::Receiver<ServerJsonRpcMessage>);

pub(super) fn open(
    child: &Child,
    mut stdin: ChildStdin,
    stdout: ChildStdout,
    frame_reader: &Arc<FrameReader>,
) -> Channels {
    let (to_server, mut outgoing) = mpsc::unbounded::<ClientJsonRpcMessage>();
    let (incoming, from_server) = mpsc::channel(64);

    let request_tracker = frame_reader.clone();
    tokio::spawn(async move {
        while let Some(message) = outgoing.next().await {
            request_tracker.sending(&message);
            let line = json::write(&message) + "\n";
            // A failed write means that the server is gone, which the reader reports.
            let _ = stdin.write_all(line.as_bytes()).await;
            let _ = stdin.flush().await;
        }
    });

    let (frame_reader, exited) = (frame_reader.clone(), child.exited());
    tokio::spawn(async move {
        // A grandchild can hold the pipe open after the server has died.
        let gone = async {
            exited.await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        };
        tokio::select! {
            biased;
            _ = read_lines(stdout, &frame_reader, incoming) => {}
            () = gone => {}
        }
    });
    (to_server, from_server)
}

async fn read_lines(
    stdout: ChildStdout,
    frame_reader: &FrameReader,
    mut incoming: mpsc::Sender<ServerJsonRpcMessage>,
) -> std::io::Result<()> {
    let mut reader = BufReader::with_capacity(64 * 1024, stdout);
    loop {
        let mut line = Vec::new();
        if (&mut reader).take(limits::FRAME_BYTES as u64 + 1).read_until(b'\n', &mut line).await?
            == 0
        {
            return Ok(());
        }
        let too_large = line.len() > limits::FRAME_BYTES && !line.ends_with(b"\n");
        let messages = match too_large {
            true => frame_reader.too_large(&String::from_utf8_lossy(&line[..200])),
            false => frame_reader.read(&String::from_utf8_lossy(&line), None),
        };
        for message in messages {
            // Reading goes on after the receiver is gone, so that the server never blocks on a full pipe.
            let _ = incoming.send(message).await;
        }
        while too_large && !line.ends_with(b"\n") {
            line.clear();
            if (&mut reader).take(1 << 20).read_until(b'\n', &mut line).await? == 0 {
                return Ok(());
            }
        }
    }
}
