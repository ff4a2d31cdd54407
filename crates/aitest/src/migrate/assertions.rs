//! One test's assertions.

use super::node::{Node, quoted};
use super::notes::Carried;
use super::pattern;
use super::variables::Variables;
use crate::support::text::regex;
use crate::writer::code::Code;
use crate::writer::names;

/// Stands for a limit that is a template, when the run's timeout is chosen.
const ASSUMED_LATENCY_MS: u64 = 300_000;

pub(super) struct Assertions<'v, 'a> {
    variables: &'v mut Variables<'a>,
    detects_clarification: bool,
    /// The longest time that a run is allowed.
    pub(super) longest_ms: u64,
}

impl<'v, 'a> Assertions<'v, 'a> {
    pub(super) fn new(variables: &'v mut Variables<'a>, detects_clarification: bool) -> Self {
        Self { variables, detects_clarification, longest_ms: 0 }
    }

    /// A check of `expect` where that explains more than a predicate would.
    pub(super) fn statement(&mut self, node: &Node) -> Carried {
        let (check, arguments) = match node.text("type").unwrap_or_default().as_str() {
            "output_regex" => ("response_matches", vec![self.pattern(&needed(node, "pattern")?)?]),
            "max_tokens" => ("within", vec![self.integer(node, "value")?.named("tokens")]),
            "max_latency_ms" => {
                self.latency(node)?;
                let limit = format!("{}ms", needed(node, "value")?.trim());
                ("within", vec![self.variables.text(&limit)?.named("duration")])
            }
            "no_error_messages" => ("no_errors", Vec::new()),
            _ => return Ok(self.condition(node, false)?.after("assert ")),
        };
        Ok(Code::call(check, arguments).after("expect(result)."))
    }

    /// `is_negated` says that the test passes where this condition does not hold.
    fn condition(&mut self, node: &Node, is_negated: bool) -> Carried {
        if let Some(kind) = node.text("type") {
            return self.predicate(node, &kind, is_negated);
        }
        for (key, name) in [("anyOf", "any_of"), ("allOf", "all_of")] {
            let items = node.list(key);
            if !items.is_empty() {
                let conditions: Carried<Vec<Code>> =
                    items.iter().map(|item| self.condition(item, is_negated)).collect();
                return Ok(method(name, conditions?));
            }
        }
        let inner = node.table("not").ok_or_else(|| lacks("type, and no anyOf, allOf or not"))?;
        Ok(self.condition(inner, !is_negated)?.negated())
    }

    fn predicate(&mut self, node: &Node, kind: &str, is_negated: bool) -> Carried {
        Ok(match kind {
            "tool_called" => method("tool_was_called", vec![self.text(node, "tool")?]),
            "tool_not_called" => self.predicate(node, "tool_called", !is_negated)?.negated(),
            "tool_call_count" if node.text("tool").is_some() => {
                let times = self.integer(node, "count")?.named("times");
                method("tool_was_called", vec![self.text(node, "tool")?, times])
            }
            "tool_call_count" => {
                let count = node.number("count").ok_or_else(|| lacks("whole number as count"))?;
                Code::atom(format!("len(result.all_tool_calls) == {count}"))
            }
            "tool_call_order" => {
                let names = node.texts("sequence").filter(|names| !names.is_empty());
                let names = names.ok_or_else(|| lacks("sequence"))?;
                let names: Carried<Vec<Code>> =
                    names.iter().map(|name| self.variables.text(name)).collect();
                method("tool_call_order", vec![Code::list(names?)])
            }
            "tool_param_equals" => self.equal_arguments(node)?,
            "tool_param_matches_regex" => {
                let mut patterns = Vec::new();
                for (key, text) in params(node)? {
                    patterns.push((key, self.compiled(&text)?));
                }
                helper("called_with", vec![self.text(node, "tool")?, Code::dict(patterns)])
            }
            "tool_result_matches_json" => {
                let path = pattern::json_path(&needed(node, "path")?)?;
                helper("returned", vec![self.text(node, "tool")?, path, self.text(node, "value")?])
            }
            // agent-benchmark's output holds the tools' results too, so forbidden text is sought there.
            "output_contains" if is_negated => helper("appears", vec![self.text(node, "value")?]),
            "output_regex" if is_negated => {
                helper("appears", vec![self.compiled(&needed(node, "pattern")?)?])
            }
            "output_contains" => method("output_contains", vec![self.text(node, "value")?]),
            "output_not_contains" => {
                self.predicate(node, "output_contains", !is_negated)?.negated()
            }
            "output_regex" => {
                let pattern = self.pattern(&needed(node, "pattern")?)?;
                Code::call("re.search", vec![pattern, Code::atom("result.final_response")])
            }
            "max_tokens" => {
                helper("used_at_most", vec![self.integer(node, "value")?.named("tokens")])
            }
            "max_latency_ms" => {
                helper("took_at_most", vec![self.latency(node)?.named("milliseconds")])
            }
            "no_error_messages" => method("no_errors", Vec::new()),
            "no_hallucinated_tools" => helper("called_only_offered_tools", Vec::new()),
            "no_clarification_questions" if self.detects_clarification => {
                Code::atom("result.asked_for_clarification").negated()
            }
            "no_clarification_questions" => {
                let judge = Code::call("Judge", vec![Code::atom("agent.provider")]);
                method("no_clarification_questions", vec![judge])
            }
            "no_rate_limit_errors" => {
                Code::atom("result.rate_limit_stats[\"rate_limit_hits\"] == 0")
            }
            "cli_exit_code_equals" => {
                let key = ["value", "expected"].into_iter().find(|key| node.text(key).is_some());
                let code = key.map_or(Ok(Code::atom(0)), |key| self.integer(node, key))?;
                self.on_command(node, "exited_with", vec![code])?
            }
            "cli_stdout_contains" | "cli_stderr_contains" => {
                let stream = if kind == "cli_stdout_contains" { "stdout" } else { "stderr" };
                let wanted = self.text(node, "value")?;
                self.on_command(node, "printed", vec![Code::text(stream), wanted])?
            }
            "cli_stdout_regex" => {
                let wanted = self.compiled(&needed(node, "pattern")?)?;
                self.on_command(node, "printed", vec![Code::text("stdout"), wanted])?
            }
            _ => {
                let kind = quoted(kind);
                return Err(format!("the assertion type {kind} is unknown. Write it in Python."));
            }
        })
    }

    fn on_command(&mut self, node: &Node, name: &str, mut arguments: Vec<Code>) -> Carried {
        if let Some(tool) = node.text("tool") {
            arguments.push(self.variables.text(&tool)?.named("tool"));
        }
        Ok(helper(name, arguments))
    }

    /// agent-benchmark compares arguments as text, which our predicate does only for strings.
    fn equal_arguments(&mut self, node: &Node) -> Carried {
        let tool = self.text(node, "tool")?;
        let may_be_no_string = regex!(r"(?s)^(-?\d[\d.e+-]*|true|false|null|\[.*\])$|\{\{");
        let mut is_simple = true;
        let mut wanted = Vec::new();
        for (key, text) in params(node)? {
            is_simple &= names::can_be_keyword_argument(&key) && !may_be_no_string.is_match(&text);
            wanted.push((key, self.variables.text(&text)?));
        }
        if !is_simple {
            return Ok(helper("called_with", vec![tool, Code::dict(wanted)]));
        }
        let mut arguments = vec![tool];
        arguments.extend(wanted.into_iter().map(|(key, value)| value.named(&key)));
        Ok(method("tool_param_equals", arguments))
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

    fn pattern(&mut self, text: &str) -> Carried {
        self.variables.text(&pattern::regular_expression(text)?)
    }

    fn compiled(&mut self, text: &str) -> Carried {
        Ok(Code::call("re.compile", vec![self.pattern(text)?]))
    }
}

fn method(name: &str, arguments: Vec<Code>) -> Code {
    Code::call(&format!("result.{name}"), arguments)
}

/// The call to a function of `helpers.py`.
fn helper(name: &str, mut arguments: Vec<Code>) -> Code {
    arguments.insert(0, Code::atom("result"));
    Code::call(name, arguments)
}

fn params(node: &Node) -> Carried<Vec<(String, String)>> {
    let pairs = node.pairs("params");
    let given = node.table("params").map_or(0, |table| table.children().len());
    if pairs.is_empty() || pairs.len() < given {
        return Err(lacks("params with text as their values"));
    }
    Ok(pairs.iter().map(|pair| (pair.key.clone(), pair.as_text().unwrap_or_default())).collect())
}

fn needed(node: &Node, key: &'static str) -> Carried<String> {
    node.text(key).ok_or_else(|| lacks(key))
}

fn lacks(what: &str) -> String {
    format!("the assertion has no {what}. Correct it and migrate again.")
}
