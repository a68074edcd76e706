//! `gpuvet serve`

mod listen;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::{Args, ValueEnum, builder::BoolishValueParser};

use super::ClusterArgs;
use super::certs::{ProfileArgs, duration, object_name};
use crate::engine::World;
use crate::policy::Policy;
use crate::sources::ledger::Ledger;
use crate::sources::owners::Owners;
use crate::sources::watch::{self, LiveReader};
use crate::sources::{ApiServer, prometheus, supervise};
use crate::status;
use crate::webhook::server::Server;
use crate::webhook::telemetry::{GpusHeld, Log, LogLevel, Metrics};
use crate::webhook::tls::{self, Acceptor, Reconciler};
use crate::webhook::{Admission, CurrentWorld, Online, follow_policy};
use listen::bind;

/// A GPU node can have hundreds of cores, and each thread costs memory.
const MAX_THREADS: usize = 8;

/// Run the admission webhook
#[derive(Args)]
pub struct Serve {
    /// Policy file, reloaded when it changes [default: the built-in policy]
    #[arg(long, env = "GPUVET_POLICY", value_name = "FILE")]
    policy: Option<PathBuf>,

    /// HTTPS address for /mutate, /validate and /validate-policy; :PORT is every IPv6 and IPv4 address
    #[arg(long, env = "GPUVET_LISTEN", value_name = "ADDR", default_value = ":8443")]
    listen: String,

    /// HTTP address for /livez, /readyz and /metrics
    #[arg(long, env = "GPUVET_ADMIN_LISTEN", value_name = "ADDR", default_value = ":8080")]
    admin_listen: String,

    /// Serve without a cluster; rules that need its state are skipped
    #[arg(long, env = "GPUVET_OFFLINE", value_parser = BoolishValueParser::new())]
    offline: bool,

    /// How long to keep taking requests after SIGTERM, while the Service's endpoints catch up
    #[arg(long, env = "GPUVET_SHUTDOWN_DELAY", value_name = "DURATION", default_value = "5s", value_parser = duration)]
    shutdown_delay: Duration,

    /// Export who holds which GPUs, by these labels and the product. The admin port has no authentication
    #[arg(long, env = "GPUVET_USAGE_METRICS", value_name = "LABEL", value_delimiter = ',')]
    usage_metrics: Vec<UsageLabel>,

    /// Least severe level to log
    #[arg(long, env = "GPUVET_LOG_LEVEL", value_name = "LEVEL", default_value = "info", ignore_case = true)]
    log_level: LogLevel,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    tls: TlsArgs,
}

#[derive(Clone, PartialEq, ValueEnum)]
enum UsageLabel {
    Namespace,
    /// Beside the namespace
    User,
}

#[derive(Args)]
#[command(next_help_heading = "Certificate files")]
struct TlsArgs {
    /// Serving certificate chain in PEM, reloaded when it changes [default: gpuvet issues its own]
    #[arg(long, env = "GPUVET_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// Private key of --tls-cert
    #[arg(long, env = "GPUVET_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Accept only clients with a certificate from one of these CAs
    #[arg(long, env = "GPUVET_CLIENT_CA", value_name = "FILE")]
    client_ca: Option<PathBuf>,

    #[command(flatten)]
    profile: ProfileArgs,

    /// Secret in which the replicas share their certificate
    #[arg(long, env = "GPUVET_TLS_SECRET", value_name = "NAME", default_value = "gpuvet-tls", value_parser = object_name)]
    #[arg(help_heading = "Issued certificates")]
    tls_secret: String,

    /// Name of the two webhook configurations whose caBundle gpuvet writes
    #[arg(long, env = "GPUVET_WEBHOOK_CONFIGURATION", value_name = "NAME", default_value = "gpuvet")]
    #[arg(value_parser = object_name, help_heading = "Issued certificates")]
    webhook_configuration: String,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if self.offline && self.tls.tls_cert.is_none() {
            bail!("--offline needs --tls-cert and --tls-key; `gpuvet certs` makes a pair");
        }
        let metrics = Arc::new(Metrics::default());
        let _log = Log::start(self.log_level, &metrics).context("cannot start the log")?;
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
        let result = runtime.block_on(self.serve_until_stopped(metrics));
        // A hung name look-up must not hold up the exit.
        runtime.shutdown_background();
        result.map(|()| ExitCode::SUCCESS)
    }

    async fn serve_until_stopped(&self, metrics: Arc<Metrics>) -> anyhow::Result<()> {
        let mut signals = Signals::listen().context("cannot handle signals")?;
        let server = tokio::select! {
            server = self.start(metrics) => server?,
            _ = signals.next() => return Ok(()),
        };
        let stop = tokio::select! {
            stop = signals.next() => stop,
            name = supervise::first_to_end() => bail!("{name} has stopped, so gpuvet cannot go on; its log has the cause"),
        };
        let delay = match stop {
            Stop::Terminate => self.shutdown_delay,
            Stop::Interrupt => Duration::ZERO,
        };
        server.leave();
        tracing::info!(delay_seconds = delay.as_secs_f64(), "shutting down");
        let _ = tokio::time::timeout(delay, signals.next()).await;
        server.drain().await;
        Ok(())
    }

    /// Local mistakes are reported before the cluster is asked anything.
    async fn start(&self, metrics: Arc<Metrics>) -> anyhow::Result<Arc<Server>> {
        let world = match &self.policy {
            Some(path) => follow_policy(path, metrics.clone())?,
            None => CurrentWorld::new(Policy::default()),
        };
        if !self.usage_metrics.is_empty() {
            metrics.export(GpusHeld::new(world.clone(), self.usage_metrics.contains(&UsageLabel::User)));
        }
        let acceptor = self.tls.load_files(&metrics)?;
        let listeners = [bind("--listen", &self.listen).await?, bind("--admin-listen", &self.admin_listen).await?];
        let [listen, admin_listen] = [listeners[0].local_addr()?, listeners[1].local_addr()?];

        let (mut store, mut online) = (None, None);
        if !self.offline {
            let (server, following, limited) = (self.connect().await?, world.clone(), world.clone());
            let facts = watch::start(&server, move |cluster| following.set_cluster(cluster));
            status::start(&server, &self.tls.profile.namespace, world.clone(), metrics.clone());
            let current = world.clone();
            let polling = prometheus::follow(move || World::clone(&current.get()), facts.clone(), metrics.clone());
            supervise::task("the polling of Prometheus", polling);
            self.tls.issue_if_needed(&server, &acceptor, &metrics);
            let has_limits = move || limited.get().policy.has_gpu_limits;
            online = Some(Online {
                owners: Owners::new(server.clone()),
                ledger: Ledger::start(server.clone(), facts.clone(), &self.tls.profile.namespace, has_limits),
                live_reader: LiveReader::new(server, facts.clone(), metrics.clone()),
            });
            store = Some(facts);
        }
        let admission = Admission::new(world, online, metrics.clone());
        tracing::info!(version = env!("CARGO_PKG_VERSION"), %listen, %admin_listen, offline = self.offline, "listening");
        Ok(Server::start(listeners, admission, store, acceptor, metrics))
    }

    async fn connect(&self) -> anyhow::Result<Arc<ApiServer>> {
        let server = ApiServer::connect(self.cluster.kubeconfig.as_deref(), self.cluster.context.as_deref()).await;
        server.context("cannot reach a cluster (--offline serves without one)")
    }
}

impl TlsArgs {
    fn load_files(&self, metrics: &Arc<Metrics>) -> anyhow::Result<Arc<Acceptor>> {
        let acceptor = Acceptor::new(metrics.clone());
        if let Some(path) = &self.client_ca {
            tls::follow_client_ca(path, acceptor.clone(), metrics.clone())?;
        }
        if let (Some(cert), Some(key)) = (&self.tls_cert, &self.tls_key) {
            tls::follow_key_pair(cert, key, acceptor.clone(), metrics.clone())?;
        }
        Ok(acceptor)
    }

    fn issue_if_needed(&self, server: &Arc<ApiServer>, acceptor: &Arc<Acceptor>, metrics: &Arc<Metrics>) {
        if self.tls_cert.is_none() {
            let (secret, profile) = ((&*self.profile.namespace, &*self.tls_secret), self.profile.profile());
            let configuration = &self.webhook_configuration;
            let reconciler = Reconciler::new(server, secret, configuration, profile, acceptor.clone(), metrics.clone());
            supervise::task("the renewal of the certificate", reconciler.run());
        }
    }
}

enum Stop {
    #[cfg_attr(not(unix), expect(dead_code))]
    Terminate,
    Interrupt,
}

struct Signals {
    #[cfg(unix)]
    terminate: tokio::signal::unix::Signal,
}

impl Signals {
    fn listen() -> io::Result<Self> {
        Ok(Self {
            #[cfg(unix)]
            terminate: tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?,
        })
    }

    async fn next(&mut self) -> Stop {
        #[cfg(unix)]
        let terminated = async { self.terminate.recv().await.map(|()| Stop::Terminate) };
        #[cfg(not(unix))]
        let terminated = std::future::pending::<Option<Stop>>();
        tokio::select! {
            Some(stop) = terminated => stop,
            _ = tokio::signal::ctrl_c() => Stop::Interrupt,
        }
    }
}
