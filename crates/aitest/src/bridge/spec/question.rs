//! A question for a judge.

use std::sync::Arc;

use serde::Deserialize;

use super::model::ModelSpec;
use crate::bridge::handle::{Handles, Ref};
use crate::bridge::job::{Finished, Work};
use crate::bridge::mailbox::Mailbox;
use crate::bridge::response::Judgement;
use crate::judge::{Rubric, ScoringDimension, Subject};
use crate::lab::{Judge, TestState};
use crate::record::{Image, Run};
use crate::{BoxFuture, Result};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(in crate::bridge) enum QuestionSpec {
    /// Gets a `verdict`.
    Criterion {
        subject: SubjectSpec,
        #[serde(default)]
        criterion: String,
    },
    /// Gets a `verdict`.
    ImageCriterion {
        image: Image,
        #[serde(default)]
        criterion: String,
    },
    /// Gets a `rating`.
    Aspect {
        subject: SubjectSpec,
        #[serde(default)]
        aspect: String,
    },
    /// Gets `scores`.
    Rubric {
        subject: SubjectSpec,
        rubric: Vec<ScoringDimension>,
        content_label: Option<String>,
        context: Option<String>,
    },
    /// Gets a `verdict`, which holds if the agent acted instead of asking.
    NoClarification { run: Ref },
    /// Gets a `suggestion`.
    BetterInstruction {
        run: Ref,
        #[serde(default)]
        instruction: String,
        #[serde(default)]
        criterion: String,
    },
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(in crate::bridge) enum SubjectSpec {
    Text(String),
    Run(Ref),
}

impl QuestionSpec {
    pub(in crate::bridge) fn ask(
        self,
        state: &Arc<TestState>,
        model: Option<ModelSpec>,
        mailbox: &Mailbox,
        handles: &Handles,
    ) -> Result<Work> {
        let judge = Judge::on(state, model.map(|model| model.build(mailbox)));
        let resolve = |subject| match subject {
            SubjectSpec::Text(text) => Ok(Subject::from(text)),
            SubjectSpec::Run(run) => handles.get::<Run>(run).map(Subject::from),
        };
        Ok(match self {
            Self::Criterion { subject, criterion } => {
                work(judge.llm_assert(resolve(subject)?, &criterion), Judgement::Verdict)
            }
            Self::ImageCriterion { image, criterion } => {
                work(judge.llm_assert_image(&image, &criterion), Judgement::Verdict)
            }
            Self::Aspect { subject, aspect } => {
                work(judge.score(resolve(subject)?, &aspect), Judgement::Rating)
            }
            Self::Rubric { subject, rubric, content_label, context } => {
                let mut rubric = Rubric::new(rubric);
                rubric.content_label = content_label;
                rubric.context = context;
                work(judge.llm_score(resolve(subject)?, &rubric), Judgement::Scores)
            }
            Self::NoClarification { run } => {
                work(judge.no_clarification_questions(handles.get(run)?), Judgement::Verdict)
            }
            Self::BetterInstruction { run, instruction, criterion } => {
                let asked = judge.optimize_instruction(&instruction, handles.get(run)?, &criterion);
                work(asked, Judgement::Suggestion)
            }
        })
    }
}

fn work<T: 'static>(asked: BoxFuture<'static, Result<T>>, wrap: fn(T) -> Judgement) -> Work {
    Box::pin(async move { Ok(Finished::Judge(wrap(asked.await?))) })
}
