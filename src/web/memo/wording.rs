//! Puts a record's warnings, notes and findings in a client's words. A record holds them as text, in the words of the
//! version that wrote it, so they are known by pattern. One that matches none is kept as it is.

use std::sync::LazyLock;

use regex::{Captures, Regex, RegexSet};

use crate::{domain::text::list, regex};

/// These are about the machinery and take nothing from the advice, or repeat what a memo says elsewhere.
const LEFT_OUT: &[&str] = &[
    r"^The plan's \w+ was cut at its cap\.$",
    r"^The Lead and .* do not fit together in ",
    r"^Text for .* leaves this machine",
    r"^\S+ runs without these settings, ",
    r"^The record is incomplete: ",
    r"^Triage failed, so the question is treated as one of high stakes",
    r"^The Lead did not keep its tensions and its synthesis apart\.$",
    r"^.* answer began again after its end, and that is left out\.$",
    r"^Masked: ",
    r"^Error in “|^The answer has \d+ more errors?\.$",
    r"^(?:Cited, but may not say this|Unverified, from model memory|No source or working): ",
];

/// Each is applied in turn. `WHO` is a speaker, which the new words call `{who}`, and `ALL` a list of them.
#[rustfmt::skip]
const REWORDED: &[(&str, &str)] = &[
    (r"^Part of WHO's work is missing from this answer: (?s:.*)", "Part of {who} is missing from this advice."),
    (r"^WHO(?: \(.*?\))? is missing from this \w+: (?s:.*)", "{who} could not be completed, and is missing from this advice."),
    (r"^(?:No seat answered|No seat was consulted)(?s:.*)", "No specialist analysis could be completed, so this is a general answer."),
    (r"^This answer is without a file: cannot read (.*?): (?s:.*)", "This advice does not take account of $1, which could not be read."),
    (r"^This answer leaves out (.*?), since reading failed: (?s:.*)", "This advice does not take account of $1, which could not be read."),
    (r#"^The section (".*?") is not whole: (?s:.*)"#, "The section $1 is incomplete."),
    (r"^WHO had no room for any passage of the documents\.$", "{who} was made without the documents."),
    (r"^The text that came with the question is too long for WHO\. .*", "{who} was made without the text that came with the question."),
    (r"^(\d+) of the question's figures reached only the Lead\. .*", "$1 of the question's figures did not reach the specialist analyses."),
    (r"^The Lead's context held only the start of WHO's answer\. .*", "Only the start of {who} was taken into account."),
    (r"^Of (.*?), the models had no room for the first (\d+), (up to “.*”)\. .*", "Of $1 in this conversation, this answer does not take account of the first $2, $3."),
    (r"^The earlier run was redacted, .*", "This answer was prepared from earlier material in which private details were masked."),
    (r"^WHO(?:'s reasoning was cut off after| used all the lines of reasoning) .*", "The reasoning behind {who} was cut short."),
    (r"^WHO's answer (?:has a part that )?was cut at .*", "{who} was cut short, and may be incomplete."),
    (r"^WHO's answer (?:was stopped because it kept|keeps) repeating itself\.$", "{who} began to repeat itself, and may be incomplete."),
    (r"^The (?<who>\S+) sub-question was cut at its cap\.$", "The question put to {who} was cut short, so it may not cover everything."),
    (r"^A (?:sub-question|point) was cut at its cap\.$", "A question put to a specialist analysis was cut short, so it may not cover everything."),
    (r"^A tension was cut at .*", "One of the tensions was cut short."),
    (r"^A tension, the conclusion or a heading was cut at .*", "A tension, the conclusion or a heading was cut short."),
    (r"^(A line|The [\w ]+?) (?:of|in) WHO's (?:answer|reply) was cut at its cap\.$", "$1 of {who} was cut short."),
    (r"^A line of a critique was cut at its cap\.$", "One of the cross-checks was cut short."),
    (r"^The Lead named no sections, .*", "This answer may give a conclusion without its reasons."),
    (r"^WHO (?:did not finish correcting|had no room in its context to correct) its figures.*", "Wrong figures were found in {who}, and were not corrected there."),
    (r"^The correction of the answer's figures is not whole\.$", "The correction of this answer's figures is incomplete."),
    (r"^The critique of WHO by \S+ is missing: (?s:.*)", "A cross-check of {who} could not be completed."),
    (r"^The recheck by WHO is missing: (?s:.*)", "A second look at {who} could not be completed."),
    (r"^The judge gave no choice .*", "One comparison of the independent answers could not be completed."),
    (r"^The verdict agrees with response .* unacceptable\. .*", "This conclusion agrees with an independent answer that a cross-check rejected."),
    (r"^The chairman overruled most members, who concluded ", "This conclusion departs from most of the independent answers, which concluded "),
    (r", and gave no reason\.$", ". No reason was given."),
    (r"^The template of .* which that model does not know\. .*", "A model was set up wrongly, which may have made this answer worse."),
    // Notes.
    (r"^Not seen by any model: ", "Not taken into account: "),
    (r"^Passages were chosen by their words alone\. .*", "The documents were searched by their words, so a passage that is worded differently may have been missed."),
    (r"^Not repeated in the answer, but it may rest on them: .*", "The analyses behind this answer have wrong figures. It does not repeat them, but may rest on them."),
    (r"^The contributions rest on (.*) from model memory\.$", "The analyses behind this answer rest on $1, recalled from memory."),
    (r"^May be out of date, says WHO( \(|:|\.$)", "May be out of date, according to {who}$2"),
    (r"a general warning from ALL( \(training| that facts)", "a general warning from {who}$2"),
    (r"^Routine: ", "Also: "),
    (r"\(training cutoff ", "(its knowledge ends "),
    (r"; (?:open it in a spreadsheet and save it|run OCR on it first)", ""),
    // Agreement.
    (r"^Confidence: [\d.]+, not confident: check this answer\. ", "Check this answer. "),
    (r"^Confidence: [\d.]+(?:, confident)?\. ", ""),
    (r"^The verdict agrees with (\d+ of \d+) members", "This conclusion agrees with $1 independent answers"),
    // Findings.
    (r"^(Assumed|Calculated|Given) by WHO(:|,| with no source)", "$1 in {who}$3"),
    (r" The error comes from WHO\.$", " The error comes from {who}."),
    (r"^It has no period, and WHO gave it ", "It has no period, and {who} gave it "),
    (r"^Called an assumption, but no seat made it\.$", "Called an assumption, but none of the analyses made it."),
    (r"is in none of your sources", "is in none of the documents"),
    (r"is (?:unverified )?model memory\.$", "was recalled from memory, and has not been verified."),
    (r"^The model's training cutoff is ", "The model's knowledge ends "),
    (r"^From (?:your note|the matter's facts): ", "From the facts given: "),
];

static PATTERNS: LazyLock<(RegexSet, Vec<(Regex, &str)>)> = LazyLock::new(|| {
    let who = r"(?<who>[Tt]he \S+ seat|[Tt]he (?:Lead|chairman|chosen member|reader)|the earlier answer|an earlier answer|[\w-]+)";
    let compile = |(pattern, words): &(&str, &'static str)| {
        let pattern = pattern.replace("WHO", who).replace("ALL", r"(?<who>[\w-]+(?:, [\w-]+)*)");
        (Regex::new(&pattern).expect("the pattern is valid"), *words)
    };
    (RegexSet::new(LEFT_OUT).expect("the patterns are valid"), REWORDED.iter().map(compile).collect())
});

/// None if it does not bear on the advice.
pub fn for_client(text: &str) -> Option<String> {
    let (left_out, reworded) = &*PATTERNS;
    let reword = |text: String, (pattern, words): &(Regex, &str)| {
        pattern.replace_all(&text, |found: &Captures<'_>| fill(words, found)).into_owned()
    };
    (!left_out.is_match(text)).then(|| reworded.iter().fold(text.into(), reword))
}

fn fill(words: &str, found: &Captures<'_>) -> String {
    let names = found.name("who").map_or("", |names| names.as_str());
    let mut who = list(names.split(", ").map(speaker));
    if words.starts_with("{who}") {
        who[..1].make_ascii_uppercase();
    }
    let mut filled = String::new();
    found.expand(&words.replace("{who}", &who), &mut filled);
    filled
}

/// What a client would call the work of a seat, a member or the Lead. It begins with a word of ours.
pub fn speaker(name: &str) -> String {
    match regex!(r"^[Tt]he | seat$").replace_all(name, "").as_ref() {
        "Lead" | "lead" | "chairman" | "chosen member" => "the final answer".into(),
        "earlier answer" | "an earlier answer" => "an earlier answer".into(),
        "reader" => "the reading of the documents".into(),
        name => match name.strip_prefix("member-") {
            Some(number) => format!("independent answer {number}"),
            None => format!("the {} analysis", name.replace(['_', '-', '$'], " ")),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::for_client;

    #[test]
    fn a_warning_is_reworded_or_left_out_only_if_it_is_known() {
        for (recorded, shown) in [
            ("The plan's recency_notes was cut at its cap.", None),
            ("Text for big leaves this machine: it goes to https://gpu.example/v1", None),
            ("The moon was full: 12 tokens.", Some("The moon was full: 12 tokens.")),
            (
                "The tax_law seat is missing from this answer: http://gpu.example said\n500",
                Some("The tax law analysis could not be completed, and is missing from this advice."),
            ),
            (
                "member-2 (big) is missing from this review: it stalled",
                Some("Independent answer 2 could not be completed, and is missing from this advice."),
            ),
            (
                "The Lead's answer was cut at its limit of 48 tokens.",
                Some("The final answer was cut short, and may be incomplete."),
            ),
            (
                "The conclusion in member-1's answer was cut at its cap.",
                Some("The conclusion of independent answer 1 was cut short."),
            ),
            (
                "May be out of date, says legal (training cutoff 2023): “It costs $1 from legal fees.”",
                Some(
                    "May be out of date, according to the legal analysis (its knowledge ends 2023): “It costs $1 from legal fees.”",
                ),
            ),
            (
                "Routine: a general warning from legal, finance (training cutoff 2023) that facts may have changed; \
                 a general warning from healthcare that facts may have changed.",
                Some(
                    "Also: a general warning from the legal analysis, the finance analysis (its knowledge ends 2023) that \
                     facts may have changed; a general warning from the healthcare analysis that facts may have changed.",
                ),
            ),
            ("Calculated by finance: 12 × $900.", Some("Calculated in the finance analysis: 12 × $900.")),
        ] {
            assert_eq!(for_client(recorded).as_deref(), shown);
        }
    }
}
