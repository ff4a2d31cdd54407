//! One test's cassette: which one it plays, and what follows when that no longer holds.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::compared::Pair;
use super::comparison::{Comparison, Staleness};
use super::format::{Cassette, RunLabel, Track};
use super::renamed;
use super::setup::ReplaySetup;
use super::values::{Bindings, Rules};
use crate::agent::Agent;
use crate::record::{Message, Wording};
use crate::results::{CassetteEvent, layout};
use crate::settings::Mode;
use crate::support::env;
use crate::support::runtime::PerProcess;
use crate::{Error, ErrorKind, Result};

pub(crate) struct CassetteSession {
    pub(super) setup: Arc<ReplaySetup>,
    /// Never `Auto`.
    pub(super) mode: Mode,
    pub(super) path: PathBuf,
    /// For a refresh: whether there is no such file, so that one of another name is looked for.
    pub(super) adopts: bool,
    candidates_tried: usize,
    own: OnceLock<Result<Cassette, String>>,
    adopted: OnceLock<Option<Cassette>>,
    pub(super) bindings: Mutex<Bindings>,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) used: bool,
    /// Why what was recorded must not be saved.
    pub(super) invalid: Option<String>,
    pub(super) recorded: BTreeMap<RunLabel, Track>,
    /// The template values made up so far, by helper.
    pub(super) values: BTreeMap<String, Vec<String>>,
    pub(super) server_replies: BTreeMap<String, serde_json::Value>,
    /// How many calls the test itself had made when its last run began.
    pub(super) own_calls: usize,
    pub(super) claimed: HashSet<usize>,
    pub(super) events: Vec<CassetteEvent>,
    advice: Option<super::values::Advice>,
    /// By the number of the run in its test.
    pub(super) drift: BTreeMap<u32, String>,
    /// The tools that are running in place of a recorded result, by run.
    pub(super) open_calls: Vec<(RunLabel, String)>,
    /// The servers whose results a replay takes from the cassette.
    pub(super) served: HashSet<String>,
    /// The results of this run that are written otherwise than the recorded ones, with those.
    pub(super) results: Vec<(String, String)>,
    pub(super) refresh: Refresh,
}

#[derive(Default)]
pub(super) struct Refresh {
    /// Whether the model has to be asked again.
    pub(super) has_diverged: bool,
    /// Whether something has changed that the model is not shown.
    pub(super) has_new_contract: bool,
    /// Whether a server or a provider has missed requests that the cassette answered in its place.
    pub(super) has_skipped_state: bool,
    /// The one that was used before the cassette turned out stale.
    pub(super) wording: Option<Wording>,
    has_other_candidates: bool,
    pub(super) wants_rerun: bool,
}

/// How a refresh goes on when its test is run again.
#[derive(Clone, Copy)]
enum Rerun {
    SkippingCandidates(usize),
    RecordingAll,
}

type Reruns = HashMap<(String, PathBuf), Rerun>;
static RERUNS: PerProcess<Mutex<Reruns>> = PerProcess::new();

impl CassetteSession {
    pub(crate) fn new(setup: Arc<ReplaySetup>) -> Self {
        let ReplaySetup { settings, test, .. } = &*setup;
        let folder = test.cassettes.clone().unwrap_or_else(|| {
            layout::cassette_folder(&test.file, &settings.root, settings.cassettes.as_deref())
        });
        let trial =
            test.trial.filter(|number| *number > 1).map(|number| format!("trial-{number}."));
        let batch = test.batch.map(|(batch, number)| format!("trials-{batch}-{number}."));
        let extension = format!("{}{}json", trial.unwrap_or_default(), batch.unwrap_or_default());
        let path = layout::file_in(&folder, &test.name, &extension);
        let rerun = || {
            RERUNS
                .get(Default::default)
                .lock()
                .get(&(settings.suite_id.clone(), path.clone()))
                .copied()
        };
        let (mode, candidates_tried) = match settings.mode {
            Mode::Auto if env::is_on("CI") || path.exists() => (Mode::Replay, 0),
            Mode::Auto => (Mode::Record, 0),
            Mode::Refresh => match rerun() {
                Some(Rerun::RecordingAll) => (Mode::Record, 0),
                Some(Rerun::SkippingCandidates(tried)) => (Mode::Refresh, tried),
                None => (Mode::Refresh, 0),
            },
            mode => (mode, 0),
        };
        Self {
            adopts: mode == Mode::Refresh && !path.exists(),
            mode,
            path,
            candidates_tried,
            setup,
            own: OnceLock::new(),
            adopted: OnceLock::new(),
            bindings: Mutex::default(),
            state: Mutex::default(),
        }
    }

    /// Whether the model may never be asked, so that its key need not be there.
    pub(crate) fn is_replaying(&self) -> bool {
        self.mode == Mode::Replay || self.playing().is_some()
    }

    /// Whether the model is certain not to be asked.
    #[cfg(feature = "gateway")]
    pub(crate) fn only_replays(&self) -> bool {
        self.mode == Mode::Replay
    }

    pub(super) fn own(&self) -> Result<&Cassette, &String> {
        self.own.get_or_init(|| Cassette::read(&self.path)).as_ref()
    }

    /// The cassette that replies come from.
    pub(super) fn playing(&self) -> Option<&Cassette> {
        match self.mode {
            _ if self.adopts => self.adopted.get()?.as_ref(),
            Mode::Replay | Mode::Refresh => self.own().ok(),
            _ => None,
        }
    }

    /// Like [`Self::playing`], but a replay cannot do without one.
    pub(super) fn require_playing(&self) -> Result<Option<&Cassette>> {
        self.state.lock().used = true;
        match (self.mode == Mode::Replay).then(|| self.own().err()).flatten() {
            None => Ok(self.playing()),
            Some(_) if !self.path.exists() => {
                let command = self.setup.settings.refresh_command();
                self.state.lock().events.push(CassetteEvent::Missing { command });
                Err(self.error("this test has no cassette yet, and replay never calls a model"))
            }
            Some(problem) => {
                Err(self.stale(format!("the cassette cannot be read: {problem}").into()))
            }
        }
    }

    /// Reads the cassette now, if there is one to replay.
    pub(crate) fn read_ahead(&self) {
        self.playing();
    }

    /// In a refresh, has a test with no cassette play that of a renamed one whose first run is like this.
    pub(crate) fn adopt(&self, agent: &Agent, prompt: Option<&Message>) {
        if !self.adopts {
            return;
        }
        let (model, prompt) = (agent.model.name(), prompt.map(Message::in_full));
        let prompt = prompt.as_deref();
        let (setup, rules) = (&*self.setup, self.setup.rules.all());
        let bind = |cassette: &Cassette, bindings: &mut Bindings| {
            let (values, live_during) = (self.state.lock().values.clone(), setup.so_far());
            let mut comparison = Comparison::new(cassette, &rules, bindings, &live_during);
            comparison.bind_template_values(cassette, &values);
            comparison.bind_own_calls(cassette, &setup.own_calls());
            let Some(first) = cassette.runs.first().filter(|first| first.model == model) else {
                return false;
            };
            let pair = |prompt| Pair::new("", &*first.prompt, &*setup.placeholders.hide(prompt));
            comparison.differing(Vec::from_iter(prompt.map(pair))).is_empty()
        };
        let find = || {
            let candidates = renamed::candidates(&self.path, &setup.test, &setup.settings);
            let read = candidates.iter().filter_map(|path| Cassette::read(path).ok());
            let mut fitting = read.filter(|cassette| bind(cassette, &mut Bindings::default()));
            let chosen = fitting.nth(self.candidates_tried)?;
            let mut bindings = Bindings::default();
            bind(&chosen, &mut bindings);
            *self.bindings.lock() = bindings;
            let has_others = fitting.next().is_some();
            self.state.lock().refresh.has_other_candidates = has_others;
            Some(chosen)
        };
        self.adopted.get_or_init(find);
    }

    /// The version of the engine's prompts: the cassette's while replaying, or else the current one.
    pub(crate) fn wording(&self) -> Wording {
        let Some(cassette) = self.playing() else { return Wording::CURRENT };
        let refresh = &mut self.state.lock().refresh;
        *refresh.wording.get_or_insert(if refresh.has_diverged {
            Wording::CURRENT
        } else {
            cassette.wording_version
        })
    }

    /// What [`Self::wording`] would give. Unlike that, it leaves a refresh free to take the current one.
    pub(crate) fn wording_so_far(&self) -> Wording {
        let stored = self.playing().map_or(Wording::CURRENT, |cassette| cassette.wording_version);
        let refresh = &self.state.lock().refresh;
        refresh.wording.unwrap_or(if refresh.has_diverged { Wording::CURRENT } else { stored })
    }

    pub(crate) fn used(&self) -> Option<&Path> {
        self.state.lock().used.then_some(&self.path)
    }

    pub(crate) fn take_events(&self) -> Vec<CassetteEvent> {
        std::mem::take(&mut self.state.lock().events)
    }

    /// Whether a refresh has given up on this attempt, and needs the test to be run again.
    pub(crate) fn wants_rerun(&self) -> bool {
        self.state.lock().refresh.wants_rerun
    }

    /// Notes that the provider holds a conversation of which it has not been told.
    #[cfg(feature = "gateway")]
    pub(crate) fn note_skipped_state(&self) {
        let refresh = &mut self.state.lock().refresh;
        refresh.has_skipped_state |= !refresh.has_diverged;
    }

    pub(crate) fn invalidate(&self, reason: String) {
        self.state.lock().invalid.get_or_insert(reason);
    }

    /// The value for a random or clock helper: `fresh`, or in replay the one that was recorded.
    pub(crate) fn template_value(&self, label: &str, fresh: String) -> String {
        let stored = self.playing().and_then(|cassette| cassette.values.get(label));
        let mut state = self.state.lock();
        let earlier = state.values.entry(label.to_owned()).or_default();
        let value = stored.and_then(|values| values.get(earlier.len())).cloned().unwrap_or(fresh);
        earlier.push(value.clone());
        value
    }

    pub(super) fn compare<T>(
        &self,
        cassette: &Cassette,
        rules: &Rules,
        with: impl FnOnce(&mut Comparison) -> T,
    ) -> T {
        with(&mut Comparison::new(cassette, rules, &mut self.bindings.lock(), &self.setup.so_far()))
    }

    /// The pairs that differ from the cassette that is playing. If there are none, their values are bound.
    pub(super) fn differing(&self, rules: &Rules, pairs: Vec<Pair>) -> Vec<Pair> {
        match self.playing().filter(|_| !pairs.is_empty()) {
            Some(cassette) => {
                self.compare(cassette, rules, |comparison| comparison.all_or_nothing(pairs))
            }
            None => pairs,
        }
    }

    pub(super) fn explain(&self, rules: &Rules, differing: &[Pair]) -> Staleness {
        let line = self.setup.settings.rules_line(&self.setup.test);
        let explain = |cassette| {
            self.compare(cassette, rules, |comparison| comparison.explain(differing, &line))
        };
        self.playing().map(explain).unwrap_or_default()
    }

    /// The cassette no longer holds. `Ok` if the run is to go on with the model.
    pub(super) fn diverge(&self, staleness: impl FnOnce() -> Staleness) -> Result<()> {
        if self.mode == Mode::Refresh {
            let refresh = &mut self.state.lock().refresh;
            let rerun = match () {
                () if refresh.has_other_candidates => {
                    Some(Rerun::SkippingCandidates(self.candidates_tried + 1))
                }
                () => refresh.has_skipped_state.then_some(Rerun::RecordingAll),
            };
            if let Some(rerun) = rerun.filter(|_| self.setup.test.can_rerun) {
                let key = (self.setup.settings.suite_id.clone(), self.path.clone());
                RERUNS.get(Default::default).lock().insert(key, rerun);
                refresh.wants_rerun = true;
                // No failure, or the runner's debugger and its plugins would take it for one.
                return Err(Error::new(ErrorKind::Skipped, "a refresh runs this test again"));
            }
            if !refresh.has_skipped_state {
                refresh.has_diverged = true;
                return Ok(());
            }
        }
        Err(self.stale(staleness()))
    }

    pub(super) fn stale(&self, Staleness { message, cause, diff, advice }: Staleness) -> Error {
        self.state.lock().advice = advice;
        let command = self.setup.settings.refresh_command();
        self.state.lock().events.push(CassetteEvent::Stale { cause, diff, command });
        self.error(&message)
    }

    /// What would have excused the difference that made it stale.
    #[cfg(feature = "cli")]
    pub(crate) fn advice(&self) -> Option<super::values::Advice> {
        self.state.lock().advice.clone()
    }

    pub(super) fn error(&self, problem: &str) -> Error {
        let (path, command) =
            (self.path.display(), self.setup.settings.record_command(&self.setup.test));
        Error::new(
            ErrorKind::Replay,
            format!("{problem}\ncassette: {path}\nrecord it with: {command}"),
        )
    }

    /// For a run that has timed out. Fails if it was waiting for a tool that answered in the recording.
    pub(crate) fn require_no_open_call(&self, label: &RunLabel) -> Result<()> {
        let open =
            self.state.lock().open_calls.iter().rfind(|(run, _)| run.starts_with(label)).cloned();
        open.map_or(Ok(()), |(_, tool)| {
            Err(self.stale(format!("the tool {tool} gave no result before the run timed out, and did in the recording").into()))
        })
    }
}
