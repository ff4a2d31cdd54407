//! One test's cassette: finds the track of each run in replay, and saves a recording.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::compared::{self, Difference};
use super::format::{self, Cassette, RunLabel, Track};
use super::placeholders::PathPlaceholders;
use super::server::RecordedServer;
use super::volatile::{Bindings, Volatile};
use crate::record::Wording;
use crate::results::layout;
use crate::settings::{Mode, Settings, TestInfo};
use crate::support::{env, files, json, text};
use crate::{Error, ErrorKind, Result};

pub(crate) struct CassetteSession {
    /// Never `Auto`.
    pub(super) mode: Mode,
    /// Whether the mode was set to `Record` explicitly, as opposed to following from `Auto`.
    told_to_record: bool,
    path: PathBuf,
    test: String,
    in_session: bool,
    record_command: String,
    pub(super) placeholders: Arc<PathPlaceholders>,
    pub(super) volatile: Arc<Volatile>,
    stored: OnceLock<Result<Cassette>>,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) used: bool,
    /// Why what was recorded must not be saved.
    invalid: Option<String>,
    pub(super) recorded: BTreeMap<RunLabel, Track>,
    /// The template values made up so far, by helper.
    values: BTreeMap<String, Vec<String>>,
    claimed: HashSet<usize>,
    pub(super) bindings: Bindings,
}

impl CassetteSession {
    pub(crate) fn new(
        settings: &Settings,
        test: &TestInfo,
        placeholders: Arc<PathPlaceholders>,
        volatile: Arc<Volatile>,
    ) -> Self {
        let folder =
            layout::cassette_folder(&test.file, &settings.root, settings.cassettes.as_deref());
        let trial =
            test.trial.filter(|number| *number > 1).map(|number| format!("trial-{number}."));
        let batch = test.batch.map(|(batch, number)| format!("trials-{batch}-{number}."));
        let extension = format!("{}{}json", trial.unwrap_or_default(), batch.unwrap_or_default());
        let path = layout::file_in(&folder, &test.name, &extension);
        let mode = match settings.mode {
            Mode::Auto if env::is_on("CI") || path.exists() => Mode::Replay,
            Mode::Auto => Mode::Record,
            mode => mode,
        };
        Self {
            mode,
            told_to_record: settings.mode == Mode::Record,
            path,
            test: test.name.clone(),
            in_session: test.session.is_some(),
            record_command: settings.record_command(test),
            placeholders,
            volatile,
            stored: OnceLock::new(),
            state: Mutex::default(),
        }
    }

    pub(crate) fn is_replaying(&self) -> bool {
        self.mode == Mode::Replay
    }

    /// The version of the engine's prompts: the cassette's while replaying, or else the current one.
    pub(crate) fn wording(&self) -> Wording {
        let stored = self.is_replaying().then(|| self.read_once().as_ref().ok()).flatten();
        stored.map_or(Wording::CURRENT, |cassette| cassette.wording_version)
    }

    pub(crate) fn used(&self) -> Option<&Path> {
        self.state.lock().used.then_some(&self.path)
    }

    pub(crate) fn has_recording(&self) -> bool {
        !self.state.lock().recorded.is_empty()
    }

    pub(crate) fn invalidate(&self, reason: String) {
        self.state.lock().invalid.get_or_insert(reason);
    }

    /// The value for a random or clock helper: `fresh`, or in replay the one that was recorded.
    pub(crate) fn template_value(&self, label: &str, fresh: String) -> String {
        let stored = self.is_replaying().then(|| self.stored().ok()?.values.get(label)).flatten();
        let mut state = self.state.lock();
        let earlier = state.values.entry(label.to_owned()).or_default();
        let value = stored.and_then(|values| values.get(earlier.len())).cloned().unwrap_or(fresh);
        earlier.push(value.clone());
        value
    }

    fn stored(&self) -> Result<&Cassette> {
        self.state.lock().used = true;
        self.read_once().as_ref().map_err(Clone::clone)
    }

    /// Reads the cassette now, if there is one to replay.
    pub(crate) fn read_ahead(&self) {
        if self.is_replaying() {
            self.read_once();
        }
    }

    fn read_once(&self) -> &Result<Cassette> {
        let read = || match self.path.exists() {
            true => Cassette::read(&self.path)
                .map_err(|problem| self.error(&format!("the cassette cannot be read: {problem}"))),
            false => {
                Err(self.error("this test has no cassette yet, and replay never calls a model"))
            }
        };
        self.stored.get_or_init(read)
    }

    pub(super) fn error(&self, problem: &str) -> Error {
        let message = format!(
            "{problem}\ncassette: {}\nrecord it with: {}",
            self.path.display(),
            self.record_command
        );
        Error::new(ErrorKind::Replay, message)
    }

    pub(super) fn stale(&self, difference: &Difference, advice: &str) -> Error {
        let diff = text::indent(&text::diff(&difference.recorded, &difference.live), "  ");
        self.error(&format!(
            "{} changed since the recording (- recorded, + now):\n{diff}{advice}",
            difference.what
        ))
    }

    /// The stored form of something: no secrets, and placeholders for folders.
    pub(super) fn hidden<T: serde::Serialize + serde::de::DeserializeOwned>(&self, item: T) -> T {
        let mut value = json::value(&item);
        json::map_strings(&mut value, &|text| self.placeholders.hide(text));
        serde_json::from_value(value).unwrap_or(item)
    }

    /// A stand-in for a server that replay does not contact, with the tools that it had.
    pub(crate) fn recorded_server(
        &self,
        server: &str,
        agent: &str,
        label: &[u32],
    ) -> Result<RecordedServer> {
        let tracks = self
            .stored()?
            .runs
            .iter()
            .filter(|track| track.tools.iter().any(|tool| tool.server_name == server));
        let this_run = format::label_text(label);
        let track = tracks.min_by_key(|track| {
            (track.agent != agent, track.run.split('.').next() != Some(&this_run))
        });
        let track = track.ok_or_else(|| {
            self.error(&format!("the cassette has no tools of the server {server:?}"))
        })?;
        Ok(RecordedServer::new(server, &track.tools))
    }

    /// Fails if a conversation that was recorded within the run `label` has not been replayed.
    #[cfg(feature = "gateway")]
    pub(crate) fn require_claimed(&self, label: &RunLabel) -> Result<()> {
        let Some(Ok(cassette)) = self.stored.get() else { return Ok(()) };
        let within = format!("{}.", format::label_text(label));
        // The number 0 is reserved for the clarification judge, which runs after this check.
        let is_conversation = |track: &Track| {
            track.run.strip_prefix(&within).is_some_and(|place| !place.starts_with('0'))
        };
        let state = self.state.lock();
        let mut unclaimed =
            cassette.runs.iter().enumerate().filter(|(place, _)| !state.claimed.contains(place));
        match unclaimed.find(|(_, track)| {
            is_conversation(track) && track.steps.iter().any(format::TrackStep::is_reply)
        }) {
            Some((_, track)) => Err(self.error(&format!(
                "the agent no longer has the recorded conversation on {:?}",
                text::brief(&track.prompt, 100)
            ))),
            None => Ok(()),
        }
    }

    /// Claims the first unplayed track with the model, prompts and tools of `live`. Run labels break ties.
    pub(super) fn claim(&self, live: &Track) -> Result<&Track> {
        let tracks = &self.stored()?.runs;
        let mut state = self.state.lock();
        let mut candidates: Vec<usize> =
            (0..tracks.len()).filter(|index| !state.claimed.contains(index)).collect();
        let top = |track: &Track| track.run.split('.').next().map(str::to_owned);
        candidates.sort_by_cached_key(|index| {
            (tracks[*index].run != live.run, top(&tracks[*index]) != top(live))
        });
        let mut nearest: Option<Vec<Difference>> = None;
        for index in candidates {
            let (mut bindings, omitted) = (state.bindings.clone(), tracks[index].history_omitted);
            let differences = compared::compare(
                &compared::of_opening(&tracks[index], omitted),
                &compared::of_opening(live, omitted),
                &mut bindings,
                &self.volatile,
                self.wording(),
            );
            if differences.is_empty() {
                state.bindings = bindings;
                state.claimed.insert(index);
                return Ok(&tracks[index]);
            }
            nearest = Some(
                nearest.filter(|nearest| nearest.len() <= differences.len()).unwrap_or(differences),
            );
        }
        let Some(mut difference) = nearest.into_iter().flatten().next() else {
            let held = tracks.len();
            return Err(self.error(&format!(
                "the test makes more runs than the {held} that the cassette holds"
            )));
        };
        if live.run.contains('.') || live.is_judges() {
            difference.what = format!("for {}, {}", live.agent, difference.what);
        }
        let lacks_history = live.history.is_empty() && !tracks[0].history.is_empty();
        let advice = match self.in_session && lacks_history {
            true => "\nThe earlier tests of its session have not run; run them with it.",
            false => "",
        };
        Err(self.stale(&difference, advice))
    }

    /// Writes the recording, unless that could put a bad cassette in place of a good one.
    pub(crate) fn save(&self, passed: bool) -> Result<()> {
        let mut state = self.state.lock();
        if self.mode != Mode::Record || state.recorded.is_empty() {
            return Ok(());
        }
        // In explicit record mode a failing test's first recording is kept, to debug it without model calls.
        let keeps_failure = self.told_to_record && !self.path.exists();
        let refusal = state
            .invalid
            .clone()
            .or((!passed && !keeps_failure).then(|| "the test did not pass".to_owned()));
        if let Some(reason) = refusal {
            return Err(Error::new(
                ErrorKind::Replay,
                format!("the recording was not saved to {}, because {reason}", self.path.display()),
            ));
        }
        let runs = std::mem::take(&mut state.recorded).into_values().collect();
        let cassette = Cassette {
            wording_version: Wording::CURRENT,
            test: self.test.clone(),
            values: std::mem::take(&mut state.values),
            runs,
        };
        files::write_atomic(&self.path, &cassette.into_text())
    }
}
