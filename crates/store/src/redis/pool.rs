//! Gets a request to the server that holds its bucket, within one deadline.
//!
//! The `redis` crate's blocking cluster client has no such deadline, and would reach a new node
//! without checking that it never evicts.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use redis::{ErrorKind, FromRedisValue, ServerErrorKind, Value};
use subgrant::store::StoreError;

use super::node::{Address, Fault, Node, Settings};
use super::request::Request;

/// Between tries, from the third on: a redirect or a stale connection needs no wait.
const PAUSE: Duration = Duration::from_millis(20);

pub(super) struct Pool {
    pub settings: Settings,
    timeout: Duration,
    idle: Mutex<Vec<Session>>,
    map: Mutex<Map>,
}

/// One caller's connections. It has one request under way at a time, so its id and that
/// request's sequence number tell a server that it has seen the request before.
pub(super) struct Session {
    pub id: [u8; 16],
    pub sequence: u64,
    process: u32,
    nodes: HashMap<Arc<Address>, Node>,
}

/// What is known of where buckets are. It is only ever a guess: servers redirect.
struct Map {
    owners: HashMap<usize, Arc<Address>>,
    /// Every node heard of. The first is asked about a bucket with no known owner.
    nodes: Vec<Arc<Address>>,
}

impl Pool {
    /// Checks the server, or every primary of a cluster that is up.
    pub fn connect(url: &str, timeout: Duration) -> Result<Self, StoreError> {
        let settings = Settings::parse(url, timeout / 2)?;
        let seed = Arc::new(settings.seed.clone());
        let mut node = Node::connect(&settings, &seed).map_err(|fault| fault.at(&seed))?;
        let mut nodes = vec![Arc::clone(&seed)];
        let mut session = Session::new()?;
        if settings.cluster {
            for address in primaries(&mut node, &seed).map_err(|fault| fault.at(&seed))? {
                if nodes.contains(&address) {
                    continue;
                }
                match Node::connect(&settings, &address) {
                    Ok(node) => session.nodes.extend([(Arc::clone(&address), node)]),
                    Err(fault @ Fault::Unfit(_)) => return Err(fault.at(&address)),
                    Err(Fault::Redis(_)) => {}
                }
                nodes.push(address);
            }
        }
        session.nodes.insert(seed, node);
        let map = Mutex::new(Map { owners: HashMap::new(), nodes });
        Ok(Self { settings, timeout, idle: Mutex::new(vec![session]), map })
    }

    /// Runs a request, sending it again if need be.
    pub fn run<T: FromRedisValue>(
        &self,
        request: impl FnOnce(&Session) -> Request,
    ) -> Result<T, StoreError> {
        // After a fork, a shared socket would hand one process the other's verdict.
        let idle = lock(&self.idle).pop().filter(|session| session.process == std::process::id());
        let mut session = idle.map_or_else(Session::new, Ok)?;
        session.sequence += 1;
        let request = request(&session);
        let reply = self.deliver(&mut session, &request);
        lock(&self.idle).push(session);
        reply
    }

    fn deliver<T: FromRedisValue>(
        &self,
        session: &mut Session,
        request: &Request,
    ) -> Result<T, StoreError> {
        let (start, mut tries, mut importer) = (Instant::now(), 0, None);
        loop {
            let asking = importer.is_some();
            let address = importer.take().unwrap_or_else(|| lock(&self.map).owner(request.bucket));
            let was_connected = session.nodes.contains_key(&address);
            let error = match session.send(&self.settings, &address, request, asking) {
                Ok(reply) => return Ok(reply),
                Err(Fault::Redis(error)) => error,
                Err(unfit) => return Err(unfit.at(&address)),
            };
            let target = error.redirect_node().filter(|_| self.settings.cluster);
            let target = target.and_then(|(target, _)| {
                let (host, port) = target.rsplit_once(':')?;
                Some(announced(host, port.parse().ok()?, &address))
            });
            use ServerErrorKind::{Ask, BusyLoading, ClusterDown, Moved, ReadOnly, TryAgain};
            let worth_retrying = match (error.kind(), target) {
                (ErrorKind::Server(Moved), Some(owner)) => {
                    lock(&self.map).learn(request.bucket, owner);
                    true
                }
                (ErrorKind::Server(Ask), Some(target)) => {
                    importer = Some(target);
                    true
                }
                (ErrorKind::Server(TryAgain | BusyLoading), _) => true,
                (ErrorKind::Io | ErrorKind::Server(ClusterDown | ReadOnly), _) => {
                    lock(&self.map).doubt(&address);
                    was_connected || self.settings.cluster
                }
                _ => false,
            };
            if !worth_retrying || start.elapsed() >= self.timeout {
                return Err(Fault::Redis(error).at(&address));
            }
            tries += 1;
            if tries > 2 {
                std::thread::sleep(PAUSE);
            }
        }
    }
}

impl Session {
    fn new() -> Result<Self, StoreError> {
        let mut id = [0; 16];
        getrandom::fill(&mut id).map_err(StoreError::new)?;
        Ok(Self { id, sequence: 0, process: std::process::id(), nodes: HashMap::new() })
    }

    fn send<T: FromRedisValue>(
        &mut self,
        settings: &Settings,
        address: &Arc<Address>,
        request: &Request,
        asking: bool,
    ) -> Result<T, Fault> {
        let node = self.nodes.remove(address);
        let mut node = node.map_or_else(|| Node::connect(settings, address), Ok)?;
        let reply = node.run(settings, request, asking);
        // After any other fault, a late reply could be taken for that of the next request.
        if reply
            .as_ref()
            .err()
            .is_none_or(|fault| matches!(fault, Fault::Redis(error) if error.is_cluster_error()))
        {
            self.nodes.insert(Arc::clone(address), node);
        }
        reply
    }
}

impl Map {
    fn owner(&self, bucket: usize) -> Arc<Address> {
        Arc::clone(self.owners.get(&bucket).unwrap_or(&self.nodes[0]))
    }

    fn learn(&mut self, bucket: usize, owner: Arc<Address>) {
        if !self.nodes.contains(&owner) {
            self.nodes.push(Arc::clone(&owner));
        }
        self.owners.insert(bucket, owner);
    }

    /// Has another node asked about this one's buckets, in case a replica has taken over.
    fn doubt(&mut self, address: &Arc<Address>) {
        self.owners.retain(|_, owner| owner != address);
        self.nodes.sort_by_key(|node| node == address);
    }
}

fn primaries(node: &mut Node, seed: &Address) -> Result<Vec<Arc<Address>>, Fault> {
    let ranges: Vec<Vec<Value>> = redis::cmd("CLUSTER").arg("SLOTS").query(&mut node.connection)?;
    let primary = |range: &Vec<Value>| {
        let [host, port, ..] = range.get(2)?.as_sequence()? else { return None };
        let host = Option::<String>::from_redis_value_ref(host).ok()?.unwrap_or_default();
        Some(announced(&host, u16::from_redis_value_ref(port).ok()?, seed))
    };
    Ok(ranges.iter().filter_map(primary).collect())
}

/// A node that gives no host means its own.
fn announced(host: &str, port: u16, by: &Address) -> Arc<Address> {
    Arc::new(Address(if host.is_empty() { &by.0 } else { host }.to_owned(), port))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
