//! What the steps of one command share: its model, its limits, and Ctrl-C.

use std::io::Write;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::judge::JudgeQuestion;
use crate::lab::TestState;
use crate::model::{Provider, SuiteLedger};
use crate::record::StopReason;
use crate::run::ask_judge;
use crate::settings::{ExperimentLimits, Mode, Settings, TestInfo};
use crate::support::runtime::runtime;
use crate::support::text;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Experiment {
    pub(super) settings: Settings,
    limits: ExperimentLimits,
    /// What a later step needs, and the present one may not spend.
    reserve: std::cell::Cell<Spent>,
    /// Empty if none was named, which only a sweep can do without.
    pub(super) model: String,
    pub(super) interrupted: CancellationToken,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Spent {
    pub(crate) requests: u64,
    pub(crate) cost_usd: Option<f64>,
}

impl std::fmt::Display for Spent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} · {}",
            text::count(self.requests as usize, "request"),
            text::dollars(self.cost_usd)
        )
    }
}

/// Tells the user how the work stands. Standard output is kept for its result.
pub(super) fn progress(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", line.as_ref());
}

/// Ends a lab's servers however its work ends.
pub(super) struct OpenState(pub(super) Arc<TestState>);

impl Drop for OpenState {
    fn drop(&mut self) {
        self.0.shut_down();
    }
}

impl Experiment {
    pub(crate) fn begin(
        model: Option<String>,
        max_cost: Option<f64>,
        max_requests: Option<u64>,
    ) -> Result<Self> {
        let Settings { suite_id, started, model: of_suite, timeout, max_turns, .. } =
            Settings::from_environment()?;
        let model = model.or(of_suite).unwrap_or_default();
        if max_cost.is_some_and(|cost| !(0.0..f64::INFINITY).contains(&cost)) {
            return Err(Error::config("--max-cost must be 0 or more dollars"));
        }
        let limits =
            ExperimentLimits { id: uuid::Uuid::new_v4().to_string(), max_cost, max_requests };
        let settings = Settings {
            suite_id,
            started,
            timeout,
            max_turns,
            root: std::env::current_dir()?,
            model: Some(model.clone()),
            ..Settings::default()
        };
        Ok(Self {
            settings,
            limits,
            reserve: Default::default(),
            model,
            interrupted: listen_for_interruption()?,
        })
    }

    pub(crate) fn with_model(self) -> Result<Self> {
        match self.model.is_empty() {
            true => Err(Error::config(
                "name a model with --model or AITEST_MODEL, such as openai/gpt-6.1-terra",
            )),
            false => Ok(self),
        }
    }

    pub(super) fn wait<T>(&self, work: impl IntoFuture<Output = Result<T>>) -> Result<T> {
        let outcome = runtime()?.block_on(self.interrupted.run_until_cancelled(work.into_future()));
        outcome.unwrap_or_else(|| Err(Error::new(ErrorKind::Other, "it was interrupted")))
    }

    pub(super) fn lab(&self, mode: Mode, test: TestInfo) -> Result<OpenState> {
        TestState::new(
            Settings { mode, experiment: Some(self.limits()), ..self.settings.clone() },
            test,
        )
        .map(OpenState)
    }

    /// The model's answer, or why it gave none that fits `schema`. An outage is an error.
    pub(super) fn ask(
        &self,
        role: &str,
        message: String,
        schema: Value,
    ) -> Result<Result<Value, String>> {
        self.put(&JudgeQuestion::open(role, message, schema))
    }

    pub(super) fn put<T>(&self, question: &JudgeQuestion<T>) -> Result<Result<T, String>> {
        let lab = self.lab(
            Mode::Live,
            TestInfo { file: self.settings.root.join("question"), ..TestInfo::default() },
        )?;
        let test = &lab.0.test;
        let answer = self.wait(ask_judge(
            test,
            Provider::new(&self.model).into(),
            question,
            test.next_label(),
            &self.interrupted,
        ));
        let last = test.log.lock().judge_runs.values().next_back().cloned();
        match (answer, last) {
            (Ok(answer), _) => Ok(Ok(answer)),
            (Err(error), _) if error.kind() != ErrorKind::Judge => Err(error),
            (_, Some(run)) if run.ended_as() == StopReason::ModelError => Err(Error::new(
                ErrorKind::Provider,
                format!("{} failed: {}", self.model, run.failure().unwrap_or_default()),
            )),
            _ => Ok(Err("the model's answer was not the JSON object that was asked for".into())),
        }
    }

    pub(super) fn limits(&self) -> ExperimentLimits {
        let (ExperimentLimits { id, max_cost, max_requests }, reserve) =
            (self.limits.clone(), self.reserve.get());
        ExperimentLimits {
            id,
            max_cost: max_cost.map(|limit| (limit - reserve.cost_usd.unwrap_or(0.0)).max(0.0)),
            max_requests: max_requests.map(|limit| limit.saturating_sub(reserve.requests)),
        }
    }

    /// Says whether the limits leave that much.
    pub(super) fn set_aside(&self, reserve: Spent) -> bool {
        let (spent, ExperimentLimits { max_cost, max_requests, .. }) = (self.spent(), &self.limits);
        self.reserve.set(reserve);
        max_requests.is_none_or(|limit| spent.requests + reserve.requests <= limit)
            && max_cost.is_none_or(|limit| {
                spent.cost_usd.unwrap_or(0.0) + reserve.cost_usd.unwrap_or(0.0) <= limit
            })
    }

    /// Fails if a limit has refused a request since this was last asked.
    pub(super) fn require_within_limits(&self) -> Result<()> {
        SuiteLedger::of(&self.limits.id)
            .take_refusal()
            .map_or(Ok(()), |limit| Err(Error::new(ErrorKind::CostLimit, limit)))
    }

    pub(super) fn spent(&self) -> Spent {
        let (requests, cost_usd) = SuiteLedger::of(&self.limits.id).used();
        Spent { requests, cost_usd }
    }

    /// Says what the work will take.
    pub(super) fn announce(&self, requests: usize, detail: &str) {
        let limit = self
            .limits
            .max_requests
            .map(|limit| format!(" It stops at {}.", text::thousands(limit)))
            .unwrap_or_default();
        progress(format!(
            "This will make about {}{detail}.{limit}",
            text::count(requests, "request")
        ));
    }
}

impl Drop for Experiment {
    fn drop(&mut self) {
        SuiteLedger::of(&self.limits.id).remove();
    }
}

/// The first Ctrl-C lets the command save its work, and a second ends it.
fn listen_for_interruption() -> Result<CancellationToken> {
    let (interrupted, runtime) = (CancellationToken::new(), runtime()?);
    let (token, _context) = (interrupted.clone(), runtime.enter());
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()?];
    for mut signal in signals {
        let token = token.clone();
        runtime.spawn(async move {
            signal.recv().await;
            token.cancel();
            signal.recv().await;
            std::process::exit(130);
        });
    }
    Ok(interrupted)
}
