//! The settings of `cargo test`, of Node and of the program, from the `AITEST_*` variables.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;

use super::suite::Settings;
use crate::support::{env, json};
use crate::{Error, Result};

impl Settings {
    pub(crate) fn from_environment() -> Result<Self> {
        // Tests run from `target/debug/deps`, and the workspace's programs are one folder up.
        let built =
            std::env::current_exe().ok().and_then(|test| Some(test.parent()?.parent()?.to_owned()));
        Self { program_dirs: Vec::from_iter(built), ..Self::default() }.under_environment()
    }

    /// A variable that is set wins.
    pub(super) fn under_environment(self) -> Result<Self> {
        fn read<T: serde::de::DeserializeOwned>(name: &str) -> Result<Option<T>> {
            let value =
                env::var(name).map(|text| json::parse(&text).unwrap_or(Value::String(text)));
            value
                .map(json::read)
                .transpose()
                .map_err(|problem| Error::config(format!("{name}: {problem}")))
        }
        let timeout_ms = read::<std::num::NonZeroU64>("AITEST_TIMEOUT")?;
        Ok(Self {
            started: if self.suite_id.is_empty() { *STARTED } else { self.started },
            suite_id: if self.suite_id.is_empty() { SUITE_ID.clone() } else { self.suite_id },
            model: env::var("AITEST_MODEL").or(self.model),
            judge_model: env::var("AITEST_JUDGE_MODEL").or(self.judge_model),
            vision_model: env::var("AITEST_VISION_MODEL").or(self.vision_model),
            variant_file: env::var("AITEST_VARIANT").map(PathBuf::from).or(self.variant_file),
            mode: read("AITEST_MODE")?.unwrap_or(self.mode),
            drift: read("AITEST_DRIFT")?.unwrap_or(self.drift),
            prune: env::is_on("AITEST_PRUNE") || self.prune,
            cassettes: env::var("AITEST_CASSETTES").map(PathBuf::from).or(self.cassettes),
            timeout: timeout_ms.map(|ms| Duration::from_millis(ms.get())).or(self.timeout),
            max_turns: read("AITEST_MAX_ITERATIONS")?.or(self.max_turns),
            max_cost: read("AITEST_MAX_COST")?.or(self.max_cost),
            // A value that is not a number becomes 0, which is refused later with the valid range.
            trials: env::var("AITEST_TRIALS")
                .map(|trials| trials.parse().unwrap_or(0))
                .or(self.trials),
            verbose: env::is_on("AITEST_VERBOSE") || self.verbose,
            strict: env::is_on("AITEST_STRICT") || self.strict,
            dry_run: env::is_on("AITEST_DRY_RUN") || self.dry_run,
            update_snapshots: env::is_on("AITEST_UPDATE_SNAPSHOTS") || self.update_snapshots,
            save_conversations: read("AITEST_SAVE_CONVERSATIONS")?.or(self.save_conversations),
            ..self
        })
    }
}

static STARTED: LazyLock<jiff::Timestamp> = LazyLock::new(jiff::Timestamp::now);

static SUITE_ID: LazyLock<String> = LazyLock::new(|| {
    let named = env::first(&["NEXTEST_RUN_ID", "AITEST_RUN_ID"]);
    named.or_else(runner_invocation).unwrap_or_else(|| format!("{:016x}", rand::random::<u64>()))
});

/// The processes of one `cargo test`, vitest or `node --test` share a parent. Its start time tells a reused process id apart.
fn runner_invocation() -> Option<String> {
    env::first(&["CARGO", "VITEST_POOL_ID", "NODE_TEST_CONTEXT"])?;
    #[cfg(not(unix))]
    return None;
    #[cfg(unix)]
    {
        let parent = std::os::unix::process::parent_id();
        let status = std::fs::read_to_string(format!("/proc/{parent}/stat")).unwrap_or_default();
        let started =
            status.rsplit(')').next().and_then(|fields| fields.split_whitespace().nth(19));
        Some(format!(
            "{parent}-{}",
            started.map_or_else(
                || (jiff::Timestamp::now().as_second() / 86_400).to_string(),
                str::to_owned
            )
        ))
    }
}
