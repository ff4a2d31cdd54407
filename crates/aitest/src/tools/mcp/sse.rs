//! The HTTP+SSE transport of revision 2024-11-05, which rmcp no longer has.

use futures::channel::mpsc;
use futures::{SinkExt, StreamExt};
use reqwest::{Method, Url};
use rmcp::model::ClientJsonRpcMessage;

use super::http::{ConnectionProblem, Remote, TOO_LARGE, events, is_event_stream, refusal};
use super::stdio::Channels;
use crate::support::json;

pub(super) async fn open(remote: Remote, url: &Url) -> Result<Channels, ConnectionProblem> {
    let problem = |words: String| ConnectionProblem::other(words);
    let response = remote
        .send(remote.request(Method::GET, url.as_str()).header("accept", "text/event-stream"))
        .await?;
    if !response.status().is_success() || !is_event_stream(&response) {
        return Err(refusal(response, false).await.0);
    }
    let base = response.url().clone();
    let mut events = events(response);
    let endpoint = loop {
        match events.next().await {
            Some(Ok(event)) if event.event.as_deref() == Some("endpoint") => {
                break event.data.unwrap_or_default();
            }
            Some(Ok(_)) => {}
            _ => {
                return Err(problem(
                    "its stream ended before the endpoint event; check the transport".into(),
                ));
            }
        }
    };
    let joined = base.join(endpoint.trim()).ok().filter(|joined| joined.origin() == base.origin());
    let Some(endpoint) = joined else {
        return Err(problem(format!(
            "it asks for messages at {endpoint}, which is not on its own origin; they were not sent there"
        )));
    };

    let (to_server, mut outgoing) = mpsc::unbounded::<ClientJsonRpcMessage>();
    let (mut incoming, from_server) = mpsc::channel(64);
    let mut failures = incoming.clone();
    let frame_reader = remote.frame_reader.clone();
    let read = async move {
        while let Some(event) = events.next().await {
            let messages = match event {
                Ok(event) if event.event.as_deref().is_none_or(|name| name == "message") => {
                    frame_reader.read(&event.data.unwrap_or_default(), None)
                }
                Err(error) if error.to_string().contains(TOO_LARGE) => frame_reader.too_large(""),
                _ => continue,
            };
            for message in messages {
                let _ = incoming.send(message).await;
            }
        }
    };
    let write = async move {
        while let Some(message) = outgoing.next().await {
            remote.frame_reader.sending(&message);
            let problem = match remote
                .send(
                    remote
                        .request(Method::POST, endpoint.as_str())
                        .header("content-type", "application/json")
                        .body(json::write(&message)),
                )
                .await
            {
                Ok(response) if response.status().is_success() => continue,
                Ok(response) => refusal(response, true).await.0,
                Err(problem) => problem,
            };
            if let ClientJsonRpcMessage::Request(request) = message {
                let _ = failures.send(problem.into_reply(request.id)).await;
            }
        }
    };
    // Whichever side ends first closes the other.
    tokio::spawn(futures::future::select(Box::pin(read), Box::pin(write)));
    Ok((to_server, from_server))
}
