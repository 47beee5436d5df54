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

pub struct WorkedConclusion;

impl Reviser for WorkedConclusion {
    /// A member is cued only once, so that it can still conclude what it has no working for.
    fn holds_after(&self, text: &str) -> bool {
        text.ends_with('\n') && !text.contains(CUE) && !text.contains(LABEL)
    }

    fn revise(&self, text: &str, held: Held<'_>) -> Revision {
        let Some(rest) = held.text.strip_prefix(LABEL) else {
            return if LABEL.starts_with(held.text) && !held.is_last { Revision::Wait } else { Revision::Keep };
        };
        // The calculator and the citer need to see what follows these marks as it is written.
        let said = regex!(r#"[\n=≈("“\[]"#).split(rest).next().unwrap_or_default();
        if said == rest && !held.is_last && said.len() < REACH {
            Revision::Wait
        } else if rest[said.len()..].starts_with(['=', '≈']) || !is_new_figure(said, text) {
            Revision::Keep
        } else {
            Revision::Write(CUE.into(), Vec::new())
        }
    }
}

/// Whether a conclusion opens with a figure, or gives an amount of money, that is not in the `reply` before it.
fn is_new_figure(conclusion: &str, reply: &str) -> bool {
    ParsedText::of(conclusion).figures.first().is_some_and(|figure| {
        let is_answer = figure.is_money() || conclusion[..figure.at.start].trim().is_empty();
        is_answer && !repeats(figure, &ParsedText::of(reply).figures)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = "Asked: the fee.\nIt is five months' rent, at $4,675, and 7 / 3 = 2.333333.\n";

    fn revised(text: &str) -> Revision {
        WorkedConclusion.revise(REPLY, Held { text, ..Held::default() })
    }

    #[test]
    fn a_figure_that_the_reply_has_not_reached_gives_way_to_its_calculation() {
        for unworked in ["Conclusion: $5,000\n", "Conclusion: The fee is $5,362.50 (", "Conclusion: 2.43\n"] {
            assert_eq!(revised(unworked), Revision::Write(CUE.into(), Vec::new()), "{unworked}");
        }
        assert!(WorkedConclusion.holds_after(REPLY) && !WorkedConclusion.holds_after(&format!("{REPLY}{CUE} none.\n")));
        for unfinished in ["Con", "Conclusion:", "Conclusion: $4,6"] {
            assert_eq!(revised(unfinished), Revision::Wait, "{unfinished}");
        }
    }

    #[test]
    fn any_other_line_stands() {
        let conclusions =
            ["$4,675 a month\n", "2.33\n", "5 months\n", "6 × $4,675 =", "(B) $750\n", "No, not before 2031.\n"];
        for line in conclusions.map(|said| format!("{LABEL} {said}")).iter().map(String::as_str).chain(["Consent"]) {
            assert_eq!(revised(line), Revision::Keep, "{line}");
        }
    }
}
