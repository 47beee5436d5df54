//! The forms that trials, papers and guidelines take.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::forms::{Citation, cite, form, group};
use crate::checks::parse::{among, month};

/// Capitals that say what a study is about, not what it is called.
const SUBJECTS: &str = "ai ml us usa uk eu fda ema nih nhs cms cdc who rct rcts glp-1 ehr icu roi hiv covid covid-19 \
    ii iii iv cv cvot mri ct cds ma aco hedis pbm dcf llm saas it hr phase free pilot case clinical feasibility";

pub fn trials(text: &str) -> Vec<Citation> {
    let registered = form!(r"\b(?:NCT|ISRCTN)\d{8}\b");
    let mut citations: Vec<_> =
        registered.find_iter(text).map(|found| cite("trial", found.range(), &[found.as_str()])).collect();
    // A trial's name alone is known by its number: "In LUMEN-4, participants…".
    let numbered = form!(r"\b[Ii]n (?<name>[A-Z]{4,}[- ]\d), (?:participants|patients|adults|subjects)\b");
    let names = numbered.captures_iter(text).filter_map(|found| found.name("name"));
    citations.extend(names.map(|name| cite("trial", name.range(), &[name.as_str()])));
    let lists = form!(
        r"\b(?<before>(?:Ⓣ(?:, |,? and |/))*Ⓣ)[*)]* (?:(?:[Pp]hase [0-9I]+|clinical|randomi[sz]ed|controlled|outcomes?|cardiovascular) )*(?<noun>[Tt]rials?|[Ss]tudy|[Ss]tudies|program(?:me)?)\b|\b(?:[Tt]rials?|[Ss]tudies),? (?:such as |like |including |called |\((?:e\.g\., )?)(?:the )?(?<after>(?:Ⓣ(?:, |,? and ))*Ⓣ)\b|\b[Tt]he (?<named>(?:Ⓝ )+)(?:[Tt]rial|[Ss]tudy)\b"
            .replace('Ⓣ', r"(?:[A-Z][a-z]{1,3})?[A-Z][A-Z]+[0-9]*(?:-[A-Z0-9]+| [A-Z][A-Z]+| \d\d?)*")
    );
    for found in lists.captures_iter(text) {
        let Some(list) = ["before", "after", "named"].iter().find_map(|name| found.name(name)) else { continue };
        let names = list.as_str().split([',', '/']).flat_map(|part| part.split(" and ")).map(str::trim);
        // Most programmes are not trials.
        let least = if group(&found, "noun").starts_with("program") { 6 } else { 3 };
        for name in
            names.filter(|name| name.len() >= least && !among(name.split(' ').next().unwrap_or_default(), SUBJECTS))
        {
            let start = name.as_ptr().addr() - text.as_ptr().addr();
            let is_last = start + name.len() >= list.end() - 1 && found.name("after").is_none();
            citations.push(cite(
                "trial",
                start..if is_last { found.get_match().end() } else { start + name.len() },
                &[name],
            ));
        }
    }
    citations
}

pub fn papers(text: &str) -> Vec<Citation> {
    let authored = form!(
        r"(?<a>Ⓝ)(?: [A-Z]+)?,? et al\b\.?(?:,? (?<y>\d{4})|,? \((?<z>\d{4})\))?|\((?<b>Ⓝ)(?: (?:&|and) Ⓝ)?, (?<x>(?:19|20)\d\d)\)|(?<c>Ⓝ) (?:&|and) Ⓝ \((?<w>(?:19|20)\d\d)\)"
    );
    let each = |found: Captures<'_>| {
        let keys = ["a", "b", "c", "w", "x", "y", "z"].map(|name| group(&found, name));
        month(keys[1]).is_none().then(|| cite("paper", found.get_match().range(), &keys))
    };
    let mut citations: Vec<_> = authored.captures_iter(text).filter_map(each).collect();
    let dated = form!(
        r"\b(?<year>(?:19|20)\d\d) \**(?<in>(?:Ⓝ\** )*)(?<noun>study|survey|meta-analysis|systematic review|paper|trial)\b(?: (?:published )?(?:in|by|from) (?:the )?\**(?<by>Ⓝ(?: (?:of )?Ⓝ)*)\**)?"
    );
    let each = |found: Captures<'_>| {
        cite("paper", found.get_match().range(), &["year", "noun", "in", "by"].map(|name| group(&found, name)))
    };
    citations.extend(dated.captures_iter(text).map(each));
    let published =
        form!(r"\bpublished in (?:the )?\**(?<in>(?:Ⓝ )*(?:Journal|JAMA|NEJM|Lancet|BMJ|Annals)(?: (?:of )?Ⓝ)*)");
    citations.extend(
        published.captures_iter(text).map(|found| cite("paper", found.get_match().range(), &[group(&found, "in")])),
    );
    citations
}

/// Only those with a year, since "FDA guidelines" names no one document.
pub fn guidelines(text: &str) -> Vec<Citation> {
    let dated =
        form!(r"\b(?<year>(?:19|20)\d\d) (?<by>(?:Ⓝ[ /](?:of |for )?)+)(?:[Gg]uidelines?|[Gg]uidance|[Rr]eport)\b");
    let each = |found: Captures<'_>| {
        cite("publication", found.get_match().range(), &["by", "year"].map(|name| group(&found, name)))
    };
    dated.captures_iter(text).map(each).collect()
}
