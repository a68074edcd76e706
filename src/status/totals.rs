//! The GPUs of each product that there are, and that are held, idle and waited for. They name no user or namespace.

use std::collections::BTreeMap;

use crate::inspect::Preview;
use crate::inspect::pools::PoolStatus;
use crate::inspect::usage::{Grouping, holdings};
use crate::rules::Mode;

/// By product and state. A figure that is not known is left out.
pub type Totals = BTreeMap<(String, &'static str), u64>;

pub fn of<'p>(pools: impl Iterator<Item = &'p PoolStatus>, preview: &Preview) -> Totals {
    let mut totals = Totals::new();
    for pool in pools {
        let product = pool.product.as_ref().unwrap_or(&pool.resource);
        *totals.entry((product.clone(), "total")).or_default() += pool.total;
    }
    if !preview.world.cluster.pods.is_complete() {
        return totals;
    }
    let products = Vec::from_iter(totals.keys().map(|(product, _)| product.clone()));
    totals.extend(products.iter().flat_map(|product| ["held", "waiting"].map(|state| ((product.clone(), state), 0))));
    let idle = preview.idle_gpus(Mode::Off);
    for holding in preview.in_context("", |cx| holdings(&[Grouping::Product], None, &idle, cx)) {
        // A pod can select any product, and must not add a series by that.
        let product = holding.keys[0].as_deref().filter(|product| products.iter().any(|known| known == product));
        let counts = [("held", holding.held.devices()), ("waiting", holding.wanted.devices())];
        for (state, count) in counts.into_iter().chain(holding.idle.map(|idle| ("idle", idle))) {
            let total = totals.entry((product.unwrap_or("any").to_owned(), state)).or_default();
            *total = total.saturating_add(count);
        }
    }
    totals
}
