//! Everything that a front end can ask of the engine. Each request names the response that it gets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::files::Location;
use super::handle::Ref;
use super::lab::ResourceFault;
use super::readings::Reading;
use super::spec::{CheckSpec, ModelSpec, QuestionSpec, RunSpec, ServerSpec};
use crate::judge::{InstructionSuggestion, ScoreResult, Thresholds};
use crate::prompt::SkillMetadata;
use crate::record::Summary;
use crate::replay::Collection;
use crate::report::ReportOptions;
use crate::results::{Outcome, TestReport};
use crate::settings::{Settings, TestInfo};
use crate::support::json::Object;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Request {
    /// `done`, unless an option would fail after the money is spent.
    CheckOptions { settings: Box<Settings>, reports: ReportOptions },
    /// `done`. The tests are about to run, so the reports that are there are an earlier run's.
    OutdateReports { reports: ReportOptions },
    /// `handle` of the settings that every test of the suite shares.
    OpenSettings { settings: Box<Settings> },
    /// `handle` of a suite with no tests yet.
    OpenSuite { settings: Box<Settings>, reports: ReportOptions },
    /// `done`.
    AddRecord { suite: Ref, record: String },
    /// `done`. For a test whose runner opens no suite.
    JournalRecord { settings: Ref, record: String },
    /// `published`, once the reports are written. Every test of `whole_files` ran to its end.
    FinishSuite {
        suite: Ref,
        whole_files: Vec<PathBuf>,
        collection: Option<Collection>,
        cut_short: bool,
    },
    /// `done`, once the servers of a scope that is wider than a test have ended.
    CloseScope { scope: String },
    /// `texts`: those of the tests that an experiment wants run.
    PlannedTests { settings: Ref, ids: Vec<String> },
    /// `text` of the built-in instructions for the summary.
    AnalysisPrompt {},

    /// `handle` of one test's lab, which starts nothing yet.
    OpenLab { settings: Ref, test: TestInfo },
    /// `text` of the path of the test's folder.
    Workspace { lab: Ref },
    /// `done`, once all that the folder holds is in the workspace.
    AddFiles { lab: Ref, folder: Location },
    /// `failure`: the test's `known_failure`, if that excuses what its runner reports.
    Excuse { lab: Ref, report: TestReport },
    /// `number` of a new conversation.
    OpenConversation { lab: Ref },
    /// `script_log` of what the test has asked of a script, or of one of its routes.
    ScriptLog { lab: Ref, script: u64, route: Option<String>, with_requests: bool },
    /// `failure` of `assert_score`. The check goes on the test's record.
    CheckScores { lab: Ref, result: ScoreResult, thresholds: Thresholds },
    /// `findings`, for a test whose body has ended without a failure.
    Findings { lab: Ref, resource_faults: Vec<ResourceFault> },
    /// `findings`, with the weak checks that were handed out earlier. In a strict suite all are problems.
    Verify { lab: Ref, weak_checks: Vec<String> },
    /// `text` for a failing test, without the transcripts that `shown` holds already.
    Explain { lab: Ref, shown: String },
    /// `flag`: whether ending the test means waiting.
    IsBusy { lab: Ref },
    /// `done`, once the test's processes are gone. Closing a lab does this too.
    ShutDown { lab: Ref },
    /// `closed`.
    CloseLab { lab: Ref, report: TestReport },

    /// `job`.
    StartRun(Box<RunSpec>),
    /// `job`. With no `model` the judge is the suite's.
    AskJudge { lab: Ref, model: Option<ModelSpec>, question: QuestionSpec },
    /// `job` of a call that the test makes itself.
    CallTool { lab: Ref, server: Box<ServerSpec>, tool: String, arguments: Object },
    /// `event`, or null until the job's socket has been woken again.
    NextEvent { job: Ref },
    /// `done`. A value of the wrong shape ends the run, and not this request.
    Answer {
        job: Ref,
        ticket: u64,
        #[serde(default)]
        #[cfg_attr(test, schemars(with = "super::spec::Answer"))]
        value: Value,
    },
    /// `done`.
    Cancel { job: Ref },

    /// `text` of the record of a test that had no lab.
    RecordWithoutLab { id: String, report: TestReport },
    /// `text` of the record, given what its runner reported after the lab had closed.
    AddTeardown { record: String, report: TestReport },
    /// `text` of the record with another outcome, as when a failure was expected.
    OverruleRecord { record: String, outcome: Outcome, error: Option<String> },
    /// `properties` for a JUnit report.
    JunitProperties { record: String },

    /// `number` of times to run a test whose own options these are.
    CountTrials {
        settings: Ref,
        trials: Option<usize>,
        min_pass_rate: Option<f64>,
        in_session: bool,
    },
    /// `handle` of a series, which takes in a whole test's trials.
    OpenSeries {
        settings: Ref,
        id: String,
        test: String,
        trials: usize,
        min_pass_rate: Option<f64>,
        progress_seconds: f64,
    },
    /// `progress`.
    AddTrial { series: Ref, record: String, lab: Option<Ref> },
    /// `series_verdict`. With `every_trial` the test's own pass rate does not count.
    FinishSeries { series: Ref, every_trial: bool },

    /// `trial_runs`.
    TrialRuns { trials: Ref },
    /// `done`. With no `failure` the trial has passed its check.
    GradeTrial { trials: Ref, index: usize, failure: Option<String> },
    /// `done`. The trial's check met a harness error.
    FailTrial { trials: Ref, index: usize, error: String },
    /// `tally`.
    Tally { trials: Ref },
    /// `done`. The test has read their results or counts, and `with_errors` that of errors.
    NoteTrialsRead { trials: Ref, with_errors: bool },
    /// `rate`.
    PassRate { trials: Ref },
    /// `share`: the chance that one of `k` tries passes, or with `all` that each does.
    PassChance { trials: Ref, k: usize, all: bool },
    /// `failure`.
    RequirePassRate { trials: Ref, min_pass_rate: f64 },

    /// `run`.
    ViewRun { run: Ref },
    /// `handle` of a run that matches a result which was built by hand.
    RunFromFields { fields: Box<Summary> },
    /// `text` that `restore_run` reads.
    StoreRun { run: Ref },
    /// `handle` of the run.
    RestoreRun { stored: String },
    /// `assertions` made on the run so far.
    Assertions { run: Ref },
    /// `texts`: the errors of the failed calls, and then the run's own.
    Errors { run: Ref },
    /// `texts`: a warning if the agent asked instead of acting.
    Warnings { run: Ref },
    /// `text` of the run on one line.
    Headline { run: Ref },
    /// `text` of the calls and their results.
    ToolContext { run: Ref },
    /// `text` of a file in the workspace.
    ReadFile { run: Ref, path: String },
    /// `calls` to the tool.
    CallsTo { run: Ref, tool: String },
    /// `messages` of the whole conversation, in the format of OpenAI's Chat Completions.
    Messages { run: Ref },
    /// `texts` of weak checks. The test has read something that the run's view names as `watched`.
    NoteReading { run: Ref, reading: Reading },
    /// `done`, unless the model never answered.
    RequireReply { run: Ref },
    /// `answer` to a predicate.
    Ask { run: Ref, check: CheckSpec },
    /// `checked`. `subagents` says whether their calls count, if the test has said so.
    Expect {
        runs: Vec<Ref>,
        check: CheckSpec,
        subagents: Option<bool>,
        #[serde(default)]
        negated: bool,
    },

    /// `prompt`.
    LoadPrompt(Location),
    /// `prompts`.
    LoadPrompts(Location),
    /// `prompts`.
    LoadSystemPrompts(Location),
    /// `skill`.
    LoadSkill(Location),
    /// `servers` of a host's configuration file.
    LoadServers { path: PathBuf, near: Option<PathBuf>, inputs: BTreeMap<String, String> },
    /// `prompt`, from the keys that a prompt file has.
    PromptFromFields {
        #[serde(default)]
        fields: Value,
    },
    /// `done`, unless the specification forbids a value.
    ValidateSkill(SkillMetadata),
    /// `text`.
    SuggestionText(InstructionSuggestion),
    /// `done`. These are the fields of providers and servers, in which secrets are known by their names.
    RegisterSecrets { settings: Vec<Value> },
    /// `texts`, without known secrets or parts of them. For what a runner has written.
    ScrubReport { texts: Vec<String> },
    /// `done`. For a runner's own report, which may name a test by a secret.
    ScrubFile { path: PathBuf },
    /// `text` of a message of the engine's, with the names that TypeScript has for things.
    InTypescript { text: String },
    /// `text` without known secrets.
    Scrub { text: String },
}
