//! Questions whose answer is a number.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::question::{JudgeQuestion, Subject, data, object_of, required, string};
use crate::record::{Assertion, Message, Wording};
use crate::support::{json, setters, text};
use crate::{Error, Result};

const HIGHEST_MAXIMUM: u32 = 100;

/// One thing to score, from 1 to `max_score`.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ScoringDimension {
    name: String,
    description: String,
    max_score: u32,
    weight: f64,
}

impl ScoringDimension {
    /// A dimension with a maximum of 5 and a weight of 1.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { name: name.into(), description: description.into(), max_score: 5, weight: 1.0 }
    }

    setters! {
        /// The best score, at most 100.
        max_score: u32;
        /// Its share in the weighted score.
        weight: f64;
    }
}

/// The dimensions to score, and what the judge should know besides.
#[derive(Clone, Debug)]
pub struct Rubric {
    dimensions: Vec<ScoringDimension>,
    pub(crate) content_label: Option<String>,
    pub(crate) context: Option<String>,
}

impl Rubric {
    /// A rubric of these dimensions.
    pub fn new(dimensions: impl IntoIterator<Item = ScoringDimension>) -> Self {
        Self { dimensions: dimensions.into_iter().collect(), content_label: None, context: None }
    }

    setters! {
        /// What to call the text, such as `implementation plan`.
        content_label: into String;
        /// Background, such as a run's [`tool_context`](crate::Run::tool_context).
        context: into String;
    }

    fn check(&self) -> Result<()> {
        if self.dimensions.is_empty() {
            return Err(Error::config(
                "the rubric is empty; give it at least one ScoringDimension",
            ));
        }
        for (index, dimension) in self.dimensions.iter().enumerate() {
            let problem = match () {
                () if dimension.name.trim().is_empty() => "needs a name",
                () if self.dimensions[..index].iter().any(|other| other.name == dimension.name) => {
                    "is in the rubric twice"
                }
                () if !(1..=HIGHEST_MAXIMUM).contains(&dimension.max_score) => {
                    "needs a max_score from 1 to 100"
                }
                () if !(0.0..f64::INFINITY).contains(&dimension.weight) => {
                    "needs a weight of 0 or more"
                }
                () if self.dimensions.iter().all(|other| other.weight == 0.0) => {
                    "or another needs a weight above 0"
                }
                () => continue,
            };
            return Err(Error::config(format!("the dimension {:?} {problem}", dimension.name)));
        }
        Ok(())
    }
}

/// A judge's scores on a rubric.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
#[must_use = "scores fail no test by themselves; call `assert_score`"]
pub struct ScoreResult {
    /// The score of each dimension.
    pub scores: BTreeMap<String, u32>,
    /// Their sum.
    pub total: u32,
    /// The sum of their maxima.
    pub max_total: u32,
    /// The weighted mean of score over maximum.
    pub weighted_score: f64,
    /// Why, in the judge's words.
    pub reasoning: String,
    /// The checks of the test that asked for the scores, which `assert_score` adds to.
    #[serde(skip)]
    pub(crate) checks: JudgeVerdicts,
}

/// What judges have said in one test.
pub(crate) type JudgeVerdicts = std::sync::Arc<parking_lot::Mutex<Vec<Assertion>>>;

impl std::fmt::Display for ScoreResult {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let each = text::list(self.scores.iter().map(|(name, score)| format!("{name} {score}")));
        let (percent, reasoning) = (self.weighted_score * 100.0, text::brief(&self.reasoning, 600));
        write!(
            f,
            "scored {} of {} ({percent:.0}% weighted): {each}\n  because: {reasoning}",
            self.total, self.max_total
        )
    }
}

fn role(wording: Wording) -> String {
    let why = match wording {
        Wording::V1 => "your reasoning in a few sentences",
        _ => "a short explanation",
    };
    format!("You are a strict and impartial grader. Give {why}, then the scores.")
}

/// An enumeration, since not every provider's structured output takes `minimum` and `maximum`.
fn scale(lowest: u32, highest: u32) -> Value {
    json!({"type": "integer", "enum": (lowest..=highest).collect::<Vec<_>>()})
}

pub(crate) fn rubric(
    subject: Subject,
    rubric: &Rubric,
    wording: Wording,
) -> Result<JudgeQuestion<ScoreResult>> {
    rubric.check()?;
    let why = wording.explanation_field();
    let dimensions = rubric.dimensions.clone();
    let context =
        rubric.context.as_deref().map(|context| data("Background", context)).transpose()?;
    let shown = subject.shown(rubric.content_label.as_deref().unwrap_or("content"), wording)?;
    let listed: String = dimensions
        .iter()
        .map(|d| format!("\n- {} (1 is worst, {} is best): {}", d.name, d.max_score, d.description))
        .collect();
    let scores = object_of(
        dimensions.iter().map(|dimension| (&dimension.name, scale(1, dimension.max_score))),
    );
    let interpret = move |answer: &Value| {
        let score = |dimension: &ScoringDimension| {
            answer["scores"][&dimension.name].as_f64().unwrap_or_default()
        };
        let weighted: f64 =
            dimensions.iter().map(|d| d.weight * score(d) / f64::from(d.max_score)).sum();
        Ok(ScoreResult {
            checks: JudgeVerdicts::default(),
            scores: dimensions.iter().map(|d| (d.name.clone(), score(d) as u32)).collect(),
            total: dimensions.iter().map(|d| score(d) as u32).sum(),
            max_total: dimensions.iter().map(|d| d.max_score).sum(),
            weighted_score: weighted / dimensions.iter().map(|d| d.weight).sum::<f64>(),
            reasoning: json::text(&answer[why]).to_owned(),
        })
    };
    Ok(JudgeQuestion {
        accepted: None,
        wording,
        role: role(wording),
        message: Message::user(format!(
            "{}{shown}Score it on each dimension:{listed}",
            context.unwrap_or_default()
        )),
        schema: object_of([(why, string()), ("scores", scores)]),
        interpret: Box::new(interpret),
    })
}

pub(crate) struct Rating {
    pub(crate) aspect: String,
    pub(crate) score: f64,
    pub(crate) reasoning: String,
}

pub(crate) fn rating(
    subject: Subject,
    aspect: &str,
    wording: Wording,
) -> Result<JudgeQuestion<Rating>> {
    let why = wording.explanation_field();
    let aspect = required(aspect, "aspect")?.to_owned();
    let message = Message::user(format!(
        "{}Give it a score from 0 (worst) to 1 (best) for: {aspect}",
        subject.shown("content", wording)?
    ));
    let interpret = move |answer: &Value| match answer["score"].as_f64() {
        Some(score @ 0.0..=1.0) => Ok(Rating {
            aspect: aspect.clone(),
            score,
            reasoning: json::text(&answer[why]).to_owned(),
        }),
        _ => Err(format!("the score {} is not between 0 and 1", answer["score"])),
    };
    let schema = object_of([(why, string()), ("score", json!({"type": "number"}))]);
    Ok(JudgeQuestion {
        accepted: None,
        wording,
        role: role(wording),
        message,
        schema,
        interpret: Box::new(interpret),
    })
}
