//! A front end's name and command syntax, for the commands that the engine's messages suggest.

use serde::Deserialize;

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct FrontEnd {
    /// The suite's name in reports.
    #[cfg_attr(not(feature = "bridge"), expect(dead_code))]
    pub(crate) name: String,
    /// The command that runs one test, with `{test}` and `{options}`.
    pub(super) command: String,
    /// How that command names a test, with `{file}`, `{name}` and a `{pattern}` for the name's last part.
    pub(super) selector: String,
    pub(super) options: Spellings,
    /// The line that gives a test its `{options}`.
    pub(super) marker: String,
    /// One of those, with `{name}` and `{value}`.
    pub(super) marker_option: String,
    #[serde(default)]
    pub(super) lacks_raw_strings: bool,
}

/// How each option is written in a command. `{value}` stands for its value.
///
/// An option that the command inherits anyway, such as an environment variable, is `None`.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Spellings {
    pub(super) record: String,
    pub(super) refresh: String,
    pub(super) no_drift: String,
    pub(super) update_snapshots: String,
    pub(super) model: Option<String>,
    pub(super) variant: Option<String>,
    pub(super) trials: Option<String>,
    pub(super) cassettes: Option<String>,
}

/// `cargo test`.
impl Default for FrontEnd {
    fn default() -> Self {
        Self {
            name: "aitest".into(),
            command: "{options} cargo test {test}".into(),
            selector: "{name}".into(),
            marker: "#[aitest::test({options})]".into(),
            marker_option: "{name} = {value}".into(),
            lacks_raw_strings: false,
            options: Spellings {
                refresh: "AITEST_MODE=refresh".into(),
                no_drift: "AITEST_DRIFT=fail".into(),
                record: "AITEST_MODE=record".into(),
                update_snapshots: "AITEST_UPDATE_SNAPSHOTS=1".into(),
                ..Spellings::default()
            },
        }
    }
}
