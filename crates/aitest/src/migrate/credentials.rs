//! Turns each secret that is written out in the suite into `{{VARIABLE}}`, before anything else reads it.

use regex::{Captures, Regex};

use super::node::{Node, Shape};
use super::notes::Notes;
use super::source::{self, Names};
use super::suite::Suite;
use super::template;
use crate::support::text::regex;

/// Shorter secrets would match ordinary words, so they are replaced only where they were found.
const SHORTEST_TO_SEARCH: usize = 8;

pub(super) fn move_to_environment(suite: &Suite, notes: &Notes) {
    let variables: Vec<&Node> = suite.files().flat_map(|file| file.pairs("variables")).collect();
    let declared: Vec<String> = variables.iter().map(|variable| variable.key.clone()).collect();
    let mut mover =
        Mover { variables, declared, moved: Vec::new(), names: Names::default(), notes };
    for file in suite.files() {
        for provider in section(file, "providers") {
            let (key, secret) = (variable(provider, "API_KEY"), variable(provider, "SECRET"));
            let (key, secret) = match provider.text("type") {
                Some(kind) if kind.eq_ignore_ascii_case("AMAZON-ANTHROPIC") => {
                    ("AWS_ACCESS_KEY_ID".to_owned(), "AWS_SECRET_ACCESS_KEY".to_owned())
                }
                _ => (key, secret),
            };
            for (field, name) in [("token", &key), ("secret", &secret)] {
                if let Some(node) = provider.peek(field) {
                    mover.take(node, whole(), name);
                }
            }
            for node in provider.all() {
                mover.take(node, inline(), &secret);
            }
        }
        for server in section(file, "servers") {
            let name = variable(server, "TOKEN");
            for node in section(server, "headers") {
                mover.take(node, header(), &name);
            }
            for node in server.all() {
                mover.take(node, inline(), &name);
            }
        }
    }
    let secret_name = regex!(r"(?i)((api|access|secret)[-_]?key|token|secret|passw(or)?d)$");
    for node in mover.variables.clone() {
        let pattern = if secret_name.is_match(&node.key) { whole() } else { inline() };
        mover.take(node, pattern, &source::snake(&node.key).to_uppercase());
    }
    mover.replace_copies(suite);
}

fn section<'a>(parent: &'a Node, key: &str) -> &'a [Node] {
    parent.peek(key).map(Node::children).unwrap_or_default()
}

fn variable(owner: &Node, kind: &str) -> String {
    format!("{}_{kind}", source::snake(&owner.name()).to_uppercase())
}

// Each pattern captures what comes before a secret, and then the secret.

fn whole() -> &'static Regex {
    regex!(r"(?s)^(\s*)(.*\S)")
}

fn header() -> &'static Regex {
    regex!(
        r"(?is)^(\s*[\w-]*(?:key|token|secret|auth|cookie|password)[\w-]*\s*:\s*(?:(?:bearer|basic|token)\s+)?)(.*\S)"
    )
}

/// In an address or on a command line.
fn inline() -> &'static Regex {
    regex!(
        r#"(?ix)
        ( \bbearer\s+ | [?&]key=
        | --[\w-]*(?:api[-_]?key|token|secret|password)\s+['"]?
        | (?:api[-_]?key|access_key|token|secret|password)=['"]?
        ) ([^\s'"&-][^\s'"&]*)
        | (://[^\s/:@]*:) ([^\s/@]+) (@)"#
    )
}

struct Mover<'a> {
    /// Those that no secret has led to yet.
    variables: Vec<&'a Node>,
    declared: Vec<String>,
    /// Each secret, and the template that stands for it.
    moved: Vec<(String, String)>,
    names: Names,
    notes: &'a Notes,
}

impl Mover<'_> {
    fn take(&mut self, node: &Node, pattern: &Regex, name: &str) {
        let mut pending = self.rewrite(node, pattern, name);
        while let Some(wanted) = pending.pop() {
            for variable in self.variables.clone().into_iter().filter(|known| known.key == wanted) {
                self.variables.retain(|known| known.key != wanted);
                let name = source::snake(&wanted).to_uppercase();
                pending.extend(self.rewrite(variable, whole(), &name));
            }
        }
    }

    /// Gives the names of the variables that the node takes secrets from.
    fn rewrite(&mut self, node: &Node, pattern: &Regex, name: &str) -> Vec<String> {
        let mut sources = Vec::new();
        let Shape::Text(text) = &node.shape else { return sources };
        let old = text.borrow().clone();
        let new = pattern.replace_all(&old, |found: &Captures| {
            let groups: Vec<&str> = found.iter().skip(1).flatten().map(|g| g.as_str()).collect();
            let [before, secret, after @ ..] = groups.as_slice() else {
                return found[0].to_owned();
            };
            if self.is_reference(secret) {
                sources.extend(template::mentions(secret));
                return found[0].to_owned();
            }
            format!("{before}{}{}", self.stand_in(node, secret, name), after.concat())
        });
        *text.borrow_mut() = new.into_owned();
        sources
    }

    /// Whether the text only names a secret. One may have been pasted into a template, or beside it.
    fn is_reference(&self, text: &str) -> bool {
        if !text.contains("{{") {
            return regex!(r"^(\$\{|\$[A-Z_]+$|\{\w+\}$)").is_match(text);
        }
        let is_a_name = |name: &String| !name.contains('-') || self.declared.contains(name);
        let beside = regex!(r"(?s)\{\{.*?\}\}").replace_all(text, "");
        beside.len() < 2 * SHORTEST_TO_SEARCH && template::variables_in(text).iter().all(is_a_name)
    }

    fn stand_in(&mut self, node: &Node, secret: &str, name: &str) -> String {
        if let Some((_, template)) = self.moved.iter().find(|(known, _)| known == secret) {
            return template.clone();
        }
        let lead = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
        let name = self.names.unique(&format!("{lead}{name}"), "_");
        let note = format!("a secret is written out here. Put it in the environment as {name}.");
        self.notes.add(node, note);
        let template = ["{{", &name, "}}"].concat();
        self.moved.push((secret.to_owned(), template.clone()));
        template
    }

    /// A secret may also stand in a prompt, or in any other text.
    fn replace_copies(mut self, suite: &Suite) {
        self.moved.retain(|(secret, _)| secret.len() >= SHORTEST_TO_SEARCH);
        self.moved.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        for node in suite.files().flat_map(|file| file.all()) {
            let Shape::Text(text) = &node.shape else { continue };
            for (secret, template) in &self.moved {
                if !text.borrow().contains(secret.as_str()) {
                    continue;
                }
                let old = text.take();
                let new = regex!(r"(?s)(.*?)(\{\{.*?\}\}|\z)")
                    .replace_all(&old, |found: &Captures| {
                        found[1].replace(secret.as_str(), template) + &found[2]
                    });
                *text.borrow_mut() = new.into_owned();
            }
        }
    }
}
