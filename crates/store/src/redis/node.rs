//! One connection to one server that is fit to be a store.

use std::fmt;
use std::time::{Duration, Instant};

use redis::io::tcp::TcpSettings;
use redis::{
    Client, Connection, ConnectionAddr, ConnectionInfo, ErrorKind, FromRedisValue, InfoDict,
    IntoConnectionInfo, RedisError, ServerErrorKind,
};
use subgrant::store::StoreError;

use super::request::Request;

/// How long the check of a server's settings holds for one connection.
const CHECK_LIFETIME: Duration = Duration::from_secs(10);

/// Ends the URL of a server that keeps its data by other means than an append-only file.
const UNCHECKED_PERSISTENCE: &str = "?persistence=unchecked";

/// A server's host and port.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Address(pub String, pub u16);

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}

/// What a URL says. It holds the password, so it has no `Debug`.
pub(super) struct Settings {
    pub seed: Address,
    pub cluster: bool,
    tls: bool,
    needs_aof: bool,
    info: ConnectionInfo,
    /// The longest wait for one connection or one reply.
    patience: Duration,
}

impl Settings {
    pub fn parse(url: &str, patience: Duration) -> Result<Self, StoreError> {
        let invalid = || {
            StoreError::new(
                "its URL is not like redis://USER:PASSWORD@HOST:PORT/DB; \
                 percent-encode any of @ / ? # % in a password",
            )
        };
        let unchecked = url.strip_suffix(UNCHECKED_PERSISTENCE);
        let (url, needs_aof) = (unchecked.unwrap_or(url), unchecked.is_none());
        // After a stray `?` or `#`, part of a password could be taken for the port and be shown.
        let parts = url.split_once("://").filter(|_| !url.contains(['?', '#']));
        let (scheme, rest) = parts.ok_or_else(invalid)?;
        let scheme = scheme.to_ascii_lowercase();
        let plain_scheme = scheme.strip_suffix("+cluster");
        let url = format!("{}://{rest}", plain_scheme.unwrap_or(&scheme));
        let info = url.into_connection_info().map_err(|_| invalid())?;
        let (seed, tls) = match info.addr().clone() {
            ConnectionAddr::Tcp(host, port) => (Address(host, port), false),
            ConnectionAddr::TcpTls { host, port, .. } => (Address(host, port), true),
            _ => return Err(invalid()),
        };
        if tls {
            // Rustls panics if it must choose between providers. One already installed stays.
            #[allow(deprecated, reason = "ring builds with no more than a C compiler")]
            let _ = rustls::crypto::ring::default_provider().install_default();
        }
        let login = info.redis_settings().clone().set_skip_set_lib_name();
        let tcp = TcpSettings::default().set_nodelay(true);
        let info = info.set_redis_settings(login).set_tcp_settings(tcp);
        Ok(Self { seed, cluster: plain_scheme.is_some(), tls, needs_aof, info, patience })
    }
}

/// Why a server gave no answer.
pub(super) enum Fault {
    Redis(RedisError),
    /// Asking again will not help.
    Unfit(String),
}

impl From<RedisError> for Fault {
    fn from(error: RedisError) -> Self {
        Self::Redis(error)
    }
}

impl Fault {
    pub fn at(self, address: &Address) -> StoreError {
        StoreError::new(match self {
            Self::Redis(error) if error.is_timeout() => format!("{address} did not answer in time"),
            Self::Redis(error) => format!("{address}: {error}"),
            Self::Unfit(why) => format!("{address} {why}"),
        })
    }
}

pub(super) struct Node {
    pub connection: Connection,
    checked: Instant,
}

impl Node {
    pub fn connect(settings: &Settings, address: &Address) -> Result<Self, Fault> {
        let Address(host, port) = address.clone();
        let info = settings.info.clone().set_addr(if settings.tls {
            ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
        } else {
            ConnectionAddr::Tcp(host, port)
        });
        let connection = Client::open(info)?.get_connection_with_timeout(settings.patience);
        // A server's complaint about a login may quote it.
        let connection = connection.map_err(|error| match error.kind() {
            ErrorKind::Io | ErrorKind::InvalidClientConfig => Fault::Redis(error),
            _ => Fault::Unfit("refused the user name, the password or the database number".into()),
        })?;
        connection.set_read_timeout(Some(settings.patience))?;
        connection.set_write_timeout(Some(settings.patience))?;
        let mut node = Self { connection, checked: Instant::now() };
        node.check(settings)?;
        Ok(node)
    }

    /// Runs a request. `asking` is for a node that is still importing the bucket's slot.
    pub fn run<T: FromRedisValue>(
        &mut self,
        settings: &Settings,
        request: &Request,
        asking: bool,
    ) -> Result<T, Fault> {
        if self.checked.elapsed() > CHECK_LIFETIME {
            self.check(settings)?;
        }
        let send = |connection: &mut Connection| {
            if asking {
                redis::cmd("ASKING").exec(connection)?;
            }
            request.command.query(connection)
        };
        match send(&mut self.connection) {
            Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                let source = &request.script.source;
                redis::cmd("SCRIPT").arg("LOAD").arg(source).exec(&mut self.connection)?;
                Ok(send(&mut self.connection)?)
            }
            reply => Ok(reply?),
        }
    }

    /// Asks with `INFO`, which hosted servers allow where they forbid `CONFIG`.
    fn check(&mut self, settings: &Settings) -> Result<(), Fault> {
        let info: InfoDict = redis::cmd("INFO").query(&mut self.connection)?;
        let is = |name, value| info.get::<String>(name).is_some_and(|found| found == value);
        let why = if !is("maxmemory_policy", "noeviction") {
            "may evict keys, which would undo revocations: set maxmemory-policy to noeviction"
        } else if is("cluster_enabled", "1") && !settings.cluster {
            "is part of a cluster: start the URL with redis+cluster:// or rediss+cluster://"
        } else if !is("cluster_enabled", "1") && settings.cluster {
            "is not part of a cluster: start the URL with redis:// or rediss://"
        } else if !is("role", "master") && !settings.cluster {
            "is a replica, which may not have the latest revocations: name the primary"
        } else if !is("aof_enabled", "1") && settings.needs_aof {
            "would forget revocations and charges in a restart: set appendonly to yes or, if it \
             keeps its data by other means, end the URL with ?persistence=unchecked"
        } else {
            self.checked = Instant::now();
            return Ok(());
        };
        Err(Fault::Unfit(why.into()))
    }
}
