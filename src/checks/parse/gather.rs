//! Gathers each number, with its sign, currency, scale and range, into one figure.

use super::{
    context,
    digits::Digits,
    figure::{Denomination, Figure},
    lexer::{Kind, Op, Peek, Token, among},
};

/// Replaces a sentence's numbers with [`Kind::Figure`] tokens, and adds to `figures`.
pub fn gather<'a>(text: &'a str, tokens: &[Token<'a>], figures: &mut Vec<Figure>) -> Vec<Token<'a>> {
    let (mut gathered, mut at) = (Vec::with_capacity(tokens.len()), 0);
    while let Some(&token) = tokens.get(at) {
        let Some((mut figure, mut end)) = amount(tokens, at) else {
            gathered.push(if is_per(tokens, at) { Token { kind: Kind::Word, ..token } } else { token });
            at += 1;
            continue;
        };
        if let Some((mut upper, upper_end, joined)) = upper_end(tokens, at, end) {
            let lower = sharing(&figure, &upper);
            upper.unit = if upper.unit == Denomination::Plain { lower.unit } else { upper.unit };
            // Ends far apart, with spaces round the dash, are more likely a subtraction.
            let spaced_dash = tokens[end].kind == Kind::Dash && tokens[end].spaced;
            let rises = lower.low < upper.low && (!spaced_dash || upper.low <= lower.low * 20.0);
            if joined && rises && lower.unit == upper.unit {
                let step = lower.step.min(upper.step);
                (figure, end) = (Figure { low: lower.low, step, ..upper }, upper_end);
            } else if tokens.at(end).kind == Kind::Word {
                figure = lower;
            }
        }
        figure.at = token.start..tokens[end - 1].end();
        gathered.push(Token { kind: Kind::Figure(figures.len()), text: &text[figure.at.clone()], ..token });
        figures.push(figure);
        at = end;
    }
    for at in 0..gathered.len() {
        if let Some(index) = gathered[at].figure() {
            context::describe(&mut figures[index], &gathered, at);
        }
    }
    gathered
}

/// The slash of `$5/seat`, which is a word for "per".
fn is_per(tokens: &[Token<'_>], at: usize) -> bool {
    let next = tokens.at(at + 1);
    let names_one = !next.spaced || (next.text.starts_with(char::is_lowercase) && !next.text.ends_with('s'));
    tokens[at].text == "/" && next.kind == Kind::Word && next.text.len() > 1 && names_one
}

/// The single amount that starts at `start`, and the position after it.
fn amount(tokens: &[Token<'_>], start: usize) -> Option<(Figure, usize)> {
    let (mut at, mut unit, mut sign) = (start, Denomination::Plain, 1.0);
    let is_minus = |token: Token<'_>| matches!(token.kind, Kind::Dash | Kind::Op(Op::Subtract));
    if is_minus(tokens[at]) && !tokens.at(at + 1).spaced && can_be_sign(tokens, at) {
        (at, sign) = (at + 1, -1.0);
    }
    if let Some(symbol) = currency(tokens.at(at)) {
        (at, unit) = (at + 1, Denomination::Money(symbol));
        if is_minus(tokens.at(at)) && !tokens.at(at).spaced {
            (at, sign) = (at + 1, -1.0);
        }
    }
    let (digits, mut at) = number(tokens, at)?;
    let mut scale = 1.0;
    for _ in 0..2 {
        let hyphen = usize::from(tokens.at(at).text == "-" && !tokens.at(at).spaced);
        if let Some(factor) = scale_of(tokens.at(at + hyphen), unit != Denomination::Plain) {
            (at, scale) = (at + hyphen + 1, scale * factor);
        }
    }
    if let Some((suffix, length)) =
        suffix(tokens, at).filter(|(suffix, _)| unit == Denomination::Plain || unit == *suffix)
    {
        (at, unit) = (at + length, suffix);
        if tokens[at - 1].is("cents") || !matches!(unit, Denomination::Money(_)) {
            scale /= 100.0;
        }
    }
    // A multiple, as in "= 2.8x".
    let is_result = matches!(tokens.before(start).kind, Kind::Equals | Kind::Roughly);
    at += usize::from(is_result && tokens.at(at).is("x") && !tokens.at(at).spaced);
    let value = sign * digits.value * scale;
    Some((Figure { low: value, high: value, step: digits.step * scale, scale, unit, ..Figure::default() }, at))
}

fn can_be_sign(tokens: &[Token<'_>], at: usize) -> bool {
    match tokens.before(at).kind {
        Kind::Number(_) | Kind::Percent | Kind::Close => false,
        Kind::Word => tokens[at].spaced && scale_of(tokens.before(at), true).is_none(),
        _ => true,
    }
}

fn number(tokens: &[Token<'_>], at: usize) -> Option<(Digits, usize)> {
    let (token, next) = (tokens.at(at), tokens.at(at + 1));
    match token.kind {
        Kind::Number(digits) => Some((digits, at + 1)),
        Kind::Word => {
            let digits = Digits::spelled(token.text)?;
            if digits.value >= 20.0
                && next.text == "-"
                && let Some(units) = Digits::spelled(tokens.at(at + 2).text).filter(|units| units.value < 10.0)
            {
                return Some((Digits::whole(digits.value + units.value), at + 3));
            }
            // "One" is more often a pronoun.
            let counts = next.is("hundred thousand million billion percent day week month year year's hour");
            (digits.value > 1.0 || counts).then_some((digits, at + 1))
        }
        _ => None,
    }
}

fn currency(token: Token<'_>) -> Option<char> {
    match (token.kind, token.text) {
        (Kind::Currency(symbol), _) => Some(symbol),
        (_, "USD" | "CAD" | "AUD") => Some('$'),
        (_, "EUR") => Some('€'),
        (_, "GBP") => Some('£'),
        _ => None,
    }
}

fn scale_of(token: Token<'_>, money: bool) -> Option<f64> {
    const SCALES: [(f64, &str, &str); 7] = [
        (1e2, "hundred", ""),
        (1e3, "thousand", "k"),
        (1e5, "lakh", ""),
        (1e6, "million millions mn", "m mm mil"),
        (1e7, "crore", ""),
        (1e9, "billion billions bn", "b"),
        (1e12, "trillion tn", "t"),
    ];
    if token.kind != Kind::Word {
        return None;
    }
    // Without a currency, `5m` is metres.
    let short = money || (!token.spaced && matches!(token.text, "k" | "K" | "M" | "B"));
    let found = SCALES.iter().find(|(_, names, letters)| token.is(names) || (short && token.is(letters)));
    found.map(|(factor, ..)| *factor)
}

/// A unit written after the number, and its length in tokens.
fn suffix(tokens: &[Token<'_>], at: usize) -> Option<(Denomination, usize)> {
    let (first, second) = (tokens.at(at), tokens.at(at + 1));
    let hyphen = |at: usize| usize::from(tokens.at(at).text == "-" && !tokens.at(at).spaced);
    let words = at + hyphen(at);
    let points = words + 1 + hyphen(words + 1);
    Some(match first.kind {
        _ if tokens.at(words).is("percentage") && tokens.at(points).is("point points") => {
            (Denomination::Points, points + 1 - at)
        }
        Kind::Percent if second.is("point points") => (Denomination::Points, 2),
        Kind::Percent => (Denomination::Percent, 1),
        _ if first.is("percent pct") => (Denomination::Percent, 1),
        _ if first.is("per") && second.is("cent") => (Denomination::Percent, 2),
        _ if first.is("pp ppt") => (Denomination::Points, 1),
        _ if first.is("dollar dollars cents") => (Denomination::Money('$'), 1),
        _ if first.is("euro euros") => (Denomination::Money('€'), 1),
        _ if matches!(second.kind, Kind::Number(_)) => return None,
        _ => (Denomination::Money(currency(first)?), 1),
    })
}

/// The amount after `–`, `to` or `and`, the position after it, and whether the two may be one range.
fn upper_end(tokens: &[Token<'_>], start: usize, end: usize) -> Option<(Figure, usize, bool)> {
    let (joint, before) = (tokens.at(end), tokens.before(start));
    let joined = match joint.kind {
        Kind::Dash => !subtracts(tokens, end),
        // "From $5 to $6" is a change, unless something ranges.
        _ if joint.is("to") => {
            !before.is("from by")
                || among(tokens.at(start.wrapping_sub(2)).text, "range ranges ranging vary varies anywhere")
        }
        _ if joint.is("and") && before.is("between") => true,
        _ => return None,
    };
    let (upper, end) = tokens.get(end + 1).and_then(|_| amount(tokens, end + 1))?;
    Some((upper, end, joined))
}

/// Whether a dash is a minus, judging by the result that it leads to: a negative one, or for a spaced dash no range.
fn subtracts(tokens: &[Token<'_>], dash: usize) -> bool {
    let ahead = tokens[dash..].iter().take(32).take_while(|token| !matches!(token.kind, Kind::Comma | Kind::Pause));
    let equals = ahead
        .into_iter()
        .position(|token| token.kind == Kind::Equals || token.is("equals") || matches!(token.text, "≈" | "\\approx"));
    let equals = equals.map(|offset| dash + offset + 1);
    let Some((result, end)) = equals.filter(|&at| at < tokens.len()).and_then(|at| amount(tokens, at)) else {
        let adds = |token: &Token<'_>| token.kind == Kind::Op(Op::Add) || token.is("plus");
        return tokens[dash].spaced && (equals.is_some() || tokens[dash.saturating_sub(4)..].iter().take(10).any(adds));
    };
    let is_range = tokens.at(end).kind == Kind::Dash || tokens.at(end).is("to");
    !is_range && (result.low < 0.0 || tokens[dash].spaced)
}

/// `lower` with the unit and scale that only `upper` spells out, as in `3–4.5%` and `$3–$4.5 million`.
fn sharing(lower: &Figure, upper: &Figure) -> Figure {
    let unit = if lower.unit == Denomination::Plain { upper.unit } else { lower.unit };
    let fits = lower.low * upper.scale < upper.low * if upper.scale > 1.0 { 1.0 } else { 100.0 };
    let is_year =
        lower.unit == Denomination::Plain && (1900.0..2100.0).contains(&lower.low) && upper.unit != Denomination::Plain;
    if is_year || lower.scale != 1.0 || (upper.is_share() && lower.is_money()) {
        return lower.clone();
    }
    let scale = if fits { upper.scale } else { 1.0 };
    Figure { step: lower.step * scale, scale, unit, ..lower.with(lower.low * scale, lower.low * scale) }
}
