//! Replies of labelled lines. A form gives the grammar, so each label is there for the readers below to find.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::{markup::literal, state::ProtocolState};
use crate::domain::{Call, Request, Weight};

/// A number from 0 to 1.
pub const CHANCE: &str = r"/0\.[0-9]{1,2}|1\.0/";
/// The rest of a line, which is not blank.
pub const LINE: &str = r"/[^\x00-\x20][^\x00-\x08\x0a-\x1f]*/";

/// The inside of a JSON string.
pub const JSON_TEXT: &str = r#"/[^"\\\x00-\x20][^"\\\x00-\x1f]*/"#;

pub enum Field {
    /// One line of at most this many tokens.
    Line(&'static str, usize),
    /// The same, after one of these openings if there are any.
    Opened(&'static str, usize, Vec<String>),
    /// A short value, as a Lark expression.
    Value(&'static str, String),
    /// The end of the reply, as a Lark expression and its rules, with the tokens kept for it.
    Rest(&'static str, String, usize),
}

pub struct Form(pub Vec<Field>);

impl Field {
    fn label(&self) -> &'static str {
        let (Self::Line(label, _) | Self::Opened(label, ..) | Self::Value(label, _) | Self::Rest(label, ..)) = self;
        label
    }

    fn tokens(&self) -> usize {
        match self {
            Self::Line(_, tokens) | Self::Opened(_, tokens, _) | Self::Rest(_, _, tokens) => *tokens,
            Self::Value(..) => 0,
        }
    }
}

impl Form {
    /// The most that labels, values and line ends can take. No label has fewer than two letters to a token,
    /// and no value more tokens than a quarter of its expression's length.
    fn fixed_tokens(&self) -> usize {
        let value = |field: &Field| match field {
            Field::Value(_, expression) => expression.len() / 4 + 2,
            Field::Opened(_, _, openings) => openings.iter().map(String::len).max().unwrap_or(0),
            _ => 0,
        };
        self.0.iter().map(|field| field.label().len() / 2 + 4 + value(field)).sum()
    }

    /// The fewest tokens that hold the form, at a few words for each field.
    pub fn least_tokens(&self) -> usize {
        self.fixed_tokens() + 8 * self.0.iter().filter(|field| field.tokens() > 0).count()
    }

    /// The same fields, sharing `limit` in the same proportions.
    fn within(mut self, limit: usize) -> Self {
        let (free, usual) =
            (limit.saturating_sub(self.fixed_tokens()), self.0.iter().map(Field::tokens).sum::<usize>());
        for field in &mut self.0 {
            if let Field::Line(_, tokens) | Field::Opened(_, tokens, _) | Field::Rest(_, _, tokens) = field {
                *tokens = (*tokens * free / usual).max(1);
            }
        }
        self
    }

    /// Binds a request to this form. Its limit is raised if that could not hold the form at all.
    pub fn bind(self, request: Request) -> Request {
        let max_tokens = request.max_tokens.max(self.least_tokens());
        Request { grammar: Some(self.within(max_tokens).grammar()), max_tokens, ..request }
    }

    fn grammar(&self) -> String {
        let mut rules = Vec::new();
        for (index, field) in self.0.iter().enumerate() {
            let label = |after: &str| literal(&format!("{}:{after}", field.label()));
            // Models end their last line in either way.
            let end = if index + 1 == self.0.len() { "END?" } else { "END" };

            let body = match field {
                Field::Opened(_, _, openings) if !openings.is_empty() => {
                    let openings = Vec::from_iter(openings.iter().map(|opening| literal(opening)));
                    format!("{} ({}) line{index} {end}", label(" "), openings.join(" | "))
                }
                Field::Line(..) | Field::Opened(..) => format!("{} line{index} {end}", label(" ")),
                Field::Value(_, value) => format!("{} ({value}) {end}", label(" ")),
                Field::Rest(_, rest, _) => format!("{} {rest}", label("")),
            };
            rules.push(format!("field{index}: {body}"));
            if let Field::Line(_, cap) | Field::Opened(_, cap, _) = field {
                rules.push(format!("line{index}[max_tokens={cap}]: {LINE}"));
            }
        }
        let fields: Vec<_> = (0..self.0.len()).map(|index| format!("field{index}")).collect();
        format!("start: {}\n{}\nEND: /\\n\\n?/\n", fields.join(" "), rules.join("\n"))
    }
}

/// A model with no grammar may put words or a code fence around it.
pub fn first_json<T: DeserializeOwned>(call: &Call) -> Result<T> {
    let output = call.usable()?;
    let from_brace = &output[output.find('{').unwrap_or(0)..];
    T::deserialize(&mut serde_json::Deserializer::from_str(from_brace)).context("it is not a whole plan")
}

/// Everything after the first line that begins with this label. Each earlier line begins with another label or a
/// dash, so a model's own text cannot pose as a field.
pub fn after<'a>(reply: &'a str, label: &str) -> Option<&'a str> {
    let starts = [0].into_iter().chain(reply.match_indices('\n').map(|(at, _)| at + 1));
    starts.into_iter().find_map(|start| labelled(&reply[start..], label))
}

/// What follows this label at the start of `text`. A model with no grammar may put the label in bold.
pub fn labelled<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    match text.strip_prefix("**") {
        Some(bold) => [":**", "**:"].iter().find_map(|end| bold.strip_prefix(label)?.strip_prefix(end)),
        None => text.strip_prefix(label)?.strip_prefix(':'),
    }
}

/// The rest of that line.
pub fn value<'a>(reply: &'a str, label: &str) -> Result<&'a str> {
    let rest = after(reply, label).with_context(|| format!("its reply has no line for `{label}`"))?;
    Ok(rest.split('\n').next().unwrap_or_default().trim())
}

/// The first word of that line, in any case.
pub fn parsed<T: std::str::FromStr>(reply: &str, label: &str) -> Result<T> {
    let word = value(reply, label)?.split_whitespace().next().unwrap_or_default();
    word.trim_start_matches('*')
        .trim_end_matches(['*', '.', ',', ';'])
        .to_lowercase()
        .parse()
        .ok()
        .with_context(|| format!("its `{label}` cannot be read"))
}

impl ProtocolState<'_> {
    /// Warns of lines that ran into their caps. Only a cut in one with a `vital` label can degrade the run.
    pub(super) fn note_cut_lines(&mut self, reply: &str, call: &Call, vital: &[&str]) {
        for line in call.cut_lines() {
            match vital.iter().find(|label| line.trim_start_matches([' ', '-']).starts_with(&format!("{label}:"))) {
                Some(label) => self.warn(
                    self.weight_of_cut(call),
                    format!("The {} in {reply} was cut at its cap.", label.to_lowercase()),
                ),
                None => self.warn(Weight::Marked, format!("A line of {reply} was cut at its cap.")),
            }
        }
    }
}
