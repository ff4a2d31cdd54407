//! A simulated user, and the questions that it is asked.

use serde_json::{Value, json};

use super::question::{JudgeQuestion, data, object_of, string};
use crate::Result;
use crate::model::AnyModel;
use crate::record::{Elicitation, ToolCall};
use crate::support::json::{self, items, text};
use crate::support::setters;

/// A person with a goal, played by a model, for [`Lab::simulate`](crate::Lab::simulate).
#[derive(Clone)]
pub struct User {
    pub(crate) goal: String,
    pub(crate) facts: Value,
    pub(crate) persona: Option<String>,
    pub(crate) provider: Option<AnyModel>,
}

/// Why a simulated conversation ended. It is the user's opinion; checks decide the test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConversationEnd {
    /// The user finished, content.
    GoalMet,
    /// The user finished without what they wanted, or the agent's model was down.
    GaveUp,
    /// The user had spoken as often as they might.
    MaxTurns,
}

/// What was said, by whom: `true` for the user. It holds no tool call.
pub(crate) type Dialogue = Vec<(bool, String)>;

impl User {
    /// A user who wants this.
    pub fn new(goal: impl Into<String>) -> Self {
        Self { goal: goal.into(), facts: json!({}), persona: None, provider: None }
    }

    setters! {
        /// A JSON object of all that the user knows.
        facts: Value;
        /// How the user talks and behaves.
        persona: into String;
        /// The model that plays the user. The default is the suite's judge.
        provider: into AnyModel;
    }

    fn question(
        &self,
        dialogue: &Dialogue,
        asked: &str,
        schema: Value,
    ) -> Result<JudgeQuestion<Value>> {
        let mut role = format!(
            "You play a person who is chatting with an AI assistant. You are not the assistant.\nYour goal: {}\nAll that you know: {}\n\
             State only these facts, and only when they are needed. If you are asked anything else, say that you do not know.",
            self.goal,
            json::write(&self.facts)
        );
        role.extend(self.persona.iter().map(|persona| format!("\nYour manner: {persona}\n")));
        let lines = dialogue.iter().map(|(is_user, said)| {
            format!("{}: {said}", if *is_user { "you" } else { "assistant" })
        });
        let so_far = if dialogue.is_empty() {
            String::new()
        } else {
            data("The chat so far", &Vec::from_iter(lines).join("\n"))?
        };
        Ok(JudgeQuestion::open(&role, so_far + asked, schema))
    }

    pub(crate) fn next_move(&self, dialogue: &Dialogue) -> Result<JudgeQuestion<Value>> {
        let (actions, asked) = match dialogue.is_empty() {
            true => (
                json!(["say"]),
                "Begin the chat. In message, write what you ask the assistant for. Your action is say, and goal_met is false.",
            ),
            false => (
                json!(["say", "finish"]),
                "Make your next move. To answer or to ask for something, your action is say, with your words in message. Only when the assistant has \
                 said that it is done, or cannot do it, your action is finish, with an empty message. goal_met is whether you have what you wanted.",
            ),
        };
        let schema = object_of([
            ("action", json!({"type": "string", "enum": actions})),
            ("message", string()),
            ("goal_met", json!({"type": "boolean"})),
        ]);
        let mut question = self.question(dialogue, asked, schema.clone())?;
        let has_words =
            json!({"properties": {"message": {"pattern": "\\S"}}, "required": ["message"]});
        // A script may leave out what it has no use for.
        let rules = json!({"required": ["action"], "if": {"properties": {"action": {"const": "say"}}}, "then": has_words, "else": {"required": ["goal_met"]}});
        question.accepted = Some(json::with(&schema, rules));
        Ok(question)
    }

    /// A host shows a person the one call that they are to confirm.
    pub(crate) fn confirmation(
        &self,
        dialogue: &Dialogue,
        call: &ToolCall,
    ) -> Result<JudgeQuestion<Value>> {
        let asked = data(
            "The assistant needs your approval for this",
            &crate::record::whole_call(&call.name, &call.arguments),
        )? + "Approve it only if it is what you want.";
        self.question(dialogue, &asked, object_of([("approve", json!({"type": "boolean"}))]))
    }

    pub(crate) fn form(
        &self,
        dialogue: &Dialogue,
        asked: &Elicitation,
    ) -> Result<JudgeQuestion<Value>> {
        let fields =
            asked.schema["properties"].as_object().into_iter().flatten().map(|(name, field)| {
                let kind = Some(text(&field["type"]))
                    .filter(|kind| ["boolean", "integer", "number"].contains(kind))
                    .unwrap_or("string");
                let choices = Some(items(&field["enum"]))
                    .filter(|choices| !choices.is_empty())
                    .map(|choices| [choices, &[Value::Null]].concat());
                let schema = if field["type"] == "array" {
                    json!({"type": ["array", "null"], "items": string()})
                } else {
                    json!({"type": [kind, "null"], "enum": choices})
                };
                (name.clone(), json::compact(schema))
            });
        let schema =
            object_of([("accept", json!({"type": "boolean"})), ("fields", object_of(fields))]);
        let form = format!("{}\n{}", asked.message, json::write(&asked.schema["properties"]));
        self.question(dialogue, &(data("A form appears", &form)? + "Fill it in, with null for what you do not know. To decline, set accept to false."), schema)
    }
}
