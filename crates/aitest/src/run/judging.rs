//! Asks a judge. Each question is a run of its own, so retries, faults and cassettes apply to it.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::context::TestContext;
use super::loop_kind::LoopKind;
use super::spec::{Role, RunSpec};
use crate::agent::{Agent, Budget, Opening};
use crate::judge::{self, JudgeQuestion};
use crate::model::AnyModel;
use crate::record::{
    AgentInfo, ClarificationLevel, EventKind, Message, Recorder, StopReason, Wording,
};
use crate::replay::RunLabel;
use crate::support::text;
use crate::{Error, ErrorKind, Result};

const SHORTEST_TIMEOUT: Duration = Duration::from_secs(120);

/// The version of the judge prompts to use. Scripts are never recorded, so they always get the current one.
pub(crate) fn wording_for(test: &TestContext, model: Option<&AnyModel>) -> Wording {
    if model.is_some_and(AnyModel::is_script) { Wording::CURRENT } else { test.cassette.wording() }
}

pub(crate) async fn ask_judge<T>(
    test: &TestContext,
    model: AnyModel,
    question: &JudgeQuestion<T>,
    label: RunLabel,
    stop: &CancellationToken,
) -> Result<T> {
    ask_as(AgentInfo::JUDGE, test, model, question, label, stop).await
}

/// Asks a model that plays `part`, and retries once if its answer cannot be used.
pub(crate) async fn ask_as<T>(
    part: &str,
    test: &TestContext,
    model: AnyModel,
    question: &JudgeQuestion<T>,
    mut label: RunLabel,
    stop: &CancellationToken,
) -> Result<T> {
    let agent = Agent::new(model)
        .name(part)
        .max_turns(1)
        .system_prompt(question.instructions())
        .checked(test.settings.model.as_deref())?;
    let failed = |problem: String| {
        Error::new(ErrorKind::Judge, format!("the {part} ({}) {problem}", agent.model.name()))
    };
    let (mut history, mut message) = (Vec::new(), question.message.clone());
    loop {
        let spec = RunSpec {
            label: label.clone(),
            role: Role::Judge(question.schema.clone()),
            agent: agent.clone(),
            own_variants: Vec::new(),
            review: None,
            timeout: test
                .settings
                .timeout_for(&test.info, None)
                .unwrap_or(agent.model.default_timeout())
                .max(SHORTEST_TIMEOUT),
            budget: Budget::default(),
            faults: test.log.lock().latest_faults.clone(),
            history: history.clone().into(),
            observer: Default::default(),
            listener: None,
            origin: None,
        };
        let run =
            spec.execute(LoopKind::Own(Opening::Prompt(Box::new(message))), test, stop).await?;
        let problem = match run.ended_as() {
            StopReason::Done => match question.read(run.final_response()) {
                Ok(answer) => return Ok(answer),
                Err(problem) => problem,
            },
            StopReason::MaxTurns => "it called a tool instead of answering".to_owned(),
            StopReason::MalformedCalls => "it held no answer".to_owned(),
            StopReason::Truncated => "it was cut off at the output limit".to_owned(),
            reason => {
                return Err(failed(format!(
                    "gave no verdict ({reason}): {}",
                    run.failure().unwrap_or_default()
                )));
            }
        };
        if !history.is_empty() {
            let said = Some(text::brief(run.final_response(), 300)).filter(|said| !said.is_empty());
            let said = said.unwrap_or_else(|| "nothing".into());
            return Err(failed(format!(
                "gave no usable verdict in two tries: {problem}. It said: {said}\nUse a more capable {part} model."
            )));
        }
        history = run.messages();
        message = Message::user(format!(
            "That answer cannot be used: {problem}. Answer again, briefly, with only the JSON object."
        ));
        label.push(1);
    }
}

/// Records whether the agent's answer is a question. Gives the run's error if that fails the run.
pub(super) async fn detect_clarification(
    test: &TestContext,
    spec: &RunSpec,
    recorder: &Recorder,
    stop: &CancellationToken,
) -> Result<Option<String>> {
    let Some(detection) = &spec.agent.clarification_detection else { return Ok(None) };
    let so_far = recorder.preview();
    let model = detection.judge_model.clone().unwrap_or_else(|| spec.agent.model.clone());
    let question = judge::clarification(&so_far, wording_for(test, Some(&model)))?;
    let verdict = ask_judge(test, model, &question, [&spec.label[..], &[0]].concat(), stop).await?;
    recorder.push(EventKind::Clarification {
        asked: verdict.passed,
        level: detection.level,
        reasoning: verdict.reasoning,
    });
    let fails = verdict.passed && detection.level == ClarificationLevel::Error;
    Ok(fails.then(|| {
        format!(
            "the agent asked for clarification instead of acting: {}",
            text::brief(so_far.final_response(), 300)
        )
    }))
}
