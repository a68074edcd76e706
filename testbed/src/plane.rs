//! etcd, the API server, the controller manager and the scheduler, on loopback.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use rcgen::KeyPair;
use serde_json::json;

use crate::authority::Authority;
use crate::client::{Client, Endpoint};
use crate::kubectl::Output;
use crate::ports::Port;
use crate::process::{Process, Scratch, isolated};
use crate::programs::{Kubernetes, kubernetes};
use crate::slots::Slot;

/// Users who sign in with a token of their own, and their groups.
const ADMIN: (&str, &str) = ("admin", "system:masters");
const RESEARCHER: (&str, &str) = ("ada", "researchers");
const CONTROLLER_MANAGER: (&str, &str) = ("system:kube-controller-manager", "system:authenticated");
const SCHEDULER: (&str, &str) = ("system:kube-scheduler", "system:authenticated");

/// The address of the Service `kubernetes`: the first of the Services' range.
const SERVICE_ADDRESS: &str = "10.96.0.1";

/// Chooses what a [`ControlPlane`] runs beside etcd and the API server.
#[derive(Clone, Default)]
pub struct ControlPlaneBuilder {
    controllers: Option<String>,
    scheduler: bool,
    fleet: bool,
    shared: bool,
    pod_network_address: Option<&'static str>,
    apiserver_flags: Vec<String>,
}

impl ControlPlaneBuilder {
    /// Runs the controller manager: Jobs and Deployments make pods, and claims bind.
    pub fn controllers(self) -> Self {
        // With no kubelet to send heartbeats, the lifecycle controller would evict everything.
        self.only_controllers("*,-node-lifecycle-controller")
    }

    /// Runs the controller manager with this value for `--controllers`. A short list starts sooner.
    pub fn only_controllers(self, list: &str) -> Self {
        Self { controllers: Some(list.into()), ..self }
    }

    pub fn scheduler(self) -> Self {
        Self { scheduler: true, ..self }
    }

    /// Creates the nodes and storage classes of `testbed/fleet.yaml`.
    pub fn fleet(self) -> Self {
        Self { fleet: true, ..self }
    }

    /// For a control plane in a `static`. It never ends, so it does not count towards the limit on how many run.
    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    pub fn apiserver_flag(mut self, flag: impl Into<String>) -> Self {
        self.apiserver_flags.push(flag.into());
        self
    }

    /// Lets pods connect to the API server through the Service `kubernetes`. It then listens on every address, so this
    /// is for a private host only.
    pub(crate) fn serve_pods_at(self, address: &'static str) -> Self {
        Self { pod_network_address: Some(address), ..self }
            .apiserver_flag("--bind-address=0.0.0.0")
            .apiserver_flag(format!("--advertise-address={address}"))
            .apiserver_flag("--endpoint-reconciler-type=lease")
            .apiserver_flag("--kubelet-preferred-address-types=InternalIP")
    }

    /// Returns when everything is ready. Waits first if too many control planes are running.
    pub fn start(self) -> Result<ControlPlane> {
        let mut plane = ControlPlane::prepare(&self)?;
        plane.spawn_etcd()?;
        plane.start_apiserver()?;
        if let Some(list) = &self.controllers {
            let mut command = plane.component(&plane.programs.controller_manager, CONTROLLER_MANAGER);
            command.args(["--use-service-account-credentials", "--service-account-private-key-file=accounts.key"]);
            command.args(["--root-ca-file=ca.crt", "--flex-volume-plugin-dir=plugins"]);
            command.arg(format!("--controllers={list},serviceaccount-controller"));
            plane.controller_manager = Some(plane.spawn("controller-manager", &mut command)?);
        }
        if self.scheduler {
            let mut command = plane.component(&plane.programs.scheduler, SCHEDULER);
            plane.scheduler = Some(plane.spawn("scheduler", &mut command)?);
        }
        plane.let_researchers_edit();
        if self.fleet {
            plane.load(&crate::objects::fleet());
        }
        if let Some(manager) = &plane.controller_manager {
            let account = "/api/v1/namespaces/kube-public/serviceaccounts/default";
            manager.wait_until_ready(|| plane.admin().get(account).is_success())?;
        }
        plane.create_namespace("default", &[]);
        Ok(plane)
    }
}

/// Pods are admitted and scheduled. They run only on a [`RealNode`](crate::node::RealNode).
pub struct ControlPlane {
    // Fields drop in order: processes first, then their folder, ports and slot.
    controller_manager: Option<Process>,
    apiserver: Mutex<Option<Process>>,
    scheduler: Option<Process>,
    etcd: Option<Process>,
    endpoint: Arc<Endpoint>,
    authority: Authority,
    programs: &'static Kubernetes,
    apiserver_flags: Vec<String>,
    /// Part of every token, so that other users of this machine cannot sign in.
    secret: String,
    port: Port,
    etcd_ports: [Port; 2],
    _slot: Option<Slot>,
}

impl ControlPlane {
    pub fn builder() -> ControlPlaneBuilder {
        ControlPlaneBuilder::default()
    }

    /// May do anything.
    pub fn admin(&self) -> Client {
        self.signed_in(ADMIN)
    }

    /// `ada`, of the group `researchers`, which has the `edit` role in every namespace.
    pub fn researcher(&self) -> Client {
        self.signed_in(RESEARCHER)
    }

    /// Anyone else, by impersonation. The group `researchers` or `system:masters` gives them rights.
    pub fn user(&self, name: &str, groups: &[&str]) -> Client {
        self.admin().impersonating(name, groups)
    }

    /// An existing service account, with a real token.
    #[track_caller]
    pub fn service_account(&self, namespace: &str, name: &str) -> Client {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let granted = self.admin().post(&path, &json!({"spec": {"expirationSeconds": 30 * 24 * 3600}})).success();
        Client::new(&self.endpoint, granted["status"]["token"].as_str().unwrap_or_default()).in_namespace(namespace)
    }

    /// The minor version of Kubernetes: 34 for 1.34.
    pub fn minor(&self) -> u32 {
        self.programs.minor
    }

    /// The API server's port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// Holds the logs (`apiserver.log` and so on), and is free for the caller's files.
    pub fn folder(&self) -> &Scratch {
        &self.endpoint.folder
    }

    /// Issued the API server's certificate.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// Kills the API server. etcd keeps the cluster's state.
    pub fn stop_apiserver(&self) {
        *self.apiserver.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Starts the API server on its old port, in place of a running one, and waits until it is ready.
    pub fn start_apiserver(&self) -> Result<()> {
        self.stop_apiserver();
        let mut command = isolated(&self.programs.apiserver);
        command.arg(format!("--etcd-servers=http://127.0.0.1:{}", self.etcd_ports[0].number));
        command.arg(format!("--secure-port={}", self.port.number));
        command.args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=apiserver.crt",
            "--tls-private-key-file=apiserver.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
        ]);
        let process = self.spawn("apiserver", command.args(&self.apiserver_flags))?;
        let answers = |path| self.admin().try_request("GET", path, "", None).is_ok_and(|reply| reply.is_success());
        process.wait_until_ready(|| answers("/readyz") && answers("/api/v1/namespaces/default"))?;
        *self.apiserver.lock().unwrap_or_else(PoisonError::into_inner) = Some(process);
        Ok(())
    }

    /// Runs `work` while etcd stands still, so that every write and every fresh read waits.
    pub fn with_etcd_stopped<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let etcd = self.etcd.as_ref().context("etcd is not running")?;
        etcd.signal("STOP");
        let result = work();
        etcd.signal("CONT");
        Ok(result)
    }

    /// Copies etcd's data, for [`restore_etcd`](Self::restore_etcd).
    pub fn back_up_etcd(&mut self) -> Result<()> {
        self.with_etcd_stopped(|| self.copy_folder("etcd", "etcd-backup"))?
    }

    /// Restarts etcd and the API server on the last backup. The cluster's revision goes backwards.
    pub fn restore_etcd(&mut self) -> Result<()> {
        self.stop_apiserver();
        self.etcd = None;
        self.copy_folder("etcd-backup", "etcd")?;
        self.spawn_etcd()?;
        self.start_apiserver()
    }

    fn copy_folder(&self, from: &str, to: &str) -> Result<()> {
        let mut shell = Command::new("/bin/sh");
        shell.current_dir(self.folder().path()).args(["-c", r#"rm -rf "$1" && cp -pR "$0" "$1""#, from, to]);
        Output::of(&mut shell, "").and_then(Output::result).map(drop).with_context(|| format!("cannot copy {from}"))
    }

    fn prepare(options: &ControlPlaneBuilder) -> Result<Self> {
        let programs = kubernetes()?;
        let _slot = if options.shared { None } else { Some(Slot::take()?) };
        let (folder, authority, port) = (Scratch::new()?, Authority::new()?, Port::reserve()?);
        let addresses = Vec::from_iter(options.pod_network_address.into_iter().chain([SERVICE_ADDRESS]));
        authority.issue_also_for(&addresses, &folder, "apiserver")?;
        let accounts = KeyPair::generate()?;
        folder.write("accounts.key", accounts.serialize_pem())?;
        folder.write("accounts.pub", accounts.public_key_pem())?;

        let mut random = [0; 16];
        aws_lc_rs::rand::fill(&mut random).map_err(|_| anyhow!("the system has no random numbers"))?;
        let secret = format!("{:x}", u128::from_le_bytes(random));
        let users = [ADMIN, RESEARCHER, CONTROLLER_MANAGER, SCHEDULER];
        let lines = users.map(|(user, group)| format!("{secret}-{user},{user},{user},{group}\n"));
        folder.write("tokens.csv", lines.concat())?;

        let endpoint = Endpoint {
            url: format!("https://127.0.0.1:{}", port.number),
            agent: authority.agent()?,
            authority_file: folder.write("ca.crt", authority.pem())?,
            kubectl: programs.kubectl.clone(),
            folder,
        };
        Ok(Self {
            controller_manager: None,
            apiserver: Mutex::new(None),
            scheduler: None,
            etcd: None,
            endpoint: Arc::new(endpoint),
            authority,
            programs,
            apiserver_flags: options.apiserver_flags.clone(),
            secret,
            port,
            etcd_ports: [Port::reserve()?, Port::reserve()?],
            _slot,
        })
    }

    fn spawn_etcd(&mut self) -> Result<()> {
        let [clients, peers] = self.etcd_ports.each_ref().map(|port| format!("http://127.0.0.1:{}", port.number));
        let mut command = isolated(&self.programs.etcd);
        command.args(["--data-dir=etcd", "--unsafe-no-fsync", "--heartbeat-interval=20", "--election-timeout=100"]);
        command.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
        command.args(["--listen-peer-urls", &peers]);
        if cfg!(target_arch = "aarch64") {
            // etcd 3.4 does not start on arm64 without it.
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        let etcd = self.spawn("etcd", &mut command)?;
        etcd.wait_until_ready(|| std::net::TcpStream::connect(("127.0.0.1", self.etcd_ports[0].number)).is_ok())?;
        self.etcd = Some(etcd);
        Ok(())
    }

    fn component(&self, program: &Path, user: (&str, &str)) -> Command {
        let mut command = isolated(program);
        command.arg("--kubeconfig").arg(self.signed_in(user).kubeconfig());
        command.args(["--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=1000"]);
        command
    }

    pub(crate) fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        let folder = self.folder().path();
        Process::spawn(command.current_dir(folder), folder.join(format!("{name}.log")))
            .with_context(|| format!("cannot start the cluster's {name}"))
    }

    fn signed_in(&self, (user, _): (&str, &str)) -> Client {
        Client::new(&self.endpoint, &format!("{}-{user}", self.secret))
    }
}
