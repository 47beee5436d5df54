//! The forms that citations take. Each finder gives the words concerned, and what a source must hold to bear them out.

use std::{ops::Range, sync::LazyLock};

use regex::{Captures, Regex};

use crate::checks::parse::among;

pub struct Citation {
    pub at: Range<usize>,
    pub what: &'static str,
    /// Phrases that must stand near each other in a source. The first is its name.
    pub keys: Vec<String>,
    /// A short name that will do instead.
    pub alias: Option<String>,
}

/// Compiles a pattern once, with ASCII classes, which compile several times faster. `Ⓝ` is a capitalised word.
macro_rules! form {
    ($pattern:expr) => {{
        static COMPILED: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = $pattern.replace('Ⓝ', "[A-ZÀ-Þ][A-Za-zÀ-ÿ'’&-]*").replace(r"\b", r"(?-u:\b)").replace(r"\d", "[0-9]");
            Regex::new(&pattern).expect("the pattern is valid")
        });
        &*COMPILED
    }};
}
pub(super) use form;

/// Capitalised words that start a sentence, not a name.
const OPENERS: &str = "the a an in see under as per and but also both this that these while although however \
    additionally similarly unlike like with for from by of if when since following given compare cf consider review \
    ensure follow our your their its each any recent one another further";

/// Laws whose bare name a reader need not look up.
const WELL_KNOWN: &str = "HIPAA, HITECH, ERISA, GDPR, CCPA, PIPEDA, EMTALA, COBRA, MACRA, FCPA, FLSA, FMLA, MHPAEA, FERPA, \
    Affordable Care Act, Americans with Disabilities Act, Anti-Kickback Statute, Bankruptcy Code, Civil Rights Act, \
    Fair Labor Standards Act, False Claims Act, Family and Medical Leave Act, General Data Protection Regulation, \
    Health Insurance Portability and Accountability Act, Internal Revenue Code, Privacy Rule, Sarbanes-Oxley Act, \
    Security Rule, Sherman Act, Social Security Act, Stark Law, Uniform Commercial Code";

impl Citation {
    /// Whether it only names such a law, with no section or year to get wrong.
    pub fn is_well_known(&self) -> bool {
        matches!(&self.keys[..], [name] if WELL_KNOWN.split(", ").any(|law| law == name))
    }
}

pub fn cite(what: &'static str, at: Range<usize>, keys: &[&str]) -> Citation {
    Citation { at, what, keys: keys.iter().filter(|key| !key.is_empty()).map(|&key| key.into()).collect(), alias: None }
}

pub fn group<'a>(found: &Captures<'a>, name: &str) -> &'a str {
    found.name(name).map_or("", |group| group.as_str())
}

fn without_openers(mut name: &str) -> &str {
    while let Some((_, rest)) = name.split_once(' ').filter(|(first, _)| among(first, OPENERS)) {
        name = rest;
    }
    name
}

pub fn links(text: &str) -> Vec<Citation> {
    let pattern = form!(
        r#"(?:https?://|\bwww\.|\b(?:doi|DOI): ?|\b10\.\d{4,5}/)[!#-'+-;=?-Z^_a-z~]+|\b(?:PMID|arXiv):? ?\d[0-9.]+"#
    );
    let each = |found: regex::Match<'_>| {
        let link = found.as_str().trim_end_matches(['.', ',', ';', ':', '?', '!', '\'']);
        let key =
            link.find("10.").filter(|_| link.to_ascii_lowercase().contains("doi")).map_or(link, |start| &link[start..]);
        cite("link", found.start()..found.start() + link.len(), &[key])
    };
    pattern.find_iter(text).map(each).collect()
}

/// Whole lines of a reference list.
pub fn references(text: &str) -> Vec<Citation> {
    let (mut citations, mut start, mut listing) = (Vec::new(), 0, false);
    for line in text.split_inclusive('\n') {
        let body = line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t-*•.)[]#".contains(c));
        let (marker, entry) = (&line[..line.len() - body.len()], body.trim_end());
        let is_item = marker.contains(|c: char| c.is_ascii_digit() || "-•".contains(c));
        let year = || form!(r"\b(?:19|20)\d\d\b").find(entry).map(|year| year.as_str());
        let is_reference = || {
            entry.len() < 400 && form!(r"\d\d; ?\d+[(:]|, \d+\(\d+\), ?\d+|^[^ ]+ (?:[A-Z]+,? )?et al").is_match(entry)
        };
        if among(entry.trim_end_matches([':', '*']), "references bibliography citations sources") {
            listing = true;
        } else if is_item && (is_reference() || (listing && year().is_some())) {
            // An entry starts with its first author, or else with the name of a journal or a body.
            let start_words = entry.split([',', '.', '(', ';', ':']).next().unwrap_or_default().trim_end();
            let is_person = start_words.split(' ').count() <= 3 && !start_words.contains(" of ");
            let author = if is_person { start_words.split(' ').next().unwrap_or_default() } else { start_words };
            let title =
                entry.split(". ").skip(1).max_by_key(|part| part.len()).filter(|part| part.split(' ').count() >= 5);
            let from = start + marker.len();
            citations.push(cite(
                "reference",
                from..from + entry.len(),
                &[author, year().unwrap_or_default(), title.unwrap_or_default()],
            ));
        } else if !entry.is_empty() {
            listing &= is_item;
        }
        start += line.len();
    }
    citations
}

pub fn cases(text: &str) -> Vec<Citation> {
    let reports = form!(
        r"\b\d+ (?:U\. ?S\.|S\. ?Ct\.|F\.(?: ?Supp\.)?(?: ?\d(?:d|th))?|[A-Z][A-Za-z.]+ ?\d(?:d|th)|CLR|WLR|SCR) \d+\b|\[\d{4}\] (?:\d )?[A-Z][A-Za-z]+(?: Civ| Crim| ER)? \d+|\b\d{4} (?:SCC|ONCA|WL) \d+"
    );
    let mut citations: Vec<_> =
        reports.find_iter(text).map(|found| cite("case", found.range(), &[found.as_str()])).collect();
    if ![" v ", " v. ", " vs", "In re "].iter().any(|sign| text.contains(sign)) {
        return citations;
    }
    let names = form!(
        r"(?:(?<a>(?:Ⓝ\.? (?:of )?)*Ⓝ(?:,? Inc\.|\.)?) (?<v>vs?\.?)|\bIn re) (?<b>(?:[A-Z]\.)*Ⓝ(?: (?:of |& |ex rel\. )?Ⓝ)*)(?<year>\**,? \([^()\n]*\d{4}\))?"
    );
    let reported = citations.len();
    for found in names.captures_iter(text) {
        let (whole, first) = (found.get_match(), group(&found, "a"));
        // The party's name does not reach back over the end of a sentence.
        let sentence = first
            .rmatch_indices(". ")
            .find(|(at, _)| first[..*at].rsplit(' ').next().is_some_and(|word| word.len() > 4));
        let party = without_openers(sentence.map_or(first, |(at, _)| &first[at + 2..]));
        let next = citations[..reported].partition_point(|report| report.at.start < whole.end());
        let report = citations[..reported].get(next).filter(|report| report.at.start - whole.end() <= 10);
        // "Cost vs. Benefit" is a heading.
        let compares = group(&found, "v").starts_with("vs")
            || party.rsplit(' ').next().is_some_and(|last| last.len() == 1 && last != party);
        if compares && report.is_none() && found.name("year").is_none() {
            continue;
        }
        let other = group(&found, "b").split(' ').next().unwrap_or_default();
        let name = party
            .rsplit(' ')
            .next()
            .filter(|_| !party.is_empty())
            .map_or(format!("In re {other}"), |last| format!("{last} v {other}"));
        let at = whole.start() + first.len() - party.len()..report.map_or(whole.end(), |report| report.at.end);
        citations.push(cite("case", at, &[&name, report.map_or("", |report| &report.keys[0])]));
    }
    citations
}

pub fn statutes(text: &str) -> Vec<Citation> {
    let numbered = form!(
        r"\b\d+ (?:U\.?S\.?C|C\.?F\.?R)\.? ?(?:§+ ?|[Pp]art |[Ss]ection )?\d+[a-z]*(?:[.-]\d+[a-z]*)?(?:\([0-9A-Za-z]+\))*|\b(?:Regulation|Directive) (?:\(E[UC]\) )?(?:No\.? )?\d+/\d+|\bPub(?:lic|\.) L(?:aw|\.) (?:No\. )?\d+-\d+|\bCMS-\d{4}-[A-Z]+|(?:[A-Z][a-z]{1,4}\. )(?:Ⓝ\.? (?:& )?)*(?:Code|Stat\.|Laws?)(?: Ann\.)? §+ ?\d+(?:[.-]\d+)*"
    );
    let mut citations: Vec<_> =
        numbered.find_iter(text).map(|found| cite("law", found.range(), &[found.as_str()])).collect();
    let standards = form!(r"\b(?:ISO(?:/IEC)?|IEC|ASC|IFRS|IAS) \d+|\bNICE (?:[a-z]+ )?[A-Z][A-Z]\d+");
    citations.extend(standards.find_iter(text).map(|found| cite("standard", found.range(), &[found.as_str()])));
    let named = form!(
        r"(?:(?<part>(?:\b[Ss]ection|\bArticle|§) ?\d+[A-Za-z]?(?:\([0-9A-Za-z]+\))*) of (?:the )?)?(?:(?<name>(?:Americans with )?(?:Ⓝ (?:and |of |for |\d+st )?)+(?:Act|Statute|Revenue Code|Commercial Code|Bankruptcy Code|Protection Regulation|Device Regulation)|Stark Law|(?:Privacy|Security) Rule)\b(?<year>(?: of)? (?:18|19|20)\d\d\b)?(?: \((?<alias>[A-Z]+)\))?|\b(?<short>HIPAA|HITECH|ERISA|GDPR|CCPA|PIPEDA|EMTALA|COBRA|MACRA|FCPA|FLSA|FMLA|MHPAEA|FERPA)\b)"
    );
    for found in named.captures_iter(text) {
        let (whole, written, part) = (found.get_match(), group(&found, "name"), group(&found, "part"));
        // In "HIPAA and Stark Act" or "Compliance of Fair Housing Act", only a capitalised run is surely the name.
        let name = without_openers(written);
        let name = name
            .split_once(" and ")
            .filter(|(first, _)| !first.contains(char::is_lowercase))
            .map_or(name, |(_, rest)| rest);
        if among(name, "act statute") {
            continue;
        }
        let start = whole.start() + if part.is_empty() { written.len() - name.len() } else { 0 };
        let keys = [name, group(&found, "short"), group(&found, "year").trim_start_matches(" of"), part];
        let alias = found.name("alias").filter(|_| part.is_empty()).map(|alias| alias.as_str().into());
        citations.push(Citation { alias, ..cite("law", start..whole.end(), &keys) });
    }
    citations
}
