//! Makes the runs of a suite small enough to be held all at once.

use std::collections::VecDeque;
use std::sync::Arc;

use super::attempt::Attempt;
use super::run::{EventKind, Run};
use super::tool::ToolInfo;

/// Tests that follow each other mostly have the same few agents.
const REMEMBERED_LISTS: usize = 16;

/// Has runs share their tools, which are most of a stored run, and frees what reading left unused.
#[derive(Default)]
pub(crate) struct Compactor {
    tool_lists: VecDeque<Arc<[ToolInfo]>>,
}

impl Compactor {
    pub(crate) fn compact(&mut self, run: &mut Run) {
        let Some(data) = Arc::get_mut(&mut run.0) else { return };
        self.share(&mut data.tools);
        data.events.shrink_to_fit();
        data.assertions.get_mut().shrink_to_fit();
        for event in &mut data.events {
            match &mut event.kind {
                EventKind::Model(Attempt { reply: Some(reply), .. }) => reply.calls.shrink_to_fit(),
                EventKind::ToolFinished { output, .. } => output.content.shrink_to_fit(),
                EventKind::Subagent { run } => self.compact(run),
                _ => {}
            }
        }
    }

    fn share(&mut self, tools: &mut Arc<[ToolInfo]>) {
        match self.tool_lists.iter().find(|known| *known == tools) {
            Some(known) => *tools = known.clone(),
            None => {
                self.tool_lists.truncate(REMEMBERED_LISTS - 1);
                self.tool_lists.push_front(tools.clone());
            }
        }
    }
}
