//! Finds where working starts and ends, and which figure the text gives as its result.

use std::ops::Range;

use super::expression::{closing, operator};
use crate::checks::parse::{Figure, Kind, Peek, Token};

const RESULT_VERBS: &str = "is equals equal gives giving yields yielding makes comes amounts results resulting totals \
    totaling totalling leaves leaving or that's be works";
const FILLERS: &str = "about around roughly approximately approx nearly almost exactly just only a an the total of to \
    in out me us you indeed which that would will is i.e e.g calculated computed estimated as based on from";

/// How surely the text says that working and result are equal.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Sign,
    /// A verb, an arrow, brackets or the edge of a cell.
    Loose,
}

/// Whether nothing before `start` belongs to the expression there, such as a variable or a function.
pub fn starts_cleanly(tokens: &[Token<'_>], start: usize) -> bool {
    let start = start - usize::from(tokens.before(start).kind == Kind::Roughly && tokens.before(start).text == "~");
    let before = tokens.before(start);
    let words = tokens[..start].iter().rev().take(4).take_while(|token| token.kind == Kind::Word).count();
    let after_operator = (0..=words).any(|back| {
        start > back
            && operator(tokens, start - back - 1).is_some_and(|_| {
                let sign = tokens[start - back - 1];
                sign.kind != Kind::Dash || (sign.spaced && back == 0)
            })
    });
    let applied = before.is("per mod modulo sqrt log ln")
        || (before.is("of") && tokens.before(start - 1).is("half third quarter root log"));
    let clean = match before.kind {
        Kind::Figure(_) | Kind::Close | Kind::Currency(_) | Kind::Percent => false,
        Kind::Other => before.text == "@" && tokens[start].spaced,
        Kind::Word => tokens[start].spaced || !before.text.is_ascii(),
        _ => true,
    };
    clean && !applied && !after_operator
}

/// Whether nothing from `end` on belongs to the expression before it.
pub fn ends_cleanly(tokens: &[Token<'_>], end: usize) -> bool {
    let next = tokens.at(end);
    let remark = next.kind == Kind::Dash && next.spaced && tokens.at(end + 1).text.starts_with(char::is_lowercase);
    let runs_on = match next.kind {
        Kind::Figure(_) => tokens.before(end).figure().is_some(),
        Kind::Other => !next.spaced || next.text.starts_with(|c: char| c.is_numeric() || c == '\\'),
        Kind::Word => next.is("squared cubed") || (next.text.len() == 1 && !next.is("a i /")),
        _ => false,
    };
    remark || (operator(tokens, end).is_none() && !runs_on)
}

/// The link that starts at `at`, and the position of what it leads to.
pub fn link_after(tokens: &[Token<'_>], at: usize) -> Option<(Link, usize)> {
    let is_link = |token: &Token<'_>| {
        matches!(token.kind, Kind::Equals | Kind::Roughly | Kind::Arrow | Kind::Cell | Kind::Comma)
            || token.is(RESULT_VERBS)
            || token.is(FILLERS)
    };
    let is_hedge = |at: usize| tokens[at].is("over under") && tokens.before(at).is("just");
    let length = (at..tokens.len()).take(7).take_while(|&at| is_link(&tokens[at]) || is_hedge(at)).count();
    let link = &tokens[at..at + length];
    let (end, count) = (at + link.len(), |kind| link.iter().filter(|token| token.kind == kind).count());
    if matches!(link.at(0).kind, Kind::Equals | Kind::Roughly) || link.at(0).is("equals") {
        return Some((Link::Sign, end));
    }
    let bracketed = link.is_empty() && tokens.at(at).kind == Kind::Open && tokens.at(at + 1).figure().is_some();
    let said = link.iter().any(|token| token.is(RESULT_VERBS)) || count(Kind::Arrow) + count(Kind::Cell) == 1;
    (bracketed || said).then_some((Link::Loose, end))
}

/// The figure that working explains: `$54M profit ($354M − $300M)`, `$54M = $354M − $300M`, or the cell before.
pub fn result_before(tokens: &[Token<'_>], working: &Range<usize>) -> Option<usize> {
    let is_filler = |token: &&Token<'_>| {
        token.is(FILLERS) || token.is("assuming given using") || matches!(token.kind, Kind::Comma | Kind::Roughly)
    };
    let start = working.start - tokens[..working.start].iter().rev().take(4).take_while(is_filler).count();
    let (link, reach) = match (tokens.before(start).kind, tokens.at(working.end).kind) {
        _ if is_bracketed(tokens, working) => (working.start, 8),
        (Kind::Open, Kind::Close) | (Kind::Cell, Kind::Cell) => (start - 1, 8),
        (Kind::Open, Kind::Comma) if tokens.at(working.end + 1).is("before excluding") => (start - 1, 8),
        (Kind::Equals, _) => (start - 1, 2),
        // "The $9M surplus is 6% of $150M".
        _ if tokens.at(start).is("is") && tokens.at(working.start + 1).is("of") => (start, 2),
        _ => return None,
    };
    let is_label = |token: &&Token<'_>| token.kind == Kind::Word || (token.kind == Kind::Dash && !token.spaced);
    let at = (link - tokens[..link].iter().rev().take(reach).take_while(is_label).count()).checked_sub(1)?;
    let before = tokens.before(at);
    // In "Cost at $50 = …" the figure is part of a heading, and in "2 × $50 (…)" it is an operand.
    let heading = (tokens[link].kind == Kind::Equals || tokens[link].is("is"))
        && (before.is("at for with on per if") || before.kind == Kind::Equals);
    tokens[at].figure().filter(|_| !heading)
}

/// Whether all of the working is inside one pair of brackets.
pub fn is_bracketed(tokens: &[Token<'_>], working: &Range<usize>) -> bool {
    let is_last = |close: usize| (close..working.end).all(|at| tokens[at].figure().is_none());
    tokens[working.start].text == "(" && closing(tokens, working.start).is_some_and(is_last)
}

/// The bytes from the start of a sum to its end, with brackets kept in pairs.
pub fn span(
    tokens: &[Token<'_>],
    working: &Range<usize>,
    figures: &[Figure],
    operands: &[usize],
    result: &Figure,
) -> Range<usize> {
    let last = operands.iter().map(|&index| figures[index].at.end).max().unwrap_or_default().max(result.at.end);
    let start = tokens[working.start].start.min(result.at.start);
    let (mut open, mut end) = (0, last);
    for token in tokens.iter().filter(|token| token.start >= start) {
        if token.start >= last && open <= 0 {
            break;
        }
        open += i32::from(token.kind == Kind::Open) - i32::from(token.kind == Kind::Close);
        end = if token.kind == Kind::Close { end.max(token.end()) } else { end };
    }
    start..end
}
