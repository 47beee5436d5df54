//! A client's messages as a question, the turns before it, and documents.
//!
//! All of it is the user's text, a system message too, and none is left out. Answers never become documents, or the
//! checks would take a model's figures for the user's own.

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    documents,
    domain::{Document, Earlier, EarlierAnswer, Refusal, text},
    driver::long_text::{self, LONGEST_ASKING, LONGEST_QUESTION},
    refuse,
    web::serve::extract::{self, MOST_FILES},
};

pub struct Conversation {
    pub question: String,
    pub documents: Vec<Document>,
    pub earlier: Option<Earlier>,
    /// A saved run, which stands for the earlier turns.
    pub follow_up: Option<String>,
}

/// A message of either API, or another item of a response's input.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    #[serde(rename = "type")]
    kind: Option<String>,
    role: String,
    content: Value,
    tool_calls: Option<Vec<Value>>,
}

/// What the user said, and the reply if there has been one. Either may be several messages.
#[derive(Default)]
struct Turn {
    asked: Vec<String>,
    answered: Vec<String>,
}

#[derive(Default)]
struct Transcript {
    instructions: Vec<String>,
    earlier: Vec<Turn>,
    last: Turn,
    /// Each with its name. Clients send a file again with later turns.
    files: IndexSet<(String, Vec<u8>)>,
}

impl Message {
    pub fn new(role: &str, text: String) -> Self {
        Self { role: role.into(), content: text.into(), ..Self::default() }
    }
}

impl Conversation {
    /// `parameter` is what the request calls its `messages`.
    pub fn read(parameter: &str, instructions: Option<String>, messages: Vec<Message>) -> Result<Self> {
        let mut transcript = Transcript::default();
        transcript.add(Message::new("system", instructions.unwrap_or_default()))?;
        for (place, message) in messages.into_iter().enumerate() {
            transcript.add(message).with_context(|| format!("{parameter}[{place}]")).map_err(Refusal::of)?;
        }
        let Transcript { instructions, earlier, last, files } = transcript;
        if last.asked.is_empty() || !last.answered.is_empty() {
            refuse!("`{parameter}` must end with a question from the user");
        } else if files.len() > MOST_FILES {
            refuse!("a question may have {MOST_FILES} files");
        }
        let mut documents = documents::read_bytes(named_apart(files))?;
        let earlier = earlier_turns(earlier, &mut documents)?;
        let question = question(last.asked.join("\n\n"), instructions.join("\n\n"), &mut documents)?;
        Ok(Self { question, documents, earlier, follow_up: None })
    }
}

impl Transcript {
    fn add(&mut self, Message { kind, role, content, tool_calls }: Message) -> Result<()> {
        match kind.as_deref() {
            None | Some("message") => {}
            // Another model's, in a chat that has changed to this one.
            Some("reasoning") => return Ok(()),
            Some(kind) => bail!("the council does not support items of type `{kind}`"),
        }
        ensure!(tool_calls.is_none_or(|calls| calls.is_empty()), "the council does not support `tool_calls`");
        let text = text::typed("a message", &self.read_content(content)?)?;
        match role.as_str() {
            "system" | "developer" | "user" | "assistant" if text.is_empty() => {}
            "system" | "developer" => self.instructions.push(text),
            "assistant" => self.last.answered.push(text),
            "user" if self.last.answered.is_empty() => self.last.asked.push(text),
            "user" => {
                self.earlier.push(std::mem::replace(&mut self.last, Turn { asked: vec![text], ..Turn::default() }))
            }
            role => bail!("the council does not support the role `{role}`"),
        }
        Ok(())
    }

    /// Gives its text, and keeps its files.
    fn read_content(&mut self, content: Value) -> Result<String> {
        let parts = match content {
            Value::Null => return Ok(String::new()),
            Value::String(text) => return Ok(text),
            Value::Array(parts) => parts,
            _ => bail!("`content` must be a string or a list of parts"),
        };
        let mut texts = Vec::new();
        for part in &parts {
            match part["type"].as_str().unwrap_or("text") {
                "text" | "input_text" | "output_text" => texts.push(string(part, "text")?),
                "refusal" => texts.push(string(part, "refusal")?),
                "file" => _ = self.files.insert(file(&part["file"])?),
                "input_file" => _ = self.files.insert(file(part)?),
                kind => bail!("the council reads only text and files, and not a part of type `{kind}`"),
            }
        }
        Ok(texts.join("\n\n"))
    }
}

fn string<'a>(part: &'a Value, field: &str) -> Result<&'a str> {
    part[field].as_str().with_context(|| format!("a part lacks its `{field}`"))
}

/// Its name and bytes. `file_data` is a data URL, or bare base64.
fn file(part: &Value) -> Result<(String, Vec<u8>)> {
    let name = part["filename"].as_str().unwrap_or("attachment");
    let data = part["file_data"].as_str();
    let data = data.context("the council keeps and fetches no files; give `file_data`, not `file_id` or `file_url`")?;
    let encoded: String = data.split_once(";base64,").map_or(data, |(_, encoded)| encoded).split_whitespace().collect();
    let bytes = BASE64_STANDARD.decode(encoded).with_context(|| format!("the `file_data` of {name} is not base64"))?;
    Ok((extract::file_name(name)?.into(), bytes))
}

/// A chat may hold several versions of a file. The last keeps the name.
fn named_apart(files: IndexSet<(String, Vec<u8>)>) -> Vec<(String, Vec<u8>)> {
    let mut named = Vec::<(String, _)>::new();
    for (mut name, bytes) in files.into_iter().rev() {
        if named.iter().any(|(taken, _)| *taken == name) {
            name = format!("earlier {} {name}", named.len());
        }
        named.push((name, bytes));
    }
    named.reverse();
    named
}

fn earlier_turns(turns: Vec<Turn>, documents: &mut Vec<Document>) -> Result<Option<Earlier>> {
    let (mut questions, mut older) = (Vec::new(), Vec::new());
    for (Turn { asked, answered }, number) in turns.into_iter().zip(1..) {
        let name = format!("earlier message {number}");
        questions.push(within(LONGEST_QUESTION, asked.join("\n\n"), &name, documents)?);
        older.push(EarlierAnswer { answer: answered.join("\n\n"), errors: Vec::new() });
    }
    Ok(older.pop().map(|last| Earlier { questions, answer: last.answer, older, ..Earlier::default() }))
}

/// Instructions go with the question. If the two are too long for a seat, long instructions give way first.
fn question(asked: String, instructions: String, documents: &mut Vec<Document>) -> Result<String> {
    const LABEL: &str = "\n\nStanding instructions:\n";
    if instructions.is_empty() {
        return Ok(asked);
    }
    let room_beside = |text: &str| LONGEST_QUESTION.saturating_sub(text.chars().count() + LABEL.len());
    let instructions = within(room_beside(&asked).max(LONGEST_ASKING), instructions, "the system message", documents)?;
    Ok(within(room_beside(&instructions), asked, "the last message", documents)? + LABEL + &instructions)
}

fn within(longest: usize, text: String, name: &str, documents: &mut Vec<Document>) -> Result<String> {
    let (asked, document) = long_text::split_over(longest, name, text)?;
    documents.extend(document);
    Ok(asked)
}
