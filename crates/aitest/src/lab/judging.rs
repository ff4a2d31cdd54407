//! Asks a judge. Each question is a run of its own, so retries, faults and cassettes apply to it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Lab;
use super::bench::{Bench, Label};
use super::order::{Act, Order, Role};
use crate::agent::{Agent, Budget, Opening};
use crate::judge::{
    self, AssertionResult, InstructionSuggestion, Question, Rubric, ScoreResult, Subject,
};
use crate::model::{AnyModel, Provider};
use crate::record::{
    Assertion, ClarificationLevel, EventKind, Image, Message, Recorder, Run, StopReason, Wording,
};
use crate::support::text;
use crate::{BoxFuture, Error, ErrorKind, Result};

const SHORTEST_TIMEOUT: Duration = Duration::from_secs(120);

/// A model that grades text, runs and images. Whatever keeps it from a clear verdict is an error.
#[derive(Clone)]
pub struct Judge {
    bench: Arc<Bench>,
    model: Option<AnyModel>,
}

/// What a judge is going to say.
type Pending<T> = BoxFuture<'static, Result<T>>;

impl Judge {
    /// A judge with a model of its own. [`Lab::judge`] gives the suite's.
    pub fn new(lab: &Lab, model: impl Into<AnyModel>) -> Self {
        Self::on(&lab.bench, Some(model.into()))
    }

    pub(crate) fn on(bench: &Arc<Bench>, model: Option<AnyModel>) -> Self {
        Self { bench: bench.clone(), model }
    }

    /// Whether `criterion` holds for a text or a run. A bulleted criterion needs every point.
    pub fn llm_assert(
        &self,
        subject: impl Into<Subject>,
        criterion: &str,
    ) -> Pending<AssertionResult> {
        self.ask(
            |wording| judge::criterion(subject.into(), criterion, wording),
            None,
            Wording::default_judge,
            |verdict| Some(verdict.to_assertion()),
        )
    }

    /// Whether `criterion` holds for an image.
    pub fn llm_assert_image(&self, image: &Image, criterion: &str) -> Pending<AssertionResult> {
        let vision = self.bench.settings.vision_model.clone();
        self.ask(
            |wording| judge::image_criterion(image, criterion, wording),
            vision,
            Wording::default_judge,
            |verdict| Some(verdict.to_assertion()),
        )
    }

    /// A score from 0 to 1 for one aspect.
    pub fn score(&self, subject: impl Into<Subject>, aspect: &str) -> Pending<f64> {
        let rated = self.ask(
            |wording| judge::rating(subject.into(), aspect, wording),
            None,
            Wording::default_judge,
            |rating| {
                let message = format!(
                    "judge: {:.2} for {:?}\n  {}",
                    rating.score,
                    rating.aspect,
                    text::brief(&rating.reasoning, 600)
                );
                Some(graded(
                    "score",
                    message,
                    json!({"score": rating.score, "reasoning": rating.reasoning}),
                ))
            },
        );
        Box::pin(async { Ok(rated.await?.score) })
    }

    /// A score for each dimension of a rubric.
    pub fn llm_score(&self, subject: impl Into<Subject>, rubric: &Rubric) -> Pending<ScoreResult> {
        let scored = self.ask(
            |wording| judge::rubric(subject.into(), rubric, wording),
            None,
            Wording::default_judge,
            |scored| Some(graded("llm_score", format!("judge: {scored}"), json!(scored))),
        );
        let checks = self.bench.verdicts.clone();
        Box::pin(async { Ok(ScoreResult { checks, ..scored.await? }) })
    }

    /// Whether the agent acted, as opposed to asking the user something.
    pub fn no_clarification_questions(&self, run: &Run) -> Pending<AssertionResult> {
        let asked = self.ask(
            |wording| judge::clarification(run, wording),
            None,
            Wording::default_judge,
            |asked| {
                let finding = if asked.passed {
                    "asked instead of acting"
                } else {
                    "asked no clarifying question"
                };
                let message =
                    format!("judge: the agent {finding}\n  {}", text::brief(&asked.reasoning, 600));
                Some(Assertion {
                    passed: !asked.passed,
                    ..graded(
                        "no_clarification_questions",
                        message,
                        json!({"reasoning": asked.reasoning}),
                    )
                })
            },
        );
        Box::pin(async {
            let asked = asked.await?;
            let criterion = "the agent acted instead of asking".to_owned();
            Ok(AssertionResult { passed: !asked.passed, criterion, ..asked })
        })
    }

    /// A better instruction, given a run in which the agent did not do what `criterion` says.
    pub fn optimize_instruction(
        &self,
        current_instruction: &str,
        run: &Run,
        criterion: &str,
    ) -> Pending<InstructionSuggestion> {
        self.ask(
            |wording| judge::improvement(current_instruction, run, criterion, wording),
            None,
            Wording::default_optimizer,
            |_| None,
        )
    }

    fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(Wording) -> Result<Question<T>>,
        preferred: Option<String>,
        fallback: fn(Wording) -> &'static str,
        to_record: fn(&T) -> Option<Assertion>,
    ) -> Pending<T> {
        let settings = &self.bench.settings;
        let wording = wording_for(&self.bench, self.model.as_ref());
        let (question, fallback) = (question(wording), fallback(wording));
        let named = preferred.or(settings.judge_model.clone()).or(settings.model.clone());
        let model = self
            .model
            .clone()
            .unwrap_or_else(|| Provider::new(named.as_deref().unwrap_or(fallback)).into());
        let (bench, label) = (self.bench.clone(), self.bench.next_label());
        self.bench.spawn(|stop| async move {
            let answer = consult(&bench, model, &question?, label, &stop).await?;
            bench.verdicts.lock().extend(to_record(&answer));
            Ok(answer)
        })
    }
}

/// A script is in no cassette, so an old one does not hold it to old words.
fn wording_for(bench: &Bench, model: Option<&AnyModel>) -> Wording {
    if model.is_some_and(AnyModel::is_script) { Wording::CURRENT } else { bench.tape.wording() }
}

fn graded(kind: &str, message: String, details: Value) -> Assertion {
    Assertion { kind: kind.into(), passed: true, message, details }
}

/// Asks, and once more if the answer cannot be used.
async fn consult<T>(
    bench: &Bench,
    model: AnyModel,
    question: &Question<T>,
    mut label: Label,
    stop: &CancellationToken,
) -> Result<T> {
    let agent = Agent::new(model)
        .name(judge::AGENT_NAME)
        .max_turns(1)
        .system_prompt(question.instructions())
        .checked(bench.settings.model.as_deref())?;
    let failed = |problem: String| {
        Error::new(ErrorKind::Judge, format!("the judge ({}) {problem}", agent.model.name()))
    };
    let (mut history, mut message) = (Vec::new(), question.message.clone());
    loop {
        let order = Order {
            label: label.clone(),
            role: Role::Judge(question.schema.clone()),
            agent: agent.clone(),
            act: Act::Drive(Opening::Prompt(message)),
            timeout: bench
                .test
                .timeout
                .or(bench.settings.timeout)
                .unwrap_or(agent.model.default_timeout())
                .max(SHORTEST_TIMEOUT),
            budget: Budget::default(),
            faults: bench.log.lock().latest_faults.clone(),
            history: history.clone(),
            observer: Default::default(),
            listener: None,
            origin: None,
        };
        let run = order.carry_out(bench, stop).await?;
        let problem = match run.stop_reason() {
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
                    run.error().unwrap_or_default()
                )));
            }
        };
        if !history.is_empty() {
            let said = Some(text::brief(run.final_response(), 300)).filter(|said| !said.is_empty());
            let said = said.unwrap_or_else(|| "nothing".into());
            return Err(failed(format!(
                "gave no usable verdict in two tries: {problem}. It said: {said}\nUse a more capable judge model."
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
    bench: &Bench,
    order: &Order,
    recorder: &Recorder,
    stop: &CancellationToken,
) -> Result<Option<String>> {
    let Some(detection) = &order.agent.clarification_detection else { return Ok(None) };
    let so_far = recorder.preview();
    let model = detection.judge_model.clone().unwrap_or_else(|| order.agent.model.clone());
    let question = judge::clarification(&so_far, wording_for(bench, Some(&model)))?;
    let verdict = consult(bench, model, &question, [&order.label[..], &[0]].concat(), stop).await?;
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
