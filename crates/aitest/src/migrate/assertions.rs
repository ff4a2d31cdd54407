//! One test's assertions.

use regex::Regex;

use super::node::{Node, Shape};
use super::notes::{Carried, quoted};
use super::python::Code;
use super::source;
use super::variables::Variables;
use crate::support::text::regex;

/// Stands for a limit that is a template, when the run's timeout is chosen.
const ASSUMED_LATENCY_MS: u64 = 300_000;

pub(super) struct Assertions<'v, 'a> {
    variables: &'v mut Variables<'a>,
    detects_clarification: bool,
    statements: Vec<Code>,
    /// Whether a condition could hold only because the model never answered.
    needs_a_reply: bool,
    /// The longest time that a run is allowed.
    pub(super) longest_ms: u64,
}

impl<'v, 'a> Assertions<'v, 'a> {
    pub(super) fn new(variables: &'v mut Variables<'a>, detects_clarification: bool) -> Self {
        let statements = Vec::new();
        Self { variables, detects_clarification, statements, needs_a_reply: false, longest_ms: 0 }
    }

    pub(super) fn statements(mut self) -> Vec<Code> {
        if self.needs_a_reply && !self.statements.is_empty() {
            self.statements.insert(0, Code::atom("assert result.all_responses, result.error"));
        }
        self.statements
    }

    pub(super) fn add(&mut self, node: &Node) -> Carried<()> {
        let statement = match self.expectation(node)? {
            Some(expectation) => expectation.after("expect(result)."),
            None => self.condition(node)?.after("assert "),
        };
        self.statements.push(statement);
        Ok(())
    }

    /// The check of `expect` for those types that have no predicate, or one that explains less.
    fn expectation(&mut self, node: &Node) -> Carried<Option<Code>> {
        let (check, arguments) = match node.text("type").unwrap_or_default().as_str() {
            "output_regex" => ("response_matches", vec![self.pattern(&needed(node, "pattern")?)?]),
            "max_tokens" => ("within", vec![self.integer(node, "value")?.named("tokens")]),
            "max_latency_ms" => {
                self.latency(node)?;
                let limit = format!("{}ms", needed(node, "value")?.trim());
                ("within", vec![self.variables.text(&limit)?.named("duration")])
            }
            "no_error_messages" => ("no_errors", Vec::new()),
            _ => return Ok(None),
        };
        Ok(Some(Code::call(check, arguments)))
    }

    fn condition(&mut self, node: &Node) -> Carried {
        if let Some(kind) = node.text("type") {
            return match self.predicate(node, &kind)? {
                Some(predicate) => Ok(predicate),
                None => {
                    self.needs_a_reply = true;
                    self.plain_condition(node, &kind)
                }
            };
        }
        for (key, function) in [("anyOf", "result.any_of"), ("allOf", "result.all_of")] {
            let items = node.list(key);
            if !items.is_empty() {
                let conditions: Carried<Vec<Code>> =
                    items.iter().map(|item| self.condition(item)).collect();
                return Ok(Code::call(function, conditions?));
            }
        }
        let inner = node.table("not").ok_or(
            "the assertion has no type, and no anyOf, allOf or not. Correct it and migrate again.",
        )?;
        // `no_errors` is false in an outage, where the other predicates raise.
        self.needs_a_reply = true;
        Ok(self.condition(inner)?.negated())
    }

    /// The types that a method of the result answers.
    fn predicate(&mut self, node: &Node, kind: &str) -> Carried<Option<Code>> {
        let method =
            |name: &str, arguments: Vec<Code>| Code::call(&format!("result.{name}"), arguments);
        Ok(Some(match kind {
            "tool_called" => method("tool_was_called", vec![self.text(node, "tool")?]),
            "tool_not_called" => {
                method("tool_was_called", vec![self.text(node, "tool")?]).negated()
            }
            "tool_call_count" if node.text("tool").is_some() => {
                let times = self.integer(node, "count")?.named("times");
                method("tool_was_called", vec![self.text(node, "tool")?, times])
            }
            "tool_call_order" => {
                let names = node.texts("sequence").filter(|names| !names.is_empty());
                let names = names.ok_or_else(|| lacks("sequence"))?;
                let names: Carried<Vec<Code>> =
                    names.iter().map(|name| self.variables.text(name)).collect();
                method("tool_call_order", vec![Code::list(names?)])
            }
            "tool_param_equals" => self.arguments(node, false)?,
            "tool_param_matches_regex" => self.arguments(node, true)?,
            "output_contains" => method("output_contains", vec![self.text(node, "value")?]),
            "output_not_contains" => {
                method("output_contains", vec![self.text(node, "value")?]).negated()
            }
            "no_error_messages" => method("no_errors", Vec::new()),
            "no_hallucinated_tools" => on_result("called_only_offered_tools", Vec::new()),
            "no_clarification_questions" if self.detects_clarification => {
                Code::atom("result.asked_for_clarification").negated()
            }
            "no_clarification_questions" => {
                let judge = Code::call("Judge", vec![Code::atom("agent.provider")]);
                method("no_clarification_questions", vec![judge])
            }
            _ => return Ok(None),
        }))
    }

    fn plain_condition(&mut self, node: &Node, kind: &str) -> Carried {
        Ok(match kind {
            "tool_call_count" => {
                let count = node.number("count").ok_or_else(|| lacks("whole number as count"))?;
                Code::atom(format!("len(result.all_tool_calls) == {count}"))
            }
            "tool_result_matches_json" => {
                let (tool, path) = (self.text(node, "tool")?, json_path(&needed(node, "path")?)?);
                on_result("returned", vec![tool, path, self.text(node, "value")?])
            }
            "output_regex" => {
                let pattern = self.pattern(&needed(node, "pattern")?)?;
                Code::call("re.search", vec![pattern, Code::atom("result.final_response")])
            }
            "max_tokens" => {
                on_result("used_at_most", vec![self.integer(node, "value")?.named("tokens")])
            }
            "max_latency_ms" => {
                on_result("took_at_most", vec![self.latency(node)?.named("milliseconds")])
            }
            "no_rate_limit_errors" => {
                Code::atom("result.rate_limit_stats[\"rate_limit_hits\"] == 0")
            }
            "cli_exit_code_equals" => {
                let key = if node.text("value").is_some() { "value" } else { "expected" };
                let is_given = node.text(key).is_some();
                let code = if is_given { self.integer(node, key)? } else { Code::atom(0) };
                self.on_command(node, "exited_with", vec![code])?
            }
            "cli_stdout_contains" | "cli_stderr_contains" => {
                let stream = if kind.contains("stdout") { "stdout" } else { "stderr" };
                let wanted = self.text(node, "value")?;
                self.on_command(node, "printed", vec![Code::text(stream), wanted])?
            }
            "cli_stdout_regex" => {
                let wanted =
                    Code::call("re.compile", vec![self.pattern(&needed(node, "pattern")?)?]);
                self.on_command(node, "printed", vec![Code::text("stdout"), wanted])?
            }
            _ => {
                let kind = quoted(kind);
                return Err(format!("the assertion type {kind} is unknown. Write it in Python."));
            }
        })
    }

    fn on_command(&mut self, node: &Node, helper: &str, mut arguments: Vec<Code>) -> Carried {
        if let Some(tool) = node.text("tool") {
            arguments.push(self.variables.text(&tool)?.named("tool"));
        }
        Ok(on_result(helper, arguments))
    }

    /// agent-benchmark compares arguments as text, which our predicates do only for strings.
    fn arguments(&mut self, node: &Node, are_patterns: bool) -> Carried {
        let tool = self.text(node, "tool")?;
        let pairs = node.table("params").map(Node::children).unwrap_or_default();
        if node.pairs("params").is_empty() {
            return Err(lacks("params with text as their values"));
        }
        let may_be_no_string = regex!(r"^(-?\d[\d.e+-]*|true|false|null|\[.*\])$|\{\{");
        let mut is_simple = true;
        let mut wanted: Vec<(String, Code)> = Vec::new();
        for pair in pairs {
            let text = pair.as_text().or(matches!(pair.shape, Shape::Null).then(String::new));
            let text = text.ok_or_else(|| lacks(&format!("text for {}", quoted(&pair.key))))?;
            is_simple &= source::can_be_keyword_argument(&pair.key)
                && (are_patterns || !may_be_no_string.is_match(&text));
            let value =
                if are_patterns { self.pattern(&text)? } else { self.variables.text(&text)? };
            wanted.push((pair.key.clone(), value));
        }
        if is_simple {
            let method = if are_patterns { "tool_param_matches" } else { "tool_param_equals" };
            let mut arguments = vec![tool];
            arguments.extend(wanted.into_iter().map(|(key, value)| value.named(&key)));
            return Ok(Code::call(&format!("result.{method}"), arguments));
        }
        if are_patterns {
            for (_, value) in &mut wanted {
                *value = Code::call("re.compile", vec![value.clone()]);
            }
        }
        Ok(on_result("called_with", vec![tool, Code::dict(wanted)]))
    }

    fn text(&mut self, node: &Node, key: &'static str) -> Carried {
        self.variables.text(&needed(node, key)?)
    }

    fn integer(&mut self, node: &Node, key: &'static str) -> Carried {
        let text = needed(node, key)?;
        match text.trim().parse::<i64>() {
            Ok(number) => Ok(Code::atom(number)),
            Err(_) if text.contains("{{") => {
                Ok(Code::call("int", vec![self.variables.text(&text)?]))
            }
            Err(_) => Err(lacks(&format!("whole number as {key}"))),
        }
    }

    fn latency(&mut self, node: &Node) -> Carried {
        let limit = needed(node, "value")?.trim().parse::<u64>().unwrap_or(ASSUMED_LATENCY_MS);
        self.longest_ms = self.longest_ms.max(limit);
        self.integer(node, "value")
    }

    /// Refuses what Go's regular expressions have and Python's lack or read otherwise.
    fn pattern(&mut self, pattern: &str) -> Carried {
        let bare = regex!(r"(?s)\{\{.*?\}\}|\\[^pPQzx]").replace_all(pattern, "a");
        let foreign = regex!(
            r"(?s)\\[pPQz]|\\x\{|\[:\^?[a-z]+:\]|\(\?<|\(\?[ims]*U|.\(\?[ims-]+\)|^\(\?[ims]*-[ims]+\)"
        );
        // Go and Python both take a brace that counts nothing as itself.
        let is_valid = Regex::new(&bare.replace(['{', '}'], "a")).is_ok();
        if !is_valid || foreign.is_match(&bare) {
            return Err(format!(
                "the pattern {} is not valid, or means something else in Python. Write it for the re module.",
                quoted(pattern)
            ));
        }
        self.variables.text(pattern)
    }
}

fn on_result(helper: &str, mut arguments: Vec<Code>) -> Code {
    arguments.insert(0, Code::atom("result"));
    Code::call(helper, arguments)
}

fn needed(node: &Node, key: &'static str) -> Carried<String> {
    node.text(key).ok_or_else(|| lacks(key))
}

fn lacks(what: &str) -> String {
    format!("the assertion has no {what}. Correct it and migrate again.")
}

/// A path of keys and indices, as the list of them.
pub(super) fn json_path(path: &str) -> Carried {
    let refused = || {
        format!(
            "the path {} is more than keys and indices after a $. Look into the result in Python.",
            quoted(path)
        )
    };
    let step = regex!(r#"^(?:\.([\w-]+)|\['([^'\\]*)'\]|\["([^"\\]*)"\]|\[(-?[0-9]+)\])"#);
    let mut rest = path.trim().strip_prefix('$').ok_or_else(refused)?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let found = step.captures(rest).ok_or_else(refused)?;
        steps.push(match found.get(1).or(found.get(2)).or(found.get(3)) {
            Some(key) => Code::text(key.as_str()),
            None => Code::atom(found[4].parse::<i64>().map_err(|_| refused())?),
        });
        rest = &rest[found.get_match().end()..];
    }
    Ok(Code::list(steps))
}
