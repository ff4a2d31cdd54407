//! Turns each secret that is written out in the suite into `{{VARIABLE}}`, before anything else reads it.

use regex::{Captures, Regex};

use super::node::{Node, Shape};
use super::notes::Notes;
use super::secret_patterns::{anywhere, header, inline, is_secret_variable, random_words, whole};
use super::suite::Suite;
use super::template;
use crate::support::secrets::SHORTEST;
use crate::support::text::regex;
use crate::writer::names::{self, Names};

pub(super) fn move_to_environment(suite: &Suite, notes: &Notes) {
    let mut mover = Mover::new(suite, notes);
    for file in suite.files() {
        for provider in section(file, "providers") {
            let mut names = [variable(provider, "API_KEY"), variable(provider, "SECRET")];
            if provider.text("type").is_some_and(|t| t.eq_ignore_ascii_case("AMAZON-ANTHROPIC")) {
                names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(str::to_owned);
            }
            for (key, name) in ["token", "secret"].into_iter().zip(&names) {
                if let Some(node) = provider.peek(key) {
                    mover.take(node, whole(), name);
                }
            }
            mover.search(provider, &variable(provider, "SECRET"));
        }
        for server in section(file, "servers") {
            let name = variable(server, "TOKEN");
            for node in section(server, "headers") {
                mover.take(node, header(), &name);
            }
            for node in section(server, "env")
                .iter()
                .filter(|node| is_secret_variable(&node.key, &node.as_text().unwrap_or_default()))
            {
                mover.take(node, whole(), &name_for(&node.key));
            }
            for node in server.all() {
                mover.take_random_words(node, &name);
            }
            mover.search(server, &name);
        }
    }
    for node in mover.variables.clone() {
        if is_secret_variable(&node.key, &node.as_text().unwrap_or_default()) {
            mover.take(node, whole(), &name_for(&node.key));
        } else {
            mover.search(node, &name_for(&node.key));
            mover.take_random_words(node, &name_for(&node.key));
        }
    }
    for node in suite.files().flat_map(Node::all) {
        mover.take(node, anywhere(), "SUITE_SECRET");
    }
    mover.replace_copies(suite);
}

fn section<'a>(parent: &'a Node, key: &str) -> &'a [Node] {
    parent.peek(key).map(Node::children).unwrap_or_default()
}

fn variable(owner: &Node, kind: &str) -> String {
    format!("{}_{kind}", for_a_shell(&owner.name()))
}

/// A shell takes only ASCII in a variable's name.
fn for_a_shell(name: &str) -> String {
    names::snake(&name.replace(|c: char| !c.is_ascii(), " ")).to_uppercase()
}

/// The engine keeps a value out of reports and cassettes only if its name says that it is a secret.
fn name_for(variable: &str) -> String {
    let name = for_a_shell(variable);
    let says_so = regex!(r"_KEY$|(^|_)(TOKEN|SECRET|PASSWORD)$").is_match(&name);
    if says_so { name } else { name + "_SECRET" }
}

fn in_braces(name: &str) -> String {
    ["{{", name, "}}"].concat()
}

struct Mover<'a> {
    variables: Vec<&'a Node>,
    /// Each secret, and the name that stands for it.
    moved: Vec<(String, String)>,
    names: Names,
    notes: &'a Notes,
}

impl<'a> Mover<'a> {
    fn new(suite: &'a Suite, notes: &'a Notes) -> Self {
        let variables: Vec<&Node> =
            suite.files().flat_map(|file| file.pairs("variables")).collect();
        // A name that the suite already has stands for some other value.
        let mut names = Names::default();
        let texts = suite.files().flat_map(Node::all).filter_map(Node::as_text);
        for name in texts.flat_map(|text| template::variables_in(&text)) {
            names.reserve(&name);
        }
        for variable in &variables {
            names.reserve(&variable.key);
        }
        Self { variables, moved: Vec::new(), names, notes }
    }

    fn is_declared(&self, name: &str) -> bool {
        self.variables.iter().any(|variable| variable.key == name)
    }

    fn search(&mut self, parent: &Node, name: &str) {
        for node in parent.all() {
            self.take(node, inline(), name);
            self.take(node, anywhere(), name);
        }
    }

    /// A credential under a name that does not say so.
    fn take_random_words(&mut self, node: &Node, name: &str) {
        for word in random_words(&node.as_text().unwrap_or_default()) {
            if let Ok(pattern) = Regex::new(&format!("({})", regex::escape(word))) {
                self.rewrite(node, &pattern, name);
            }
        }
    }

    /// Where a variable stands in the place of a secret, its value is the secret.
    fn take(&mut self, node: &Node, pattern: &Regex, name: &str) {
        let mut pending = self.rewrite(node, pattern, name);
        let mut followed = Vec::new();
        while let Some(wanted) = pending.pop() {
            if followed.contains(&wanted) {
                continue;
            }
            for variable in self.variables.clone().into_iter().filter(|known| known.key == wanted) {
                pending.extend(self.rewrite(variable, whole(), &name_for(&wanted)));
            }
            followed.push(wanted);
        }
    }

    /// Gives the names of the variables that the node takes secrets from.
    fn rewrite(&mut self, node: &Node, pattern: &Regex, name: &str) -> Vec<String> {
        let mut sources = Vec::new();
        let Shape::Text(text) = &node.shape else { return sources };
        let old = text.take();
        let mut new = String::new();
        let mut copied = 0;
        for found in pattern.captures_iter(&old) {
            let Some(secret) = found.iter().skip(1).flatten().next() else { continue };
            if self.is_reference(secret.as_str()) {
                sources.extend(template::variables_in(secret.as_str()));
                continue;
            }
            new += &old[copied..secret.start()];
            new += &self.stand_in(node, secret.as_str(), name);
            copied = secret.end();
        }
        text.replace(new + &old[copied..]);
        sources
    }

    /// Whether the text only names a secret. One may have been pasted into a template, or beside it.
    fn is_reference(&self, text: &str) -> bool {
        if !text.contains("{{") {
            return regex!(r"^(\$\{|\$[A-Z_]+$|\{\w+\}$)").is_match(text);
        }
        let is_a_name = |name: &String| !name.contains('-') || self.is_declared(name);
        let beside = regex!(r"(?s)\{\{.*?\}\}").replace_all(text, "");
        beside.len() < 2 * SHORTEST
            && template::variables_in(text).iter().all(is_a_name)
            && !anywhere().is_match(text)
    }

    fn stand_in(&mut self, node: &Node, secret: &str, name: &str) -> String {
        if let Some((_, name)) = self.moved.iter().find(|(known, _)| known == secret) {
            return in_braces(name);
        }
        let lead = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
        let mut name = format!("{lead}{name}");
        // In a variable's own value, its name means the environment's.
        if name != node.key || self.moved.iter().any(|(_, used)| *used == name) {
            name = self.names.unique(&name, "_");
        }
        let note = format!("a secret is written out here. Put it in the environment as {name}.");
        self.notes.add(node, note);
        self.moved.push((secret.to_owned(), name.clone()));
        in_braces(&name)
    }

    /// A secret may also stand in a prompt, or in any other text. A short one would match ordinary words.
    fn replace_copies(mut self, suite: &Suite) {
        self.moved.retain(|(secret, _)| secret.len() >= SHORTEST);
        self.moved.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        for node in suite.files().flat_map(Node::all) {
            let Shape::Text(text) = &node.shape else { continue };
            for (secret, name) in &self.moved {
                if !text.borrow().contains(secret.as_str()) {
                    continue;
                }
                let old = text.take();
                let new =
                    regex!(r"(?s)(.*?)(\{\{.*?\}\}|\z)").replace_all(&old, |found: &Captures| {
                        found[1].replace(secret.as_str(), &in_braces(name)) + &found[2]
                    });
                text.replace(new.into_owned());
            }
        }
    }
}
