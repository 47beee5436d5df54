//! A model's Markdown, made safe to show, with its findings marked in place.
//!
//! Raw HTML stays text, an image becomes its description and address, and only a link to http(s) stays a link.

mod compose;
mod docx;
mod embeds;
mod markdown;
#[cfg(test)]
mod tests;

use std::ops::Range;

use minijinja::HtmlEscape;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd, html};
use serde::Serialize;

pub use self::{compose::Item, embeds::EmbedEscaper, markdown::escape};
use crate::{
    cabinet::digest,
    domain::{Finding, FindingKind},
    regex,
};

/// Quotes, lists and emphasis inside this many others are flattened, since each level rewrites all that is in it.
const DEEPEST: usize = 16;

/// A finding that is marked in the text.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Flag<'a> {
    /// Its number in the list under the text. A sound citation has none.
    pub number: Option<usize>,
    #[serde(flatten)]
    pub finding: &'a Finding,
}

/// Parsed text, from which nothing unsafe can be written.
#[derive(Default)]
pub struct Prose<'a> {
    pieces: Vec<Piece<'a>>,
}

struct Piece<'a> {
    event: Event<'a>,
    flag: Option<Flag<'a>>,
    /// The flag's number follows this piece.
    ends_flag: bool,
}

impl<'a> Flag<'a> {
    /// The errors and the unproven claims among `findings`, gravest first.
    pub fn all(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Self> {
        let mut flagged: Vec<_> = findings.into_iter().filter(|found| found.kind < FindingKind::Caveat).collect();
        flagged.sort_by_key(|finding| finding.kind);
        (1..).zip(flagged).map(|(number, finding)| Self { number: Some(number), finding }).collect()
    }

    /// A citation is also a button, which opens its passage.
    fn tags(&self, is_last: bool) -> (String, String) {
        let (mut open, mut close) = (String::new(), String::new());
        if let Some(number) = self.number {
            open = format!(r#"<mark class="{}" title="{}">"#, self.finding.kind, HtmlEscape(&self.finding.message));
            close = if is_last { format!("<sup>{number}</sup></mark>") } else { "</mark>".into() };
        }
        match passage_element(self.finding) {
            Some(id) => {
                (format!(r#"<button type="button" class="citation" popovertarget="{id}">{open}"#), close + "</button>")
            }
            None => (open, close),
        }
    }

    /// Where its words stand in `text`. Redaction moves them, and a seat may have several texts, so the recorded
    /// place is trusted only if the words are there. Words that could be in two places are marked in neither.
    fn place_in(&self, text: &str) -> Option<Range<usize>> {
        let Finding { at, text: words, .. } = self.finding;
        at.clone().filter(|at| text.get(at.clone()) == Some(words)).or_else(|| {
            let start = text.find(words.as_str()).filter(|start| text.rfind(words.as_str()) == Some(*start))?;
            Some(start..start + words.len())
        })
    }
}

/// The id of the element that shows a citation's passage. A page may hold several runs, and a blind one must not tell
/// which is which, so it comes from the finding alone.
pub fn passage_element(finding: &Finding) -> Option<String> {
    Some(format!("cited-{}", digest::key(&(finding.source.as_ref()?, &finding.text, &finding.message))))
}

impl<'a> Prose<'a> {
    pub fn new(text: &'a str, flags: &[Flag<'a>]) -> Self {
        Self::part(text, 0..text.len(), flags)
    }

    /// A part of the text that the flags were found in.
    pub fn part(whole: &'a str, part: Range<usize>, flags: &[Flag<'a>]) -> Self {
        let within = |at: Range<usize>| at.start.saturating_sub(part.start)..at.end.saturating_sub(part.start);
        let places: Vec<_> = flags.iter().filter_map(|flag| Some((within(flag.place_in(whole)?), *flag))).collect();
        let text = &whole[part.clone()];
        let mut pieces = Vec::new();
        for (event, source) in safe_events(text) {
            let flag_over = |range: &Range<usize>| {
                places.iter().find(|(at, _)| at.start < range.end && range.start < at.end).map(|(_, flag)| *flag)
            };
            let mut push = |event, flag| pieces.push(Piece { event, flag, ends_flag: false });
            match event {
                Event::Text(words) if *words == text[source.clone()] => {
                    let edges = places.iter().flat_map(|(at, _)| [at.start, at.end]).filter(|at| source.contains(at));
                    let mut cuts: Vec<_> = edges.chain([source.start, source.end]).collect();
                    cuts.sort_unstable();
                    cuts.dedup();
                    for range in cuts.windows(2).map(|pair| pair[0]..pair[1]) {
                        push(Event::Text(text[range.clone()].into()), flag_over(&range));
                    }
                }
                Event::Text(_) | Event::Code(_) => push(event, flag_over(&source)),
                _ => push(event, None),
            }
        }
        for flag in flags.iter().filter(|flag| flag.number.is_some()) {
            if let Some(last) = pieces.iter_mut().rfind(|piece| piece.flag.is_some_and(|on| on.number == flag.number)) {
                last.ends_flag = true;
            }
        }
        Self { pieces }
    }

    /// With each flag's number after its words, in brackets.
    fn events(&self) -> impl Iterator<Item = Event<'a>> {
        self.pieces.iter().flat_map(|Piece { event, flag, ends_flag }| {
            let number = flag.filter(|_| *ends_flag).and_then(|flag| flag.number);
            [event.clone()].into_iter().chain(number.map(|number| Event::Text(format!(" [{number}]").into())))
        })
    }

    pub fn html(&self) -> String {
        let raw = |markup: String| Some(Event::InlineHtml(markup.into()));
        let events = self.pieces.iter().flat_map(|Piece { event, flag, ends_flag }| match (event, flag) {
            (_, Some(flag)) => {
                let (open, close) = flag.tags(*ends_flag);
                [raw(open), Some(event.clone()), raw(close)]
            }
            // The title shows where the link really leads.
            (Event::Start(Tag::Link { dest_url, .. }), _) => [
                raw(format!(r#"<a href="{0}" title="{0}" rel="noreferrer nofollow">"#, HtmlEscape(dest_url))),
                None,
                None,
            ],
            (Event::Start(Tag::Table(_)), _) => [raw(r#"<div class="scroll">"#.into()), Some(event.clone()), None],
            (Event::End(TagEnd::Table), _) => [Some(event.clone()), raw("</div>".into()), None],
            _ => [Some(event.clone()), None, None],
        });
        let mut page = String::new();
        html::push_html(&mut page, events.flatten());
        page
    }
}

/// Each event with the bytes that it came from, which are empty for words that are added here.
fn safe_events(text: &str) -> Vec<(Event<'_>, Range<usize>)> {
    let parser = Parser::new_ext(text, Options::ENABLE_TABLES);
    // The parser would drop these, and a model writes its list of references so.
    let mut references: Vec<_> = parser.reference_definitions().iter().map(|(_, link)| link.span.clone()).collect();
    references.sort_by_key(|span| span.start);

    let words = |words: String| Event::Text(words.into());
    // What stands in for the end of each open tag, where the tag itself was replaced, and how deep it is.
    let (mut events, mut endings) = (Vec::new(), Vec::<(_, usize)>::new());
    for (event, source) in parser.into_offset_iter() {
        events.push(match event {
            Event::Start(tag) => {
                let depth = endings.last().map_or(0, |(_, depth)| *depth) + usize::from(tag != Tag::Item);
                let (start, end) = match tag {
                    Tag::Link { link_type, ref dest_url, .. } if link_type != LinkType::Email && is_web(dest_url) => {
                        kept(tag)
                    }
                    Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => {
                        (words("<".into()), words(">".into()))
                    }
                    Tag::Link { dest_url, .. } => (words(String::new()), words(format!(" ({dest_url})"))),
                    Tag::Image { dest_url, .. } => (words("[image: ".into()), words(format!("] ({dest_url})"))),
                    // In 12*400*50 the stars multiply.
                    Tag::Emphasis | Tag::Strong if is_arithmetic(text, &source) => {
                        let stars = words(if tag == Tag::Strong { "**" } else { "*" }.into());
                        (stars.clone(), stars)
                    }
                    Tag::Item if depth > DEEPEST => (Event::HardBreak, words(String::new())),
                    Tag::BlockQuote(_) | Tag::List(_) | Tag::Emphasis | Tag::Strong if depth > DEEPEST => {
                        (words(String::new()), words(String::new()))
                    }
                    // A viewer may run a block that names a language.
                    Tag::HtmlBlock | Tag::CodeBlock(_) => kept(Tag::CodeBlock(CodeBlockKind::Indented)),
                    // The text's headings rank below the page's own.
                    Tag::Heading { level, .. } => {
                        let level = if level <= HeadingLevel::H3 { HeadingLevel::H3 } else { HeadingLevel::H4 };
                        kept(Tag::Heading { level, id: None, classes: Vec::new(), attrs: Vec::new() })
                    }
                    // An alignment would be written as an inline style.
                    Tag::Table(columns) => kept(Tag::Table(vec![pulldown_cmark::Alignment::None; columns.len()])),
                    _ => kept(tag),
                };
                endings.push((end, depth));
                (start, 0..0)
            }
            Event::End(_) => (endings.pop().map_or(event, |(end, _)| end), 0..0),
            Event::Html(markup) | Event::InlineHtml(markup) => (Event::Text(markup), source),
            // A model ends a line where it means one to end.
            Event::SoftBreak => (Event::HardBreak, source),
            _ => (event, source),
        });
    }
    for span in references {
        let (start, end) = kept(Tag::Paragraph);
        events.extend([(start, 0..0), (Event::Text(text[span.clone()].into()), span), (end, 0..0)]);
    }
    events
}

fn kept(tag: Tag<'_>) -> (Event<'_>, Event<'_>) {
    let end = Event::End(tag.to_end());
    (Event::Start(tag), end)
}

fn is_web(address: &str) -> bool {
    regex!(r#"^(?i-u:https?)://[^\s\p{Cc}<>\\`|"]+$"#).is_match(address)
}

/// Whether the emphasis at `source` opens or closes between two operands.
fn is_arithmetic(text: &str, source: &Range<usize>) -> bool {
    let operand = |c: char| c.is_ascii_alphanumeric();
    text[source.start..].starts_with('*')
        && (text[..source.start].ends_with(|c| operand(c) || c == ')' || c == '%')
            || text[source.end..].starts_with(operand))
}
