//! What a suite's variant and an experiment's plan do to a run.

use super::context::TestContext;
use super::prepare::PreparedAgent;
use crate::agent::{Agent, ServerKind};
use crate::fault::{Fault, planned};
use crate::record::{ForExperiment, PlainAgent, Recorder};
use crate::settings::{Collecting, FaultKind, Variant};
use crate::support::text;
use crate::{Error, ErrorKind, Result};

impl TestContext {
    /// Gives the variants that the test itself has set, whose every entry has to match.
    pub(super) fn vary(&self, agent: &mut Agent) -> Vec<Variant> {
        fn own(agent: &Agent) -> Vec<Variant> {
            agent.variant.iter().cloned().chain(agent.subagents.iter().flat_map(own)).collect()
        }
        let (own, treatment) = (own(agent), self.settings.treatment_of(&self.info));
        let planned =
            treatment.filter(|(_, treatment)| treatment.is_varied).map(|(plan, _)| &plan.variant);
        agent.settle_variant(self.settings.variant.as_deref(), planned);
        own
    }
}

impl TestContext {
    pub(crate) fn injector(
        &self,
        faults: Vec<Fault>,
    ) -> Result<std::sync::Arc<crate::fault::FaultInjector>> {
        crate::fault::FaultInjector::new(self.planned_fault().into_iter().chain(faults).collect())
            .map(Into::into)
    }

    /// A sweep's fault, until it has fired in this test.
    fn planned_fault(&self) -> Option<Fault> {
        let (tool, kind) = self.settings.treatment_of(&self.info)?.1.fault.as_ref()?;
        let has_fired = self.log.lock().faults.iter().any(|injector| injector.has_fired_planned());
        (!has_fired).then(|| planned::planned_fault(&self.info.id, tool, *kind))
    }

    pub(super) fn offer_decoy(&self, agent: &mut Agent) {
        if let Some((_, FaultKind::Inject)) = self
            .settings
            .treatment_of(&self.info)
            .and_then(|(_, treatment)| treatment.fault.as_ref())
        {
            agent.tools.push(planned::decoy());
            agent.subagents.iter_mut().for_each(|below| self.offer_decoy(below));
        }
    }
}

fn as_plain(agent: &Agent) -> Option<PlainAgent> {
    let [ServerKind::Mcp(server)] = &agent.servers[..] else { return None };
    let has_more = agent.tools.iter().any(|tool| !tool.info.built_in)
        || !agent.subagents.is_empty()
        || !agent.skills.is_empty()
        || agent.skill.is_some()
        || agent.variant.is_some();
    (!has_more && !agent.model.is_script() && server.headers.is_empty() && server.cwd.is_none())
        .then(|| PlainAgent {
            system_prompt: agent.system_prompt.clone(),
            command: server.command.clone(),
            url: server.url.clone(),
            env: server.env.clone(),
        })
}

impl PreparedAgent<'_> {
    pub(super) fn check_variants(&self, own: &[Variant], recorder: &Recorder) -> Result<()> {
        let of_suite = self.context.test.settings.variant.as_deref();
        if own.is_empty() && of_suite.is_none() {
            return Ok(());
        }
        let agents = self.with_subagents();
        let tools =
            Vec::from_iter(agents.iter().flat_map(|prepared| prepared.catalog.tools.iter()));
        let servers = Vec::from_iter(agents.iter().flat_map(|prepared| prepared.mcp_servers()));
        let skills = Vec::from_iter(
            agents
                .iter()
                .flat_map(|prepared| &prepared.agent.skills)
                .map(|skill| &*skill.metadata.name),
        );
        let unmatched = |variant: &Variant| variant.unmatched(&tools, &servers, &skills);
        recorder.edit(|data| {
            data.agent
                .variant
                .iter_mut()
                .zip(of_suite)
                .for_each(|(info, variant)| info.unmatched = unmatched(variant))
        });
        let Some(entry) = own.iter().flat_map(unmatched).next() else { return Ok(()) };
        let names = Vec::from_iter(tools.iter().map(|tool| &*tool.name));
        let known = format!(
            "Its tools are: {}. Its MCP servers: {}. Its skills: {}",
            text::list(&names),
            text::list(&servers),
            text::list(&skills)
        );
        Err(Error::config(format!(
            "the variant's entry {entry} matches nothing that the agent has. {known}"
        )))
    }

    fn mcp_servers(&self) -> impl Iterator<Item = &str> {
        let servers = self.agent.servers.iter().zip(&self.servers);
        servers
            .filter(|(server, _)| matches!(server, ServerKind::Mcp(_)))
            .map(|(_, source)| &*source.name)
    }

    /// Tells an experiment what it may reword, and ends a test that is only being collected.
    pub(super) fn report_to_experiment(
        &self,
        prompt: Option<&str>,
        is_direct_call: bool,
        recorder: &Recorder,
    ) -> Result<()> {
        let test = self.context.test;
        let Some(plan) = &test.settings.plan else { return Ok(()) };
        let mut facts = ForExperiment {
            prompt: prompt.map(|prompt| test.placeholders.hide(prompt).into()),
            plain_agent: as_plain(self.agent),
            ..ForExperiment::default()
        };
        for prepared in self.with_subagents() {
            let offer = &prepared.for_cassette.offer;
            facts.instructions.extend(prepared.mcp_servers().map(|name| {
                (name.into(), offer.instructions.get(name).cloned().unwrap_or_default())
            }));
            facts.skills.extend(offer.skills.clone());
        }
        recorder.edit(|data| data.for_experiment = Some(facts));
        match plan.collects.is_some_and(|which| {
            !self.agent.model.is_script() || (which == Collecting::AnyModel && !is_direct_call)
        }) {
            true => Err(Error::new(ErrorKind::Skipped, "an experiment is collecting the tests")),
            false => Ok(()),
        }
    }
}
