//! A model whose replies are written in the test.

use std::sync::Arc;

use parking_lot::Mutex;

use super::responder::{ModelCall, Responder};
use crate::record::{Attempt, Message, Reply, Request, Source};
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
    pub(crate) routes: Vec<ScriptRoute>,
}

#[derive(Clone, Default)]
pub(crate) struct ScriptRoute {
    /// The text to look for in the system prompt. A route without one takes every request.
    pub(crate) key: Option<String>,
    /// Shared, since each run has its own copy of its agent.
    pub(crate) steps: Arc<Vec<Step>>,
    /// Answers once the steps are used up.
    pub(crate) always: Option<Step>,
}

/// One reply of a [`Script`]: text, a call, an array of calls, a [`Reply`], or a function.
#[derive(Clone)]
pub struct Step(pub(crate) StepKind);

#[derive(Clone)]
pub(crate) enum StepKind {
    Fixed(Box<Reply>),
    Function(Callback<Request, Reply>),
}

impl Step {
    /// A step that works out its reply from the request.
    pub fn from_fn<R: Into<Reply>>(
        function: impl Fn(&Request) -> R + Send + Sync + 'static,
    ) -> Self {
        Self(StepKind::Function(callback(move |request| function(&request).into())))
    }
}

impl<R: Into<Reply>> From<R> for Step {
    fn from(reply: R) -> Self {
        Self(StepKind::Fixed(Box::new(reply.into())))
    }
}

impl Script {
    /// A script with no steps yet.
    pub fn new() -> Self {
        Self::of(vec![ScriptRoute::default()])
    }

    /// Adds a step.
    #[must_use]
    pub fn then(mut self, step: impl Into<Step>) -> Self {
        if let Some(route) = self.routes.last_mut() {
            Arc::make_mut(&mut route.steps).push(step.into());
        }
        Self::of(self.routes)
    }

    /// A script that answers every request with `function`, once any steps that you add are used up.
    pub fn from_fn<R: Into<Reply>>(
        function: impl Fn(&Request) -> R + Send + Sync + 'static,
    ) -> Self {
        Self::of(vec![ScriptRoute {
            always: Some(Step::from_fn(function)),
            ..ScriptRoute::default()
        }])
    }

    /// Sends each request to the script whose key is a part of the system prompt.
    pub fn by_system_prompt(routes: impl IntoIterator<Item = (impl Into<String>, Script)>) -> Self {
        let routes = routes.into_iter().map(|(key, script)| ScriptRoute {
            key: Some(key.into()),
            ..script.routes.into_iter().next().unwrap_or_default()
        });
        Self::of(routes.collect())
    }

    fn of(routes: Vec<ScriptRoute>) -> Self {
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
    routes: Vec<RouteLog>,
    /// The route of each request that was answered, in order.
    order: Vec<usize>,
}

#[derive(Clone, Debug)]
struct RouteLog {
    key: Option<String>,
    /// `None` for a function.
    steps: Option<usize>,
    /// Each request, less the messages that it shares with the one before, and their number.
    answered: Vec<(Request, usize)>,
    /// All the messages of the last of those.
    latest: Vec<Arc<Message>>,
}

impl RouteLog {
    fn add(&mut self, request: &Request) {
        let pairs = self.latest.iter().zip(&request.messages);
        let shared = pairs.take_while(|(before, now)| Arc::ptr_eq(before, now)).count();
        self.latest.truncate(shared);
        self.latest.extend_from_slice(&request.messages[shared..]);
        let rest = Request {
            system_prompt: request.system_prompt.clone(),
            messages: request.messages[shared..].to_vec(),
            tools: request.tools.clone(),
            output_schema: request.output_schema.clone(),
            ..Request::default()
        };
        self.answered.push((rest, shared));
    }

    fn requests(&self) -> impl Iterator<Item = Request> {
        self.answered.iter().scan(Vec::new(), |messages, (rest, shared)| {
            messages.truncate(*shared);
            messages.extend_from_slice(&rest.messages);
            Some(Request { messages: messages.clone(), ..rest.clone() })
        })
    }
}

impl ScriptLog {
    pub(crate) fn new(script: &Script) -> Self {
        let routes = script.routes.iter().map(|route| RouteLog {
            key: route.key.clone(),
            steps: route.always.is_none().then_some(route.steps.len()),
            answered: Vec::new(),
            latest: Vec::new(),
        });
        Self { routes: routes.collect(), order: Vec::new() }
    }

    /// The requests that the script has answered.
    pub fn requests(&self) -> Vec<Request> {
        let mut by_route: Vec<_> = self.routes.iter().map(RouteLog::requests).collect();
        self.order.iter().filter_map(|route| by_route[*route].next()).collect()
    }

    /// How many replies it has given.
    pub fn turns_consumed(&self) -> usize {
        self.order.len()
    }

    /// How many steps are left; `None` for a function, which never runs out.
    pub fn turns_remaining(&self) -> Option<usize> {
        let steps: Option<usize> = self.routes.iter().map(|route| route.steps).sum();
        Some(steps?.saturating_sub(self.order.len()))
    }

    /// The log of one route of [`Script::by_system_prompt`].
    pub fn route(&self, key: &str) -> Option<Self> {
        let route = self.routes.iter().find(|route| route.key.as_deref() == Some(key))?;
        Some(Self { order: vec![0; route.answered.len()], routes: vec![route.clone()] })
    }
}

/// A script at one test's position.
pub(crate) struct ScriptPlayer {
    pub(crate) script: Script,
    pub(crate) log: Arc<Mutex<ScriptLog>>,
}

impl ScriptPlayer {
    fn next_step(&self, request: &Request) -> Result<&Step> {
        let index = self.script.route_for(&request.system_prompt)?;
        let route = &self.script.routes[index];
        let mut log = self.log.lock();
        let position = log.routes[index].answered.len();
        let Some(step) = route.steps.get(position).or(route.always.as_ref()) else {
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
        log.routes[index].add(request);
        log.order.push(index);
        Ok(step)
    }
}

impl Responder for ScriptPlayer {
    fn attempt<'a>(&'a self, model_call: ModelCall<'a>) -> BoxFuture<'a, Result<Attempt>> {
        Box::pin(async move {
            let mut reply = match &self.next_step(model_call.request)?.0 {
                StepKind::Fixed(reply) => Reply::clone(reply),
                StepKind::Function(function) => function(model_call.request.clone()).await?,
            };
            reply.usage.get_or_insert_default();
            Ok(Attempt::replied(Source::Script, reply, Some(0.0)))
        })
    }
}
