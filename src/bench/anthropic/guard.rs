//! Makes a call under the spending cap. This is the only way to a paid request.

use anyhow::{Result, ensure};

use super::{
    client,
    ledger::{Ledger, Totals},
};
use crate::{
    cabinet::{Prices, Usd},
    domain::{Event, Stop},
    remote::{
        Exchange,
        http::{Failure, FailureKind},
    },
};

/// Begins the reason of a call that the cap refused.
pub const OVER_CAP: &str = "the spending cap forbids this call";

pub struct Guard {
    pub cap: Usd,
    pub prices: Prices,
    pub ledger: Ledger,
}

impl Guard {
    pub async fn call(&self, exchange: &mut Exchange<'_>) -> Result<Stop> {
        let output = exchange.call.max_tokens;
        exchange.cost = Some(Usd(0));
        self.allow(self.prices.worst_case(0, output), self.ledger.totals()?)?;
        let counted = exchange.persist(async |exchange| client::count(exchange).await).await?;
        exchange.call.tokens.prompt = counted;
        // The API calls its count an estimate, which may be a little out.
        let worst = self.prices.worst_case(counted + counted / 50 + 16, output);
        exchange.persist(async |exchange| self.attempt(exchange, worst).await).await
    }

    fn allow(&self, amount: Usd, totals: Totals) -> Result<()> {
        let (Totals { spent, reserved }, cap) = (totals, self.cap);
        ensure!(
            totals.committed() + amount <= cap,
            "{OVER_CAP}: it needs room for {amount}, with {spent} spent and {reserved} reserved, and \
             BENCH_BUDGET_USD is {cap}"
        );
        Ok(())
    }

    /// The worst case stands, in the ledger and in the call's cost, until something better is known. So a kill, or
    /// this future being dropped, errs on the safe side.
    async fn attempt(&self, exchange: &mut Exchange<'_>, worst: Usd) -> Result<Stop> {
        let reservation = self.ledger.reserve(worst, |totals| self.allow(worst, totals))?;
        let earlier = exchange.cost.unwrap_or_default();
        exchange.cost = Some(earlier + worst);
        let outcome = client::create(exchange).await;
        let known = match &outcome {
            Ok(ending) => ending.usage.map(|usage| self.prices.cost(usage)),
            Err(error) => error.downcast_ref().is_some_and(is_unbilled).then_some(Usd(0)),
        };
        if let Some(cost) = known {
            exchange.cost = Some(earlier + cost);
            if let Err(error) = self.ledger.settle(reservation, cost) {
                (exchange.send)(Event::Noted(format!("A reservation of {worst} was not settled: {error:#}")));
            }
        }
        outcome?.stop
    }
}

/// Whether the request never arrived, or was turned away before any work. A time-out or a server's fault may have
/// come after the work.
fn is_unbilled(failure: &Failure) -> bool {
    match failure.kind {
        FailureKind::Unreached => true,
        FailureKind::Status(status) => matches!(status.as_u16(), 400..=407 | 409..=429 | 529),
        FailureKind::Broken => false,
    }
}
