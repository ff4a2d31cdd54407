//! State that the test processes of one machine share through locked files.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::{env, json, secrets, text};
use crate::{Error, ErrorKind, Result};

/// One shared file. It holds nothing that must last: a damaged one starts afresh.
pub(super) struct Ledger(PathBuf);

impl Ledger {
    pub(super) fn named(kind: &str, key: &str) -> Self {
        let user = json::digest(env::first(&["USER", "USERNAME", "HOME"]).unwrap_or_default());
        Self(
            std::env::temp_dir()
                .join(format!("aitest-{user}"))
                .join(format!("{kind}-{}.json", json::digest(key))),
        )
    }

    pub(super) fn update<S: Default + Serialize + DeserializeOwned, T>(
        &self,
        change: impl FnOnce(&mut S) -> T,
    ) -> Result<T> {
        let update = || {
            if !self.0.exists() {
                self.prepare_folder()?;
            }
            let mut file = std::fs::File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(&self.0)?;
            file.lock()?;
            let mut before = Vec::new();
            file.read_to_end(&mut before)?;
            let mut state = serde_json::from_slice(&before).unwrap_or_default();
            let outcome = change(&mut state);
            let after = serde_json::to_vec(&state)?;
            if after != before {
                file.rewind()?;
                file.write_all(&after)?;
                file.set_len(after.len() as u64)?;
            }
            Ok(outcome)
        };
        update().map_err(|error| {
            Error::io(format_args!("share limits through {}", self.0.display()), &error)
        })
    }

    /// Makes the folder, and clears out what suites that were killed have left in it.
    fn prepare_folder(&self) -> std::io::Result<()> {
        let Some(folder) = self.0.parent() else { return Ok(()) };
        let mut builder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        for entry in std::fs::read_dir(folder)?.flatten() {
            let age = entry
                .metadata()
                .and_then(|file| file.modified())
                .ok()
                .and_then(|at| at.elapsed().ok());
            if age.is_some_and(|age| age > Duration::from_secs(7 * 86_400)) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}

/// What one suite has spent, and what it has learnt of its providers.
pub(crate) struct SuiteLedger(Ledger);

#[derive(Default, Serialize, Deserialize)]
struct SuiteState {
    dollars: f64,
    /// Counted only for an experiment.
    #[serde(default)]
    requests: u64,
    #[serde(default)]
    refusal: Option<String>,
    /// A model that answered and has no price, which makes a cost limit impossible to keep.
    unpriced: Option<String>,
    exhausted: BTreeMap<String, String>,
    /// Digests of the addresses and models that have refused tools on Chat.
    needing_responses: BTreeSet<String>,
}

impl SuiteLedger {
    pub(crate) fn of(suite_id: &str) -> Self {
        Self(Ledger::named("suite", suite_id))
    }

    pub(super) fn admit(&self, account: &str, max_cost: Option<f64>) -> Result<()> {
        let judge = |state: &mut SuiteState| {
            if let Some(message) = state.exhausted.get(account) {
                let message = format!(
                    "this provider's quota ran out earlier in the suite, so it was not asked again. {message}"
                );
                return Err(Error::new(ErrorKind::RateLimit, message));
            }
            let problem = match (max_cost, &state.unpriced) {
                (Some(limit), _) if state.dollars >= limit => format!(
                    "the suite has spent {} of its cost limit of ${limit}, so it makes no more live calls. Raise",
                    text::dollars(Some(state.dollars)),
                ),
                (Some(_), Some(model)) => format!(
                    "the cost of {model} is unknown, so the cost limit cannot be kept. Give its \
                         price in pricing.toml, or drop"
                ),
                _ => return Ok(()),
            };
            Err(Error::new(
                ErrorKind::CostLimit,
                format!("{problem} --aitest-max-cost (AITEST_MAX_COST)."),
            ))
        };
        if self.0.0.exists() { self.0.update(judge)? } else { judge(&mut SuiteState::default()) }
    }

    /// Counts a request, unless the experiment has reached a limit.
    pub(super) fn admit_request(&self, limits: &crate::settings::ExperimentLimits) -> Result<()> {
        let reached = self.0.update(|state: &mut SuiteState| {
            let reached = match (limits.max_requests, limits.max_cost, &state.unpriced) {
                (Some(limit), ..) if state.requests >= limit => Some(format!("the limit of {} is reached; raise --max-requests", text::count(limit as usize, "request"))),
                (_, Some(limit), _) if state.dollars >= limit => Some(format!("the limit of ${limit} is reached; raise --max-cost")),
                (_, Some(_), Some(model)) => Some(format!("the cost of {model} is unknown, so --max-cost cannot be kept; give its price in pricing.toml, or use --max-requests")),
                _ => None,
            };
            state.requests += u64::from(reached.is_none());
            state.refusal = reached.clone().or(state.refusal.take());
            reached
        })?;
        reached.map_or(Ok(()), |message| Err(Error::new(ErrorKind::CostLimit, message)))
    }

    /// An experiment's requests so far, and their cost if it is known.
    #[cfg(feature = "cli")]
    pub(crate) fn used(&self) -> (u64, Option<f64>) {
        self.0
            .update(|state: &mut SuiteState| {
                (state.requests, state.unpriced.is_none().then_some(state.dollars))
            })
            .unwrap_or_default()
    }

    #[cfg(feature = "cli")]
    pub(crate) fn take_refusal(&self) -> Option<String> {
        self.0.update(|state: &mut SuiteState| state.refusal.take()).ok()?
    }

    pub(super) fn spend(&self, model: &str, cost: Option<f64>) -> Result<()> {
        self.0.update(|state: &mut SuiteState| match cost {
            Some(cost) => state.dollars += cost,
            None => state.unpriced = Some(model.to_owned()),
        })
    }

    pub(super) fn exhaust(&self, account: &str, message: &str) -> Result<()> {
        let message = secrets::scrub(message).into_owned();
        self.0.update(|state: &mut SuiteState| {
            state.exhausted.insert(account.to_owned(), message);
        })
    }

    pub(super) fn needs_responses(&self, model: &str) -> Result<bool> {
        let is_known = |state: &mut SuiteState| state.needing_responses.contains(model);
        Ok(self.0.0.exists() && self.0.update(is_known)?)
    }

    pub(super) fn learn_need_of_responses(&self, model: String) -> Result<()> {
        self.0.update(|state: &mut SuiteState| {
            state.needing_responses.insert(model);
        })
    }

    #[cfg(feature = "cli")]
    pub(crate) fn remove(&self) {
        let _ = std::fs::remove_file(&self.0.0);
    }
}
