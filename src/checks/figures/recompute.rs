//! Computes what a model has just drafted as the result of its working, or as the next step of it.

use std::ops::Range;

use super::{
    Audit, Basis, KnownFigures,
    amount::Amount,
    audit,
    expression::{self, Expr, Side, operator},
    links::{Link, ends_cleanly, link_after, starts_cleanly},
    rounding::{self, Precision},
    sums::{Equation, unwritten_factors},
};
use crate::checks::parse::{
    Counts, Denomination, Figure, Kind, Notation, Op, ParsedText, Peek, Sentence, Token, Usage,
};

/// A draft within this share of a value is an attempt at it.
const NEAR: f64 = 0.1;
/// The same, where the text only implies the link or a conversion.
const CLOSE: f64 = 0.025;
/// Within this share it is a slip in the last digits, and no other sum is looked for.
const SLIP: f64 = 0.005;
/// Two steps agree if they differ by less than this share.
const AGREED: f64 = 2e-5;
/// The most new figures in one step that are computed.
const MAX_NEW_FIGURES: usize = 6;
/// A result's operands stand within this many bytes before it.
const NEARBY: usize = 400;
/// Numbers that working may use with no source.
const CONSTANTS: [f64; 7] = [1.0, 2.0, 4.0, 12.0, 52.0, 100.0, 365.0];

/// The right digits for one drafted figure. Places are in bytes.
pub struct Edit {
    pub figure: Range<usize>,
    /// The part of it that `text` replaces, perhaps with the same.
    pub at: Range<usize>,
    pub text: String,
    pub working: String,
    pub operands: Vec<f64>,
}

/// Working that awaits its result, and where in the last sentence that result starts.
struct OpenWorking<'a> {
    sentence: &'a Sentence<'a>,
    side: Side,
    link: Link,
    result: usize,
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
            Expr::Figure { .. } => Precision::of_result(
                &figures[index],
                &working.operands().into_iter().map(|at| &figures[at]).collect::<Vec<_>>(),
            ),
            _ => Precision::of_factor(&figures[index]),
        };
        let token = tokens.iter().find(|token| token.figure() == Some(index))?;
        audit.edit(text, token, working, value, precision).filter(|edit| edit.at.start >= draft)
    };
    Some((values.into_iter().map(edit).collect::<Option<_>>()?, tokens[drafted.tokens.end - 1].end()))
}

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
    earlier.iter().any(|other| {
        (other.low.abs() - figure.low.abs()).abs() <= figure.rounding(figure.low).min(other.low.abs() * 0.02)
    }) || [figure, &as_share].iter().any(|figure| !known.sources.find(figure).is_empty())
}

/// As [`recompute`], for a figure ahead of its working in brackets. Also gives the bytes of that working.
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
    let edit = audit.edit(text, &tokens[at], &open.side.expr, value, Precision::of_prose(&figures[index]))?;
    (edit.at.start >= draft).then_some((edit, written))
}

/// The working whose link, in the `nth` sentence, reaches the byte `draft`.
fn open_working<'a>(parsed: &'a ParsedText<'a>, nth: usize, draft: usize) -> Option<OpenWorking<'a>> {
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

/// How far apart two sizes are, as a share.
fn miss(value: f64, drafted: f64) -> f64 {
    if value == drafted { 0.0 } else { (value / drafted).abs().ln().abs() }
}

impl Audit<'_> {
    fn edit(&self, text: &str, token: &Token<'_>, working: &Expr, value: f64, precision: Precision) -> Option<Edit> {
        let (at, written) =
            rounding::rewrite(token.text, &self.figures[token.figure()?], value, precision, Notation::of(text))?;
        Some(Edit {
            figure: token.start..token.end(),
            at: token.start + at.start..token.start + at.end,
            text: written,
            working: working.show(self.figures),
            operands: working.operands().into_iter().map(|operand| self.figures[operand].low).collect(),
        })
    }

    /// The value of the working, in the fair reading that the figure at `index` is an attempt at.
    fn result_value(&self, open: &OpenWorking<'_>, index: usize) -> Option<f64> {
        let (expr, drafted) = (&open.side.expr, &self.figures[index]);
        let (operands, period) = (expr.operands(), self.claimed_period(open.sentence, &open.side, drafted));
        let readings = self.readings(expr, period);
        let literal = *readings.first().filter(|_| drafted.role != Usage::Name)?;
        let factors = unwritten_factors(literal, drafted, period, operands.iter().map(|&at| &self.figures[at]));
        // With so many conversions, one is near almost any draft.
        let converted = factors.iter().map(|by| literal.low * by).filter(|value| miss(*value, drafted.low) <= CLOSE);
        let values = readings.iter().map(|value| value.low).chain(converted);
        let nearest = values.min_by(|a, b| miss(*a, drafted.low).total_cmp(&miss(*b, drafted.low)))?;
        let gap = miss(nearest, drafted.low);
        // A loss may be written without its sign.
        let attempted = nearest.abs().copysign(if nearest > 0.0 { 1.0 } else { drafted.low });
        if gap <= SLIP || (gap <= NEAR && Amount { low: nearest, high: nearest, ..literal }.rounds_to(drafted)) {
            return Some(attempted);
        }

        let equation = Equation { working: &open.side, result: index, link: open.link, complete: true };
        if !self.is_about(open.sentence, &equation, literal, &operands)
            || self.is_converted(&operands, drafted)
            || self.leaves_out_a_term(literal, &operands, index, gap)
        {
            None
        } else if gap <= NEAR {
            (open.link == Link::Sign || gap <= CLOSE).then_some(attempted)
        } else {
            // The draft is no guide, so the value follows the text's period and its way with percentages.
            let value = period.filter(|_| !literal.timed).map_or(literal, |period| literal.per(period)).low;
            let is_times_100 = drafted.is_share() && miss(value / 100.0, drafted.low) < miss(value, drafted.low);
            (open.link == Link::Sign && !self.is_idiom(open.sentence, &open.side))
                .then_some(if is_times_100 && factors.contains(&0.01) { value / 100.0 } else { value })
        }
    }

    /// Whether the draft is in a currency or measure that the working has neither used nor given a rate for.
    fn is_converted(&self, operands: &[usize], drafted: &Figure) -> bool {
        let any = |test: &dyn Fn(&Figure) -> bool| operands.iter().any(|&index| test(&self.figures[index]));
        let currency = drafted.is_money() && any(&Figure::is_money) && !any(&|one| one.unit == drafted.unit);
        let measure = drafted.counts == Counts::Measure && !any(&|one| one.noun == drafted.noun);
        (currency || measure) && !any(&|one| one.unit == Denomination::Plain && one.step < 1.0)
    }

    /// Whether the draft is right for the working and one more figure: a unit of time, or one that is at hand.
    fn leaves_out_a_term(&self, value: Amount, operands: &[usize], index: usize, gap: f64) -> bool {
        let drafted = &self.figures[index];
        // A looser match would be chance, and beside a near miss so would one that needs the draft's zeros to be rounding.
        let rounding = if gap <= NEAR { 0.0 } else { drafted.rounding(drafted.low).min(drafted.low.abs() * SLIP) };
        let fits = |whole: f64| (whole - drafted.low).abs() <= rounding.max(drafted.step / 2.0);
        let is_other = |other: &&Figure| {
            other.role == Usage::Quantity && !operands.iter().any(|&operand| self.figures[operand].same_amount(other))
        };
        let at_hand = self.figures[index.saturating_sub(12)..index].iter().chain(&self.figures[self.givens.clone()]);
        let mut wholes = at_hand.filter(is_other).flat_map(|other| {
            let ops = [Op::Multiply, Op::Divide, Op::Add, Op::Subtract].into_iter();
            ops.filter_map(move |op| value.apply(op, Amount::of(other, None)))
        });
        [4.0, 12.0, 52.0, 365.0].into_iter().any(|by| fits(value.low * by) || fits(value.low / by))
            || wholes.any(|whole| fits(whole.low))
    }

    /// For `a × b^n = a × c`: each figure that is new in the `step`, and the part of `working` that it stands for.
    /// They are given only if they make the two sides equal, which nothing but a step of that working would be.
    fn step_values<'e>(&self, working: &'e Expr, step: &Expr, link: Link) -> Option<Vec<(usize, &'e Expr, f64)>> {
        let value = |expr: &Expr| Some(expr.value(&|index, _| self.value(index))?.low);
        let (whole, old) = (value(working)?, working.operands());
        let is_new =
            |index: &usize| !old.iter().any(|&at| miss(self.figures[at].low, self.figures[*index].low) < 1e-12);
        let new: Vec<_> = step.operands().into_iter().filter(is_new).collect();
        if !(1..=MAX_NEW_FIGURES).contains(&new.len()) {
            return None;
        }
        let agrees = |choice: &[(usize, &Expr, f64)]| {
            let leaf = |index: usize, _| match choice.iter().find(|(at, ..)| *at == index) {
                Some(&(.., low)) => Amount { low, high: low, ..self.value(index) },
                None => self.value(index),
            };
            step.value(&leaf).is_some_and(|value| (value.low - whole).abs() <= whole.abs() * AGREED)
        };
        let parts: Vec<_> = working.parts().into_iter().filter_map(|part| Some((part, value(part)?))).collect();
        // With several new figures, each may be only one of the two parts that are nearest to it.
        let candidates = |&index: &usize| {
            let gap = |value: f64| miss(value, self.figures[index].low);
            let mut near: Vec<_> = parts.iter().map(|&(part, value)| (index, part, value)).collect();
            near.retain(|(.., value)| link == Link::Sign || gap(*value) <= NEAR);
            near.sort_by(|a, b| gap(a.2).total_cmp(&gap(b.2)));
            near.truncate(if new.len() == 1 { usize::MAX } else { 2 });
            near
        };
        let choices = new.iter().map(candidates).fold(vec![Vec::new()], |choices: Vec<Vec<_>>, next| {
            choices.iter().flat_map(|choice| next.iter().map(|one| [&choice[..], &[*one]].concat())).collect()
        });
        // `a × b × c = a × d`, where no one part is `d`.
        let solved = || {
            let (&[index], drafted) = (&new[..], value(step)?) else { return None };
            let own = self.figures[index].low;
            let values = [own * whole / drafted, own * drafted / whole, own + whole - drafted, own - whole + drafted];
            let shortens = link == Link::Sign && step.operands().len() < old.len();
            let near = values.into_iter().filter(|value| shortens && miss(*value, own) <= NEAR);
            near.map(|value| vec![(index, working, value)]).find(|choice| agrees(choice))
        };
        choices.into_iter().find(|choice| agrees(choice)).or_else(solved)
    }
}
