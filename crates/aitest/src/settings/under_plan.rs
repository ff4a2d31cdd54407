//! How an experiment's plan changes a suite's settings.

use std::path::Path;
use std::sync::Arc;

use super::mode::Mode;
use super::plan::{PLAN_VARIABLE, Plan, Treatment};
use super::suite::Settings;
use super::test::TestInfo;
use super::variant::Variant;
use crate::support::{env, files, json, limits};
use crate::{Error, Result};

impl Settings {
    /// Reads the files that the settings and the environment name.
    pub(crate) fn completed(mut self) -> Result<Self> {
        if self.reads_environment {
            self = self.under_environment()?;
        }
        self.variant =
            self.variant_file.as_ref().map(Variant::from_path).transpose()?.map(Arc::new);
        let Some(path) = env::var(PLAN_VARIABLE) else { return Ok(self) };
        let content = json::parse(&files::read_text(Path::new(&path), limits::STORED_FILE_BYTES)?)
            .map_err(|error| error.to_string());
        let plan: Plan = content.and_then(json::read).map_err(|problem| {
            Error::config(format!("the plan in {PLAN_VARIABLE} cannot be read: {problem}. Give the tests the same release of aitest as the program"))
        })?;
        Ok(Self {
            mode: Mode::Live,
            prune: false,
            dry_run: false,
            update_snapshots: false,
            save_conversations: None,
            experiment: Some(plan.limits.clone()),
            plan: Some(Arc::new(plan)),
            ..self
        })
    }

    /// Appends a test's record to the suite's journal, or to the experiment's.
    pub(crate) fn journal(&self, record: &str) -> Result<()> {
        match &self.plan {
            Some(plan) => crate::results::journal::append_to(&plan.journal, record),
            None => crate::results::journal::append(&self.root, &self.suite_id, record),
        }
    }

    pub(crate) fn is_planned(&self, test_id: &str) -> bool {
        self.plan
            .as_ref()
            .and_then(|plan| plan.tests.as_ref())
            .is_none_or(|tests| tests.contains_key(test_id))
    }

    pub(crate) fn treatment_of(&self, test: &TestInfo) -> Option<(&Plan, &Treatment)> {
        let plan = self.plan.as_deref()?;
        Some((plan, plan.tests.as_ref()?.get(&test.id)?))
    }
}
