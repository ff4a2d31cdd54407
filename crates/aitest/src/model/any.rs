//! A provider, a script or a custom model, as one type.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::custom::Model;
use super::provider_options::Provider;
use super::providers;
use super::script::Script;
use crate::record::AgentInfo;

/// Anything that can be an agent's or a judge's model: a [`Provider`], a [`Script`] or a [`Model`].
#[derive(Clone)]
pub struct AnyModel(pub(crate) ModelKind);

#[derive(Clone)]
pub(crate) enum ModelKind {
    Provider(Box<Provider>),
    Script(Script),
    Custom(Arc<dyn Model>),
}

impl From<Provider> for AnyModel {
    fn from(provider: Provider) -> Self {
        Self(ModelKind::Provider(Box::new(provider)))
    }
}

impl From<Script> for AnyModel {
    fn from(script: Script) -> Self {
        Self(ModelKind::Script(script))
    }
}

impl<M: Model> From<M> for AnyModel {
    fn from(model: M) -> Self {
        Self(ModelKind::Custom(Arc::new(model)))
    }
}

impl AnyModel {
    pub(crate) fn name(&self) -> String {
        match &self.0 {
            ModelKind::Provider(provider) => provider.model.clone().unwrap_or_default(),
            ModelKind::Script(_) => AgentInfo::SCRIPT.into(),
            ModelKind::Custom(model) => model.name(),
        }
    }

    /// The settings that shape a reply, as opposed to those that say where to ask.
    pub(crate) fn parameters(&self) -> Value {
        match &self.0 {
            ModelKind::Provider(provider) => provider.parameters(),
            _ => serde_json::json!({}),
        }
    }

    pub(crate) fn max_retries(&self) -> u32 {
        match &self.0 {
            ModelKind::Provider(provider) => provider.max_retries,
            _ => None,
        }
        .unwrap_or(2)
    }

    /// The time limit of a run that sets none.
    pub(crate) fn default_timeout(&self) -> Duration {
        // Ollama first has to load the model, and often has no GPU.
        let is_ollama = |provider| {
            providers::route(provider)
                .is_ok_and(|route| route.vendor.family == providers::Family::Ollama)
        };
        match &self.0 {
            ModelKind::Provider(provider) if is_ollama(provider) => Duration::from_secs(300),
            _ => Duration::from_secs(60),
        }
    }

    /// Checks a provider's settings, and fills in the suite's model.
    pub(crate) fn check(&mut self, suite_model: Option<&str>) -> crate::Result<()> {
        if let ModelKind::Provider(provider) = &mut self.0 {
            **provider = provider.clone().checked(suite_model)?;
        }
        Ok(())
    }

    /// Lowers a provider's limit on its output to `tokens`.
    pub(crate) fn limited_to(mut self, tokens: Option<u32>) -> Self {
        if let ModelKind::Provider(provider) = &mut self.0 {
            provider.max_tokens = [provider.max_tokens, tokens].into_iter().flatten().min();
        }
        self
    }

    pub(crate) fn is_script(&self) -> bool {
        matches!(self.0, ModelKind::Script(_))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ollama_has_more_time_by_default() {
        let seconds = |name| AnyModel::from(Provider::new(name)).default_timeout().as_secs();
        assert_eq!(["ollama/smol", "ollama_chat/smol", "gpt-6-sol"].map(seconds), [300, 300, 60]);
    }
}
