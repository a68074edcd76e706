//! The table of `gpuvet gpus`.

use std::collections::BTreeSet;

use crate::commands::terminal::{GREEN, labelled, table};
use crate::inspect::gpus::Line;
use crate::model::wording::listed;

pub fn human(lines: &[Line], notes: &[String]) -> String {
    let row = |Line { model, nodes, free, queues }: &Line| {
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
        let reservation =
            model.needs_reservation.map_or("unknown", |is_needed| if is_needed { "needed" } else { "no" });
        [
            or_dash(model.product.clone()),
            or_dash(model.memory()),
            or_dash(model.cuda.clone()),
            or_dash(model.architecture.clone()),
            model.per_node.to_string(),
            nodes.to_string(),
            free.map(|free| free.to_string()).unwrap_or_default(),
            model.resource.clone(),
            reservation.to_owned(),
            queues.as_ref().map(queue_names).unwrap_or_default(),
            model.taints.join(","),
        ]
    };
    let header = [
        "PRODUCT",
        "MEMORY",
        "CUDA",
        "ARCH",
        "GPUS/NODE",
        "NODES",
        "FREE",
        "REQUEST",
        "RESERVATION",
        "QUEUES",
        "TAINTS",
    ];
    let text = match lines {
        [] => "No node offers a GPU.\n".to_owned(),
        _ => {
            let labels: BTreeSet<&str> = lines.iter().filter_map(|line| line.model.product_label.as_deref()).collect();
            let choice = match labels.is_empty() {
                true => String::new(),
                false => format!(", and choose a PRODUCT by the nodeSelector {}", listed(labels, "or")),
            };
            format!("{}\nPut the REQUEST in resources.limits{choice}.\n", table(header, lines.iter().map(row)))
        }
    };
    let needs_claim = lines.iter().any(|line| line.model.device_class.as_ref() == Some(&line.model.resource));
    let claims = "A REQUEST without a slash is a DeviceClass: name it in a ResourceClaimTemplate, and choose a PRODUCT by the attribute productName.\n";
    text + if needs_claim { claims } else { "" } + &labelled("note", GREEN, notes)
}

fn queue_names(names: &BTreeSet<String>) -> String {
    if names.is_empty() { "-".to_owned() } else { Vec::from_iter(names.iter().map(String::as_str)).join(",") }
}
