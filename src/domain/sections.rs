//! The two sections of a Lead's answer.

use std::ops::Range;

use crate::regex;

pub const TENSIONS: &str = "## Tensions";
/// With the gap that follows it.
pub const SYNTHESIS: &str = "## Synthesis\n\n";

/// Where an answer's tensions stand, if it has any, and where the rest of it does.
/// Until a synthesis begins, tensions are all that there is; a `whole` answer that has none is not split.
pub fn sections(answer: &str, whole: bool) -> (Option<Range<usize>>, Range<usize>) {
    let format = regex!(&format!(
        r"(?s)^\s*{TENSIONS} *(?:\n|$)(.*?)(?:\n{} *\n\s*?(\S.*)|\n#[^\n]*\s*$|$)",
        SYNTHESIS.trim_end()
    ));
    let sections = format.captures(answer);
    match [1, 2].map(|group| Some(sections.as_ref()?.get(group)?.range())) {
        [tensions, Some(synthesis)] => (tensions, synthesis),
        [Some(tensions), None] if !whole => (Some(tensions), 0..0),
        _ => (None, 0..answer.len()),
    }
}

#[cfg(test)]
mod tests {
    use super::sections;

    #[test]
    fn an_answer_is_split_as_it_grows_and_a_whole_one_loses_nothing() {
        for (answer, whole, split) in [
            ("## Tensions", false, (Some(""), "")),
            ("## Tensions\nCost", false, (Some("Cost"), "")),
            ("## Tensions\nCost\n## Synthesis\n\n", false, (Some("Cost"), "")),
            ("## Tensions\nCost\n## Synthesis\n\nLease.\n## Why", true, (Some("Cost"), "Lease.\n## Why")),
            ("## Tensions\nCost", true, (None, "## Tensions\nCost")),
            ("Lease.", false, (None, "Lease.")),
        ] {
            let (tensions, rest) = sections(answer, whole);
            assert_eq!((tensions.map(|tensions| &answer[tensions]), &answer[rest]), split, "{answer}");
        }
    }
}
