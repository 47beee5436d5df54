//! Reads a text once into sentences, tokens and figures, for every check to share.

mod context;
mod digits;
mod figure;
mod gather;
mod lexer;
mod notation;
mod spacing;

use std::ops::Range;

pub use context::{JOINING, month};
pub use figure::{Counts, Denomination, Figure, Period, Stem, Usage, grouped, same};
use lexer::Lexer;
pub use lexer::{Kind, Op, Peek, Token, among};
pub use notation::{Notation, names_euros};
pub use spacing::{Respaced, with_ascii_digits};

use crate::regex;

/// What kind of line a sentence is on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineKind {
    Prose,
    Heading,
    Item,
    Row,
}

pub struct Sentence<'a> {
    pub at: Range<usize>,
    pub tokens: Vec<Token<'a>>,
    /// Indices into [`ParsedText::figures`].
    pub figures: Range<usize>,
    pub block: LineKind,
    pub paragraph: usize,
}

pub struct ParsedText<'a> {
    pub sentences: Vec<Sentence<'a>>,
    pub figures: Vec<Figure>,
}

struct TokenLine<'a> {
    tokens: Vec<Token<'a>>,
    block: LineKind,
    paragraph: usize,
}

impl<'a> ParsedText<'a> {
    pub fn of(text: &'a str) -> Self {
        Self::in_notation(text, Notation::of(text))
    }

    /// For a part of a document, whose other parts may show its notation.
    pub fn in_notation(text: &'a str, notation: Notation) -> Self {
        let (mut sentences, mut figures) = (Vec::new(), Vec::new());
        for TokenLine { tokens, block, paragraph } in lines(text, notation) {
            for tokens in tokens.split_inclusive(|token| token.kind == Kind::Stop && block != LineKind::Row) {
                let (at, first) = (tokens[0].start..tokens[tokens.len() - 1].end(), figures.len());
                let tokens = gather::gather(text, tokens, &mut figures);
                sentences.push(Sentence { at, tokens, figures: first..figures.len(), block, paragraph });
            }
        }
        Self { sentences, figures }
    }
}

/// The lines that hold tokens, with wrapped prose and working that runs over lines joined up.
fn lines(text: &str, notation: Notation) -> Vec<TokenLine<'_>> {
    let (mut lines, mut start, mut paragraph) = (Vec::<TokenLine<'_>>::new(), 0, 0);
    let mut is_csv = false;
    for written in text.split_inclusive('\n') {
        let (block, marker) = block_of(&written.replace('\t', " "));
        // A comma that touches a word on both sides parts cells, and so do those in the rows of bare numbers below.
        let parts_cells = regex!(r#"\p{L},["\w]|[0-9"],["\p{L}]"#).is_match(written) && !written.contains(", ");
        is_csv = (parts_cells && !written.contains(['\t', ';']))
            || (is_csv && written.contains(',') && !written.contains(' '));
        let mut tokens = Lexer::line(text, start + marker..start + written.len(), notation, is_csv);
        start += written.len();
        paragraph += usize::from(written.trim().is_empty() || block == LineKind::Heading);
        match lines.last_mut() {
            _ if tokens.is_empty() => {}
            Some(last) if let Some(skip) = carries_on(last, &tokens, block, paragraph) => {
                last.tokens.extend(tokens.drain(skip..));
            }
            _ => lines.push(TokenLine { tokens, block, paragraph }),
        }
    }
    lines
}

/// The kind of a line, and the length of its marker.
fn block_of(line: &str) -> (LineKind, usize) {
    let body = line.trim_start_matches([' ', '>', '\u{feff}']);
    let (block, rest) = if body.starts_with('#') {
        (LineKind::Heading, body.trim_start_matches('#'))
    } else if body.starts_with('|') {
        (LineKind::Row, body)
    } else if let Some(rest) = ["- ", "* ", "• "].iter().find_map(|bullet| body.strip_prefix(bullet)) {
        (LineKind::Item, rest)
    } else {
        (LineKind::Prose, body)
    };
    let numbered = rest.trim_start_matches([' ', '*', '(', '[']);
    let unnumbered = numbered.trim_start_matches(|c: char| c.is_ascii_digit());
    match [". ", ") ", "] ", ".** "].iter().find_map(|mark| unnumbered.strip_prefix(mark)) {
        Some(item)
            if (1..=3).contains(&(numbered.len() - unnumbered.len()))
                && !item.starts_with(['×', '*', '/', '+', '='])
                || item.starts_with("**") =>
        {
            (if block == LineKind::Prose { LineKind::Item } else { block }, line.len() - item.len())
        }
        _ => (block, line.len() - rest.len()),
    }
}

/// If `tokens` carry on from `last`, how many of them only repeat its start.
fn carries_on(last: &TokenLine<'_>, tokens: &[Token<'_>], block: LineKind, paragraph: usize) -> Option<usize> {
    let (end, first) = (last.tokens.before(last.tokens.len()), tokens[0]);
    if matches!(block, LineKind::Heading | LineKind::Row) || matches!(last.block, LineKind::Heading | LineKind::Row) {
        return None;
    }
    let is_equals = |token: &Token<'_>| token.kind == Kind::Equals || token.text == "≈" || token.text == "\\approx";
    let adjacent = block == LineKind::Prose && paragraph == last.paragraph;
    let dangles = |token: Token<'_>| is_equals(&token) || (adjacent && matches!(token.kind, Kind::Op(_)));
    let Some(equals) = tokens.iter().position(is_equals) else {
        let is_next_entry = matches!(end.kind, Kind::Number(_)) && starts_with_label(tokens);
        let wrapped =
            (first.text.starts_with(char::is_lowercase) && !is_next_entry) || end.is("of to is at by a the and for");
        return (dangles(end) || dangles(first) || (adjacent && wrapped)).then_some(0);
    };
    if dangles(first) || (dangles(end) && first.kind != Kind::Word) {
        return Some(0);
    }
    // "Cost = 5 × 3 × 2", then "Cost = 15 × 2", then "Cost = 30".
    let same_name = (0..equals).all(|at| last.tokens.at(at).text == tokens[at].text)
        && is_equals(&last.tokens.at(equals))
        && first.kind == Kind::Word;
    let is_open = || {
        let working = last.tokens.rsplit(is_equals).next().unwrap_or_default();
        working.iter().skip(1).any(|token| matches!(token.kind, Kind::Op(_) | Kind::Dash))
    };
    (same_name && last.tokens.len() < 200 && is_open()).then_some(equals)
}

/// As in `monthly fee: 300` and `fee,300`.
fn starts_with_label(tokens: &[Token<'_>]) -> bool {
    let words = tokens.iter().take_while(|token| token.kind == Kind::Word).count();
    let mark = tokens.at(words);
    words <= 4 && (mark.text == ":" || (matches!(mark.text, "," | ";") && !tokens.at(words + 1).spaced))
}

/// `text` with its code blanked out, byte for byte. Code that holds `×` or `÷` is working, and stays.
pub fn without_code(text: &str) -> String {
    let mut prose = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find('`') {
        let (before, from) = rest.split_at(start);
        let ticks = from.len() - from.trim_start_matches('`').len();
        let (mark, body) = (&from[..ticks.min(3)], &from[ticks..]);
        let length = match body.find(['`', '\n']) {
            _ if ticks >= 3 => body.find(mark).map_or(body.len(), |end| end + 3),
            Some(end) if body[end..].starts_with(mark) => end + ticks,
            _ => 0,
        };
        let (code, after) = from.split_at(ticks + length);
        prose += before;
        if code.contains(['×', '÷']) {
            prose += code
        } else {
            blank(code, &mut prose)
        }
        rest = after;
    }
    prose + rest
}

/// Adds as many bytes as `text` has, which read as one unknown sign on each line.
pub fn blank(text: &str, to: &mut String) {
    let starts = std::iter::once(b'\n').chain(text.bytes());
    to.extend(text.bytes().zip(starts).map(|pair| match pair {
        (b'\n', _) => '\n',
        (_, b'\n') => '@',
        _ => ' ',
    }));
}
