//! Reads a model's reasoning markers off its chat template, by having it render replies whose text is known.

use serde_json::{Value, json};

use super::chat_template::ChatTemplate;
use crate::{cabinet::ReasoningMarkers, regex};

const QUESTION: &str = "probe-question";
const REASONING: &str = "probe-reasoning";
const ANSWER: &str = "probe-answer";

/// None if the template shows neither reasoning nor a wrapper around the answer, or does not work.
pub fn markers_of(source: &str) -> Option<ReasoningMarkers> {
    let probe = Probe::new(source)?;
    let rendered = replies_with_reasoning().iter().find_map(|reply| probe.markers_around(reply));
    let named = || probe.asked_for().or_else(|| named_in(source));
    rendered.or_else(named).or_else(|| probe.switched_off(source)).or_else(|| probe.wrapper())
}

/// A reply with reasoning, in each of the shapes that templates take. Some show it only before a tool call.
fn replies_with_reasoning() -> [Value; 4] {
    let fields = |content: &str| {
        json!({ "role": "assistant", "content": content,
                "reasoning_content": REASONING, "reasoning": REASONING, "thinking": REASONING })
    };
    let chunks = json!([{ "type": "thinking", "thinking": REASONING }, { "type": "text", "text": ANSWER }]);
    let blocks = json!([{ "type": "thoughts", "text": REASONING }, { "type": "response", "text": ANSWER }]);
    let mut calls_tool = fields("");
    calls_tool["tool_plan"] = REASONING.into();
    calls_tool["tool_calls"] = json!([{ "id": "1", "type": "function", "function": { "name": "f", "arguments": {} } }]);
    [fields(ANSWER), reply(chunks), reply(json!({ "blocks": blocks })), calls_tool]
}

fn reply(content: Value) -> Value {
    json!({ "role": "assistant", "content": content })
}

/// What a template writes with thinking turned on.
struct Probe {
    template: ChatTemplate,
    /// Before the user's text.
    preamble: String,
    /// After the user's text, to prompt a reply.
    prompt: String,
    /// Between the user's text and an answer that has no reasoning, and after that answer.
    before_answer: String,
    after_answer: String,
}

impl Probe {
    fn new(source: &str) -> Option<Self> {
        let template = ChatTemplate::new(source, "", "", Some(true)).ok()?;
        let (preamble, prompt) = split(&render(&template, None)?, QUESTION)?;
        let plain = after_question(&template, &reply(ANSWER.into())).and_then(|turn| split(&turn, ANSWER));
        let (before_answer, after_answer) = plain.unwrap_or_default();
        Some(Self { template, preamble, prompt, before_answer, after_answer })
    }

    /// The markers that the template writes around the reasoning in `reply`, if it writes that.
    fn markers_around(&self, reply: &Value) -> Option<ReasoningMarkers> {
        let (before, after) = split(&after_question(&self.template, reply)?, REASONING)?;
        // A template that expects text prints any other content as data.
        let (close, rest) = split_marker(&after).filter(|(close, _)| !close.starts_with(['"', '\'']))?;
        let (bridge, end) = rest.split_once(ANSWER).unwrap_or((self.answer_header(), &self.after_answer));
        // After an answer with no header comes only the end of the turn.
        let end = if bridge.trim().is_empty() { "" } else { leading_tag(end) };
        Some(ReasoningMarkers::new(self.opener(&before, close)?, close, bridge, end))
    }

    /// The end of `before`, which is all that stands between the user's text and the reasoning.
    fn opener<'a>(&'a self, before: &'a str, close: &str) -> Option<&'a str> {
        let beyond_prompt = before.strip_prefix(&self.prompt);
        let beyond_plain_turn = (!self.before_answer.is_empty()).then(|| difference(before, &self.before_answer));
        let added_by_prompt = self.prompt.strip_prefix(before).filter(|added| !added.contains(close));
        let candidates = [beyond_prompt, beyond_plain_turn, added_by_prompt, Some(from_last_tag(before))];
        candidates.into_iter().flatten().find(|opener| !opener.trim().is_empty())
    }

    /// What a turn has before its answer that the prompt leaves for the model to write.
    fn answer_header(&self) -> &str {
        self.before_answer.strip_prefix(&self.prompt).unwrap_or_default()
    }

    /// With thinking turned off, a template may end its prompt with reasoning that is empty.
    fn switched_off(&self, source: &str) -> Option<ReasoningMarkers> {
        let (_, prompt) = split(&render(&ChatTemplate::new(source, "", "", Some(false)).ok()?, None)?, QUESTION)?;
        let added = prompt.strip_prefix(&self.prompt)?;
        let close = tags(added).skip(1).last()?;
        Some(ReasoningMarkers::new(&added[..close.start()], close.as_str(), &added[close.end()..], ""))
    }

    fn wrapper(&self) -> Option<ReasoningMarkers> {
        let markers = ReasoningMarkers::new("", "", self.answer_header(), leading_tag(&self.after_answer));
        Some(markers).filter(ReasoningMarkers::wraps_answer)
    }

    /// A system prompt may ask for the answer between two tags, as `[BEGIN ANSWER] ... [END ANSWER]`.
    /// Whatever comes before them is reasoning.
    fn asked_for(&self) -> Option<ReasoningMarkers> {
        let found = regex!(r"(\[BEGIN [A-Z ]+\]) *\.\.\. *(\[END [A-Z ]+\])").captures(&self.preamble)?;
        Some(ReasoningMarkers::new("", &found[1], "\n", &found[2]))
    }
}

/// Many templates strip reasoning from a reply and never write it, but they name its tags to do so.
fn named_in(source: &str) -> Option<ReasoningMarkers> {
    let openers = tags(source).map(|tag| tag.as_str()).filter(|tag| regex!("(?i)think|thought|reason").is_match(tag));
    let mut pairs = openers.flat_map(|open| closers(open).map(|close| (open, close)));
    let (open, close) = pairs.find(|(open, close)| open != close && source.contains(close))?;
    Some(ReasoningMarkers::new(open, &close, "\n\n", ""))
}

/// The ways in which the tag that closes `open` is spelled.
fn closers(open: &str) -> [String; 3] {
    let slashed = regex!(r"^.\|?").replace(open, "$0/");
    [slashed, regex!("begin|start").replace(open, "end"), regex!("BEGIN|START").replace(open, "END")].map(String::from)
}

/// A conversation of one question, with its `reply` or else the prompt for one.
fn render(template: &ChatTemplate, reply: Option<&Value>) -> Option<String> {
    let question = json!({ "role": "user", "content": QUESTION });
    template.render_any(&Vec::from_iter([Some(&question), reply].into_iter().flatten()), reply.is_none()).ok()
}

fn after_question(template: &ChatTemplate, reply: &Value) -> Option<String> {
    split(&render(template, Some(reply))?, QUESTION).map(|(_, after)| after)
}

fn split(text: &str, at: &str) -> Option<(String, String)> {
    text.split_once(at).map(|(before, after)| (before.into(), after.into()))
}

/// Such as `<|end|>` and `[THINK]`.
fn tags(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    regex!(r#"<[^<>\s'"]+>|\[[^\[\]\s'"]+\]"#).find_iter(text)
}

/// All of `text` if it has none.
pub fn from_last_tag(text: &str) -> &str {
    &text[tags(text).last().map_or(0, |tag| tag.start())..]
}

/// Empty if `text` begins with anything else.
fn leading_tag(text: &str) -> &str {
    tags(text.trim_start()).next().filter(|tag| tag.start() == 0).map_or("", |tag| tag.as_str())
}

/// The marker that `text` begins with, which is a tag or else the rest of a line, and what follows it.
fn split_marker(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let line = text.split(ANSWER).next()?.lines().next()?.trim_end();
    let marker = Some(leading_tag(text)).filter(|tag| !tag.is_empty()).unwrap_or(line);
    Some(text.split_at(marker.len()))
}

/// `text` from the tag or word in which it first differs from `other`.
fn difference<'a>(text: &'a str, other: &str) -> &'a str {
    let mut words = regex!(r"[<\[]?[^<>\[\]\s]*[>\]]?\s*").find_iter(text);
    words.find(|word| !other.starts_with(&text[..word.end()])).map_or("", |word| &text[word.start()..])
}
