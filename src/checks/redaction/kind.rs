//! The kinds of private value, and their masks.

use std::ops::Range;

use strum::IntoEnumIterator;

use crate::domain::text::list;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumIter)]
pub enum Kind {
    Name,
    BirthDate,
    Address,
    Email,
    Phone,
    Id,
    RecordNumber,
    MemberId,
    Account,
    Card,
    Key,
}

/// Where a private value stands in a text, in bytes.
pub type Span = (Range<usize>, Kind);

impl Kind {
    pub fn mask(self) -> &'static str {
        self.words().0
    }

    /// The mask, and what it stands for.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Name => ("[private name]", "listed or labelled names"),
            Self::BirthDate => ("[birth date]", "dates of birth"),
            Self::Address => ("[postal address]", "postal addresses in tables"),
            Self::Email => ("[email]", "e-mail addresses"),
            Self::Phone => ("[phone]", "phone numbers"),
            Self::Id => ("[id]", "national ID numbers"),
            Self::RecordNumber => ("[record number]", "medical record numbers"),
            Self::MemberId => ("[member id]", "Medicare and other member IDs"),
            Self::Account => ("[account number]", "account numbers"),
            Self::Card => ("[card]", "card numbers"),
            Self::Key => ("[key]", "keys and passwords"),
        }
    }
}

/// Says which kinds of value have a mask in a redacted text.
pub fn describe_masks(text: &str) -> String {
    let kinds = Kind::iter().filter(|kind| text.contains(kind.mask())).map(|kind| kind.words().1);
    match list(kinds).as_str() {
        "" => "Masked: nothing. Any names or other private details here are as they were written.".into(),
        kinds => format!("Masked: {kinds}. Any other names or private details are as they were written."),
    }
}

/// Spans that overlap share the mask of the first.
pub fn mask_spans(text: &str, mut spans: Vec<Span>) -> String {
    spans.sort_by_key(|(at, _)| at.start);
    let (mut masked, mut end) = (String::new(), 0);
    for (at, kind) in spans {
        if at.start >= end {
            masked.extend([&text[end..at.start], kind.mask()]);
        }
        end = end.max(at.end);
    }
    masked + &text[end..]
}
