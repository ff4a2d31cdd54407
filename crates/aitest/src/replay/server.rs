//! Lists the recorded tools of a server that replay does not contact. `TrackCursor` answers its calls.

use parking_lot::Mutex;

use crate::record::{Call, ToolInfo, ToolOutput};
use crate::tools::{CallContext, Toolbox};
use crate::{BoxFuture, Error, ErrorKind, Result};

pub(crate) struct RecordedServer {
    name: String,
    tools: Mutex<Vec<ToolInfo>>,
}

impl RecordedServer {
    pub(super) fn new(name: &str, offered: &[ToolInfo]) -> Self {
        let server = Self { name: name.to_owned(), tools: Mutex::default() };
        server.set_tools(offered);
        server
    }

    pub(super) fn set_tools(&self, offered: &[ToolInfo]) {
        let own = offered.iter().filter(|tool| tool.server_name == self.name);
        *self.tools.lock() = own
            .map(|tool| ToolInfo {
                name: tool.own_name().to_owned(),
                bare_name: None,
                ..tool.clone()
            })
            .collect();
    }
}

impl Toolbox for RecordedServer {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn list(&self) -> BoxFuture<'_, Result<Vec<ToolInfo>>> {
        Box::pin(async { Ok(self.tools.lock().clone()) })
    }

    fn call<'a>(&'a self, call: &'a Call, _: CallContext<'a>) -> BoxFuture<'a, Result<ToolOutput>> {
        Box::pin(async {
            Err(Error::new(ErrorKind::Replay, format!("no result of {} was recorded", call.name)))
        })
    }

    fn may_have_changed(&self) -> bool {
        true
    }
}
