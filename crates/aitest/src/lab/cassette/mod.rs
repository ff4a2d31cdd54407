//! Record and replay. A test has one [`Tape`], and each of its runs one [`Deck`] on it.

mod deck;
mod facets;
mod format;
mod server;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::Deserialize;

pub(super) use deck::Deck;
use deck::Loop;
use facets::Miss;
use format::{Cassette, Track};
pub(super) use server::RecordedServer;

use super::bench::Label;
use super::paths::{Bindings, Places, Volatile};
use super::settings::{Settings, Test};
use crate::agent::{Agent, Opening};
use crate::model::Request;
use crate::record::Wording;
use crate::report::layout;
use crate::support::{env, files, json, text};
use crate::{Error, ErrorKind, Result};

/// Whether models are asked or replayed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// Ask the model, and leave cassettes alone.
    #[default]
    Live,
    /// Ask the model, and write the test's cassette.
    Record,
    /// Take the model's replies from the cassette. No model is ever asked.
    Replay,
    /// Record if the test has no cassette, and replay if it has. With `CI` set, always replay.
    Auto,
}

pub(super) struct Tape {
    /// Never `Auto`.
    mode: Mode,
    /// Whether recording was asked for by name, as opposed to following from `Auto`.
    told_to_record: bool,
    path: PathBuf,
    test: String,
    in_session: bool,
    record_command: String,
    places: Arc<Places>,
    volatile: Arc<Volatile>,
    stored: OnceLock<Result<Cassette>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    used: bool,
    /// Why what was recorded must not be saved.
    spoiled: Option<String>,
    recorded: BTreeMap<Label, Track>,
    /// The template values made up so far, by helper.
    values: BTreeMap<String, Vec<String>>,
    claimed: HashSet<usize>,
    bindings: Bindings,
}

impl Tape {
    pub(super) fn new(
        settings: &Settings,
        test: &Test,
        places: Arc<Places>,
        volatile: Arc<Volatile>,
    ) -> Self {
        let folder =
            layout::cassette_folder(&test.file, &settings.root, settings.cassettes.as_deref());
        let trial =
            test.trial.filter(|number| *number > 1).map(|number| format!("trial-{number}."));
        let batch = test.batch.map(|(batch, number)| format!("trials-{batch}-{number}."));
        let extension = format!("{}{}json", trial.unwrap_or_default(), batch.unwrap_or_default());
        let path = folder.join(layout::file_name(&test.name, &extension));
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
            record_command: settings.rerun(test, "--aitest-mode=record", "AITEST_MODE=record"),
            places,
            volatile,
            stored: OnceLock::new(),
            state: Mutex::default(),
        }
    }

    pub(super) fn is_replaying(&self) -> bool {
        self.mode == Mode::Replay
    }

    /// The cassette's while replaying, and else the current one.
    pub(super) fn wording(&self) -> Wording {
        let stored = self.is_replaying().then(|| self.read_once().as_ref().ok()).flatten();
        stored.map_or(Wording::CURRENT, |cassette| cassette.wording_version)
    }

    pub(super) fn used(&self) -> Option<&Path> {
        self.state.lock().used.then_some(&self.path)
    }

    pub(super) fn has_recording(&self) -> bool {
        !self.state.lock().recorded.is_empty()
    }

    pub(super) fn spoil(&self, reason: String) {
        self.state.lock().spoiled.get_or_insert(reason);
    }

    /// The value for a random or clock helper: `fresh`, or in replay the one that was recorded.
    pub(super) fn invent(&self, label: &str, fresh: String) -> String {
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
    pub(super) fn read_ahead(&self) {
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

    fn error(&self, problem: &str) -> Error {
        let message = format!(
            "{problem}\ncassette: {}\nrecord it with: {}",
            self.path.display(),
            self.record_command
        );
        Error::new(ErrorKind::Replay, message)
    }

    fn stale(&self, miss: &Miss, advice: &str) -> Error {
        let diff = text::indent(&text::diff(&miss.recorded, &miss.live), "  ");
        self.error(&format!(
            "{} changed since the recording (- recorded, + now):\n{diff}{advice}",
            miss.what
        ))
    }

    /// The stored form of something: no secrets, and placeholders for folders.
    fn hidden<T: serde::Serialize + serde::de::DeserializeOwned>(&self, item: T) -> T {
        let mut value = json::value(&item);
        json::map_strings(&mut value, &|text| self.places.hide(text));
        serde_json::from_value(value).unwrap_or(item)
    }

    /// A stand-in for a server that replay does not contact, with the tools that it had.
    pub(super) fn recorded_server(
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

    /// The run's place on the tape; `None` if it has nothing to do with cassettes.
    pub(super) fn deck<'a>(
        &'a self,
        label: &Label,
        agent: &Agent,
        request: &Request,
        opening: &Opening,
        recorded: &'a HashMap<String, Arc<RecordedServer>>,
    ) -> Result<Option<Deck<'a>>> {
        let deck = self.load(label, agent, Loop::Ours, request, recorded, || {
            let prompt = match opening {
                Opening::Prompt(message) => message.in_full(),
                Opening::Resume { approve: true, .. } => "(the pending call is approved)".into(),
                Opening::Resume { approve: false, .. } => "(the pending call is denied)".into(),
            };
            Track::opened(label, agent, request, prompt, &self.places)
        })?;
        if let (Some(deck), Opening::Prompt(_)) = (&deck, opening) {
            deck.skip_prompt();
        }
        Ok(deck)
    }

    /// The place of the calls that an agent with its own loop makes through the proxy.
    #[cfg(feature = "gateway")]
    pub(super) fn proxy_deck<'a>(
        &'a self,
        label: &Label,
        agent: &Agent,
        tools: Arc<[crate::ToolInfo]>,
        recorded: &'a HashMap<String, Arc<RecordedServer>>,
    ) -> Result<Option<Deck<'a>>> {
        let request = Request { tools, ..Request::default() };
        self.load(label, agent, Loop::Theirs, &request, recorded, || {
            let mut track =
                Track::opened(label, agent, &request, "(the proxy's calls)".into(), &self.places);
            track.parameters = serde_json::json!({});
            track
        })
    }

    /// The place of one of its conversations, which `question` opens.
    #[cfg(feature = "gateway")]
    pub(super) fn conversation_deck<'a>(
        &'a self,
        label: &Label,
        agent: &Agent,
        question: &crate::gateway::Question,
        recorded: &'a HashMap<String, Arc<RecordedServer>>,
    ) -> Result<Option<Deck<'a>>> {
        self.load(label, agent, Loop::Theirs, &question.request, recorded, || {
            let mut before = question.request.clone();
            let prompt = before.messages.pop().map(|last| last.in_full()).unwrap_or_default();
            let mut track = Track::opened(label, agent, &before, prompt, &self.places);
            track.model = question.model.clone();
            track.parameters = question.parameters.clone();
            track
        })
    }

    /// Fails if a conversation that was recorded within the run `label` has not come again.
    #[cfg(feature = "gateway")]
    pub(super) fn require_claimed(&self, label: &Label) -> Result<()> {
        let Some(Ok(cassette)) = self.stored.get() else { return Ok(()) };
        let within = format!("{}.", format::label_text(label));
        // Place 0 is that of the judge of clarification, who comes later.
        let is_conversation = |track: &Track| {
            track.run.strip_prefix(&within).is_some_and(|place| !place.starts_with('0'))
        };
        let state = self.state.lock();
        let mut unclaimed =
            cassette.runs.iter().enumerate().filter(|(place, _)| !state.claimed.contains(place));
        match unclaimed.find(|(_, track)| {
            is_conversation(track) && track.steps.iter().any(format::Step::is_reply)
        }) {
            Some((_, track)) => Err(self.error(&format!(
                "the agent no longer has the recorded conversation on {:?}",
                text::brief(&track.prompt, 100)
            ))),
            None => Ok(()),
        }
    }

    fn load<'a>(
        &'a self,
        label: &Label,
        agent: &Agent,
        owner: Loop,
        request: &Request,
        recorded: &'a HashMap<String, Arc<RecordedServer>>,
        opened: impl FnOnce() -> Track,
    ) -> Result<Option<Deck<'a>>> {
        if self.mode == Mode::Live || agent.model.is_script() {
            return Ok(None);
        }
        let live = self.hidden(opened());
        let track = if self.is_replaying() {
            Some(self.claim(&live)?)
        } else {
            let mut state = self.state.lock();
            state.used = true;
            state.recorded.insert(label.clone(), live);
            None
        };
        Ok(Some(Deck::new(self, label.clone(), track, owner, request, recorded)))
    }

    /// The first unplayed track that opens as `live` does. Runs that open alike go by their place in the test.
    fn claim(&self, live: &Track) -> Result<&Track> {
        let tracks = &self.stored()?.runs;
        let mut state = self.state.lock();
        let mut candidates: Vec<usize> =
            (0..tracks.len()).filter(|index| !state.claimed.contains(index)).collect();
        let top = |track: &Track| track.run.split('.').next().map(str::to_owned);
        candidates.sort_by_cached_key(|index| {
            (tracks[*index].run != live.run, top(&tracks[*index]) != top(live))
        });
        let wanted = facets::of_opening(live);
        let mut nearest: Option<Vec<Miss>> = None;
        for index in candidates {
            let mut bindings = state.bindings.clone();
            let misses = facets::compare(
                &facets::of_opening(&tracks[index]),
                &wanted,
                &mut bindings,
                &self.volatile,
            );
            if misses.is_empty() {
                state.bindings = bindings;
                state.claimed.insert(index);
                return Ok(&tracks[index]);
            }
            nearest =
                Some(nearest.filter(|nearest| nearest.len() <= misses.len()).unwrap_or(misses));
        }
        let Some(mut miss) = nearest.into_iter().flatten().next() else {
            let held = tracks.len();
            return Err(self.error(&format!(
                "the test makes more runs than the {held} that the cassette holds"
            )));
        };
        if live.run.contains('.') || live.is_judges() {
            miss.what = format!("for {}, {}", live.agent, miss.what);
        }
        let lacks_history = live.history.is_empty() && !tracks[0].history.is_empty();
        let advice = match self.in_session && lacks_history {
            true => "\nThe earlier tests of its session have not run; run them with it.",
            false => "",
        };
        Err(self.stale(&miss, advice))
    }

    /// Writes the recording, unless that could put a bad cassette in place of a good one.
    pub(super) fn save(&self, passed: bool) -> Result<()> {
        let mut state = self.state.lock();
        if self.mode != Mode::Record || state.recorded.is_empty() {
            return Ok(());
        }
        // A failing test's first recording is kept on request, so that it can be debugged for free.
        let keeps_failure = self.told_to_record && !self.path.exists();
        let refusal = state
            .spoiled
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
