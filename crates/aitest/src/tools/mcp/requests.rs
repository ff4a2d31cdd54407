//! Requests that rmcp has no method for, or none that is lenient enough.

use std::collections::HashSet;

use rmcp::model::{ClientRequest, CustomRequest, ErrorData};
use rmcp::service::{Peer, PeerRequestOptions};
use rmcp::{RoleClient, ServiceError};
use serde_json::{Value, json};

use super::frames::{FrameReader, WHOLE_RESULT};
use crate::support::{json, limits, text};

/// The result as the server sent it. `meta` is laid over the usual `_meta`.
pub(super) async fn send(
    peer: &Peer<RoleClient>,
    method: &str,
    params: Value,
    meta: Option<Value>,
) -> Result<Value, ServiceError> {
    let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
    let mut options = PeerRequestOptions::no_options();
    options.meta = meta.and_then(|meta| json::read(meta).ok());
    let result = peer.send_request_with_option(request, options).await?.await_response().await?;
    Ok(json::value(&result).get_mut(WHOLE_RESULT).map(Value::take).unwrap_or_default())
}

/// The items of every page. `page` gives those at a cursor, and the next cursor.
pub(super) async fn all_pages<T, Page>(
    what: &str,
    frame_reader: &FrameReader,
    page: impl Fn(Option<String>) -> Page,
) -> Result<Vec<T>, ServiceError>
where
    T: PartialEq,
    Page: Future<Output = Result<(Vec<T>, Option<String>), ServiceError>>,
{
    let (mut items, mut cursors, mut cursor) = (Vec::new(), HashSet::new(), None);
    for _ in 0..limits::LIST_PAGES {
        let (mut more, next) = page(cursor).await?;
        let is_repeated = next.as_ref().is_some_and(|next| !cursors.insert(next.clone()));
        if is_repeated {
            let cursor = text::brief(next.as_deref().unwrap_or_default(), 80);
            frame_reader.note(format!(
                "gave the cursor {cursor:?} twice, so its list of {what} was ended there"
            ));
            more.retain(|item| !items.contains(item));
        }
        items.append(&mut more);
        if is_repeated || next.is_none() {
            return Ok(items);
        }
        cursor = next;
    }
    let problem = format!("the list has more pages than the limit of {}", limits::LIST_PAGES);
    Err(ServiceError::McpError(ErrorData::internal_error(problem, None)))
}

/// What `method` lists under `key`. A server that lacks the method has none.
pub(super) async fn list(
    peer: &Peer<RoleClient>,
    frame_reader: &FrameReader,
    method: &str,
    key: &str,
) -> Result<Vec<Value>, ServiceError> {
    let page = |cursor: Option<String>| async move {
        let page = send(peer, method, json::compact(json!({"cursor": cursor})), None).await?;
        Ok((json::items(&page[key]).to_vec(), page["nextCursor"].as_str().map(str::to_owned)))
    };
    match all_pages(key, frame_reader, page).await {
        Err(ServiceError::McpError(error))
            if error.code == rmcp::model::ErrorCode::METHOD_NOT_FOUND =>
        {
            Ok(Vec::new())
        }
        listed => listed,
    }
}
