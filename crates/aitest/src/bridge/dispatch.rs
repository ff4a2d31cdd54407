//! Carries out a request.

use std::sync::atomic::Ordering;

use super::handle::{Handle, Handles, Ref};
use super::job::{Finished, Job};
use super::lab::OpenLab;
use super::request::Request;
use super::response::Response;
use super::series::OpenSeries;
use super::spec::Matchers;
use super::suite::OpenSuite;
use super::{checks, files, invalid, records, trials, view};
use crate::Result;
use crate::lab::Trials;
use crate::prompt::{self, Prompt};
use crate::record::{Run, call};
use crate::report::ANALYSIS_PROMPT;
use crate::results::Outcome;
use crate::results::journal::OpenEntry;
use crate::settings::{Repetition, Settings};
use crate::support::{big_integers, json, runtime, secret_names, secrets};

/// Gives the response's JSON, and the handles to which that refers.
pub fn send(request: &str, handles: &[Handle], matchers: &Matchers) -> (String, Vec<Handle>) {
    exchange(request, Handles::new(handles), matchers)
}

/// The same, for a request that starts a job, from a front end whose event loop takes no socket.
pub fn send_waking(
    request: &str,
    handles: &[Handle],
    waker: super::handle::Waker,
) -> (String, Vec<Handle>) {
    let mut handles = Handles::new(handles);
    handles.waker = Some(waker);
    exchange(request, handles, &(std::sync::Arc::new(|_, _| false) as Matchers))
}

fn exchange(request: &str, mut handles: Handles, matchers: &Matchers) -> (String, Vec<Handle>) {
    let response = serde_json::from_str(&big_integers::mark(request))
        // The slower reading mends what it can, and names the field that is wrong.
        .or_else(|_| invalid::read(None, invalid::parse(request)?))
        .and_then(|request| respond(request, &mut handles, matchers))
        .unwrap_or_else(|error| Response::Error {
            kind: error.kind(),
            message: error.to_string(),
            run: error.run().map(|run| handles.add(run.clone())),
        });
    (json::write(&response), handles.made)
}

fn respond<'a>(
    request: Request,
    handles: &mut Handles<'a>,
    matchers: &Matchers,
) -> Result<Response<'a>> {
    use Request as Q;
    use Response as R;
    let lab_at = |lab: Ref| handles.get::<OpenLab>(lab);
    let run_at = |run: Ref| handles.get::<Run>(run);
    let trials_at = |trials: Ref| handles.get::<Trials>(trials);
    Ok(match request {
        Q::CheckOptions { settings, reports } => {
            OpenSuite::check(&settings, &reports)?;
            R::Done {}
        }
        Q::OutdateReports { reports } => {
            reports.mark_earlier_report();
            R::Done {}
        }
        Q::OpenSettings { settings } => {
            runtime::USER_CODE_RUNS_ELSEWHERE.store(true, Ordering::Relaxed);
            R::Handle(handles.add(settings.completed()?))
        }
        Q::OpenSuite { settings, reports } => {
            R::Handle(handles.add(OpenSuite::new(settings.completed()?, reports)))
        }
        Q::AddRecord { suite, record } => {
            handles.get::<OpenSuite>(suite)?.add(record);
            R::Done {}
        }
        Q::FinishSuite { suite, whole_files, collection, cut_short } => R::Published(
            handles.get::<OpenSuite>(suite)?.finish(&whole_files, collection, cut_short),
        ),
        Q::CloseScope { scope } => {
            crate::run::close_scope(&scope);
            R::Done {}
        }
        Q::PlannedTests { settings, mut ids } => {
            let settings = handles.get::<Settings>(settings)?;
            ids.retain(|id| settings.is_planned(id));
            R::Texts(ids)
        }
        Q::AnalysisPrompt {} => R::Text(ANALYSIS_PROMPT.into()),

        Q::OpenLab { settings, test } => {
            R::Handle(handles.add(OpenLab::new(handles.get(settings)?, test)?))
        }
        Q::Workspace { lab } => R::Text(lab_at(lab)?.0.test.workspace()?.to_string_lossy().into()),
        Q::AddFiles { lab, folder } => {
            crate::run::workspace::copy_into(lab_at(lab)?.0.test.workspace()?, &folder.path())?;
            R::Done {}
        }
        Q::Excuse { lab, report } => R::Failure(lab_at(lab)?.0.excuse_for(&report.into_ending())),
        Q::OpenConversation { lab } => R::Number(lab_at(lab)?.0.open_conversation().0),
        Q::ScriptLog { lab, script, route, with_requests } => {
            lab_at(lab)?.script_log(script, route.as_deref(), with_requests)
        }
        Q::CheckScores { lab, result, thresholds } => {
            R::Failure(lab_at(lab)?.check_scores(result, &thresholds)?)
        }
        Q::Findings { lab, resource_faults } => {
            R::Findings(lab_at(lab)?.findings(&resource_faults))
        }
        Q::Verify { lab, weak_checks } => R::Findings(lab_at(lab)?.verify(weak_checks)),
        Q::JournalRecord { settings, record } => {
            handles.get::<Settings>(settings)?.journal(&record)?;
            R::Done {}
        }
        Q::InTypescript { text } => R::Text(super::typescript::respelled(&text)),
        Q::Explain { lab, shown } => R::Text(lab_at(lab)?.0.explain(&shown)),
        Q::IsBusy { lab } => R::Flag(lab_at(lab)?.0.is_busy()),
        Q::ShutDown { lab } => {
            lab_at(lab)?.0.shut_down();
            R::Done {}
        }
        Q::CloseLab { lab, report } => {
            let state = &lab_at(lab)?.0;
            let (record, warnings) = state.close(report.into_ending());
            R::Closed { record: record.stored(), warnings, rerun: state.wants_rerun() }
        }

        Q::StartRun(run) => {
            let state = &lab_at(run.lab)?.0;
            Job::start(handles, |mailbox, handles| run.start(state, mailbox, handles))?
        }
        Q::AskJudge { lab, model, question } => {
            let state = &lab_at(lab)?.0;
            Job::start(handles, |mailbox, handles| question.ask(state, model, mailbox, handles))?
        }
        Q::CallTool { lab, server, tool, arguments } => {
            let state = &lab_at(lab)?.0;
            Job::start(handles, |mailbox, _| {
                let calling = state.call(server.build(mailbox)?, call(tool, arguments.into()));
                Ok(Box::pin(async { Ok(Finished::Call(Box::new(calling.await?))) }))
            })?
        }
        Q::NextEvent { job } => R::Event(handles.get::<Job>(job)?.next_event(handles)?),
        Q::Answer { job, ticket, value } => {
            handles.get::<Job>(job)?.mailbox.answer(ticket, value);
            R::Done {}
        }
        Q::Cancel { job } => {
            handles.get::<Job>(job)?.cancel();
            R::Done {}
        }

        Q::RecordWithoutLab { id, report } => R::Text(records::without_lab(id, report)),
        Q::AddTeardown { record, report } => R::Text(records::with_teardown(record, report)),
        Q::OverruleRecord { record, outcome, error } => {
            R::Text(records::overruled(record, outcome, error))
        }
        Q::JunitProperties { record } => {
            R::Properties(crate::report::junit_properties(&records::read(&record)?))
        }

        Q::CountTrials { settings, trials, min_pass_rate, in_session } => {
            let settings = handles.get::<Settings>(settings)?;
            R::Number(settings.repetition(trials, min_pass_rate, in_session)?.trials)
        }
        Q::OpenSeries { settings, id, test, trials, min_pass_rate, progress_seconds } => {
            let Settings { root, suite_id, .. } = handles.get(settings)?;
            let (entry, repetition) =
                (OpenEntry::new(root, suite_id, &id), Repetition::new(trials, min_pass_rate)?);
            R::Handle(handles.add(OpenSeries::new(&test, entry, repetition, progress_seconds)))
        }
        Q::AddTrial { series, record, lab } => {
            let state = lab.map(lab_at).transpose()?.map(|lab| lab.0.clone());
            R::Progress(handles.get::<OpenSeries>(series)?.add(record, state))
        }
        Q::FinishSeries { series, every_trial } => {
            handles.get::<OpenSeries>(series)?.finish(every_trial)
        }

        Q::TrialRuns { trials } => trials::runs(trials_at(trials)?, handles),
        Q::GradeTrial { trials, index, failure } => {
            trials_at(trials)?.grade(index, failure);
            R::Done {}
        }
        Q::FailTrial { trials, index, error } => {
            trials_at(trials)?.set_outcome(index, Outcome::Error, Some(error));
            R::Done {}
        }
        Q::Tally { trials } => trials::tally(trials_at(trials)?),
        Q::NoteTrialsRead { trials, with_errors } => {
            trials_at(trials)?.note_seen(with_errors);
            R::Done {}
        }
        Q::PassRate { trials } => trials::rate(trials_at(trials)?)?,
        Q::PassChance { trials, k, all } => R::Share(trials::chance(trials_at(trials)?, k, all)?),
        Q::RequirePassRate { trials, min_pass_rate } => {
            let shortfall = trials_at(trials)?.shortfall(min_pass_rate)?;
            R::Failure(shortfall.map(|message| secrets::scrub(&message).into_owned()))
        }

        Q::ViewRun { run } => R::Run(Box::new(view::of_run(run_at(run)?, handles))),
        Q::RunFromFields { fields } => R::Handle(handles.add(records::run_from_fields(*fields))),
        Q::StoreRun { run } => R::Text(records::store_run(run_at(run)?)),
        Q::RestoreRun { stored } => R::Handle(handles.add(records::restore_run(&stored)?)),
        Q::Assertions { run } => R::Assertions(run_at(run)?.assertions()),
        Q::Errors { run } => R::Texts(view::errors(run_at(run)?)),
        Q::Warnings { run } => R::Texts(Vec::from_iter(run_at(run)?.clarification_warning())),
        Q::Headline { run } => R::Text(run_at(run)?.headline()),
        Q::ToolContext { run } => R::Text(run_at(run)?.tool_context()),
        Q::ReadFile { run, path } => R::Text(run_at(run)?.file(&path)?),
        Q::CallsTo { run, tool } => checks::calls_to(run_at(run)?, &tool)?,
        Q::Messages { run } => R::Messages(view::messages(run_at(run)?)),
        Q::NoteReading { run, reading } => {
            reading.note(run_at(run)?);
            R::Texts(checks::weak_checks(run_at(run)?))
        }
        Q::RequireReply { run } => run_at(run)?.require_reply().map(|()| R::Done {})?,
        Q::Ask { run, check } => checks::ask(run_at(run)?, &check.build(matchers))?,
        Q::Expect { runs, check, subagents, negated } => {
            let runs: Result<Vec<Run>> = runs.into_iter().map(|run| run_at(run).cloned()).collect();
            checks::expect(&runs?, &check.build(matchers), subagents, negated)?
        }

        Q::LoadPrompt(file) => R::Prompt(prompt::load_prompt(file.path())?),
        Q::LoadPrompts(folder) => R::Prompts(prompt::load_prompts(folder.path())?),
        Q::LoadSystemPrompts(folder) => R::Prompts(prompt::with_system_prompts(folder.path())?),
        Q::LoadSkill(skill) => R::Skill(prompt::load_skill(skill.path())?),
        Q::LoadServers { path, near, inputs } => {
            R::Servers(files::servers(&files::Location { path, near }.path(), &inputs)?)
        }
        Q::PromptFromFields { fields } => R::Prompt(Prompt::from_value(fields)?),
        Q::ValidateSkill(metadata) => {
            files::validate_skill(&metadata)?;
            R::Done {}
        }
        Q::SuggestionText(suggestion) => R::Text(suggestion.to_string()),
        Q::RegisterSecrets { settings } => {
            settings.iter().for_each(secret_names::register_settings);
            R::Done {}
        }
        Q::ScrubReport { texts } => {
            secret_names::register_environment();
            R::Texts(texts.iter().map(|text| secrets::scrub_with_fragments(text)).collect())
        }
        Q::ScrubFile { path } => files::scrub(&path).map(|()| R::Done {})?,
        Q::Scrub { text } => R::Text(secrets::scrub(&text).into_owned()),
    })
}
