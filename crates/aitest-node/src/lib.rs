//! The Node addon: carries the bridge's messages. `typescript/src/engine/addon.ts` has the signatures.

use std::cell::RefCell;
use std::sync::Arc;

use aitest::bridge::{self, Handle, Matchers, Waker};
use napi::bindgen_prelude::{AsyncTask, External, ExternalRef, FnArgs, Function, FunctionRef};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Env, Result, Task};
use napi_derive::napi;

type Given = Vec<ExternalRef<Handle>>;
type Matches = FunctionRef<FnArgs<(f64, String)>, bool>;

thread_local! {
    /// The function of the check under way. The engine calls it on this same thread.
    static MATCHES: RefCell<Vec<(Env, Matches)>> = const { RefCell::new(Vec::new()) };
}

#[napi(object, object_from_js = false)]
pub struct Reply {
    pub text: String,
    pub handles: Vec<External<Handle>>,
}

impl From<(String, Vec<Handle>)> for Reply {
    fn from((text, made): (String, Vec<Handle>)) -> Self {
        Self { text, handles: made.into_iter().map(External::new).collect() }
    }
}

fn own(handles: &Given) -> Vec<Handle> {
    handles.iter().map(|handle| Handle::clone(handle)).collect()
}

fn no_matchers() -> Matchers {
    Arc::new(|_, _| false)
}

#[napi(catch_unwind)]
pub fn send(request: String, handles: Given) -> Reply {
    bridge::send(&request, &own(&handles), &no_matchers()).into()
}

#[napi(catch_unwind)]
pub fn send_check(env: Env, request: String, handles: Given, matches: Matches) -> Reply {
    let evaluate: Matchers = Arc::new(|id, value| {
        // Taken out for the call, since a predicate may make a check of its own.
        let Some((env, matches)) = MATCHES.with_borrow_mut(Vec::pop) else { return false };
        let holds =
            matches.borrow_back(&env).and_then(|matches| matches.call((id as f64, value).into()));
        MATCHES.with_borrow_mut(|all| all.push((env, matches)));
        holds.unwrap_or(false)
    });
    MATCHES.with_borrow_mut(|all| all.push((env, matches)));
    let reply = bridge::send(&request, &own(&handles), &evaluate);
    MATCHES.with_borrow_mut(Vec::pop);
    reply.into()
}

/// `wake` keeps Node alive until the job is cancelled.
#[napi(catch_unwind)]
pub fn send_job(request: String, handles: Given, wake: Function<(), ()>) -> Result<Reply> {
    let wake = wake.build_threadsafe_function().build()?;
    let waker: Waker = Box::new(move || {
        wake.call((), ThreadsafeFunctionCallMode::NonBlocking);
    });
    Ok(bridge::send_waking(&request, &own(&handles), waker).into())
}

pub struct Later(String, Vec<Handle>);

impl Task for Later {
    type Output = (String, Vec<Handle>);
    type JsValue = Reply;

    fn compute(&mut self) -> Result<Self::Output> {
        Ok(bridge::send(&self.0, &self.1, &no_matchers()))
    }

    fn resolve(&mut self, _: Env, output: Self::Output) -> Result<Reply> {
        Ok(output.into())
    }
}

#[napi(catch_unwind)]
pub fn send_later(request: String, handles: Given) -> AsyncTask<Later> {
    AsyncTask::new(Later(request, own(&handles)))
}

#[napi(catch_unwind, js_name = "main")]
pub fn run_program(words: Vec<String>) -> u8 {
    aitest::__private::main(words.into_iter().map(Into::into))
}
