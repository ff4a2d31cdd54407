//! Lists the recorded tools of a server that replay does not contact. `TrackCursor` answers its calls.

use parking_lot::Mutex;

use super::tool_list::ToolList;
use crate::record::{Call, ToolInfo, ToolOutput};
use crate::tools::mcp::RequestHandlers;
use crate::tools::{CallContext, Toolbox};
use crate::{BoxFuture, Error, ErrorKind, Result};

pub(crate) struct RecordedServer {
    name: String,
    tools: Mutex<Vec<ToolInfo>>,
    pub(crate) instructions: Option<String>,
    pub(super) handlers: RequestHandlers,
}

impl RecordedServer {
    pub(super) fn new(name: &str, offered: &ToolList, handlers: RequestHandlers) -> Self {
        let instructions =
            offered.withheld_instructions.get(name).or(offered.instructions.get(name)).cloned();
        let server =
            Self { name: name.to_owned(), tools: Mutex::default(), instructions, handlers };
        server.set_tools(&offered.tools);
        server
    }

    pub(super) fn set_tools(&self, offered: &[ToolInfo]) {
        let own = offered.iter().filter(|tool| tool.server_name == self.name && !tool.built_in);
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
