//! Notices, from its text alone, a reply that repeats itself or begins again.

use std::collections::HashMap;

use crate::{domain::TENSIONS, regex};

/// Only so much of the end is read, so that asking after every sentence stays cheap.
const WINDOW_BYTES: usize = 6000;
/// Shorter sentences, such as "None.", are repeated for good reasons.
const SHORTEST_SENTENCE: usize = 24;
/// A passage may be quoted twice, as when it is redrafted. This much of it for a third time is a loop.
const THIRD_TIME_BYTES: usize = 240;
/// So is a run of repeated sentences that holds one for this time,
const TIMES_IN_A_RUN: usize = 4;
/// and one sentence this often, whatever stands between.
const TIMES_APART: usize = 12;

/// Where a synthesis begins again. Other replies may have good reason to use their first heading again.
pub fn restart(text: &str) -> Option<usize> {
    let again = regex!(r"(?im)^(?:#+ *|\*\*)tensions[*: ]*\n").find(text.strip_prefix(TENSIONS)?)?;
    Some(TENSIONS.len() + again.start())
}

/// A synthesis up to where it begins again, if it does. Until it is `whole`, a last line that may be such a heading
/// is held back.
pub fn once(output: &str, whole: bool) -> &str {
    let held = output.rfind('\n').filter(|at| !whole && output[at + 1..].starts_with(['#', '*']));
    output[..restart(output).or(held).unwrap_or(output.len())].trim_end()
}

/// Whether `text` begins again, or keeps repeating itself near its end. Numbering, code and tables are not read.
pub fn loops(text: &str) -> bool {
    let (start, mut in_code) = (text.len().saturating_sub(WINDOW_BYTES), false);
    let prose = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        in_code ^= line.trim_start().starts_with("```");
        Some(if in_code || *end < start || line.trim_start().starts_with('|') { "" } else { line })
    });
    let sentences = prose.flat_map(|line| line.split_inclusive(". ")).map(|sentence| {
        let marker = regex!(r"^(?:[\s#*-]+|(?:(?:Step|Point|Item|Tension) )?[0-9]+[.):]\**(?:\s|$))*").find(sentence);
        sentence[marker.map_or(0, |marker| marker.end())..].trim_end()
    });
    let (mut times, mut run, mut third_time_bytes) = (HashMap::<_, usize>::new(), 0, 0);
    let repeats = sentences.filter(|sentence| sentence.len() >= SHORTEST_SENTENCE).any(|sentence| {
        let time = *times.entry(sentence).and_modify(|time| *time += 1).or_insert(1);
        run = if time > 1 { run + 1 } else { 0 };
        third_time_bytes = if time > 2 { third_time_bytes + sentence.len() } else { 0 };
        third_time_bytes >= THIRD_TIME_BYTES
            || time >= if run + 1 >= TIMES_IN_A_RUN { TIMES_IN_A_RUN } else { TIMES_APART }
    });
    repeats || restart(text).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SENTENCE: &str = "The clinic should weigh the cost of the scanner.";

    fn times(count: usize, item: impl Fn(usize) -> String) -> String {
        (1..=count).map(item).collect()
    }

    #[test]
    fn a_sentence_an_item_or_a_renumbered_paragraph_that_keeps_coming_is_a_loop() {
        let paragraph = times(6, |n| format!("Risk number {n} of the lease falls on the tenant. "));
        for text in [
            times(23, |_| format!("{SENTENCE} ")),
            times(4, |_| format!("- {SENTENCE}\n")),
            times(3, |n| format!("{n}. {paragraph}\n\n")),
            times(4, |n| format!("**Step {n}:** {SENTENCE}\n")),
            times(12, |n| format!("Something new is said here, for time {n}. {SENTENCE}\n")),
        ] {
            assert!(loops(&text), "{text}");
        }
    }

    #[test]
    fn a_refrain_a_redraft_a_table_and_code_are_not() {
        let clause = times(9, |n| format!("The tenant shall repair part {n} of the building. "));
        for text in [
            times(6, |n| {
                format!("- Finding {n} is in a place of its own.\n  Recommendation: fix this before merging.\n")
            }),
            format!("As it stands:\n{clause}\n\nAs we would have it:\n{clause}Fair wear is excepted."),
            times(30, |_| "| no change in this year | 0 | 0 |\n".into()),
            format!("```\n{}```", times(30, |_| "assert!(scanner.is_ready_for_use());\n".into())),
            times(30, |n| format!("Year {n}: Depreciation is $10,000 for the year.\n")),
            "### Lease\nDear.\n### Buy\nCheap.\n## Tax\n### Lease\nDeductible.\n".into(),
        ] {
            assert!(!loops(&text), "{text}");
        }
    }

    #[test]
    fn a_reply_restarts_where_its_first_heading_comes_again() {
        let whole = "## Tensions\n\n- Cost.\n\n## Synthesis\n\nBuy.\n\n";
        assert_eq!(
            ["## Tensions\n", "### tensions\n", "**Tensions:**\n"].map(|again| restart(&format!("{whole}{again}"))),
            [Some(whole.len()); 3]
        );
        assert_eq!(
            [restart(whole), restart(&format!("{whole}## Tensions that remain\n")), restart("A\n## B\n## B\n")],
            [None; 3]
        );
    }
}
