//! Computes what a model has just drafted as the result of its working, or as the next step of it.

mod edit;
mod prose;
mod result;
mod rounding;
mod step;
mod working;

pub use self::{
    edit::Edit,
    prose::{is_unexplained, recompute_ahead, repeats},
    working::{awaits_result, has_working},
};
use self::{rounding::Precision, working::open_working};
use super::{
    Audit, KnownFigures,
    expression::{self, Expr},
    links::{Link, ends_cleanly},
};
use crate::checks::parse::{Denomination, Kind, Op, ParsedText, Peek};

/// The edits to the result or step that is drafted from the byte `draft` on, and the byte where that ends.
/// None wherever the writer may mean something other than the working says.
pub fn recompute(
    text: &str,
    parsed: &ParsedText<'_>,
    draft: usize,
    known: &KnownFigures,
) -> Option<(Vec<Edit>, usize)> {
    let nth = parsed.sentences.iter().rposition(|sentence| sentence.at.start < draft)?;
    let (open, tokens) = (open_working(parsed, nth, draft)?, &parsed.sentences[nth].tokens[..]);
    let drafted = expression::sides(tokens, &parsed.figures).into_iter().find(|side| side.tokens.start == open.result);
    let drafted = drafted.filter(|side| ends_cleanly(tokens, side.tokens.end))?;
    let figures = known.after(parsed);
    let audit = Audit::new(&figures, parsed, known);
    let mut involved = open.side.expr.operands().into_iter().chain(drafted.expr.operands());
    if involved.any(|index| figures[index].is_range() || figures[index].bound) {
        return None;
    }
    // Such as `135 / 60 = 2 hours and 15 minutes`.
    let after = tokens.at(drafted.tokens.end + usize::from(tokens.at(drafted.tokens.end).kind == Kind::Comma));
    let has_remainder = |index: usize| {
        let is_whole = figures[index].unit == Denomination::Plain && figures[index].step == 1.0;
        is_whole
            && matches!(open.side.expr, Expr::Binary(_, Op::Divide, _))
            && (after.is("and with remainder") || after.figure().is_some())
    };
    let values = match drafted.expr {
        Expr::Figure { index, .. } if has_remainder(index) => return None,
        Expr::Figure { index, .. } => vec![(index, &open.side.expr, audit.result_value(&open, index)?)],
        _ => audit.step_values(&open.side.expr, &drafted.expr, open.link)?,
    };
    let edit = |(index, working, value): (usize, &Expr, f64)| {
        let precision = match drafted.expr {
            // The `343` of `= 342.857 ≈ 343` is rounded on purpose.
            Expr::Figure { .. } if open.link == Link::Loose && !figures[index].is_money() => {
                Precision::of_prose(&figures[index])
            }
            Expr::Figure { .. } => Precision::of_result(
                &figures[index],
                &working.operands().into_iter().map(|at| &figures[at]).collect::<Vec<_>>(),
            ),
            _ => Precision::of_factor(&figures[index]),
        };
        let token = tokens.iter().find(|token| token.figure() == Some(index))?;
        Edit::new(text, &figures, token, working, value, precision).filter(|edit| edit.at.start >= draft)
    };
    Some((values.into_iter().map(edit).collect::<Option<_>>()?, tokens[drafted.tokens.end - 1].end()))
}
