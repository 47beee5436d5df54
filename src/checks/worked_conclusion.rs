//! Has a member work a figure out, where it would otherwise conclude with one that its reply has not reached.

use super::{figures::repeats, parse::ParsedText};
use crate::{
    domain::{Held, Reviser, Revision},
    regex,
};

const LABEL: &str = "Conclusion:";
const CUE: &str = "The calculation is:";
/// A figure that comes after this many bytes of a conclusion is not its answer.
const REACH: usize = 80;

/// Whatever is no such conclusion is left to the reviser inside.
pub struct WorkedConclusion(pub Box<dyn Reviser>);

/// A member is cued only once, so that it can still conclude what it has no working for.
fn may_conclude_next(text: &str) -> bool {
    text.ends_with('\n') && !text.contains(CUE) && !text.contains(LABEL)
}

/// None while it is too soon to tell.
fn is_unworked(text: &str, held: Held<'_>) -> Option<bool> {
    let Some(rest) = held.text.strip_prefix(LABEL) else {
        return (held.is_last || !LABEL.starts_with(held.text)).then_some(false);
    };
    // The calculator and the citer need to see what follows these marks as it is written.
    let said = regex!(r#"[\n=≈("“\[]"#).split(rest).next().unwrap_or_default();
    if said == rest && !held.is_last && said.len() < REACH {
        return None;
    }
    let parsed = ParsedText::of(said);
    let is_working = rest[said.len()..].starts_with(['=', '≈']);
    let answer = parsed.figures.first().filter(|figure| figure.is_money() || said[..figure.at.start].trim().is_empty());
    Some(!is_working && answer.is_some_and(|figure| !repeats(figure, &ParsedText::of(text).figures)))
}

impl Reviser for WorkedConclusion {
    fn holds_after(&self, text: &str) -> bool {
        may_conclude_next(text) || self.0.holds_after(text)
    }

    fn revise(&self, text: &str, held: Held<'_>) -> Revision {
        match if may_conclude_next(text) { is_unworked(text, held) } else { Some(false) } {
            None => Revision::Wait,
            Some(true) => Revision::Write(CUE.into(), Vec::new()),
            Some(false) if self.0.holds_after(text) => self.0.revise(text, held),
            Some(false) => Revision::Keep,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::calculator::Calculator;

    const REPLY: &str = "Asked: the fee.\nIt is five months' rent, at $4,675, and 7 / 3 = 2.333333.\n";

    fn revised(reply: &str, text: &str) -> Revision {
        WorkedConclusion(Calculator::for_prompt(&[])).revise(reply, Held { text, ..Held::default() })
    }

    #[test]
    fn a_figure_that_the_reply_has_not_reached_gives_way_to_its_calculation() {
        for unworked in ["Conclusion: $5,000\n", "Conclusion: The fee is $5,362.50 (", "Conclusion: 2.43\n"] {
            assert_eq!(revised(REPLY, unworked), Revision::Write(CUE.into(), Vec::new()), "{unworked}");
            assert_eq!(revised(&format!("{REPLY}{CUE} none.\n"), unworked), Revision::Keep, "it is cued once");
        }
        for unfinished in ["Con", "Conclusion:", "Conclusion: $4,6"] {
            assert_eq!(revised(REPLY, unfinished), Revision::Wait, "{unfinished}");
        }
    }

    #[test]
    fn any_other_line_stands() {
        let conclusions =
            ["$4,675 a month\n", "2.33\n", "5 months\n", "6 × $4,675 =", "(B) $750\n", "No, not before 2031.\n"];
        for line in conclusions.map(|said| format!("{LABEL} {said}")).iter().map(String::as_str).chain(["Consent"]) {
            assert_eq!(revised(REPLY, line), Revision::Keep, "{line}");
        }
    }
}
