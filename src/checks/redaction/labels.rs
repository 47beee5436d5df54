//! The words that say what a value is, whether they head its column or stand before it.

use std::sync::LazyLock;

use regex::RegexSet;

use super::kind::Kind;
use crate::regex;

/// In these patterns a space is any joint between words, and `№` any word for a number.
pub const BIRTH_DATE: &str = r"d\.?o\.?b|date of birth|birth date|birthday|born";
pub const RECORD_NUMBER: &str =
    "mrn|medical record|(?:record|chart|patient|hospital|encounter|admission|accession|specimen) №";
pub const MEMBER_ID: &str = "mbi|hicn|(?:medicare|medicaid|medi cal|member|membership|subscriber|beneficiary|\
    insurance|insured|policy|health plan|health card|claim|group) №";
/// These head amounts too, so only a long value is an ID.
pub const PAYER: &str = "medicare|medicaid";
pub const ACCOUNT: &str = "iban|(?:account|acct) №";
pub const NATIONAL_ID: &str = "(?:passport|driver'?s? licen[cs]e|national|national insurance|tax) №";
const PERSON: &str = "patient|member|client|customer|employee|resident|tenant|subscriber|insured|beneficiary|guardian";
const LONGEST_HEADER: usize = 60;

/// What a header says of the cells that it labels.
#[derive(Clone, Copy)]
pub struct Label {
    pub kind: Kind,
    fewest_digits: usize,
}

/// The first to match decides, so that "e-mail address" is no postal one.
static HEADERS: LazyLock<(RegexSet, Vec<Label>)> = LazyLock::new(|| {
    let parts = "first|last|middle|given|family|full|legal|maiden|preferred|contact|pt";
    let name = format!("^(?:(?:(?:{PERSON}|{parts})(?:'?s)? )*(?:name|surname|forename)s?|{PERSON}|next of kin)$");
    let headers = [
        (Kind::Name, 0, name.as_str()),
        (Kind::BirthDate, 2, BIRTH_DATE),
        (Kind::RecordNumber, 1, RECORD_NUMBER),
        (Kind::MemberId, 1, MEMBER_ID),
        (Kind::Account, 1, ACCOUNT),
        (Kind::Id, 1, NATIONAL_ID),
        (Kind::Id, 4, "ssn|ss №|sin|tfn|nino|nhs №|social security №|^social security$|passport"),
        (Kind::Phone, 7, "phone|telephone|tel|mobile|cell|fax|contact №"),
        (Kind::Card, 12, "card"),
        (Kind::Email, 0, "e mail"),
        (Kind::Address, 0, r"(?:address|street|zip|zip code|post code|postal code)(?: line)?(?: \d)?$"),
        (Kind::MemberId, 5, PAYER),
    ];
    let patterns = headers.map(|(.., words)| format!("(?:^| )(?:{})(?: |$)", pattern(words)));
    let labels = headers.map(|(kind, fewest_digits, _)| Label { kind, fewest_digits });
    (RegexSet::new(patterns).expect("the patterns are valid"), labels.into())
});

/// A label's words as a regular expression.
pub fn pattern(words: &str) -> String {
    words.replace(' ', "[ _-]?").replace('№', "(?:number|num|nbr|no|identifier|id|#)")
}

impl Label {
    /// Reads `Date of birth`, `patient_id` and `MemberID (primary)` alike.
    pub fn of(header: &str) -> Option<Self> {
        if header.len() > LONGEST_HEADER || regex!("@|[0-9]{2}").is_match(header) {
            return None;
        }
        let spaced = regex!(r"(\p{Ll})(\p{Lu})").replace_all(header, "$1 $2").to_lowercase().replace(['.', '’'], "");
        let matching = |text: &str| {
            let words: Vec<_> = regex!(r"[\p{L}0-9']+|#").find_iter(text).map(|word| word.as_str()).collect();
            HEADERS.0.matches(&words.join(" ")).iter().next()
        };
        let before_remark = || matching(spaced.split_once('(')?.0);
        matching(&spaced).or_else(before_remark).map(|index| HEADERS.1[index])
    }

    /// Whether a cell could hold such a value, and not an amount or a word for none.
    pub fn fits(self, cell: &str) -> bool {
        let is_other = regex!(
            r"(?i)^(?:\W*|n/?a|none|null|unknown|(?:sub|grand )?totals?|.*[\p{Sc}%].*|[\d,]+(?:\.\d\d?|,\d{3}))$"
        );
        let digits = cell.matches(|c: char| c.is_ascii_digit()).count();
        !is_other.is_match(cell)
            && match self.kind {
                Kind::Name => cell.contains(char::is_alphabetic),
                Kind::Email => cell.contains('@'),
                Kind::MemberId if self.fewest_digits > 1 => digits >= self.fewest_digits && cell.len() >= 9,
                _ => digits >= self.fewest_digits,
            }
    }
}
