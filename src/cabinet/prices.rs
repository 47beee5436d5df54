//! Exact sums of money, and the `[prices]` of `models.toml`.

use std::{fmt, iter::Sum, ops::Add, str::FromStr};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::{domain::Tokens, regex};

const MILLION: u64 = 1_000_000;

/// US dollars, held and stored as a whole number of millionths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Usd(pub u64);

impl Usd {
    /// For a record or a chart, never for a sum.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / MILLION as f64
    }
}

impl FromStr for Usd {
    type Err = anyhow::Error;

    fn from_str(given: &str) -> Result<Self> {
        let parts = regex!(r"^\$?([0-9]{0,9})(?:\.([0-9]{0,6}))?$").captures(given.trim());
        let parts = parts.filter(|_| given.contains(char::is_numeric));
        let parts = parts.context("it must be a number of dollars with at most six decimals, such as 5 or 2.50")?;
        Ok(Self(format!("{}{:0<6}", &parts[1], parts.get(2).map_or("", |decimals| decimals.as_str())).parse()?))
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}.{:0<2}", self.0 / MILLION, format!("{:06}", self.0 % MILLION).trim_end_matches('0'))
    }
}

/// A sum that would overflow stays at the top, which is over any cap.
impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self(0), Add::add)
    }
}

/// What Anthropic charges for a million tokens of one model.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prices {
    pub model: String,
    #[serde(deserialize_with = "price")]
    input: Usd,
    #[serde(deserialize_with = "price")]
    output: Usd,
    #[serde(deserialize_with = "price")]
    cache_write: Usd,
    #[serde(deserialize_with = "price")]
    cache_read: Usd,
}

impl Prices {
    /// Rounded up.
    pub fn cost(&self, tokens: Tokens) -> Usd {
        let plain = tokens.prompt.saturating_sub(tokens.cached).saturating_sub(tokens.cache_written);
        charge([
            (plain, self.input),
            (tokens.cached, self.cache_read),
            (tokens.cache_written, self.cache_write),
            (tokens.completion, self.output),
        ])
    }

    /// With all the input at its dearest rate, which is normally that of a cache write.
    pub fn worst_case(&self, input: usize, output: usize) -> Usd {
        charge([(input, self.cache_write.max(self.input).max(self.cache_read)), (output, self.output)])
    }
}

fn charge<const N: usize>(items: [(usize, Usd); N]) -> Usd {
    let total: u128 = items.into_iter().map(|(tokens, price)| tokens as u128 * u128::from(price.0)).sum();
    Usd(total.div_ceil(MILLION.into()).try_into().unwrap_or(u64::MAX))
}

/// Goes by way of the number's shortest decimal form, which is the one that was typed.
fn price<'de, D: Deserializer<'de>>(given: D) -> Result<Usd, D::Error> {
    let parse = |dollars: f64| {
        ensure!(dollars > 0.0, "a price must be above 0, or the cap would never be reached");
        dollars.to_string().parse()
    };
    parse(f64::deserialize(given)?).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_read_and_shown_exactly_or_refused() {
        for (given, shown) in [("5", "$5.00"), (" $2.5\r", "$2.50"), (".000001", "$0.000001"), ("0", "$0.00")] {
            assert_eq!(given.parse::<Usd>().unwrap().to_string(), shown);
        }
        for given in ["", ".", "$", "-1", "inf", "NaN", "1e9", "2,50", "0.0000001", "5 euros", "9999999999"] {
            assert!(given.parse::<Usd>().is_err(), "{given}");
        }
    }

    #[test]
    fn each_kind_of_token_has_its_price_and_a_fraction_rounds_up() {
        let prices: Prices = toml::from_str("input = 3\noutput = 20\ncache_write = 3.75\ncache_read = 0.1").unwrap();
        let tokens = Tokens { prompt: 111, cached: 1, cache_written: 100, completion: 1000, reasoning: 0 };
        assert_eq!(prices.cost(tokens), Usd(30 + 375 + 20_000 + 1));
        assert_eq!(prices.worst_case(111, 1000), Usd(417 + 20_000));
        assert_eq!(prices.worst_case(usize::MAX, usize::MAX) + Usd(1), Usd(u64::MAX));
        for bad in ["output = 0", "output = -1", "output = nan", "output = inf", "outputs = 1"] {
            assert!(toml::from_str::<Prices>(bad).is_err(), "{bad}");
        }
    }
}
