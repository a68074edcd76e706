//! Blocking reads from the API server, with a progress bar for long lists.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::Scope;
use super::discovery::{self, Resource};
use crate::cluster::Kind;
use crate::inspect::ExistenceCheck;
use crate::sources::api::{self, ApiError, Pages};

const PAGE_SIZE: usize = 500;
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct Api {
    client: kube::Client,
    runtime: Arc<Runtime>,
    resources: OnceCell<Vec<Resource>>,
}

impl Api {
    pub fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> anyhow::Result<Self> {
        let runtime = Arc::new(tokio::runtime::Builder::new_current_thread().enable_all().build()?);
        let client = runtime.block_on(crate::sources::connect(kubeconfig, context))?;
        Ok(Self { client, runtime, resources: OnceCell::new() })
    }

    /// The namespace of the kubeconfig's context.
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// For a request to another server.
    pub fn block_on<T>(&self, request: impl Future<Output = T>) -> T {
        self.runtime.block_on(request)
    }

    pub fn get(&self, path: &str) -> Result<String, ApiError> {
        with_retries(|| self.runtime.block_on(api::get(&self.client, path, TIMEOUT)))
    }

    /// It asks once for each object, and no more for a kind in a namespace once that has failed.
    pub fn existence_check(&self) -> ExistenceCheck {
        let (client, runtime) = (self.client.clone(), self.runtime.clone());
        let memory = Mutex::new((HashMap::new(), HashSet::new()));
        Arc::new(move |kind: Kind, namespace: &str, name: &str| {
            let (answers, failed) = &mut *memory.lock();
            if failed.contains(&(kind, namespace.to_owned())) {
                return None;
            }
            let ask = || with_retries(|| runtime.block_on(api::exists(&client, kind, namespace, name, TIMEOUT))).ok();
            let answer = *answers.entry((kind, kind.key(namespace, name))).or_insert_with(ask);
            if answer.is_none() {
                failed.insert((kind, namespace.to_owned()));
            }
            answer
        })
    }

    pub fn get_as<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        serde_json::from_str(&self.get(path)?).map_err(ApiError::failed)
    }

    /// Hands over the JSON of each object. Only one page is in memory at a time.
    pub fn list(&self, path: &str, mut each: impl FnMut(&str)) -> Result<(), ApiError> {
        let plural = path.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        // The bar draws itself only on a terminal.
        let bar = ProgressBar::new(0).with_message(plural.to_owned()).with_finish(ProgressFinish::AndClear);
        if let Ok(style) = ProgressStyle::with_template("Reading {msg} [{bar:30}] {pos}/{len}") {
            bar.set_style(style.progress_chars("=> "));
        }
        bar.tick();
        let (mut pages, mut count, mut has_more) = (Pages::new(&self.client, path.to_owned(), PAGE_SIZE), 0, true);
        while has_more {
            let mut counting = |json: &str| {
                count += 1;
                each(json);
            };
            has_more = with_retries(|| self.runtime.block_on(pages.next(&mut counting)))?;
            bar.set_length(count + pages.remaining() as u64);
            bar.set_position(count);
        }
        Ok(())
    }

    /// Lists a resource of any group in its preferred version. One that is not served has no objects.
    pub fn list_resource(
        &self,
        group: &str,
        plural: &str,
        scope: &Scope,
        mut each: impl FnMut(&str, &str),
    ) -> Result<(), ApiError> {
        let Some(resource) = self.resource(group, plural)? else { return Ok(()) };
        let api_version = resource.api_version();
        let list = |namespace| self.list(&resource.path(namespace), |json| each(&api_version, json));
        scope.parts().into_iter().try_for_each(list)
    }

    /// Whether the cluster has a resource. It refuses a caller without rights before it looks.
    pub fn serves(&self, group: &str, plural: &str) -> bool {
        !matches!(self.resource(group, plural), Ok(None))
    }

    pub fn resource(&self, group: &str, plural: &str) -> Result<Option<&Resource>, ApiError> {
        Ok(self.resources()?.iter().find(|resource| resource.group == group && resource.plural == plural))
    }

    pub fn resources(&self) -> Result<&[Resource], ApiError> {
        if let Some(resources) = self.resources.get() {
            return Ok(resources);
        }
        let core = with_retries(|| self.wait_for(self.client.list_core_api_versions_aggregated()))?;
        let others = with_retries(|| self.wait_for(self.client.list_api_groups_aggregated()))?;
        Ok(self.resources.get_or_init(|| [core, others].into_iter().flat_map(discovery::resources_in).collect()))
    }

    /// The caller's user name and groups. Anyone may ask, and nothing is stored.
    pub fn caller(&self) -> Option<(String, Vec<String>)> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let user =
            self.dry_run("/apis/authentication.k8s.io/v1/selfsubjectreviews", &review).ok()?["status"]["userInfo"]
                .take();
        let groups = serde_json::from_value(user["groups"].clone()).unwrap_or_default();
        Some((user["username"].as_str()?.to_owned(), groups))
    }

    /// The object as the API server would create it. Nothing is stored.
    pub fn dry_run(&self, path: &str, object: &Value) -> Result<Value, ApiError> {
        let request = http::Request::post(format!("{path}?dryRun=All"));
        let request = request.header(http::header::CONTENT_TYPE, "application/json").body(object.to_string().into());
        self.wait_for(self.client.request(request.map_err(ApiError::failed)?))
    }

    fn wait_for<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        let answer = self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, request).await });
        Ok(answer.map_err(|_| ApiError::TimedOut(TIMEOUT))??)
    }
}

/// The path of a list with a field selector.
pub fn with_fields(path: &str, selector: &str) -> String {
    api::with_query(path, &[("fieldSelector", selector)])
}

/// A busy API server, or one whose cache is still filling, asks to be tried again.
fn with_retries<T>(mut request: impl FnMut() -> Result<T, ApiError>) -> Result<T, ApiError> {
    for seconds in [1, 2, 4] {
        match request() {
            Err(error) if error.code() == Some(429) => std::thread::sleep(Duration::from_secs(seconds)),
            answer => return answer,
        }
    }
    request()
}
