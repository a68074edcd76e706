//! What a whole pod needs of a node, counted as the scheduler counts it.

use super::names::{CPU, MEMORY, is_extended_resource};
use super::{Container, Pairs, Pod, Quantity, ResourceList, Resources};

/// The most that is in use at one time, as containers start in order.
#[derive(Default)]
struct Peak {
    running: Quantity,
    while_initializing: Quantity,
}

/// Where an amount of a resource is written.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// A main container or a sidecar.
    Running,
    Init,
    /// The pod's own resources, which stand for those of all its containers.
    Pod,
    Overhead,
}

impl Peak {
    fn add(self, amount: Quantity, source: Source) -> Self {
        let Self { running, while_initializing } = self;
        match source {
            Source::Running => Self { running: running + amount, while_initializing },
            Source::Init => Self { running, while_initializing: while_initializing.max(running + amount) },
            Source::Pod => Self { running: amount, while_initializing: amount },
            Source::Overhead => Self { running: running + amount, while_initializing: while_initializing + amount },
        }
    }

    fn amount(&self) -> Quantity {
        self.running.max(self.while_initializing)
    }
}

impl<'a> Pod<'a> {
    /// The peak of any measure of containers: main containers and sidecars add up, init containers take turns.
    pub fn peak(&self, measure: impl Fn(&Container<'a>) -> Quantity) -> Quantity {
        let add = |peak: Peak, (container, source)| peak.add(measure(container), source);
        self.in_starting_order().fold(Peak::default(), add).amount()
    }

    /// Every resource that the pod requests a positive amount of, pod-level resources and overhead included. In order of name.
    pub fn requests(&self) -> Vec<(&str, Quantity)> {
        let mut requests = self.total(Resources::asked, &self.spec.resources.requests, Some(&self.spec.overhead));
        requests.retain(|(_, amount)| amount.is_positive());
        requests
    }

    /// The pod's requests and limits as quotas and LimitRanges count them, without overhead. A written 0 is kept.
    pub fn totals<'p>(&'p self) -> Resources<'p> {
        let total = |side: fn(&'p Resources<'a>) -> &'p ResourceList<'a>| {
            let amounts = |resources| side(resources).iter().map(|(name, amount)| (name, *amount));
            let total = self.total(amounts, side(&self.spec.resources), None);
            total.into_iter().map(|(name, amount)| (name.into(), amount)).collect()
        };
        Resources { requests: total(|it| &it.requests), limits: total(|it| &it.limits), ..Resources::default() }
    }

    /// The peak of each resource in the containers' `amounts`, unless the pod's `own` list has it.
    fn total<'p, Amounts: Iterator<Item = (&'p str, Quantity)>>(
        &'p self,
        amounts: impl Fn(&'p Resources<'a>) -> Amounts,
        own: &'p ResourceList,
        overhead: Option<&'p ResourceList>,
    ) -> Vec<(&'p str, Quantity)> {
        let mut all = Vec::new();
        for (container, source) in self.in_starting_order() {
            all.extend(amounts(&container.resources).map(|(name, amount)| (name, amount, source)));
        }
        all.extend(
            own.iter().filter(|(name, _)| is_pod_level(name)).map(|(name, amount)| (name, *amount, Source::Pod)),
        );
        all.extend(overhead.into_iter().flat_map(Pairs::iter).map(|(name, amount)| (name, *amount, Source::Overhead)));
        // A stable sort keeps the order in which they count.
        all.sort_by_key(|(name, ..)| *name);
        let peak = |parts: &[(&'p str, Quantity, Source)]| {
            (
                parts[0].0,
                parts.iter().fold(Peak::default(), |peak, (_, amount, source)| peak.add(*amount, *source)).amount(),
            )
        };
        all.chunk_by(|a, b| a.0 == b.0).map(peak).collect()
    }

    /// The larger of the pod's request and limit for one resource.
    pub fn size(&self, resource: &str) -> Quantity {
        let own = &self.spec.resources;
        let request = |container: &Container| container.resources.request(resource).unwrap_or_default();
        let limit = |container: &Container| container.resources.limit(resource).unwrap_or_default();
        let request = own.request(resource).unwrap_or_else(|| self.peak(request));
        let limit = own.limit(resource).filter(|limit| limit.is_positive()).unwrap_or_else(|| self.peak(limit));
        request.max(limit) + self.spec.overhead.get(resource).copied().unwrap_or_default()
    }

    /// The ports that the pod holds on its node for as long as it runs, each with its protocol.
    pub fn host_ports(&self) -> impl Iterator<Item = (i64, &str)> {
        let running = self.in_starting_order().filter(|(_, source)| *source == Source::Running);
        running.flat_map(|(container, _)| &container.ports).filter_map(|port| {
            let number = if self.spec.host_network { port.container_port } else { port.host_port };
            (number > 0).then(|| (number, if port.protocol.is_empty() { "TCP" } else { port.protocol.as_str() }))
        })
    }

    /// The extended resources that a container requests, once for each container.
    pub fn extended_resources(&self) -> impl Iterator<Item = &str> {
        let asked = self.containers().flat_map(|(_, container)| container.resources.asked());
        asked.filter(|(name, amount)| amount.is_positive() && is_extended_resource(name)).map(|(name, _)| name)
    }

    /// Fills in requests from limits, as the API server does for a Pod and not for a template.
    pub fn default_requests(&mut self) {
        for container in self.spec.init_containers.iter_mut().chain(&mut self.spec.containers) {
            container.resources.requests.fill_from(&container.resources.limits);
        }
    }

    /// From 1.37 the API server does this after it has applied LimitRanges, and earlier versions do it before. The later
    /// order never gives a larger request, unless the earlier one makes the pod invalid.
    pub fn default_pod_level_requests(&mut self) {
        if self.spec.resources.limits.is_empty() {
            return;
        }
        for resource in [CPU, MEMORY] {
            let is_requested = self.containers().any(|(_, container)| container.resources.requests.contains(resource));
            if is_requested && !self.spec.resources.requests.contains(resource) {
                let total = self.peak(|container| container.resources.request(resource).unwrap_or_default());
                self.spec.resources.requests.insert(resource.into(), total);
            }
        }
        self.spec.resources.requests.fill_from(&self.spec.resources.limits);
    }

    fn in_starting_order(&self) -> impl Iterator<Item = (&Container<'a>, Source)> {
        let source = |container: &Container| if container.is_sidecar() { Source::Running } else { Source::Init };
        let init = self.spec.init_containers.iter().map(move |container| (container, source(container)));
        init.chain(self.spec.containers.iter().map(|container| (container, Source::Running)))
    }
}

fn is_pod_level(resource: &str) -> bool {
    resource == CPU || resource == MEMORY || resource.starts_with("hugepages-")
}
