//! The calculator in the decoder: it decides where a result is due, and rewrites what the model drafts there.
//!
//! The draft is read first, since only it shows the text's style, and whether a factor was left unwritten.

use std::sync::OnceLock;

use super::{
    Evidence,
    figures::{self, Edit, KnownFigures},
    parse::{Kind, Notation, ParsedText, Token},
};
use crate::{
    domain::{ComputedFigure, Held, Message, Reviser, Revision, Role},
    regex,
};

/// Working further back than this many bytes is not looked for.
const REACH: usize = 2000;
/// A result or a step is judged once this many bytes of it are held, ended or not.
const LONGEST_DRAFT: usize = 240;
/// What is written after an amount, for the model to go on with its working.
const PROBE: &str = " (calculated as";

/// The recent text of a reply, which is held from the byte `start` on.
struct Draft<'a> {
    text: &'a str,
    parsed: ParsedText<'a>,
    start: usize,
    /// No more can be waited for.
    is_over: bool,
    is_probe: bool,
}

impl Draft<'_> {
    fn held(&self) -> &str {
        &self.text[self.start..]
    }
}

pub struct Calculator {
    prompt: String,
    evidence: OnceLock<Evidence<'static>>,
}

impl Calculator {
    pub fn for_prompt(messages: &[Message]) -> Box<dyn Reviser> {
        Box::new(Self { prompt: user_text(messages), evidence: OnceLock::new() })
    }

    fn known(&self) -> &KnownFigures {
        &self.evidence.get_or_init(|| Evidence::new([("", &self.prompt)])).known
    }

    /// The result after some working, or its next step.
    fn revise_result(&self, draft: &Draft<'_>) -> Revision {
        // The words up to the end of its clause may give its scale or period.
        if !draft.is_over && !regex!(r"\S.*\n|[=≈|]|\\approx|[^\\](?:[.;:]\s|,\s\S+\s)").is_match(draft.held()) {
            return Revision::Wait;
        }
        match figures::recompute(draft.text, &draft.parsed, draft.start, self.known()) {
            Some((edits, end)) => self.write(draft, &edits, independent_end(&draft.parsed, end), ""),
            None => Revision::Keep,
        }
    }

    /// An amount in prose. If nothing accounts for it, the model is asked for its working, which is kept if it is any.
    fn revise_amount(&self, draft: &Draft<'_>) -> Revision {
        let (held, text) = (draft.held(), draft.text);
        let tokens = draft.parsed.sentences.iter().flat_map(|sentence| &sentence.tokens);
        let mut ahead = tokens.skip_while(|token| token.end() <= draft.start);
        let (amount, next, later) = (ahead.next().filter(|token| token.figure().is_some()), ahead.next(), ahead.next());
        let is_whole = later.is_some() || (next.is_some() && held.ends_with(' ')) || held.contains(['=', '≈', '\n']);
        let is_in_digits = held.chars().all(|c| c.is_ascii_digit() || ".,".contains(c));
        let amount = match amount {
            _ if !held.starts_with(|c: char| c.is_ascii_digit()) => return Revision::Keep,
            _ if !draft.is_over && (is_in_digits || !is_whole) => return Revision::Wait,
            Some(amount) => amount,
            None => return Revision::Keep,
        };
        let (written, rest) = (&text[draft.start..amount.end()], &text[amount.end()..]);
        if next.is_none_or(|next| next.text != "(") {
            return match figures::is_unexplained(&draft.parsed, draft.start, self.known()) {
                true => Revision::Probe(format!("{written}{PROBE}")),
                false => Revision::Keep,
            };
        }
        let is_closed = rest.matches(')').count() >= rest.matches('(').count() || rest.contains(['=', '≈', '\n']);
        if !is_closed && !draft.is_over {
            return Revision::Wait;
        }
        let is_probe = draft.is_probe;
        let revision = match figures::recompute_ahead(text, &draft.parsed, draft.start, self.known(), is_probe) {
            Some((edit, working)) if is_probe && is_closed => {
                self.write(draft, &[edit], Some(amount.end()), &format!(" ({})", &text[working]))
            }
            Some((edit, _)) if is_closed => self.write(draft, &[edit], None, ""),
            _ => Revision::Keep,
        };
        if is_probe && revision == Revision::Keep { Revision::Write(written.into(), Vec::new()) } else { revision }
    }

    /// The draft with its edits. If they change it or there is `more`, it stops at `end`.
    fn write(&self, draft: &Draft<'_>, edits: &[Edit], end: Option<usize>, more: &str) -> Revision {
        let text = draft.text;
        let is_changed = |edit: &Edit| text[edit.at.clone()] != edit.text;
        if Notation::doubt(text).is_some() || edits.iter().any(|edit| is_changed(edit) && self.is_reported(edit, text))
        {
            return Revision::Keep;
        }
        let (mut written, mut copied, mut computed) = (String::new(), draft.start, Vec::new());
        for edit in edits {
            written.extend([&text[copied..edit.at.start], &edit.text]);
            copied = edit.at.end;
            let replaced = is_changed(edit).then(|| text[edit.figure.clone()].to_owned());
            let result = [&text[edit.figure.start..edit.at.start], &edit.text, &text[copied..edit.figure.end]];
            computed.push(ComputedFigure { working: edit.working.clone(), result: result.concat(), replaced });
        }
        let end = end.filter(|_| !more.is_empty() || edits.iter().any(is_changed));
        written += end.map_or(&text[copied..], |end| text[copied..end].trim_end_matches(' '));
        Revision::Write(written + more, computed)
    }

    /// Whether the prompt has this same working and result, so that the model is reporting someone else's sum.
    fn is_reported(&self, edit: &Edit, text: &str) -> bool {
        let mut lines = self.prompt.lines().filter(|line| line.contains(&text[edit.at.clone()]));
        lines.any(|line| {
            let given = ParsedText::of(line).figures;
            edit.operands.iter().all(|operand| given.iter().any(|figure| figure.low == *operand))
                && figures::has_working(line)
        })
    }
}

impl Reviser for Calculator {
    fn holds_after(&self, text: &str) -> bool {
        let line = text.rsplit('\n').next().unwrap_or_default();
        // Tokenizers keep the space or the currency before a number apart from its digits.
        let may_lead_to_amount = line.ends_with([' ', '$', '€', '£']) && !line.contains(['\\', '|']);
        (may_lead_to_amount || awaits_result(text)) && !is_verbatim(text)
    }

    fn revise(&self, text: &str, Held { text: held, is_last, is_probe }: Held<'_>) -> Revision {
        let (before, is_over) = (recent(text), is_last || held.len() > LONGEST_DRAFT);
        let whole = format!("{before}{held}");
        let draft = Draft { text: &whole, parsed: ParsedText::of(&whole), start: before.len(), is_over, is_probe };
        if awaits_result(text) { self.revise_result(&draft) } else { self.revise_amount(&draft) }
    }
}

/// All that a model was asked, apart from its instructions.
pub fn user_text(messages: &[Message]) -> String {
    messages.iter().filter(|message| message.role == Role::User).map(|message| &*message.content).collect()
}

fn awaits_result(text: &str) -> bool {
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(16))..];
    regex!(r"(?:[=≈→|]|\\approx| is| equals| gives)[^\w\n]{0,3}$").is_match(end)
        && figures::awaits_result(&ParsedText::of(recent(text)))
}

/// The last whole lines that are within reach.
fn recent(text: &str) -> &str {
    let start = text.ceil_char_boundary(text.len().saturating_sub(REACH));
    if start == 0 { text } else { text[start..].split_once('\n').map_or(&text[start..], |(_, lines)| lines) }
}

/// Whether `text` ends inside code or a quotation.
fn is_verbatim(text: &str) -> bool {
    let line = text.rsplit('\n').next().unwrap_or_default();
    let is_open = |text: &str, mark: &str| text.matches(mark).count() % 2 == 1;
    let in_fence = text.lines().filter(|line| regex!(r"^\s*(?:```|~~~)").is_match(line)).count() % 2 == 1;
    in_fence
        || is_open(line, "`")
        || is_open(line, "\"")
        || line.rfind('“') > line.rfind('”')
        || line.trim_start().starts_with('>')
}

/// Where the text from `end` on may begin to depend on the figure before it. One word is kept, since a model that is
/// left at a digit may add another.
fn independent_end(parsed: &ParsedText<'_>, end: usize) -> Option<usize> {
    let mut later = parsed.sentences.iter().flat_map(|sentence| &sentence.tokens).filter(|token| token.start >= end);
    later.find_map(|token: &Token<'_>| match token.kind {
        Kind::Word => Some(token.end()),
        Kind::Figure(_) => Some(token.start),
        _ => None,
    })
}
