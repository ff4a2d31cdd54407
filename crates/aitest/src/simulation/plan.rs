//! The public way to ask for a simulation.

use super::turns::{DEFAULT_TURNS, Simulation};
use crate::agent::Agent;
use crate::fault::Fault;
use crate::judge::User;
use crate::lab::{Conversation, Lab};
use crate::record::Unawaited;
use crate::run::RunOptions;
use crate::{BoxFuture, Result};

impl Lab {
    /// Plans a conversation that a simulated user leads. The user also answers confirmations and servers' forms.
    pub fn simulate(&self, agent: &Agent, user: User) -> SimulationPlan<'_> {
        SimulationPlan::new(self.conversation(agent), user)
    }
}

/// A conversation with a simulated user, which takes place when it is awaited.
#[must_use = "a simulation starts only when it is awaited"]
pub struct SimulationPlan<'a> {
    conversation: Conversation<'a>,
    user: User,
    options: RunOptions,
    max_turns: u32,
    unawaited: Unawaited,
}

impl<'a> SimulationPlan<'a> {
    fn new(conversation: Conversation<'a>, user: User) -> Self {
        let unawaited = Unawaited::new(&conversation.state.test.audit, "a simulation");
        Self {
            conversation,
            user,
            options: RunOptions::default(),
            max_turns: DEFAULT_TURNS,
            unawaited,
        }
    }

    /// How often the user may speak. The default is 10.
    pub fn max_turns(self, max_turns: u32) -> Self {
        Self { max_turns, ..self }
    }

    /// Injects these faults. Each counts its `times` over the whole conversation.
    pub fn faults(mut self, faults: impl IntoIterator<Item = Fault>) -> Self {
        self.options.faults.extend(faults);
        self
    }
}

impl<'a> IntoFuture for SimulationPlan<'a> {
    type Output = Result<Conversation<'a>>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { conversation, user, options, max_turns, unawaited } = self;
        unawaited.awaited();
        let running = Simulation::new(conversation.state, user).run(
            conversation.agent.clone(),
            options,
            max_turns,
            conversation.results.clone(),
        );
        Box::pin(async move { Ok(Conversation { ended: Some(running.await?), ..conversation }) })
    }
}
