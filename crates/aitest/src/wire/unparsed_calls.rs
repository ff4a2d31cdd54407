//! Finds a tool call that the model wrote and that its host left in the text.

use crate::record::{Finish, Reply, Request};
use crate::support::text::regex;

/// Whether what looks like an answer holds, outside code, the markup of some chat template's call.
pub(crate) fn holds_unparsed_call(reply: &Reply, request: &Request) -> bool {
    let is_answer = reply.finish == Finish::Complete && reply.calls.is_empty();
    if !is_answer || request.tools.is_empty() || !reply.text.contains(['<', '[']) {
        return false;
    }
    // Within a line a bare tag may be a word of the answer, so there the call must follow it.
    let markup = regex!(
        r"(?mx)
        ^\s*(<(\w+:)?tool_call>|\[TOOL_CALLS\]|<function=)
        | <(\w+:)?tool_call>\s*[{<] | \[TOOL_CALLS\](\s*\[|\w+(\{|\[ARGS\])) | <function=[\w.-]+>\s*[{<]
        | <\|(tool_call|python_tag) | <｜tool▁call | <\|channel\|>\w+\ to=functions\."
    );
    markup.is_match(&regex!(r"(?s)```.*?(```|\z)|`[^`\n]*`").replace_all(&reply.text, "…"))
}
