//! The metrics of who holds which GPUs. They are the only ones whose labels come from the cluster.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use crate::inspect::usage::{Grouping, Holding, holdings};
use crate::rules::GpuCount;
use crate::sources::clock;
use crate::webhook::CurrentWorld;

/// Anybody may scrape, and counting takes a while in a large cluster.
const MAX_AGE: Duration = Duration::from_secs(2);
/// The smallest holdings beyond this many are left out.
const MAX_SERIES: usize = 10_000;

pub struct GpusHeld {
    world: Arc<CurrentWorld>,
    groupings: Vec<Grouping>,
    counted: Mutex<Option<(Instant, Vec<Holding>)>>,
}

impl GpusHeld {
    pub fn new(world: Arc<CurrentWorld>, by_user: bool) -> Self {
        let groupings = [Grouping::Namespace, Grouping::User, Grouping::Product];
        let groupings = groupings.into_iter().filter(|grouping| by_user || *grouping != Grouping::User).collect();
        Self { world, groupings, counted: Mutex::default() }
    }

    /// A gap in the series is better than a count that is too low.
    fn count(&self) -> Vec<Holding> {
        let world = self.world.get();
        if !world.cluster.pods.is_complete() {
            return Vec::new();
        }
        let all =
            world.with_context("", clock::now(), None, |cx| holdings(&self.groupings, None, &Default::default(), cx));
        all.into_iter().take(MAX_SERIES).collect()
    }
}

impl Collector for GpusHeld {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let mut counted = self.counted.lock();
        counted.take_if(|(at, _)| at.elapsed() > MAX_AGE);
        let (_, holdings) = counted.get_or_insert_with(|| (Instant::now(), self.count()));
        let mut gauge = |name, help, of: fn(GpuCount) -> u64| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            holdings.iter().filter(|holding| of(holding.held) > 0).try_for_each(|holding| {
                let values = holding.keys.iter().map(|key| key.as_deref().unwrap_or_default());
                let labels = Vec::from_iter(self.groupings.iter().map(|grouping| grouping.name()).zip(values));
                family.encode_family(&labels)?.encode_gauge(&(of(holding.held) as f64))
            })
        };
        gauge("gpus_held", "Whole GPUs of the pods that have a node", |count| count.gpus)?;
        gauge("gpu_slices_held", "Parts of GPUs of the pods that have a node", |count| count.slices)
    }
}

impl fmt::Debug for GpusHeld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GpusHeld")
    }
}
