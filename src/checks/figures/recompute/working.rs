//! Finds the working that a draft is the result of.

use crate::checks::{
    figures::{
        expression::{self, Expr, Side},
        links::{Link, ends_cleanly, link_after, starts_cleanly},
    },
    parse::{Kind, ParsedText, Peek, Sentence, Token},
};

/// Working that awaits its result, and where in the last sentence that result starts.
pub struct OpenWorking<'a> {
    pub sentence: &'a Sentence<'a>,
    pub side: Side,
    pub link: Link,
    pub result: usize,
}

pub fn has_working(text: &str) -> bool {
    let parsed = ParsedText::of(text);
    let mut sides = parsed.sentences.iter().flat_map(|sentence| expression::sides(&sentence.tokens, &parsed.figures));
    sides.any(|side| !matches!(side.expr, Expr::Figure { .. }))
}

/// Whether the text ends on the link from some working to its result.
pub fn awaits_result(parsed: &ParsedText<'_>) -> bool {
    parsed.sentences.last().is_some_and(|last| open_working(parsed, parsed.sentences.len() - 1, last.at.end).is_some())
}

/// The working whose link, in the `nth` sentence, reaches the byte `draft`.
pub fn open_working<'a>(parsed: &'a ParsedText<'a>, nth: usize, draft: usize) -> Option<OpenWorking<'a>> {
    let (sentence, tokens) = (&parsed.sentences[nth], &parsed.sentences[nth].tokens[..]);
    let link_to_draft = |at: usize| {
        let (link, result) =
            link_after(tokens, at).filter(|_| tokens.get(at).is_some_and(|link| link.start < draft))?;
        let ahead = tokens[result..].iter().find(|token| !matches!(token.kind, Kind::Currency(_) | Kind::Open));
        ahead.is_none_or(|token| token.end() > draft).then_some((link, result))
    };
    let is_whole = |tokens: &[Token<'_>], side: &Side| {
        !matches!(side.expr, Expr::Figure { .. })
            && starts_cleanly(tokens, side.tokens.start)
            && ends_cleanly(tokens, side.tokens.end)
    };
    let sides = expression::sides(tokens, &parsed.figures);
    // A figure before the first sign is part of a name, as in `Rent for 279 days =`.
    let is_sign = |token: &Token<'_>| matches!(token.kind, Kind::Equals | Kind::Roughly);
    let is_name =
        |side: &Side| matches!(side.expr, Expr::Figure { .. }) && !tokens[..side.tokens.start].iter().any(is_sign);
    if let Some(last) = sides.iter().position(|side| link_to_draft(side.tokens.end).is_some() && !is_name(side)) {
        let (link, result) = link_to_draft(sides[last].tokens.end)?;
        // In `a ÷ b = 0.25 = 25%` the working is one link further back, and the figure may be in another unit.
        let is_restated = matches!(sides[last].expr, Expr::Figure { .. });
        let leads_on =
            |side: &Side| link_after(tokens, side.tokens.end) == Some((Link::Sign, sides[last].tokens.start));
        let at = if is_restated { sides.iter().position(leads_on)? } else { last };
        let side = sides.into_iter().nth(at).filter(|side| is_whole(tokens, side))?;
        return Some(OpenWorking { sentence, side, link: if is_restated { Link::Loose } else { link }, result });
    }

    // `PV = working` on one line, and `PV ≈` on a later one.
    let name = &tokens[..tokens.iter().position(is_sign).filter(|&sign| sign > 0)?];
    let (_, result) = link_to_draft(name.len())?;
    let (back, sentence) = parsed.sentences[..nth].iter().rev().enumerate().find(|(_, earlier)| {
        is_sign(&earlier.tokens.at(name.len())) && name.iter().zip(&earlier.tokens).all(|(a, b)| a.text == b.text)
    })?;
    let earlier = &sentence.tokens[..];
    let is_open =
        |side: &Side| earlier.at(side.tokens.end).kind == Kind::Stop && is_sign(&earlier.before(side.tokens.start));
    let side = expression::sides(earlier, &parsed.figures)
        .into_iter()
        .find(|side| is_open(side) && is_whole(earlier, side))?;
    Some(OpenWorking { sentence, side, link: if back == 0 { Link::Sign } else { Link::Loose }, result })
}
