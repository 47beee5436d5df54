//! A member's answer, with its conclusion in a form that code can compare.

use crate::{checks::ShortAnswer, domain::Call};

pub struct MemberAnswer<'a> {
    /// As corrected, if it had a wrong figure.
    pub call: &'a Call,
    pub short: Option<ShortAnswer>,
    /// It reasoned before it first answered.
    pub has_reasoned: bool,
}

impl MemberAnswer<'_> {
    pub fn is_exact(&self) -> bool {
        self.short.as_ref().is_some_and(ShortAnswer::is_exact)
    }

    pub fn concludes(&self, short: &ShortAnswer) -> bool {
        self.short.as_ref().is_some_and(|own| own.agrees_with(short))
    }

    /// Every answer agrees with itself.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.call.key == other.call.key || other.short.as_ref().is_some_and(|short| self.concludes(short))
    }
}
