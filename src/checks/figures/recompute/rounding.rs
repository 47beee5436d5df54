//! Writes a computed value in place of a drafted figure, in that figure's style.

use std::ops::Range;

use crate::{
    checks::parse::{Counts, Figure, Notation, grouped, same},
    regex,
};

/// How many digits a value deserves.
#[derive(Clone, Copy)]
pub struct Precision {
    /// The share by which the written figure may miss the value, unless that takes more than `most_decimals`.
    error: f64,
    most_decimals: usize,
    /// A draft that rounds the value fairly stands, however few its digits.
    keeps_rounding: bool,
}

impl Precision {
    pub fn of_result(drafted: &Figure, operands: &[&Figure]) -> Self {
        let is_estimate = |figure: &Figure| (figure.rough && !figure.is_distinctive()) || figure.scale > 1.0;
        if drafted.scale > 1.0 || operands.iter().any(|operand| is_estimate(operand)) {
            Self { error: 2e-3, most_decimals: if drafted.scale > 1.0 { 3 } else { 6 }, keeps_rounding: true }
        } else if !drafted.is_money() && !drafted.is_share() && drafted.counts != Counts::Unsaid {
            Self { error: 2e-5, most_decimals: 2, keeps_rounding: drafted.rough || drafted.counts == Counts::Things }
        } else {
            Self::of_factor(drafted)
        }
    }

    /// For a figure in prose, ahead of its working.
    pub fn of_prose(drafted: &Figure) -> Self {
        Self { error: 2e-3, most_decimals: if drafted.scale > 1.0 { 3 } else { 2 }, keeps_rounding: true }
    }

    /// For a figure that more may be worked out from. A monthly rate or a growth factor needs the most digits, since
    /// a loan's payment multiplies their error.
    pub fn of_factor(drafted: &Figure) -> Self {
        let size = drafted.low.abs() / drafted.scale;
        let (error, most_decimals) = match size {
            _ if drafted.scale > 1.0 => (2e-3, 3),
            _ if drafted.is_money() => (2e-5, if size < 1.0 { 7 } else { 2 }),
            _ if drafted.is_share() => (2e-6, if size < 1.0 { 6 } else { 2 }),
            ..10.0 => (2e-6, 12),
            _ => (1e-5, 4),
        };
        Self { error, most_decimals, keeps_rounding: false }
    }
}

/// The part of `written`, which spells `drafted`, to replace, and the text for it. None for a number in words.
pub fn rewrite(
    written: &str,
    drafted: &Figure,
    value: f64,
    precision: Precision,
    notation: Notation,
) -> Option<(Range<usize>, String)> {
    let digits = regex!(r"\.?[0-9](?:(?:[.,' \u{a0}\u{202f}\u{2009}]|\{,\}|\\,)?[0-9])*").find(written)?;
    let (size, drafted_decimals) =
        (value.abs() / drafted.scale, (drafted.scale / drafted.step).log10().round() as usize);
    let is_scientific = written[digits.end()..].starts_with(['e', 'E']);
    if is_scientific
        || !(size == 0.0 || (1e-9..1e14).contains(&size))
        || (value > 0.0 && drafted.low < 0.0 && digits.start() == 0)
    {
        return None;
    }
    // Half a cent rounds up, though a float may hold it as a little less.
    let rounded = |decimals: usize| {
        let shift = 10f64.powi(decimals as i32);
        (size * shift * (1.0 + 4.0 * f64::EPSILON)).round() / shift
    };
    let is_enough = |decimals: usize| (rounded(decimals) - size).abs() <= size * precision.error;
    let most = precision.most_decimals;
    let least = (drafted_decimals.min(most)..most).find(|&decimals| is_enough(decimals)).unwrap_or(most);
    // A value that ends within a cent is written whole, and money has no lone decimal.
    let ends = (least..=most.min(2)).find(|&decimals| !precision.keeps_rounding && same(rounded(decimals), size));
    let decimals = match ends.unwrap_or(least) {
        1 if drafted.is_money() && drafted.scale == 1.0 => 2,
        decimals => decimals,
    };

    let is_right = same(rounded(drafted_decimals), drafted.low.abs() / drafted.scale) && drafted_decimals >= decimals;
    let is_count = drafted.counts == Counts::Things && !drafted.is_money() && drafted.step == 1.0;
    // 342.2 units to break even is 343 of them.
    let reach =
        if is_count { 0.999 } else { drafted.rounding(drafted.low).min(value.abs() * 0.02).max(drafted.step / 2.0) };
    let is_fair = precision.keeps_rounding && (value - drafted.low).abs() <= reach;
    let same_sign = value == 0.0 || (value < 0.0) == (drafted.low < 0.0);
    if (is_right && same_sign) || is_fair {
        return Some((digits.range(), digits.as_str().into()));
    }

    let (point, usual_mark) = if notation == Notation::Comma { (',', ".") } else { ('.', ",") };
    let whole = digits.as_str().split(point).next().unwrap_or_default();
    let mark =
        regex!("[^0-9]+").find(whole).map_or(if whole.len() > 3 { "" } else { usual_mark }, |mark| mark.as_str());
    let number = format!("{:.decimals$}", rounded(decimals));
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    let number = grouped(whole, mark) + &if fraction.is_empty() { String::new() } else { format!("{point}{fraction}") };
    if same_sign {
        return Some((digits.range(), number));
    }
    let currency = written[..digits.start()].replace(['-', '−', '–'], "");
    Some((0..digits.end(), format!("{}{currency}{number}", if value < 0.0 { "-" } else { "" })))
}
