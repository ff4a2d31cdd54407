//! What must hold for all inputs, tried on seeded random ones.

#[path = "../../src/support/arbitrary.rs"]
mod arbitrary;

use std::path::Path;

use aitest::{
    Agent, BoxFuture, CliServer, Lab, Message, Mode, Model, Reply, Request, Run, Script, Shell,
    Source, Tool, Value, call, json, load_prompt, load_skill,
};
use arbitrary::{any_json, any_text, for_all};
use proptest::bool::ANY;
use proptest::collection::vec;
use proptest::sample::select;

fn run(lab: &Lab, agent: &Agent) -> Run {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(lab.run(agent, "Go").into_future()).unwrap()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[test]
fn a_value_in_a_prompt_file_stays_as_it_was_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.yaml");
    let scalars = r"[-+]?[019]{1,3}([.:][019]{1,2})?|(no|yes|on|off|1e3|0x1F|\.5|1_000)";
    for_all(256, scalars, |word| {
        let file = "prompt: hi\nversion: @\nvariables:\n  block: @  # note\n  list:\n    - @\n  \
                    flow: {key: @, list: [@, x]}\n";
        std::fs::write(&path, file.replace('@', &word)).unwrap();

        let prompt = load_prompt(&path).unwrap();
        assert_eq!(prompt.version, word);
        let variables = Value::Object(prompt.variables);
        for place in ["/block", "/list/0", "/flow/key", "/flow/list/0"] {
            assert_eq!(plain(variables.pointer(place).unwrap()), word, "{place}");
        }
    });
}

fn save(path: &Path, text: &str, line_end: &str, encoding: u8) {
    let text = text.replace('\n', line_end);
    let marked = format!("\u{feff}{text}");
    let bytes: Vec<u8> = match encoding {
        0 => text.into_bytes(),
        1 => marked.into_bytes(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    };
    std::fs::write(path, bytes).unwrap();
}

#[test]
fn text_that_looks_like_yaml_is_read_whole_however_its_file_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let (yaml, markdown) = (folder.path().join("a.yaml"), folder.path().join("SKILL.md"));
    let line = select(vec![
        "Name: 007",
        "- 1.10",
        "prompt: a: b",
        "# é",
        "  [1.0, 09:30]",
        "---",
        "{{x}} 'q",
        "",
        "😀 \\n",
    ]);
    let descriptions = r"[ab]{1,3}(: |, it's | #|:| \[x\] )[ab]{1,3}";
    let files = (vec(line, 1..6), descriptions, select(vec!["\n", "\r\n", "\r"]), 0..4_u8);
    for_all(128, files, |(lines, description, line_end, encoding)| {
        let text = format!("Start\n{}\nEnd", lines.join("\n"));
        let block = text.replace('\n', "\n  ");
        let file = format!("description: {description}\nprompt: |-\n  {block}\n");
        save(&yaml, &file, line_end, encoding);
        let file = format!("---\nname: a\ndescription: {description}\n---\n{text}\n");
        save(&markdown, &file, line_end, encoding);

        let expected = (description, text);
        let (user, system) = (load_prompt(&yaml).unwrap(), load_prompt(&markdown).unwrap());
        let skill = load_skill(&markdown).unwrap();
        assert_eq!((user.description, user.prompt), expected);
        assert_eq!((system.description, system.system_prompt), expected);
        assert_eq!((skill.metadata.description, skill.content), expected);
    });
}

#[test]
fn a_program_gets_the_models_values_unchanged_with_or_without_a_shell() {
    // A word of a template, and what the program should get for it.
    let hole = select(vec![
        ("{a}", "[@]"),
        ("x{a}y", "[x@y]"),
        ("\"x {a}\"", "[x @]"),
        ("'x {a} \"'", "[x @ \"]"),
        ("\"it's {a}\"", "[it's @]"),
        ("\"$(printf %s. {a})\"", "[@.]"),
    ]);
    for_all(48, (vec(hole, 1..4), any_text(), ANY), |(holes, value, in_shell)| {
        let (words, printed): (Vec<&str>, Vec<&str>) = holes.into_iter().unzip();
        let server = CliServer::new("t")
            .command("printf '[%s]'")
            .tool("show", format!("printf '[%s]' {}", words.join(" ")));
        let server = if in_shell { server.shell(Shell::Sh) } else { server };
        let quoted = format!("'{}'", value.replace('\'', r"'\''"));
        let script = Script::new()
            .then(call("show", json!({"a": value})))
            .then(call("t_execute", json!({"args": format!("{quoted} {quoted}")})))
            .then("Done.");

        let run = run(&Lab::new("values").unwrap(), &Agent::new(script).server(server));
        let stdout =
            |call: usize| plain(&run.all_tool_calls()[call].value.as_ref().unwrap()["stdout"]);
        assert_eq!(stdout(0), printed.concat().replace('@', &value));
        assert_eq!(stdout(1), format!("[{value}][{value}]"));
    });
}

/// Gives these replies in turn. Unlike a script, it goes through the cassette.
struct Replies(Vec<Reply>);

impl Model for Replies {
    fn name(&self) -> String {
        "replies".to_owned()
    }

    fn respond<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, aitest::Result<Reply>> {
        let given = request.messages().filter(|message| message.role() == "assistant").count();
        Box::pin(async move { Ok(self.0[given].clone()) })
    }
}

/// An agent that says each text and echoes each value, and then says `last`.
fn echoing(steps: Vec<(String, Value)>, last: &str) -> Agent {
    let mut replies: Vec<Reply> = steps
        .into_iter()
        .map(|(words, data)| Reply::new(words).call(call("echo", json!({"data": data}))))
        .collect();
    replies.push(Reply::new(last));
    let echo = Tool::new("echo", "Echo", json!({}), |arguments: Value| async move { arguments });
    Agent::new(Replies(replies)).tool(echo)
}

#[test]
fn a_cassette_replays_the_conversation_that_it_recorded() {
    for_all(48, (vec((any_text(), any_json()), 0..4), any_text()), |(steps, last)| {
        let cassettes = tempfile::tempdir().unwrap();
        let lab = |mode: Mode| {
            Lab::options("round trip").mode(mode).cassettes(cassettes.path()).open().unwrap()
        };
        let recording = lab(Mode::Record);
        let recorded = run(&recording, &echoing(steps, &last));
        recording.finish().unwrap();

        let replayed = run(&lab(Mode::Replay), &echoing(Vec::new(), "The model was asked."));
        assert_eq!(replayed.source(), Source::Cassette);
        assert_eq!(replayed.messages(), recorded.messages());
    });
}

#[test]
fn a_conversation_reads_back_from_its_openai_form() {
    for_all(48, (vec((any_text(), any_json()), 0..4), any_text()), |(steps, last)| {
        let lab = Lab::options("messages").mode(Mode::Live).open().unwrap();
        let messages = run(&lab, &echoing(steps, &last)).messages();

        let stored: Vec<Value> = messages.iter().map(Message::to_openai).collect();
        assert_eq!(Message::from_openai(&stored).unwrap(), messages);
    });
}
