//! How a pod qualifies for a toleration, for messages.

use crate::model::{Quantity, Toleration};
use crate::rules::Context;

pub enum Qualification {
    LargeJob { min_gpus: Quantity },
    Arm64,
    Gpu,
    Reservation,
}

impl Qualification {
    /// What gives a pod a toleration that `is_wanted`.
    pub fn of(cx: &Context, is_wanted: impl Fn(&Toleration) -> bool) -> Option<Self> {
        let gives = |tolerations: &[Toleration]| tolerations.iter().any(&is_wanted);
        let shared = &cx.rules.shared;
        if let Some(rule) = shared.large_job_toleration.if_on().filter(|rule| gives(&rule.tolerations)) {
            return Some(Self::LargeJob { min_gpus: rule.min_gpus() });
        }
        if shared.arm64_toleration.if_on().is_some_and(|rule| gives(&rule.tolerations)) {
            return Some(Self::Arm64);
        }
        let offered = cx.fleet.resources().map(|(name, _)| name).filter(|name| cx.gpus.is_gpu(name));
        let gpus = offered.chain(cx.gpus.vendors().map(|vendor| -> &str { vendor.plain_resource() }));
        if shared.gpu_toleration.if_on().is_some_and(|rule| rule.for_resources(gpus).iter().any(|it| is_wanted(it))) {
            return Some(Self::Gpu);
        }
        let mut reservations = cx.cluster.reservations.iter();
        reservations.any(|(_, reservation)| gives(&reservation.tolerations)).then_some(Self::Reservation)
    }

    pub fn who(&self) -> String {
        match self {
            Self::LargeJob { min_gpus } => format!("for pods of {min_gpus} or more GPUs"),
            Self::Arm64 => "for pods that select arm64".to_owned(),
            Self::Gpu => "for pods that request a GPU".to_owned(),
            Self::Reservation => "for pods with a reservation".to_owned(),
        }
    }
}
