//! Writes a test's recording, and the lists of tools that it shares with its folder.

use std::collections::BTreeMap;
use std::fs::File;

use super::format::{Cassette, Track};
use super::session::CassetteSession;
use super::unchanged::Overlay;
use super::values::Period;
use super::{own_calls, tool_list};
use crate::record::Wording;
use crate::results::{CassetteEvent, layout};
use crate::settings::Mode;
use crate::support::{files, json, limits};
use crate::{Error, ErrorKind, Result};

impl CassetteSession {
    /// Whether there is something that [`Self::save`] would write.
    pub(crate) fn has_recording(&self) -> bool {
        let state = self.state.lock();
        let has_changed = state.refresh.has_diverged || state.refresh.has_new_contract;
        let holds = !self.adopts && !has_changed && self.playing().is_some();
        !state.recorded.is_empty() && !state.refresh.wants_rerun && !holds
    }

    /// Writes the recording, unless that could put a bad cassette in place of a good one.
    pub(crate) fn save(&self, passed: bool) -> Result<()> {
        let is_refresh = self.setup.settings.mode == Mode::Refresh;
        let tell = |event| self.state.lock().events.extend(Some(event).filter(|_| is_refresh));
        if !self.has_recording() {
            if self.used().is_some() && passed {
                tell(CassetteEvent::Held);
            }
            return Ok(());
        }
        let (new, old) = (self.take_recording(), self.playing().or_else(|| self.own().ok()));
        let (served, has_diverged, invalid) = {
            let state = self.state.lock();
            (state.served.clone(), state.refresh.has_diverged, state.invalid.clone())
        };
        let is_served = |server: &str| served.contains(server);
        let mut overlay = old.map(|old| Overlay::new(old, &new, &self.setup.rules, &is_served));
        let other_calls =
            overlay.as_mut().filter(|_| invalid.is_none()).and_then(Overlay::other_calls);
        other_calls.into_iter().for_each(|diff| tell(CassetteEvent::OtherCalls { diff }));
        // When asked to record, a failing test's first recording is kept, to debug it without model calls.
        let keeps_failure = self.setup.settings.mode != Mode::Auto && !self.path.exists();
        if let Some(reason) =
            invalid.or((!passed && !keeps_failure).then(|| "the test did not pass".to_owned()))
        {
            let message =
                format!("the recording was not saved to {}, because {reason}", self.path.display());
            return Err(Error::new(ErrorKind::Replay, message));
        }
        let is_copy = self.adopts && old.is_some() && !has_diverged;
        let event = match old {
            _ if is_copy => CassetteEvent::Copied,
            None if !self.path.exists() => CassetteEvent::Recorded,
            _ => CassetteEvent::Renewed,
        };
        let cassette = match old.filter(|_| is_copy && !self.state.lock().refresh.has_new_contract)
        {
            Some(old) => Cassette { test: new.test.clone(), ..old.clone() },
            None => overlay.map_or_else(|| new.clone(), Overlay::into_cassette),
        };
        self.write(cassette).map(|()| tell(event))
    }

    fn take_recording(&self) -> Cassette {
        let mut state = self.state.lock();
        let mut runs: Vec<Track> = std::mem::take(&mut state.recorded).into_values().collect();
        for offer in runs.iter_mut().flat_map(Track::offers) {
            offer.list.normalise(|server| state.served.contains(server));
        }
        let mut calls = self.setup.own_calls();
        calls.truncate(state.own_calls);
        Cassette {
            wording_version: state.refresh.wording.unwrap_or(Wording::CURRENT),
            test: self.setup.test.name.clone(),
            values: std::mem::take(&mut state.values),
            recorded_during: self.setup.so_far().into(),
            own_calls: own_calls::quoted_by(&runs, calls),
            server_replies: std::mem::take(&mut state.server_replies),
            runs,
        }
    }

    fn write(&self, mut cassette: Cassette) -> Result<()> {
        let periods = std::mem::take(&mut cassette.recorded_during);
        cassette.recorded_during = Period::needed_for(&json::write(&cassette), &periods);
        let (text, lists) = cassette.into_files();
        let read = |path: &_| files::read_text(path, limits::STORED_FILE_BYTES).unwrap_or_default();
        let (before, folder) = (read(&self.path), self.path.parent().unwrap_or(&self.path));
        // Or another worker could delete a list between our writing it and our naming it.
        let _lock = lock(self);
        let is_there = |name: &String| tool_list::ToolList::read(folder, name).is_ok();
        let missing: BTreeMap<_, _> = lists.iter().filter(|(name, _)| !is_there(name)).collect();
        for (name, list) in missing {
            files::write_atomic(&tool_list::path(folder, name), list)?;
        }
        if before != text {
            files::write_atomic(&self.path, &text)?;
        }
        for name in tool_list::named_in(&before).filter(|name| !lists.contains_key(*name)) {
            if !files::entries(folder).iter().any(|other| read(other).contains(name)) {
                let _ = std::fs::remove_file(tool_list::path(folder, name));
            }
        }
        Ok(())
    }
}

/// A project that cannot be written to has no lock, and can still keep its cassettes elsewhere.
fn lock(session: &CassetteSession) -> Option<File> {
    let file = File::create(
        layout::state_folder(&session.setup.settings.root).ok()?.join("cassettes.lock"),
    )
    .ok()?;
    file.lock().ok().map(|()| file)
}
