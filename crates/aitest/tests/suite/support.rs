use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use aitest::{Agent, McpServer, Provider, Script, Value, json};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_aitest");

pub fn kv() -> McpServer {
    McpServer::stdio([PROGRAM, "serve", "kv"]).name("kv")
}

pub fn bank() -> McpServer {
    McpServer::stdio([PROGRAM, "serve", "bank"]).name("bank")
}

pub fn banker(script: Script) -> Agent {
    Agent::new(script).name("banker").server(bank())
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn published(name: &str, arguments: &[&str]) -> McpServer {
    let program =
        repository().join(format!("tests/counterparts/node_modules/.bin/mcp-server-{name}"));
    assert!(program.exists(), "server-{name} is missing; scripts/test installs it");
    McpServer::stdio([&[program.to_str().unwrap()], arguments].concat())
}

pub fn filesystem(folder: &str) -> McpServer {
    published("filesystem", &[folder])
}

/// The message that `check` panics with.
pub fn failure<T>(check: impl FnOnce() -> T) -> String {
    let Err(panic) = catch_unwind(AssertUnwindSafe(check)) else { panic!("the check passed") };
    *panic.downcast::<String>().unwrap()
}

/// An OpenAI-compatible endpoint on loopback that gives these answers, and then closes its port.
pub struct Endpoint {
    pub provider: Provider,
    pub requests: Arc<Mutex<Vec<Value>>>,
}

pub fn endpoint(answers: impl IntoIterator<Item = (u16, Value)>) -> Endpoint {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("http://{}/v1", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let (answers, seen) = (Vec::from_iter(answers), requests.clone());
    std::thread::spawn(move || {
        for (status, answer) in answers {
            let mut client = BufReader::new(listener.accept().unwrap().0);
            let head =
                client.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let length =
                head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
            let mut body = vec![0; length.unwrap()];
            client.read_exact(&mut body).unwrap();
            seen.lock().unwrap().push(serde_json::from_slice(&body).unwrap());
            let reply = format!(
                "HTTP/1.1 {status} X\r\nconnection: close\r\nretry-after: 0\r\n\r\n{answer}"
            );
            client.get_mut().write_all(reply.as_bytes()).unwrap();
        }
    });
    Endpoint {
        provider: Provider::new("openai/gpt-4o-mini").api_base(base).api_key("sk-rust-suite-key"),
        requests,
    }
}

fn completion(message: Value) -> (u16, Value) {
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100});
    (200, json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}))
}

pub fn says(text: &str) -> (u16, Value) {
    completion(json!({"role": "assistant", "content": text}))
}

pub fn calls(tool: &str, arguments: Value) -> (u16, Value) {
    let call = json!({"id": "", "function": {"name": tool, "arguments": arguments.to_string()}});
    completion(json!({"role": "assistant", "content": null, "tool_calls": [call]}))
}
