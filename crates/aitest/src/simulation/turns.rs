//! Lets the user and the agent speak in turn.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::agent::{Agent, ServerKind};
use crate::judge::{ConversationEnd, Dialogue, JudgeQuestion, User};
use crate::lab::{RunPlan, TestState, Turns};
use crate::model::{AnyModel, Provider};
use crate::record::{AgentInfo, Elicitation, Run, StopReason};
use crate::run::{HOST_CANNOT_CONVERSE, RunOptions, Start, ask_as, wording_for};
use crate::support::json;
use crate::{Error, Result};

pub(crate) const DEFAULT_TURNS: u32 = 10;
/// Each resumed run has limits of its own, so an agent that only ever asks would never end.
const MOST_CONFIRMATIONS: usize = 20;

#[derive(Clone)]
pub(crate) struct Simulation {
    state: Arc<TestState>,
    user: User,
    dialogue: Arc<Mutex<Dialogue>>,
}

impl Simulation {
    pub(crate) fn new(state: &Arc<TestState>, user: User) -> Self {
        Self { state: state.clone(), user, dialogue: Arc::default() }
    }

    /// `options` hold for each turn, but their files are written once and their faults span all turns.
    pub(crate) async fn run(
        self,
        mut agent: Agent,
        mut options: RunOptions,
        most_turns: u32,
        turns: Turns,
    ) -> Result<ConversationEnd> {
        let problem = match () {
            () if agent.host.is_some() => HOST_CANNOT_CONVERSE,
            () if self.user.goal.trim().is_empty() => {
                "the user's goal is empty; say what they want"
            }
            () if !self.user.facts.is_object() => {
                "the user's facts must be an object of names and values"
            }
            () if most_turns == 0 => "a simulation needs max_turns of at least 1",
            () => "",
        };
        self.state.test.audit.watch(if problem.is_empty() {
            Ok(())
        } else {
            Err(Error::config(problem))
        })?;
        options.injector = Some(self.state.test.injector(std::mem::take(&mut options.faults))?);
        self.answer_forms(&mut agent);
        let mut take_turn = async |mut plan: RunPlan| {
            plan.options = RunOptions { messages: plan.options.messages.take(), ..options.clone() };
            options.files.clear();
            plan.turns = Some(turns.clone());
            plan.await
        };
        // These end at the first run, with its tools listed and nobody asked.
        let settings = &self.state.test.settings;
        if settings.dry_run
            || settings
                .plan
                .as_ref()
                .is_some_and(|plan| plan.collects.is_some() && !agent.model.is_script())
        {
            take_turn(RunPlan::new(
                &self.state,
                Ok((agent.clone(), Start::Prompt((&self.user.goal).into()))),
            ))
            .await?;
        }
        for _ in 0..most_turns {
            let next = self.ask(|user, dialogue| user.next_move(dialogue)).await?;
            let said = json::text(&next["message"]).trim();
            // Even a last "yes" is delivered and answered, or the agent would fail for never hearing it.
            if !said.is_empty() {
                self.dialogue.lock().push((true, said.into()));
                let mut run: Run = take_turn(RunPlan::new(
                    &self.state,
                    Ok((agent.clone(), Start::Prompt(said.into()))),
                ))
                .await?;
                for _ in 0..MOST_CONFIRMATIONS {
                    let Some(call) = run
                        .pending()
                        .first()
                        .filter(|_| run.ended_as() == StopReason::ConfirmationRequired)
                    else {
                        break;
                    };
                    let approves = self
                        .ask(|user, dialogue| user.confirmation(dialogue, call))
                        .await?["approve"]
                        == true;
                    run = take_turn(RunPlan::resumed(&self.state, None, &run, approves)).await?;
                }
                if run.outage().is_some() {
                    return Ok(ConversationEnd::GaveUp);
                }
                let answer = run
                    .replies()
                    .last()
                    .map(|reply| reply.text.trim())
                    .filter(|text| !text.is_empty());
                self.dialogue.lock().push((false, answer.unwrap_or("(no answer)").into()));
            }
            if next["action"] == "finish" {
                return Ok(if next["goal_met"] == true {
                    ConversationEnd::GoalMet
                } else {
                    ConversationEnd::GaveUp
                });
            }
        }
        Ok(ConversationEnd::MaxTurns)
    }

    /// A server that has a handler of the test's own keeps it.
    fn answer_forms(&self, agent: &mut Agent) {
        for server in &mut agent.servers {
            let ServerKind::Mcp(server) = server else { continue };
            // A run's record keeps its agent, and the test keeps the record.
            let (state, user, dialogue) =
                (Arc::downgrade(&self.state), self.user.clone(), self.dialogue.clone());
            server.handlers.form.get_or_insert(Arc::new(move |asked: Elicitation| {
                let simulation = state.upgrade().map(|state| Self {
                    state,
                    user: user.clone(),
                    dialogue: dialogue.clone(),
                });
                Box::pin(async move {
                    let Some(simulation) = simulation else { return Ok(None) };
                    let answer =
                        simulation.ask(|user, dialogue| user.form(dialogue, &asked)).await?;
                    Ok((answer["accept"] == true).then(|| json::compact(answer["fields"].clone())))
                })
            }));
        }
        agent.subagents.iter_mut().for_each(|below| self.answer_forms(below));
    }

    async fn ask(
        &self,
        question: impl FnOnce(&User, &Dialogue) -> Result<JudgeQuestion<Value>>,
    ) -> Result<Value> {
        let (test, question) = (&self.state.test, question(&self.user, &self.dialogue.lock())?);
        let of_suite = || {
            Provider::new(
                test.settings
                    .model_for_judge(false)
                    .unwrap_or(wording_for(test, None).default_judge()),
            )
            .into()
        };
        let (model, state, label): (AnyModel, _, _) = (
            self.user.provider.clone().unwrap_or_else(of_suite),
            self.state.clone(),
            test.next_label(),
        );
        self.state
            .spawn(|stop| async move {
                ask_as(AgentInfo::USER, &state.test, model, &question, label, &stop).await
            })
            .await
    }
}
