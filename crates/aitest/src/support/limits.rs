//! Every limit on outside input. `docs/reference/limits.md` lists them for users.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;
const GIB: usize = 1024 * MIB;

/// One message from an MCP server, one reply from a provider, or one request to the gateway.
pub(crate) const FRAME_BYTES: usize = 32 * MIB;
/// The part of a tool's text that the model is shown.
pub(crate) const RESULT_CHARS: usize = 100_000;
/// The arguments of one tool call.
pub(crate) const ARGUMENT_BYTES: usize = MIB;
/// Pages of one of a server's lists.
pub(crate) const LIST_PAGES: usize = 1_000;
pub(crate) const TOOL_LIST_TIME: std::time::Duration = std::time::Duration::from_secs(30);
/// The end of a server's stderr that is kept.
pub(crate) const STDERR_BYTES: usize = 64 * KIB;
/// Each of a command's two output streams. Both together stay under [`RESULT_CHARS`].
pub(crate) const COMMAND_OUTPUT_BYTES: usize = 32 * KIB;
/// What of each of those streams a cassette keeps as text, to compare.
pub(crate) const COMPARED_OUTPUT_BYTES: usize = MIB;
/// Each of the two output streams of an agent that is a program.
#[cfg(feature = "gateway")]
pub(crate) const PROGRAM_OUTPUT_BYTES: usize = MIB;
/// Discovered help text in a tool's description.
pub(crate) const HELP_CHARS: usize = 4_000;
/// A prompt, skill, reference, price or server-configuration file.
pub(crate) const TEXT_FILE_BYTES: usize = MIB;
/// A cassette, snapshot, report or journal.
pub(crate) const STORED_FILE_BYTES: usize = GIB;
/// Reference files of one skill.
pub(crate) const SKILL_REFERENCES: usize = 1_000;
/// The text files of one skill that lie outside its references, together.
pub(crate) const SKILL_FILES_BYTES: usize = 16 * MIB;
/// One workspace file whose content a run keeps.
pub(crate) const WORKSPACE_FILE_BYTES: usize = 8 * MIB;
/// All workspace content that a run keeps.
pub(crate) const WORKSPACE_BYTES: usize = 64 * MIB;
/// Workspace files that a run looks at.
pub(crate) const WORKSPACE_FILES: usize = 10_000;
/// An image given to a judge.
pub(crate) const IMAGE_BYTES: usize = 20 * MIB;
/// Blocks and brackets within each other in a prompt's template.
pub(crate) const TEMPLATE_DEPTH: usize = 32;
/// Tags in a prompt's template.
pub(crate) const TEMPLATE_TAGS: usize = 5_000;
/// Uses of `$ref` in one schema, each of which can cost the validator a level of its stack.
pub(crate) const SCHEMA_REFERENCES: usize = 2_000;
/// Sub-agents within sub-agents.
pub(crate) const SUBAGENT_DEPTH: usize = 8;

/// A size as the docs write it.
pub(crate) fn size(bytes: usize) -> String {
    match bytes {
        GIB.. => format!("{} GiB", bytes / GIB),
        MIB.. => format!("{} MiB", bytes / MIB),
        _ => format!("{} KiB", bytes / KIB),
    }
}

/// Folders that tools fill by the thousand, and that a run does not look into.
pub(crate) const WORKSPACE_IGNORED: [&str; 4] = [".git", ".venv", "node_modules", "__pycache__"];

/// Trials of one test or one prompt.
pub(crate) const TRIALS: usize = 10_000;
/// One text in the HTML report.
#[cfg(feature = "cli")]
pub(crate) const PAGE_TEXT_CHARS: usize = 20_000;
/// One text in a trace.
#[cfg(feature = "cli")]
pub(crate) const TRACE_TEXT_CHARS: usize = 20_000;
/// The details of all tests in the HTML report.
#[cfg(feature = "cli")]
pub(crate) const PAGE_DETAIL_BYTES: usize = 48 * MIB;
/// The same as they are written, with escapes.
#[cfg(feature = "cli")]
pub(crate) const PAGE_DETAIL_WRITTEN_BYTES: usize = 64 * MIB;
/// All images in the HTML report, as Base64.
#[cfg(feature = "cli")]
pub(crate) const PAGE_IMAGE_BYTES: usize = 24 * MIB;
/// The Markdown report. GitHub takes 65,536 characters in a comment.
#[cfg(feature = "cli")]
pub(crate) const COMMENT_BYTES: usize = 60_000;
