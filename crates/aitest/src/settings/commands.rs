//! The commands that a failure tells the user to run.

use super::front_end::FrontEnd;
use super::suite::Settings;
use super::test::TestInfo;
use crate::support::{files, words};

impl Settings {
    pub(crate) fn record_command(&self, test: &TestInfo) -> String {
        self.command_for(test, &self.front_end.options.record)
    }

    pub(crate) fn update_snapshots_command(&self, test: &TestInfo) -> String {
        self.command_for(test, &self.front_end.options.update_snapshots)
    }

    /// Runs one test again with `option`, and with the suite's options that its files depend on.
    fn command_for(&self, test: &TestInfo, option: &str) -> String {
        let FrontEnd { command, selector, options, .. } = &self.front_end;
        let inherited = [
            (&options.model, self.model.clone()),
            (&options.trials, self.trials.map(|trials| trials.to_string())),
            (&options.cassettes, self.cassettes.as_ref().map(|path| path.display().to_string())),
        ];
        let inherited = inherited.into_iter().filter_map(|(spelling, value)| {
            Some(fill(spelling.as_ref()?, &[("value", &words::join(&[value?]))]))
        });
        let options: Vec<String> = std::iter::once(option.to_owned()).chain(inherited).collect();
        let file = files::relative(&test.file, &std::env::current_dir().unwrap_or_default());
        // A test of a session needs the history of those before it.
        let selected = match test.session {
            Some(_) => file,
            None => fill(selector, &[("file", &file), ("name", &test.name)]),
        };
        fill(command, &[("test", &words::join(&[selected])), ("options", &options.join(" "))])
    }
}

/// In one pass, so that braces in a value stay text.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let filled = template.split_inclusive('}').map(|piece| {
        let replace = |(name, value): &(&str, &str)| {
            Some(format!("{}{value}", piece.strip_suffix(&format!("{{{name}}}"))?))
        };
        values.iter().find_map(replace).unwrap_or_else(|| piece.to_owned())
    });
    filled.collect()
}
