//! The commands that a failure tells the user to run.

use super::front_end::FrontEnd;
use super::suite::Settings;
use super::test::TestInfo;
use crate::support::{files, json, words};

impl Settings {
    pub(crate) fn record_command(&self, test: &TestInfo) -> String {
        self.command_for(test, &self.front_end.options.record)
    }

    pub(crate) fn update_snapshots_command(&self, test: &TestInfo) -> String {
        self.command_for(test, &self.front_end.options.update_snapshots)
    }

    pub(crate) fn refresh_command(&self) -> String {
        self.command("", &self.front_end.options.refresh)
    }

    /// Records again what has only drifted, too.
    pub(crate) fn renew_command(&self) -> String {
        let options = &self.front_end.options;
        self.command("", &format!("{} {}", options.refresh, options.no_drift))
    }

    pub(crate) fn rules_line<'a>(&'a self, test: &'a TestInfo) -> RulesLine<'a> {
        RulesLine { front_end: &self.front_end, test }
    }

    /// Runs `tests` with `option`, and with the suite's options that their files depend on.
    fn command(&self, tests: &str, option: &str) -> String {
        let FrontEnd { command, options, .. } = &self.front_end;
        let inherited = [
            (&options.model, self.model.clone()),
            (&options.variant, self.variant_file.as_ref().map(|path| path.display().to_string())),
            (&options.trials, self.trials.map(|trials| trials.to_string())),
            (&options.cassettes, self.cassettes.as_ref().map(|path| path.display().to_string())),
        ];
        let inherited = inherited.into_iter().filter_map(|(spelling, value)| {
            Some(fill(spelling.as_ref()?, &[("value", &words::join(&[value?]))]))
        });
        let options: Vec<String> = std::iter::once(option.to_owned()).chain(inherited).collect();
        let command =
            if tests.is_empty() { command.replace(" {test}", "") } else { command.clone() };
        fill(&command, &[("test", tests), ("options", &options.join(" "))])
    }

    fn command_for(&self, test: &TestInfo, option: &str) -> String {
        let file = files::relative(&test.file, &std::env::current_dir().unwrap_or_default());
        let last = test.name.rsplit(" > ").next().unwrap_or_default();
        let pattern =
            crate::support::text::regex!(r"[\\^$.*+?()\[\]{}|]|^-").replace_all(last, r"\$0") + "$";
        let values = [("file", &*file), ("name", &test.name), ("pattern", &pattern)];
        // A test of a session needs the history of those before it.
        let selector = if test.session.is_some() { "{file}" } else { &self.front_end.selector };
        self.command(
            &words::join(&Vec::from_iter(selector.split(' ').map(|word| fill(word, &values)))),
            option,
        )
    }
}

/// Writes the line that gives a test its `volatile` and `unordered`.
pub(crate) struct RulesLine<'a> {
    front_end: &'a FrontEnd,
    test: &'a TestInfo,
}

impl RulesLine<'_> {
    /// With those that the test has already.
    pub(crate) fn with(&self, volatile: &[String], unordered: &[String]) -> String {
        let literal = |entry: &String| match entry.contains('\\')
            && !self.front_end.lacks_raw_strings
            && !entry.contains(['"', '\n'])
            && !entry.ends_with('\\')
        {
            true => format!("r\"{entry}\""),
            false => json::write(entry),
        };
        let options = [
            ("volatile", &self.test.volatile, volatile),
            ("unordered", &self.test.unordered, unordered),
        ];
        let options = options.into_iter().filter_map(|(name, old, new)| {
            let entries = Vec::from_iter(old.iter().chain(new).map(literal));
            let value = format!("[{}]", entries.join(", "));
            (!entries.is_empty())
                .then(|| fill(&self.front_end.marker_option, &[("name", name), ("value", &value)]))
        });
        fill(&self.front_end.marker, &[("options", &Vec::from_iter(options).join(", "))])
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
