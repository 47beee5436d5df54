//! Ends the list of tensions where a model that has run out of them begins one again.

use crate::domain::{Held, Reviser, Revision, SYNTHESIS, TENSIONS};

/// In bytes. An earlier full stop may be that of "U.S." or of a title, which two tensions can share.
const SHORTEST_OPENING: usize = 32;

pub struct DistinctTensions;

/// The first sentence of each tension so far, if `text` ends where another may begin.
fn openings(text: &str) -> impl Iterator<Item = &str> {
    let list = text.strip_prefix(TENSIONS).filter(|list| list.ends_with('\n') && !list.contains("\n#"));
    let tensions = list.unwrap_or_default().lines().filter(|line| line.starts_with("- "));
    tensions.map(|line| {
        let end = line.match_indices(". ").find(|(at, _)| *at >= SHORTEST_OPENING);
        end.map_or(line.trim_end(), |(at, _)| &line[..=at])
    })
}

impl Reviser for DistinctTensions {
    fn holds_after(&self, text: &str) -> bool {
        openings(text).next().is_some()
    }

    fn revise(&self, text: &str, held: Held<'_>) -> Revision {
        if openings(text).any(|opening| held.text.starts_with(opening)) {
            Revision::Write(SYNTHESIS.into(), Vec::new())
        } else if !held.is_last && openings(text).any(|opening| opening.starts_with(held.text)) {
            Revision::Wait
        } else {
            Revision::Keep
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tension_that_begins_as_an_earlier_one_did_gives_way_to_the_synthesis() {
        let reviser = DistinctTensions;
        let list =
            "## Tensions\n\n- Legal, in the U.S. at least, wants notice. That takes time.\n- Finance wants speed.\n\n";
        let revised = |text| reviser.revise(list, Held { text, ..Held::default() });
        assert_eq!(revised("- Legal, in the U.S. at"), Revision::Wait);
        assert_eq!(revised("- Legal, in the U.S. only"), Revision::Keep);
        for repeat in ["- Legal, in the U.S. at least, wants notice.", "- Finance wants speed.\n"] {
            assert_eq!(revised(repeat), Revision::Write(SYNTHESIS.into(), Vec::new()));
        }
        assert!(reviser.holds_after(list));
        assert!(!reviser.holds_after(&format!("{list}{SYNTHESIS}- Give notice.\n")));
    }
}
