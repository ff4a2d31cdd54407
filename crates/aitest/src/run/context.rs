//! What the runs of one test share.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::fault::FaultInjector;
use crate::model::{Script, ScriptLog, ScriptPlayer};
use crate::record::{Audit, Files, Recorder, Run};
use crate::replay::{CassetteSession, PathPlaceholders, ReplaySetup, RunLabel, Snapshots};
use crate::results::ServerUse;
use crate::settings::{Settings, TestInfo};
use crate::tools::mcp::Pool;
use crate::{Error, ErrorKind, Result};

pub(crate) struct TestContext {
    pub(crate) settings: Settings,
    pub(crate) info: TestInfo,
    /// The servers whose scope is the test.
    pub(crate) pool: Arc<Pool>,
    pub(crate) placeholders: Arc<PathPlaceholders>,
    pub(crate) replay: Arc<ReplaySetup>,
    pub(crate) cassette: CassetteSession,
    pub(super) snapshots: Arc<Snapshots>,
    pub(crate) audit: Arc<Audit>,
    pub(crate) log: Mutex<RunLog>,
    workspace: OnceLock<std::io::Result<tempfile::TempDir>>,
    scripts: Mutex<HashMap<u64, ScriptPlayer>>,
    labels: AtomicU32,
}

/// What the test has done so far.
#[derive(Default)]
pub(crate) struct RunLog {
    pub(crate) runs: BTreeMap<RunLabel, Run>,
    pub(crate) judge_runs: BTreeMap<RunLabel, Run>,
    pub(crate) servers: ServerUse,
    pub(super) faults: Vec<Arc<FaultInjector>>,
    /// The faults of the latest run, which also apply to the judges that are asked after it.
    pub(super) latest_faults: Arc<FaultInjector>,
    pub(super) latest_files: Files,
    #[cfg(feature = "gateway")]
    pub(crate) shadows: Vec<crate::support::env::Shadow>,
    /// By `pause_key`: how often a run paused there, and how often it was resumed.
    pub(super) pauses: HashMap<String, (u32, u32)>,
}

/// What one run needs while it starts its servers.
#[derive(Clone, Copy)]
pub(crate) struct RunContext<'a> {
    pub(crate) test: &'a TestContext,
    /// The servers whose scope is the run.
    pub(crate) run_pool: &'a Arc<Pool>,
    pub(crate) recorder: &'a Recorder,
    pub(super) label: &'a [u32],
}

impl TestContext {
    pub(crate) fn new(settings: Settings, info: TestInfo, audit: Arc<Audit>) -> Result<Self> {
        settings.check()?;
        let replay = ReplaySetup::new(&settings, &info)?;
        Ok(Self {
            cassette: CassetteSession::new(replay.clone()),
            snapshots: Arc::new(Snapshots::new(replay.clone())),
            placeholders: replay.placeholders.clone(),
            replay,
            settings,
            info,
            audit,
            pool: Arc::default(),
            log: Mutex::default(),
            workspace: OnceLock::new(),
            scripts: Mutex::default(),
            labels: AtomicU32::new(0),
        })
    }

    #[cfg(feature = "bridge")]
    pub(crate) fn add_paths(&self, paths: &BTreeMap<String, PathBuf>) {
        for (name, folder) in paths {
            self.placeholders.add(name, folder);
        }
    }

    pub(crate) fn workspace(&self) -> Result<&Path> {
        let make = || {
            let folder = tempfile::Builder::new()
                .prefix("aitest-")
                .tempdir_in(dunce::canonicalize(std::env::temp_dir())?)?;
            self.placeholders.add("workspace", folder.path());
            Ok(folder)
        };
        self.workspace
            .get_or_init(make)
            .as_ref()
            .map(|folder| folder.path())
            .map_err(|error| Error::io("make the workspace", error))
    }

    pub(crate) fn existing_workspace(&self) -> Option<&Path> {
        Some(self.workspace.get()?.as_ref().ok()?.path())
    }

    pub(super) fn test_folder(&self) -> PathBuf {
        self.info.file.parent().unwrap_or(&self.settings.root).to_owned()
    }

    pub(crate) fn script_log(&self, script: &Script) -> Arc<Mutex<ScriptLog>> {
        let unplayed = || ScriptPlayer {
            script: script.clone(),
            log: Mutex::new(ScriptLog::new(script)).into(),
        };
        self.scripts.lock().entry(script.identity).or_insert_with(unplayed).log.clone()
    }

    #[cfg(feature = "bridge")]
    pub(crate) fn existing_script_log(&self, identity: u64) -> Option<Arc<Mutex<ScriptLog>>> {
        Some(self.scripts.lock().get(&identity)?.log.clone())
    }

    /// Gives a script the routes that it came with before, if it now comes without.
    #[cfg(feature = "bridge")]
    pub(crate) fn restore_script(&self, model: &mut crate::model::AnyModel) {
        if let crate::model::ModelKind::Script(script) = &mut model.0
            && script.routes.is_empty()
            && let Some(played) = self.scripts.lock().get(&script.identity)
        {
            *script = played.script.clone();
        }
    }

    /// Taken when the test asks for a run, so that the order does not depend on which one starts first.
    pub(crate) fn next_label(&self) -> RunLabel {
        vec![self.labels.fetch_add(1, Ordering::Relaxed) + 1]
    }

    pub(crate) fn require_faults_fired(&self) -> Result<()> {
        let log = self.log.lock();
        let unfired: Vec<String> = log
            .faults
            .iter()
            .flat_map(|injector| injector.unfired())
            .map(|fault| format!("{fault:?}"))
            .collect();
        if unfired.is_empty() {
            return Ok(());
        }
        let advice = "so the test did not meet the failure that it is about. Make the agent reach \
             it, or mark it optional.";
        Err(Error::new(
            ErrorKind::Unmet,
            format!("{} never fired, {advice}", unfired.join(" and ")),
        ))
    }
}
