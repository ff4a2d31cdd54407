use std::sync::Arc;

use parking_lot::Mutex;

use super::{Asking, Request, Responder};
use crate::record::{Attempt, Reply, Source};
use crate::support::{Callback, callback, next_identity, text};
use crate::{BoxFuture, Error, ErrorKind, Result};

/// A model that gives the replies you write. The tools that it calls really run.
///
/// The position in the script belongs to the test, so tests can share one.
///
/// ```
/// use aitest::{Script, call, json};
///
/// let script = Script::new().then(call("set", json!({"key": "a", "value": "1"}))).then("a is 1");
/// ```
#[derive(Clone)]
pub struct Script {
    pub(crate) identity: u64,
    pub(crate) routes: Vec<Route>,
}

#[derive(Clone, Default)]
pub(crate) struct Route {
    /// The text to look for in the system prompt. A route without one takes every request.
    pub(crate) key: Option<String>,
    pub(crate) steps: Vec<Step>,
    /// Answers once the steps are used up.
    pub(crate) always: Option<Callback<Request, Reply>>,
}

/// One reply of a [`Script`]: text, a call, an array of calls, a [`Reply`], or a function.
#[derive(Clone)]
pub struct Step(pub(crate) Callback<Request, Reply>);

impl Step {
    /// A step that works out its reply from the request.
    pub fn from_fn<R: Into<Reply>>(
        function: impl Fn(&Request) -> R + Send + Sync + 'static,
    ) -> Self {
        Self(callback(move |request| function(&request).into()))
    }
}

impl<R: Into<Reply>> From<R> for Step {
    fn from(reply: R) -> Self {
        let reply = reply.into();
        Self(callback(move |_| reply.clone()))
    }
}

impl Script {
    /// A script with no steps yet.
    pub fn new() -> Self {
        Self::of(vec![Route::default()])
    }

    /// Adds a step.
    #[must_use]
    pub fn then(mut self, step: impl Into<Step>) -> Self {
        if let Some(route) = self.routes.last_mut() {
            route.steps.push(step.into());
        }
        Self::of(self.routes)
    }

    /// A script that answers every request with `function`.
    pub fn from_fn<R: Into<Reply>>(
        function: impl Fn(&Request) -> R + Send + Sync + 'static,
    ) -> Self {
        Self::of(vec![Route { always: Some(Step::from_fn(function).0), ..Route::default() }])
    }

    /// Sends each request to the script whose key is a part of the system prompt.
    pub fn by_system_prompt(routes: impl IntoIterator<Item = (impl Into<String>, Script)>) -> Self {
        let routes = routes.into_iter().map(|(key, script)| Route {
            key: Some(key.into()),
            ..script.routes.into_iter().next().unwrap_or_default()
        });
        Self::of(routes.collect())
    }

    fn of(routes: Vec<Route>) -> Self {
        Self { identity: next_identity(), routes }
    }

    fn route_for(&self, system_prompt: &str) -> Result<usize> {
        let fits = |index: &usize| {
            self.routes[*index].key.as_ref().is_none_or(|key| system_prompt.contains(key))
        };
        let keys = |indexes: &[usize]| {
            text::list(
                indexes
                    .iter()
                    .filter_map(|index| self.routes[*index].key.as_ref().map(|k| format!("{k:?}"))),
            )
        };
        let all: Vec<usize> = (0..self.routes.len()).collect();
        let problem = match &all.iter().copied().filter(fits).collect::<Vec<_>>()[..] {
            [only] => return Ok(*only),
            [] => {
                format!("matches none of the script's routes ({}). Add a route for it", keys(&all))
            }
            several => format!(
                "is ambiguous: it matches the routes {}. Use keys that only one prompt holds",
                keys(several)
            ),
        };
        let prompt = text::brief(system_prompt, 120);
        Err(Error::new(ErrorKind::Script, format!("the system prompt {prompt:?} {problem}.")))
    }
}

impl Default for Script {
    fn default() -> Self {
        Self::new()
    }
}

/// What one test has asked of a script. See [`Lab::script`](crate::Lab::script).
#[derive(Clone, Debug, Default)]
pub struct ScriptLog {
    /// Each route's key and number of steps, which is unknown for a function.
    routes: Vec<(Option<String>, Option<usize>)>,
    /// Each request that was answered, with its route.
    answered: Vec<(usize, Request)>,
}

impl ScriptLog {
    pub(crate) fn new(script: &Script) -> Self {
        let size = |route: &Route| route.always.is_none().then_some(route.steps.len());
        let routes = script.routes.iter().map(|route| (route.key.clone(), size(route))).collect();
        Self { routes, answered: Vec::new() }
    }

    /// The requests that the script has answered.
    pub fn requests(&self) -> Vec<&Request> {
        self.answered.iter().map(|(_, request)| request).collect()
    }

    /// How many replies it has given.
    pub fn turns_consumed(&self) -> usize {
        self.answered.len()
    }

    /// How many steps are left; `None` for a function, which never runs out.
    pub fn turns_remaining(&self) -> Option<usize> {
        let steps: Option<usize> = self.routes.iter().map(|(_, steps)| *steps).sum();
        Some(steps?.saturating_sub(self.answered.len()))
    }

    /// The log of one route of [`Script::by_system_prompt`].
    pub fn route(&self, key: &str) -> Option<Self> {
        let index = self.routes.iter().position(|(name, _)| name.as_deref() == Some(key))?;
        let answered = self.answered.iter().filter(|(route, _)| *route == index);
        Some(Self {
            routes: vec![self.routes[index].clone()],
            answered: answered.map(|(_, request)| (0, request.clone())).collect(),
        })
    }
}

/// A script at one test's position.
pub(crate) struct Playback {
    pub(crate) script: Script,
    pub(crate) log: Arc<Mutex<ScriptLog>>,
}

impl Playback {
    fn next_step(&self, request: &Request) -> Result<Callback<Request, Reply>> {
        let index = self.script.route_for(&request.system_prompt)?;
        let route = &self.script.routes[index];
        let mut log = self.log.lock();
        let position = log.answered.iter().filter(|(route, _)| *route == index).count();
        let Some(step) = route.steps.get(position).map(|step| &step.0).or(route.always.as_ref())
        else {
            let which =
                route.key.as_ref().map(|key| format!("'s route {key:?}")).unwrap_or_default();
            let last = request.messages().next_back().map(|last| {
                format!(
                    " The last message was from the {}: {}",
                    last.role(),
                    text::brief(last.content(), 200)
                )
            });
            return Err(Error::new(
                ErrorKind::Script,
                format!(
                    "the script{which} ran out after {}, and the agent needs another reply. Add a step; a run \
                     ends with a step that is text.{}",
                    text::count(position, "step"),
                    last.unwrap_or_default()
                ),
            ));
        };
        log.answered.push((index, request.clone()));
        Ok(step.clone())
    }
}

impl Responder for Playback {
    fn attempt<'a>(&'a self, asking: Asking<'a>) -> BoxFuture<'a, Result<Attempt>> {
        Box::pin(async move {
            let mut reply = self.next_step(asking.request)?(asking.request.clone()).await?;
            reply.usage.get_or_insert_default();
            Ok(Attempt::replied(Source::Script, reply, Some(0.0)))
        })
    }
}
