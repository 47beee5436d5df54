//! Amounts in prose, whose working comes after them or not at all.

use std::ops::Range;

use super::{edit::Edit, rounding::Precision, working::OpenWorking};
use crate::checks::{
    figures::{
        Audit, Basis, Figures, KnownFigures, audit,
        expression::{self, Side, operator},
        links::{Link, starts_cleanly},
    },
    parse::{Denomination, Figure, Kind, ParsedText, Peek, Sentence},
};

/// A result's operands stand within this many bytes before it.
const NEARBY: usize = 400;
/// Numbers that working may use with no source.
const CONSTANTS: [f64; 7] = [1.0, 2.0, 4.0, 12.0, 52.0, 100.0, 365.0];

/// The sentence, the position in it and the index of the figure whose digits start at the byte `draft`.
fn drafted_figure<'a>(parsed: &'a ParsedText<'a>, draft: usize) -> Option<(&'a Sentence<'a>, usize, usize)> {
    let sentence = parsed.sentences.iter().rfind(|sentence| sentence.at.start <= draft)?;
    let at = sentence.tokens.iter().position(|token| token.end() > draft)?;
    Some((sentence, at, sentence.tokens[at].figure()?))
}

/// Whether the drafted figure is a new amount or share that stands among others as a result would, and that no
/// source, assumption or working accounts for.
pub fn is_unexplained(parsed: &ParsedText<'_>, draft: usize, known: &KnownFigures) -> bool {
    let Some((sentence, at, index)) = drafted_figure(parsed, draft) else { return false };
    let (figure, tokens, earlier) = (&parsed.figures[index], &sentence.tokens[..], &parsed.figures[..index]);
    let is_operand = operator(tokens, at + 1).is_some() || operator(tokens, at.wrapping_sub(1)).is_some();
    let nearby = earlier.iter().filter(|other| other.is_notable() && other.at.end + NEARBY >= figure.at.start);
    (figure.is_money() || figure.is_share())
        && figure.is_notable()
        && !(figure.is_range()
            || figure.bound
            || is_operand
            || tokens.at(at + 1).is("to")
            || tokens.before(at).is("to"))
        && nearby.count() >= 2
        && !is_at_hand(figure, earlier, known)
        && matches!(audit(parsed, known).bases[index], Basis::Bare)
}

/// Whether it repeats or rounds an `earlier` figure or one of the prompt's, in whatever unit.
fn is_at_hand(figure: &Figure, earlier: &[Figure], known: &KnownFigures) -> bool {
    let as_share = Figure { unit: Denomination::Percent, ..figure.clone() };
    repeats(figure, earlier) || [figure, &as_share].iter().any(|figure| !known.sources.find(figure).is_empty())
}

/// Whether it is one of the `earlier` figures, or a rounding of one.
pub fn repeats(figure: &Figure, earlier: &[Figure]) -> bool {
    earlier.iter().any(|other| {
        (other.low.abs() - figure.low.abs()).abs() <= figure.rounding(figure.low).min(other.low.abs() * 0.02)
    })
}

/// The edit to a figure that is drafted ahead of its working in brackets. Also gives the bytes of that working.
/// Working that was `asked_for` counts only if it brings in no new figure, as one made up to suit the draft would.
pub fn recompute_ahead(
    text: &str,
    parsed: &ParsedText<'_>,
    draft: usize,
    known: &KnownFigures,
    asked_for: bool,
) -> Option<(Edit, Range<usize>)> {
    let ((sentence, at, index), figures) = (drafted_figure(parsed, draft)?, known.after(parsed));
    let (tokens, audit) = (&sentence.tokens[..], Audit::new(&figures, parsed, known));
    let start = at + 2 + tokens.get(at + 2..)?.iter().take_while(|token| token.is("calculated as")).count();
    let inner =
        expression::sides(&tokens[start..], &figures).into_iter().next().filter(|side| side.tokens.start == 0)?;
    let side = Side { tokens: start..start + inner.tokens.end, ..inner };
    let (operands, earlier) = (side.expr.operands(), &figures[..index]);
    let is_old =
        |figure: &Figure| is_at_hand(figure, earlier, known) || (!figure.is_money() && CONSTANTS.contains(&figure.low));
    let is_fair = |operand: &Figure| {
        !operand.is_range() && !operand.same_amount(&figures[index]) && (!asked_for || is_old(operand))
    };
    let is_whole = matches!(tokens.at(side.tokens.end).kind, Kind::Close | Kind::Equals | Kind::Roughly)
        && starts_cleanly(tokens, at);
    if !is_whole || operands.len() < 2 || figures[index].is_range() || !operands.iter().all(|&at| is_fair(&figures[at]))
    {
        return None;
    }
    let written = tokens[start].start..tokens[side.tokens.end - 1].end();
    // Working that runs on to an `=` may be only the first step.
    let link = if asked_for && tokens.at(side.tokens.end).kind == Kind::Close { Link::Sign } else { Link::Loose };
    let open = OpenWorking { sentence, side, link, result: at };
    let value = audit.result_value(&open, index)?;
    let edit = Edit::new(text, &figures, &tokens[at], &open.side.expr, value, Precision::of_prose(&figures[index]))?;
    (edit.at.start >= draft).then_some((edit, written))
}
