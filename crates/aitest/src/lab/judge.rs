//! The public [`Judge`]: asks its questions, and puts the verdicts on the record of the test.

use std::sync::Arc;

use serde_json::{Value, json};

use super::state::TestState;
use crate::judge::{
    self, AssertionResult, InstructionSuggestion, JudgeQuestion, Rubric, ScoreResult, Subject,
};
use crate::model::{AnyModel, Provider};
use crate::record::{Assertion, Image, Run, Unawaited, Wording};
use crate::run::{ask_judge, wording_for};
use crate::support::text;
use crate::{BoxFuture, Result};

/// A model that grades text, runs and images. Whatever keeps it from a clear verdict is an error.
#[derive(Clone)]
pub struct Judge {
    state: Arc<TestState>,
    model: Option<AnyModel>,
    /// Other front ends notice for themselves what is never awaited.
    is_for_rust: bool,
}

/// The future of a judge's answer.
type Pending<T> = BoxFuture<'static, Result<T>>;

impl Judge {
    pub(crate) fn on(state: &Arc<TestState>, model: Option<AnyModel>) -> Self {
        Self { state: state.clone(), model, is_for_rust: false }
    }

    pub(super) fn for_rust(state: &Arc<TestState>, model: Option<AnyModel>) -> Self {
        Self { is_for_rust: true, ..Self::on(state, model) }
    }

    /// Whether `criterion` holds for a text or a run. A bulleted criterion needs every point.
    pub fn llm_assert(
        &self,
        subject: impl Into<Subject>,
        criterion: &str,
    ) -> Pending<AssertionResult> {
        self.ask(
            |wording| judge::criterion(subject.into(), criterion, wording),
            false,
            Wording::default_judge,
            |verdict| Some(verdict.to_assertion()),
        )
    }

    /// Whether `criterion` holds for an image.
    pub fn llm_assert_image(&self, image: &Image, criterion: &str) -> Pending<AssertionResult> {
        self.ask(
            |wording| judge::image_criterion(image, criterion, wording),
            true,
            Wording::default_judge,
            |verdict| Some(verdict.to_assertion()),
        )
    }

    /// A score from 0 to 1 for one aspect.
    pub fn score(&self, subject: impl Into<Subject>, aspect: &str) -> Pending<f64> {
        let rated = self.ask(
            |wording| judge::rating(subject.into(), aspect, wording),
            false,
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
            false,
            Wording::default_judge,
            |scored| Some(graded("llm_score", format!("judge: {scored}"), json!(scored))),
        );
        let checks = self.state.verdicts.clone();
        Box::pin(async { Ok(ScoreResult { checks, ..scored.await? }) })
    }

    /// Whether the agent acted, as opposed to asking the user something.
    pub fn no_clarification_questions(&self, run: &Run) -> Pending<AssertionResult> {
        let asked = self.ask(
            |wording| judge::clarification(run, wording),
            false,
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
            false,
            Wording::default_optimizer,
            |_| None,
        )
    }

    fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(Wording) -> Result<JudgeQuestion<T>>,
        reads_images: bool,
        fallback: fn(Wording) -> &'static str,
        to_record: fn(&T) -> Option<Assertion>,
    ) -> Pending<T> {
        let test = &self.state.test;
        let wording = wording_for(test, self.model.as_ref());
        let question = question(wording);
        let name = test.settings.model_for_judge(reads_images).unwrap_or(fallback(wording));
        let model = self.model.clone().unwrap_or_else(|| Provider::new(name).into());
        let (state, label) = (self.state.clone(), test.next_label());
        let asked = self.state.spawn(|stop| async move {
            let answer = ask_judge(&state.test, model, &question?, label, &stop).await?;
            state.verdicts.lock().extend(to_record(&answer));
            Ok(answer)
        });
        let unawaited = match self.is_for_rust {
            true => Unawaited::new(&test.audit, "a question to a judge"),
            false => Unawaited::NOTHING,
        };
        Box::pin(async move {
            unawaited.awaited();
            asked.await
        })
    }
}

fn graded(kind: &str, message: String, details: Value) -> Assertion {
    Assertion { kind: kind.into(), passed: true, message, details }
}
