//! Which mark a text uses for decimals. Only a number such as `1.500` or `12,50` needs this to be read.

use crate::regex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Notation {
    /// `1,180.50`.
    Point,
    /// `1.180,50`.
    Comma,
}

impl Notation {
    pub fn of(text: &str) -> Self {
        let is_comma = match Self::shown(text) {
            (0, 0) => euro_thousands(text).is_some() && !regex!(r"[0-9],[0-9]{3}").is_match(text),
            (points, commas) => commas > points,
        };
        if is_comma { Self::Comma } else { Self::Point }
    }

    pub fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    /// An amount that reads both ways, in a text that does not show which is meant or shows both.
    pub fn doubt(text: &str) -> Option<&str> {
        euro_thousands(text).filter(|_| matches!(Self::shown(text), (0, 0) | (1.., 1..)))
    }

    /// How many numbers can be read only with a decimal point, and how many only with a decimal comma.
    fn shown(text: &str) -> (usize, usize) {
        let commas = regex!(
            r#"(?xm) (?-u:\b)[0-9]{1,3}(?:[.\x20\u{a0}\u{202f}][0-9]{3})+,[0-9]{1,2}(?-u:\b)
                   | €\x20?[0-9]+,[0-9]{1,2}(?-u:\b)(?:[^,]|$)
                   | (?:^|[^0-9,])[0-9]+,[0-9]{1,2}\s?[€%]
                   | €\x20?[0-9]{1,3}(?:\.[0-9]{3}){2} | [0-9](?:\.[0-9]{3}){2}\s?€
                   # A whole cell of a table.
                   | (?:,\x20|[;\t"])-?[0-9]+,[0-9]{1,2}(?:,\x20|[;\t"]|$)"#
        );
        let commas = commas.find_iter(text).count();
        if commas == 0 && !names_euros(text) {
            return (0, 0);
        }
        let points = regex!(
            r"[0-9],[0-9]{3}[.,][0-9]|[$£][0-9]{1,3},[0-9]{3}|[€$£] ?[0-9]+\.[0-9]{1,2}(?-u:\b)|[0-9]\.[0-9]{1,2}\s?[€%]"
        );
        (points.find_iter(text).count(), commas)
    }
}

pub fn names_euros(text: &str) -> bool {
    regex!("€|EUR|[Ee]uro").is_match(text)
}

/// Such as `€1.500`. Prices seldom have three decimals, unless they are in millions.
fn euro_thousands(text: &str) -> Option<&str> {
    let amounts = regex!(
        r"(?:€|EUR) ?[1-9][0-9]{0,2}\.[0-9]{3}(?-u:\b)( ?[mb]illion)?|(?-u:\b)[1-9][0-9]{0,2}\.[0-9]{3}\s?(?:€|EUR|[Ee]uro)"
    );
    amounts.captures_iter(text).find(|found| found.get(1).is_none()).map(|found| found.get_match().as_str())
}
